//! A path or a URL with attributes in it, which gives each caller a database of its own.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Location;
use super::server::{Author, Host};
use crate::input::{Attribute, Attributes};

/// It fits any place, even a port's.
const SAMPLE: &str = "0";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub(crate) struct Template {
    text: String,
    folder: PathBuf,
    /// What it gives for any caller, but for the values.
    pub(crate) sample: Location,
    author: Author,
}

impl Template {
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let filled = Attributes::fill(text, |_| Ok(SAMPLE.to_owned()))?;
        if filled == text {
            return Err("a url_template needs an attribute, such as {org}; for one database, use url".to_owned());
        }
        let other = Attributes::fill(text, |_| Ok("1".to_owned()))?;
        let [one, other] = [&filled, &other].map(|filled| Location::parse_for(Author::Caller, filled.as_ref(), folder));
        let author = match (one?, other?) {
            // Only in a URL can every value be encoded.
            (Location::Server(_), _)
                if !text.contains("://") || text.contains(';') || text.contains("odbc_connect") =>
            {
                return Err("write a url_template as a URL, without semicolons or odbc_connect".to_owned());
            }
            (Location::Server(one), Location::Server(other)) if one.differs_only_in_path(&other) => Author::Operator,
            _ => Author::Caller,
        };
        let sample = Location::parse_for(author, filled.as_ref(), folder)?;
        Ok(Self { text: text.to_owned(), folder: folder.to_owned(), sample, author })
    }

    /// It may hold a password. An error is for the operator, and holds no value.
    pub(crate) fn fill(&self, attributes: &Attributes) -> Result<String, String> {
        Attributes::fill(&self.text, |name| {
            let value = attributes.get(name)?;
            let spelled = if let Attribute::List(_) = value { None } else { self.spell(&value.to_text()) };
            spelled.ok_or_else(|| format!("the attribute {name} cannot be one part of a path or URL"))
        })
    }

    /// For what [`Self::fill`] gave.
    pub(crate) fn locate(&self, filled: &str) -> Result<Location, String> {
        let location = Location::parse_for(self.author, filled.as_ref(), &self.folder)?;
        // In `db-{org}`, a value with dots would send the password to another domain.
        let stays_in_domain = |(sample, own): (&Host, &Host)| {
            !own.name.contains([':', '%'])
                && own.port.is_some() == sample.port.is_some()
                && (sample.name == SAMPLE || sample.name.split('.').count() == own.name.split('.').count())
        };
        let is_like_sample = match (&self.sample, &location) {
            (Location::Server(sample), Location::Server(own)) => {
                (sample.hosts == own.hosts
                    || (sample.hosts.len() == own.hosts.len()
                        && sample.hosts.iter().zip(&own.hosts).all(stays_in_domain)))
                    && own.has_lists_like(sample)
            }
            (sample, own) => sample.dialect() == own.dialect(),
        };
        is_like_sample
            .then_some(location)
            .ok_or("an attribute would change the engine, the server's domain or its settings".into())
    }

    /// None if it could reach a parent folder, a hidden file, the home folder or the options.
    fn spell(&self, value: &str) -> Option<String> {
        if value.is_empty() || value.starts_with(['.', '~']) || value.contains(['/', '\\']) {
            return None;
        }
        match self.sample {
            Location::Server(_) => Some(utf8_percent_encode(value, ESCAPED).to_string()),
            _ => (!value.contains([':', '?', '&'])).then(|| value.to_owned()),
        }
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.sample).finish()
    }
}

#[test]
fn a_value_stays_one_part() {
    let locate = |template: &str, value: &str| {
        let (template, mut attributes) = (Template::parse(template, "/data".as_ref()).unwrap(), Attributes::default());
        attributes.set("t".to_owned(), value.into());
        template.fill(&attributes).and_then(|filled| template.locate(&filled)).ok()
    };
    assert_eq!(locate("{t}.sqlite", "a b.c"), Some(Location::Sqlite("/data/a b.c.sqlite".into())));
    for value in ["", "..", "../x", "a/b", "a\\b", "~", "duckdb:x", "x?isolation=process", "a\0"] {
        assert_eq!(locate("{t}.sqlite", value).or(locate("duckdb:{t}/", value)), None, "{value}");
    }
    let url = |template: &str, value: &str| match locate(template, value)? {
        Location::Server(server) => Some(server.to_string()),
        _ => None,
    };
    assert_eq!(url("postgres://u:p@db/{t}", "a?b#c@d").unwrap(), "PostgreSQL at db/a?b#c@d");
    assert_eq!(url("postgres://u:p@{t}/d", "db.example").unwrap(), "PostgreSQL at db.example/d");
    assert_eq!(
        url("postgres://u:p@{t}/d", "a,b").or(url("postgres://db/d?options=-csearch_path={t}", "a -crole=b")),
        None
    );
    for unsafe_form in ["host=db user=u dbname={t}", "mssql+pyodbc:///?odbc_connect=Server%3Ddb%3BDatabase%3D{t}"] {
        assert!(Template::parse(unsafe_form, "/".as_ref()).is_err());
    }
    assert_eq!(url("postgres://u:p@db-{t}/d", "x.example").or(url("postgres://u:p@{t}.example/d", "x@y")), None);
}
