//! `sqlcordon gate replay`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::effect::Effect;
use super::{Unrecorded, load};
use crate::audit::Filter;
use crate::caller::{Caller, Surface};
use crate::cli::arguments::{Format, Options};
use crate::cli::audit::{abridge, print};
use crate::cli::output;
use crate::config::Config;
use crate::text::cut;
use crate::{Audit, AuditRecord, Cordon, Param, Plugin, Refusal, RefusalKind, Request, Tier};

/// So that a long trail is not held in memory.
const ROWS_AT_A_TIME: u32 = 500;
const LONGEST_DETAIL: usize = 200;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The gate's .wasm file, or its oci:// reference
    file: PathBuf,
    /// The gate's settings
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = str::parse::<Json>)]
    settings: Json,
    /// The tier to judge its verdicts by: warn, recommend or enforce
    #[arg(long, default_value = "enforce", value_parser = Tier::named)]
    tier: Tier,
    /// Only the calls on this datasource: a name in the config file, or the path or URL that `query` was given
    #[arg(long, value_name = "DATABASE")]
    database: Option<OsString>,
    /// Only calls from this time on: an age such as 7d, or a date or time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_time)]
    since: Option<Timestamp>,
    /// Only calls before this time
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_time)]
    until: Option<Timestamp>,
}

/// What would have become of one organisation's calls.
#[derive(Default, Serialize)]
struct Sums {
    org: String,
    calls: u64,
    passed: u64,
    warned: u64,
    changed: u64,
    refused: u64,
    /// The gate could not decide, which refuses a call too.
    failed: u64,
    /// They did not get as far as the gate.
    skipped: u64,
}

/// The calls of one organisation that met one rule, with the newest as an example.
#[derive(Serialize)]
struct Finding {
    org: String,
    /// None for calls that were skipped.
    effect: Option<Effect>,
    rule: String,
    calls: u64,
    detail: String,
    audit_id: String,
    sql: String,
}

#[derive(Default)]
struct Report {
    sums: BTreeMap<String, Sums>,
    findings: BTreeMap<(String, Option<Effect>, String), Finding>,
}

pub(super) async fn run(options: &Options, arguments: &Arguments) -> Result<bool> {
    let trail = Config::load(options.config.as_ref())?.audit.unwrap_or_default().store().map_err(anyhow::Error::msg)?;
    let plugin = Plugin::new(&arguments.file).settings(arguments.settings.clone()).tier(arguments.tier);
    let about = load(&plugin)?.about;
    if about.checks_results {
        output::note("The trail holds no results, so only this gate's checks of statements are replayed.");
    }
    let (cordon, datasource) = host(options, arguments, plugin.sees_rows(about.checks_results))?;
    let exact = [("org", &options.org), ("user", &options.user), ("role", &options.role), ("datasource", &datasource)];
    let equal = exact.into_iter().filter_map(|(column, value)| Some((column, value.clone()?))).collect();
    let (since, until, tags) = (arguments.since, arguments.until, options.tags.clone());
    let (mut filter, mut report) = (Filter { equal, tags, since, until, ..Filter::default() }, Report::default());
    loop {
        let records = trail.list(&filter, ROWS_AT_A_TIME);
        let records = records.map_err(|error| anyhow!("cannot read the audit trail {}: {error}", trail.name()))?;
        let Some(oldest) = records.first() else { break };
        filter.before = Some(oldest.audit_id.clone());
        for record in records.iter().rev().filter(|record| was_run(record)) {
            report.add(record, replay(&cordon, &about.name, record).await);
        }
    }
    cordon.shutdown().await;
    report.print(options.format).map(|()| true)
}

/// That of the config file, with this gate in place of its own. Also gives the name that `--database` stands for.
fn host(options: &Options, arguments: &Arguments, plugin: Plugin) -> Result<(Cordon, Option<String>)> {
    let mut builder =
        Cordon::builder().limits(options.limits.overrides()).plugin(plugin).audit(Audit::sink(Unrecorded));
    let inputs = &mut builder.inputs;
    (inputs.file, inputs.only) = (options.config.clone(), arguments.database.clone());
    inputs.ignores_plugins_of_file = true;
    let cordon = builder.build()?;
    let only = arguments.database.as_ref().and_then(|_| cordon.deployment().datasources.keys().next().cloned());
    Ok((cordon, only))
}

