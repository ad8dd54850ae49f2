//! The audit trail as a table in PostgreSQL. Rows travel as JSON, both ways.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::store::Spelling;
use super::{AuditRecord, AuditSink, Filter, Grouping, OrgUsage, Store};
use crate::callback::BoxError;
use crate::engine::{PostgresLink, Server};

/// Each batch also takes some rows that are past the retention with it.
const WRITE: &str = "WITH expired AS (
        DELETE FROM guardrail_audit WHERE audit_id IN (
            SELECT audit_id FROM guardrail_audit WHERE time < $2::timestamptz LIMIT 10000 FOR UPDATE SKIP LOCKED))
    INSERT INTO guardrail_audit SELECT * FROM jsonb_populate_recordset(NULL::guardrail_audit, $1::jsonb)
    ON CONFLICT (audit_id) DO UPDATE
    SET (outcome, limit_hit, reason, verdicts, applied, row_count, elapsed_ms, fuel, engine_error, run_ms, executed_sql) =
        (excluded.outcome, excluded.limit_hit, excluded.reason, excluded.verdicts, excluded.applied,
         excluded.row_count, excluded.elapsed_ms, excluded.fuel, excluded.engine_error, excluded.run_ms,
         excluded.executed_sql)";

const SPELLING: Spelling = Spelling {
    time: "?::timestamptz",
    has_tag: "tags ->> ? = ?",
    find: "strpos",
    seconds: "floor(extract(epoch FROM time))::bigint",
    object: "json_build_object",
};

pub(super) struct SharedTrail {
    link: Arc<PostgresLink>,
    name: String,
    id: String,
    retention: Option<Duration>,
}

impl SharedTrail {
    pub(super) fn new(server: &Server, retention: Option<Duration>) -> Result<Self, String> {
        Ok(Self {
            link: PostgresLink::new(server, include_str!("postgres.sql"))?,
            name: server.to_string(),
            id: server.id(),
            retention,
        })
    }

    fn select<T: DeserializeOwned>(&self, sql: String, parameters: Vec<String>) -> Result<Vec<T>, BoxError> {
        let rows = self.link.ask(sql, parameters.into_iter().map(Some).collect())?;
        rows.iter().map(|row| Ok(serde_json::from_str(row)?)).collect()
    }
}

impl AuditSink for SharedTrail {
    fn write(&self, records: &[AuditRecord]) -> Result<(), BoxError> {
        // One statement cannot write a row twice, so only the last record of each call is sent.
        let latest: BTreeMap<&str, &AuditRecord> = records.iter().map(|record| (&*record.audit_id, record)).collect();
        let to_row = |record: &&AuditRecord| {
            let mut row = json!(record);
            row["limit_hit"] = row["limit"].take();
            replace_nul(&mut row);
            row
        };
        let oldest =
            self.retention.and_then(|age| Timestamp::now().checked_sub(age).ok()).map(AuditRecord::format_time);
        self.link
            .ask(WRITE.to_owned(), vec![Some(latest.values().map(to_row).collect::<Json>().to_string()), oldest])
            .map(drop)
    }
}

impl Store for SharedTrail {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn id(&self) -> String {
        self.id.clone()
    }

    fn list(&self, filter: &Filter, most: u32) -> Result<Vec<AuditRecord>, BoxError> {
        let (matches, parameters) = filter.to_sql(&SPELLING);
        let sql = format!(
            r#"SELECT (to_jsonb(t) || jsonb_build_object(
                'limit', limit_hit, 'tags', coalesce(tags, '{{}}'),
                'time', to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')))::text
            FROM (SELECT * FROM guardrail_audit WHERE {matches} ORDER BY time DESC, audit_id DESC LIMIT {most}) t
            ORDER BY time, audit_id"#
        );
        self.select(sql, parameters)
    }

    fn sums(&self, filter: &Filter, by: Grouping, most: u32) -> Result<Vec<Json>, BoxError> {
        let (sql, parameters) = by.to_sql(filter, &SPELLING, most);
        self.select(sql, parameters)
    }

    fn usage(&self, filter: &Filter, most: u32) -> Result<Vec<OrgUsage>, BoxError> {
        let (matches, parameters) = filter.to_sql(&SPELLING);
        let sql = format!(
            "SELECT jsonb_build_object(
                'org', org, 'calls', count(*), 'refused', count(*) FILTER (WHERE outcome NOT IN ('ok', 'started')),
                'rows', coalesce(sum(row_count), 0), 'fuel', coalesce(sum(fuel), 0),
                'elapsed_ms', round(coalesce(sum(elapsed_ms), 0)::numeric, 3),
                'charged', count(run_ms), 'run_ms', round(coalesce(sum(run_ms), 0)::numeric, 3))::text
            FROM guardrail_audit WHERE {matches} AND surface <> 'admin' GROUP BY org ORDER BY org LIMIT {most}"
        );
        self.select(sql, parameters)
    }
}

/// PostgreSQL's text cannot hold NUL, and one caller's would fail everybody's batch.
fn replace_nul(value: &mut Json) {
    match value {
        Json::String(text) if text.contains('\0') => *text = text.replace('\0', "\u{2400}"),
        Json::Array(items) => items.iter_mut().for_each(replace_nul),
        Json::Object(members) => members.values_mut().for_each(replace_nul),
        _ => {}
    }
}
