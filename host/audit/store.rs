//! A sink whose rows can be read back.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{AuditRecord, AuditSink, Grouping};
use crate::callback::BoxError;
use crate::envelope::{Limit, RefusalKind};
use crate::text::parse_time;

pub(crate) trait Store: AuditSink {
    /// Where it is, without any secret.
    fn name(&self) -> String;

    /// Tells it from every other store, whichever process asks.
    fn id(&self) -> String;

    /// The newest `most` matching rows, oldest first.
    fn list(&self, filter: &Filter, most: u32) -> Result<Vec<AuditRecord>, BoxError>;

    /// For the first `most` organisations, by name. An admin's changes are no calls, and are left out.
    fn usage(&self, filter: &Filter, most: u32) -> Result<Vec<OrgUsage>, BoxError>;

    /// For the first `most` groups, as JSON objects.
    fn sums(&self, filter: &Filter, by: Grouping, most: u32) -> Result<Vec<Json>, BoxError>;

    /// Stores rows that come late. The start of a call does not replace its end.
    fn restore(&self, records: Vec<AuditRecord>) -> Result<(), BoxError> {
        let (starts, ends): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| record.outcome == "started");
        self.write(&ends)?;
        for start in starts {
            let same_call = Filter { equal: vec![("audit_id", start.audit_id.clone())], ..Filter::default() };
            if self.list(&same_call, 1)?.is_empty() {
                self.write(&[start])?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Filter {
    /// Columns, with the values that they must have.
    pub(crate) equal: Vec<(&'static str, String)>,
    pub(crate) tags: Vec<(String, String)>,
    pub(crate) outcome: Option<String>,
    /// Text in the caller's SQL or in the SQL that ran.
    pub(crate) sql: Option<String>,
    pub(crate) least_run_time: Option<Duration>,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// Only rows that are older than the one with this id.
    pub(crate) before: Option<String>,
    /// Only organisations whose names come after this one.
    pub(crate) after_org: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OrgUsage {
    pub(crate) org: String,
    pub(crate) calls: i64,
    pub(crate) refused: i64,
    pub(crate) rows: i64,
    pub(crate) elapsed_ms: f64,
    pub(crate) fuel: i64,
    /// The calls that count against a quota.
    pub(crate) charged: i64,
    pub(crate) run_ms: f64,
}

/// The conditions in which the stores' SQL differs. Each `?` is a parameter.
pub(super) struct Spelling {
    pub(super) time: &'static str,
    /// Of a name and a value.
    pub(super) has_tag: &'static str,
    /// A function of a text and a part, which gives the part's place from 1.
    pub(super) find: &'static str,
    /// A row's time, in whole seconds since 1970.
    pub(super) seconds: &'static str,
    /// A function that makes a JSON object of names and values.
    pub(super) object: &'static str,
}

impl Filter {
    /// A condition with `$1` and so on, and the text for each of those.
    pub(super) fn to_sql(&self, Spelling { time, has_tag, find, .. }: &Spelling) -> (String, Vec<String>) {
        let (mut sql, mut parameters) = ("true".to_owned(), Vec::new());
        let mut add = |condition: &str, values: &[&String]| {
            sql += " AND ";
            sql += &values.iter().fold(condition.to_owned(), |condition, value| {
                parameters.push((*value).clone());
                condition.replacen('?', &format!("${}", parameters.len()), 1)
            });
        };
        self.equal.iter().for_each(|(column, value)| add(&format!("\"{column}\" = ?"), &[value]));
        self.tags.iter().for_each(|(name, value)| add(has_tag, &[name, value]));
        match &self.outcome {
            Some(outcome) if outcome == "refused" => add("outcome NOT IN ('ok', 'started')", &[]),
            outcome => outcome.iter().for_each(|outcome| add("? IN (outcome, limit_hit)", &[outcome])),
        }
        let in_sql = format!("({find}(lower(sql), lower(?)) > 0 OR {find}(lower(executed_sql), lower(?)) > 0)");
        self.sql.iter().for_each(|text| add(&in_sql, &[text, text]));
        if let Some(least) = self.least_run_time {
            add("run_ms >= CAST(? AS double precision)", &[&(least.as_secs_f64() * 1e3).to_string()]);
        }
        for (bound, operator) in [(self.since, ">="), (self.until, "<")] {
            bound
                .into_iter()
                .for_each(|bound| add(&format!("time {operator} {time}"), &[&AuditRecord::format_time(bound)]));
        }
        let is_older = "(time, audit_id) < (SELECT time, audit_id FROM guardrail_audit WHERE audit_id = ?)";
        self.before.iter().for_each(|id| add(is_older, &[id]));
        self.after_org.iter().for_each(|org| add("org > ?", &[org]));
        (sql, parameters)
    }

    pub(crate) fn parse_outcome(text: &str) -> Result<String, String> {
        let kinds = RefusalKind::ALL.iter().map(|kind| kind.as_str());
        let limits = Limit::ALL.iter().map(|limit| limit.as_str());
        let known: Vec<&str> = ["ok", "refused", "started"].into_iter().chain(kinds).chain(limits).collect();
        if known.contains(&text) { Ok(text.to_owned()) } else { Err(format!("the outcomes are {}", known.join(", "))) }
    }

    pub(crate) fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
        let age = || Timestamp::now().checked_sub(humantime::parse_duration(text).ok()?).ok();
        // No call is older than the clock's start, and PostgreSQL reads no year before 1.
        let time = parse_time(text).or_else(age).map(|time| time.max(Timestamp::UNIX_EPOCH));
        time.ok_or("give an age such as 2h, or a time such as 2026-01-31T09:30Z")
    }

    pub(crate) fn parse_tag(text: &str) -> Result<(String, String), &'static str> {
        text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write a tag as NAME=VALUE")
    }
}
