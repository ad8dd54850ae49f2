//! The file that `gate test` reads: SQL, with its expectations in comments.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::effect::Effect;
use crate::cli::output;
use crate::gates::Estimate;
use crate::{Attribute, Dialect, Param, Tier};

const SETUP_KEYS: [&str; 9] =
    ["settings", "tier", "dialect", "schema", "org", "user", "role", "attributes", "estimate"];
const CASE_KEYS: [&str; 6] = ["expect", "params", "rows", "rewritten", "filtered", "redacted"];

/// What holds for each case from its line on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setup {
    pub(super) settings: Json,
    pub(super) tier: Tier,
    pub(super) dialect: Dialect,
    pub(super) schema: Option<Schema>,
    pub(super) org: Option<String>,
    pub(super) user: Option<String>,
    pub(super) role: Option<String>,
    pub(super) attributes: BTreeMap<String, Attribute>,
    pub(super) estimate: Option<Estimate>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Schema {
    /// That of its directive.
    pub(super) line: usize,
    /// After as many empty lines as stand before it, so that a parser's error names the file's line.
    pub(super) sql: String,
}

pub(super) struct Case {
    pub(super) line: usize,
    pub(super) setup: Setup,
    pub(super) sql: String,
    pub(super) params: Vec<Param>,
    /// What the engine is taken to return.
    pub(super) rows: Option<Vec<Vec<Json>>>,
    pub(super) expected: Effect,
    pub(super) rewritten: Option<String>,
    pub(super) filtered: Vec<String>,
    pub(super) redacted: Option<Json>,
}

struct Reader {
    setup: Setup,
    cases: Vec<Case>,
    /// Whether SQL belongs to the schema, and not to the last case.
    is_in_schema: bool,
}

pub(super) fn parse(text: &str) -> Result<Vec<Case>> {
    let (tier, schema, org, user, role, attributes, estimate) = Default::default();
    let (settings, dialect) = (serde_json::json!({}), Dialect::Sqlite);
    let setup = Setup { settings, tier, dialect, schema, org, user, role, attributes, estimate };
    let mut reader = Reader { setup, cases: Vec::new(), is_in_schema: false };
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        reader.read_line(line, text).with_context(|| format!("line {line}"))?;
    }
    ensure!(!reader.cases.is_empty(), "there is no case; start one with a line such as `-- expect: pass`");
    for Case { line, sql, rows, expected, redacted, .. } in &reader.cases {
        ensure!(!sql.trim().is_empty(), "line {line}: no statement follows");
        let needs_rows = *expected == Effect::Redact || redacted.is_some();
        ensure!(rows.is_some() || !needs_rows, "line {line}: give the result to redact, as in `-- rows: [[1, \"a\"]]`");
    }
    Ok(reader.cases)
}

impl Reader {
    fn read_line(&mut self, line: usize, text: &str) -> Result<()> {
        let comment = text.trim().strip_prefix("--");
        let directive = comment.map(directive_in).transpose()?.flatten();
        // A backslash starts a command of psql's, as in pg_dump's output.
        let code = if comment.is_some() || (self.is_in_schema && text.starts_with('\\')) { "" } else { text };
        if let Some(schema) = self.setup.schema.as_mut().filter(|_| self.is_in_schema) {
            schema.sql.extend(["\n", code]);
        }
        match (directive, self.cases.last_mut()) {
            (Some((key, value)), _) => self.read_directive(line, key, value)?,
            _ if self.is_in_schema || code.trim().is_empty() => {}
            (_, Some(case)) => case.sql.extend([code, "\n"]),
            (_, None) => bail!("put a line such as `-- expect: pass` before each statement"),
        }
        Ok(())
    }

    fn read_directive(&mut self, line: usize, key: &str, value: &str) -> Result<()> {
        let (setup, word) = (&mut self.setup, value.to_lowercase());
        if SETUP_KEYS.contains(&key) && self.cases.last().is_some_and(|case| case.sql.is_empty()) {
            output::note(&format!(
                "warning: line {line}: `{key}` follows an `expect`, so it holds only from the next case"
            ));
        }
        let given = Some(value).filter(|value| !value.is_empty());
        match (key, self.cases.last_mut().filter(|_| !self.is_in_schema)) {
            ("settings", _) => setup.settings = json(value, "settings are a JSON object")?,
            ("tier", _) => setup.tier = Tier::named(&word).map_err(anyhow::Error::msg)?,
            ("dialect", _) => setup.dialect = Dialect::named(&word).map_err(anyhow::Error::msg)?,
            ("org", _) => setup.org = given.map(str::to_owned),
            ("user", _) => setup.user = given.map(str::to_owned),
            ("role", _) => setup.role = given.map(str::to_owned),
            ("attributes", _) => setup.attributes = json(given.unwrap_or("{}"), "attributes are a JSON object")?,
            ("estimate", _) => setup.estimate = json(given.unwrap_or("null"), r#"write {"cost": 100}, or nothing"#)?,
            ("schema", _) => {
                (setup.schema, self.is_in_schema) = (Some(Schema { line, sql: "\n".repeat(line - 1) + value }), true);
            }
            ("expect", _) => {
                let (setup, expected) = (setup.clone(), serde_json::from_value(word.into())?);
                let (sql, params, rows, rewritten, filtered, redacted) = Default::default();
                self.cases.push(Case { line, setup, sql, params, rows, expected, rewritten, filtered, redacted });
                self.is_in_schema = false;
            }
            ("rewritten", Some(case)) => case.rewritten = Some(value.to_owned()),
            // Otherwise one that was meant for the next case would silently go to this one.
            (_, Some(case)) if !case.sql.is_empty() => bail!("put `{key}` between its `expect` and its statement"),
            ("params", Some(case)) => case.params = json(value, "params are a JSON array")?,
            ("rows", Some(case)) => case.rows = Some(json(value, "rows are a JSON array of arrays")?),
            ("filtered", Some(case)) => case.filtered.push(value.to_owned()),
            ("redacted", Some(case)) => case.redacted = Some(json(value, "rows are a JSON array of arrays")?),
            _ => bail!("put `{key}` between an `expect` and its statement"),
        }
        Ok(())
    }
}

/// Gives its key and its value. A comment that is nearly a directive is an error, or its case would be lost unnoticed.
fn directive_in(comment: &str) -> Result<Option<(&'static str, &str)>> {
    let words = Vec::from_iter(comment.split_whitespace());
    ensure!(!matches!(*words, ["expect", _]), "put a colon after `expect`");
    let Some((key, value)) = comment.split_once(':') else { return Ok(None) };
    let (typed, mut keys) = (key.trim().to_lowercase(), SETUP_KEYS.into_iter().chain(CASE_KEYS));
    if let Some(key) = keys.clone().find(|key| *key == typed) {
        return Ok(Some((key, value.trim())));
    }
    match keys.find(|key| strsim::damerau_levenshtein(key, &typed) <= key.len() / 3) {
        Some(meant) => bail!("`{typed}` is no directive; did you mean `{meant}`?"),
        None => Ok(None),
    }
}

fn json<T: DeserializeOwned>(text: &str, form: &'static str) -> Result<T> {
    serde_json::from_str(text).context(form)
}
