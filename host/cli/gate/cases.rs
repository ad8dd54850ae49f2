//! The file that `gate test` reads: SQL, with its expectations in comments.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Dialect, Tier};

/// What became of a statement. Where several apply, the last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Effect {
    Pass,
    Warn,
    Recommend,
    Mask,
    Rewrite,
    Reject,
    /// The gate could not decide, or the statement is invalid. A built-in gate's refusal is `Reject`.
    Error,
}

/// What holds for each case from its line on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setup {
    pub(super) settings: Json,
    pub(super) tier: Tier,
    pub(super) dialect: Dialect,
}

pub(super) struct Case {
    pub(super) line: usize,
    pub(super) setup: Setup,
    pub(super) expected: Effect,
    pub(super) rewritten: Option<String>,
    pub(super) sql: String,
}

pub(super) fn parse(text: &str) -> Result<Vec<Case>> {
    let mut setup = Setup { settings: serde_json::json!({}), tier: Tier::default(), dialect: Dialect::Sqlite };
    let mut cases: Vec<Case> = Vec::new();
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        read_line(line, text, &mut setup, &mut cases).with_context(|| format!("line {line}"))?;
    }
    ensure!(!cases.is_empty(), "there is no case; start one with a line such as `-- expect: pass`");
    for case in &cases {
        ensure!(!case.sql.trim().is_empty(), "line {}: no statement follows", case.line);
    }
    Ok(cases)
}

fn read_line(line: usize, text: &str, setup: &mut Setup, cases: &mut Vec<Case>) -> Result<()> {
    let comment = text.trim().strip_prefix("--");
    let directive = comment
        .and_then(|comment| comment.split_once(':'))
        .map(|(key, value)| (key.trim().to_lowercase(), value.trim()));
    let (key, value) = directive.unwrap_or_default();
    let word = || Json::from(value.to_lowercase());
    match (&*key, cases.last_mut()) {
        ("settings", _) => setup.settings = serde_json::from_str(value).context("settings are a JSON object")?,
        ("tier", _) => setup.tier = serde_json::from_value(word())?,
        ("dialect", _) => setup.dialect = serde_json::from_value(word())?,
        ("expect", _) => {
            let expected = serde_json::from_value(word())?;
            cases.push(Case { line, setup: setup.clone(), expected, rewritten: None, sql: String::new() });
        }
        ("rewritten", Some(case)) => case.rewritten = Some(value.to_owned()),
        _ if !key.is_empty() && !key.contains(' ') => {
            bail!("`{key}` is not one of settings, tier, dialect, expect, and after that rewritten");
        }
        _ if comment.is_some() || text.trim().is_empty() => {}
        (_, Some(case)) => case.sql.extend([text, "\n"]),
        (_, None) => bail!("put a line such as `-- expect: pass` before each statement"),
    }
    Ok(())
}
