//! `sqlcordon gate test`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::cases::{self, Case, Setup};
use super::effect::{Effect, row_filters};
use super::stand_in::StandIn;
use super::{Unrecorded, load, schema};
use crate::cli::arguments::{Format, Options};
use crate::cli::output;
use crate::config::OPERATOR;
use crate::schema::Catalog;
use crate::threads::WORKERS;
use crate::{Audit, Cordon, Datasource, Envelope, Org, Plugin, Request, UserRole};

const DATASOURCE: &str = "test";
const NO_SCHEMA: &str = "without a schema, every table and column is taken to exist, so a case can pass here and fail \
    on a host; put `-- schema:` and your CREATE TABLE statements before it, or use --database";

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The gate's .wasm file, or its oci:// reference
    file: PathBuf,
    /// SQL, with `-- expect: pass`, warn, recommend, filter, redact, mask, rewrite, reject or error before each statement
    cases: PathBuf,
    /// Take names and estimates from this database, in place of the file's `schema` and `estimate`
    #[arg(long, value_name = "PATH")]
    database: Option<OsString>,
}

#[derive(Serialize)]
struct Outcome {
    line: usize,
    passed: bool,
    expected: Effect,
    actual: Effect,
    detail: String,
}

pub(super) async fn run(options: &Options, arguments: &Arguments) -> Result<bool> {
    let in_file = || arguments.cases.display().to_string();
    let read = std::fs::read_to_string(&arguments.cases).map_err(anyhow::Error::from);
    let cases = read.and_then(|text| cases::parse(&text)).with_context(in_file)?;
    let about = load(&Plugin::new(&arguments.file))?.about;
    if let Some(case) = cases.iter().find(|case| case.setup.schema.is_none() && arguments.database_for(case).is_none())
    {
        output::note(&format!("warning: line {}: {NO_SCHEMA}", case.line));
    }
    let mut outcomes = Vec::new();
    for cases in cases.chunk_by(|one, other| one.setup == other.setup && one.rows == other.rows) {
        let Case { line, setup, rows, .. } = &cases[0];
        ensure!(rows.is_none() || about.checks_results, "line {line} has rows, but the gate does not check results");
        let datasource = match arguments.database_for(&cases[0]) {
            Some(url) => Datasource::new(DATASOURCE, url),
            None => stand_in(&cases[0]).await.with_context(in_file)?,
        };
        let plugin = Plugin::new(&arguments.file).settings(setup.settings.clone()).sees_rows(about.checks_results);
        let cordon = host(options, setup, datasource, plugin)?;
        for case in cases {
            outcomes.push(if arguments.database_for(case).is_none() && (rows.is_some() || setup.schema.is_some()) {
                let envelope = cordon.query(request(case)).await;
                judge(case, &about.name, &envelope, envelope.data.as_ref().map(|data| json!(data.rows)))
            } else {
                judge(case, &about.name, &cordon.check(request(case)).await, None)
            });
        }
        cordon.shutdown().await;
    }
    report(&outcomes, options.format)
}

impl Arguments {
    /// No statement runs on it, so a case that has rows cannot use it.
    fn database_for(&self, case: &Case) -> Option<&OsString> {
        self.database.as_ref().filter(|_| case.rows.is_none())
    }
}

async fn stand_in(Case { setup, rows, .. }: &Case) -> Result<Datasource> {
    let &Setup { dialect, estimate, .. } = setup;
    let catalog = match setup.schema.clone() {
        Some(given) => {
            let read = WORKERS
                .run(move || schema::read(&given.sql, dialect).context(format!("the schema in line {}", given.line)));
            read.await?
        }
        None => Catalog::default(),
    };
    let engine = StandIn { dialect, catalog: catalog.into(), estimate, rows: rows.clone().unwrap_or_default() };
    Ok(Datasource { stand_in: Some(Arc::new(engine)), ..Datasource::offline(DATASOURCE, dialect) })
}

/// It has this gate and the built-in ones: the config file, which may have others, is not read.
fn host(options: &Options, setup: &Setup, datasource: Datasource, plugin: Plugin) -> Result<Cordon> {
    let mut builder = Cordon::builder().datasource(datasource).plugin(plugin).audit(Audit::sink(Unrecorded));
    if let Some(org) = setup.org.as_ref().filter(|org| *org != OPERATOR) {
        builder = builder.org(Org::new(org).datasource(DATASOURCE));
    }
    if let Some(role) = &setup.role {
        builder = builder.role(UserRole::new(role));
    }
    Ok(builder.limits(options.limits.overrides()).tier(setup.tier).build()?)
}

fn request(Case { setup, sql, params, .. }: &Case) -> Request {
    let mut request = Request::new(sql).params(params.clone()).org(setup.org.as_deref().unwrap_or(OPERATOR));
    (request.caller.user, request.caller.role) = (setup.user.clone(), setup.role.clone());
    setup.attributes.iter().fold(request, |request, (name, value)| request.attribute(name, value.clone()))
}

fn judge<T>(case: &Case, gate: &str, envelope: &Envelope<T>, rows: Option<Json>) -> Outcome {
    let (actual, detail) = Effect::of(envelope, gate);
    let differ = |one: &str, other: &str| one.split_whitespace().ne(other.split_whitespace());
    let filters = row_filters(envelope).join("; ");
    let mismatch = if actual != case.expected || case.rewritten.as_ref().is_some_and(|sql| differ(sql, &detail)) {
        Some(detail.clone())
    } else if !case.filtered.is_empty() && differ(&case.filtered.join("; "), &filters) {
        Some(format!("its filters are [{filters}]"))
    } else {
        (case.redacted.is_some() && case.redacted != rows).then(|| format!("its rows are {}", json!(rows)))
    };
    let (passed, detail) = (mismatch.is_none(), mismatch.unwrap_or(detail));
    Outcome { line: case.line, passed, expected: case.expected, actual, detail }
}

fn report(outcomes: &[Outcome], format: Format) -> Result<bool> {
    let passed = outcomes.iter().filter(|outcome| outcome.passed).count();
    if format == Format::Json {
        output::json(&json!({"passed": passed, "total": outcomes.len(), "cases": outcomes}))?;
    } else {
        for Outcome { line, expected, actual, detail, .. } in outcomes.iter().filter(|outcome| !outcome.passed) {
            output::line(&match expected == actual {
                true => format!("line {line}: got {}, but not as expected: {detail}", json!(actual)),
                false => format!("line {line}: expected {}, but got {}: {detail}", json!(expected), json!(actual)),
            })?;
        }
        output::line(&format!("{passed} of {} cases passed", outcomes.len()))?;
    }
    Ok(passed == outcomes.len())
}