/// A call that was refused before it could run would be refused with the gate too.
fn was_run(record: &AuditRecord) -> bool {
    let is_started = record.executed_sql.is_some();
    let was_stopped = is_started && ["resource_limit", "cancelled", "evaluation"].contains(&&*record.outcome);
    let was_answered = record.outcome == "ok" && record.tool != "check";
    record.sql.is_some() && record.surface != Surface::Admin.name() && (was_answered || was_stopped)
}

/// Gives the gate's effect unless the call was skipped, the rule, and a detail.
async fn replay(cordon: &Cordon, gate: &str, record: &AuditRecord) -> (Option<Effect>, String, String) {
    // An admin's call is not charged.
    let caller = Caller::new(record.org.as_str().into(), Surface::Admin);
    let caller = Caller { user: record.user.clone(), role: record.role.clone(), ..caller };
    let params: Vec<Param> = serde_json::from_value(record.params.clone()).unwrap_or_default();
    let request = Request::by(caller, record.sql.clone().unwrap_or_default()).params(params);
    let envelope = cordon.check(Request { datasource: record.datasource.clone(), ..request }).await;

    let (effect, detail) = Effect::of(&envelope, gate);
    let verdict = envelope.verdicts.iter().rfind(|verdict| verdict.gate == gate);
    match (&envelope.refusal, verdict) {
        (Some(refusal), _) if is_due_to(gate, refusal) => (Some(effect), refusal.kind.to_string(), detail),
        (Some(refusal), None) => (None, refusal.kind.to_string(), refusal.reason.clone()),
        (_, verdict) => (Some(effect), verdict.map(|verdict| verdict.rule.clone()).unwrap_or_default(), detail),
    }
}

/// Also without a verdict: any gate has SQL refused that the host cannot read.
fn is_due_to(gate: &str, refusal: &Refusal) -> bool {
    refusal.kind == RefusalKind::UnscopableSql || refusal.reason.contains(&format!("the gate {gate} could not decide"))
}

impl Report {
    fn add(&mut self, record: &AuditRecord, (effect, rule, detail): (Option<Effect>, String, String)) {
        let org = &record.org;
        let sums = self.sums.entry(org.clone()).or_insert_with(|| Sums { org: org.clone(), ..Sums::default() });
        sums.calls += 1;
        *match effect {
            Some(Effect::Pass) => return sums.passed += 1,
            Some(Effect::Warn | Effect::Recommend) => &mut sums.warned,
            Some(Effect::Filter | Effect::Redact | Effect::Mask | Effect::Rewrite) => &mut sums.changed,
            Some(Effect::Reject) => &mut sums.refused,
            Some(Effect::Error) => &mut sums.failed,
            None => &mut sums.skipped,
        } += 1;
        let (audit_id, sql) = (record.audit_id.clone(), record.sql.clone().unwrap_or_default());
        let example = Finding { org: org.clone(), effect, rule: rule.clone(), calls: 0, detail, audit_id, sql };
        self.findings.entry((org.clone(), effect, rule)).or_insert(example).calls += 1;
    }

    fn print(self, format: Format) -> Result<()> {
        let (sums, findings) = (Vec::from_iter(self.sums.into_values()), Vec::from_iter(self.findings.into_values()));
        if format == Format::Json {
            return output::json(&json!({"orgs": sums, "findings": findings}));
        }
        print(&sums, None, format)?;
        for Finding { org, effect, rule, calls, detail, audit_id, sql } in
            findings.iter().filter(|_| format == Format::Table)
        {
            let effect = json!(effect);
            output::line("")?;
            output::line(&format!(
                "{org}: {calls} × {} ({rule}), such as {audit_id}",
                effect.as_str().unwrap_or("skip")
            ))?;
            output::line(&format!("  {}", abridge(sql)))?;
            output::line(&format!("  {}", cut(detail, LONGEST_DETAIL)))?;
        }
        Ok(())
    }
}
