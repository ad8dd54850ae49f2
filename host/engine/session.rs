//! Settings that a server is given for each call, for its own row security.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::call::Fault;
use crate::dialect::Dialect;
use crate::input::{Attribute, Attributes};

const ROLE: &str = "role";
const SEARCH_PATH: &str = "search_path";

/// What keeps a call read-only, inside its deadline and readable, and the rest of ClickHouse's request.
/// A `*` at the end stands for any ending.
const RESERVED: &str = "bytea_output client_encoding compress cursor_tuple_fraction database date_time_output_format \
    datestyle decompress default_format default_transaction_* dialect extra_float_digits format_* http_* \
    intervalstyle max_execution_time output_format_* param_* password profile query query_id readonly session_* \
    standard_conforming_strings statement_timeout timeout_* transaction_* user";

/// By their names. In a value, `{name}` stands for an attribute.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Session(BTreeMap<String, String>);

impl Session {
    pub(crate) fn set(&mut self, name: String, value: String) {
        self.0.insert(name, value);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn problems(&self, dialect: Dialect) -> Vec<String> {
        if !self.is_empty() && !matches!(dialect, Dialect::Postgres | Dialect::Clickhouse) {
            return vec![format!("{dialect} takes no session; filter its rows with scope.rows")];
        }
        let is_reserved = |name: &&String| {
            let name = name.to_ascii_lowercase();
            !name.contains('.')
                && RESERVED
                    .split_ascii_whitespace()
                    .any(|word| word.strip_suffix('*').map_or(name == word, |start| name.starts_with(start)))
        };
        self.0
            .keys()
            .filter(is_reserved)
            .map(|name| format!("a session cannot set {name}, which sqlcordon sets itself"))
            .collect()
    }

    /// The role comes last, since it may lack the right to set the others.
    pub(crate) fn filled_with(&self, attributes: &Attributes) -> Result<Vec<(String, String)>, Fault> {
        let filled = self.0.iter().map(|(name, template)| {
            let value = fill(&name.to_ascii_lowercase(), template, attributes)
                .map_err(|cause| failure(format!("{name}: {cause}")))?;
            Ok((name.clone(), value))
        });
        let mut settings = filled.collect::<Result<Vec<_>, Fault>>()?;
        settings.sort_by_key(|(name, _)| name.eq_ignore_ascii_case(ROLE));
        Ok(settings)
    }
}

/// Those of a call's settings that decide which tables it finds.
pub(super) fn catalog_key(settings: &[(String, String)]) -> Vec<String> {
    let decides = |name: &str| [ROLE, SEARCH_PATH].iter().any(|known| known.eq_ignore_ascii_case(name));
    settings.iter().filter(|(name, _)| decides(name)).map(|(name, value)| format!("{name}={value}")).collect()
}

pub(super) fn failure(cause: String) -> Fault {
    Fault::misconfigured(
        "this datasource's session cannot be set up for this call",
        format!("the session cannot be set up: {cause}"),
    )
}

fn fill(setting: &str, template: &str, attributes: &Attributes) -> Result<String, String> {
    let value = Attributes::fill(template, |name| spell(setting, name, attributes.get(name)?))?;
    // Both leave the call with the rights of the account itself.
    if setting == ROLE && (value.is_empty() || value.eq_ignore_ascii_case("none")) {
        return Err("this is no role's name".to_owned());
    }
    Ok(value)
}

/// A list's items are joined by commas.
fn spell(setting: &str, name: &str, attribute: &Attribute) -> Result<String, String> {
    let items: Vec<String> = attribute.items().iter().map(Attribute::to_text).collect();
    let splits = |item: &String| match setting {
        SEARCH_PATH => !item.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-'),
        _ => matches!(attribute, Attribute::List(_)) && item.contains(','),
    };
    if items.iter().any(splits) {
        Err(format!("the attribute {name} would be read as more than one value"))
    } else {
        Ok(items.join(","))
    }
}
