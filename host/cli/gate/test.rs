//! `sqlcordon gate test`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::cases::{self, Case, Effect, Setup};
use crate::caller::Surface;
use crate::cli::arguments::{Format, Options};
use crate::cli::output;
use crate::{Applied, Cordon, Datasource, Envelope, Plugin, RefusalKind, Request};

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The gate's .wasm file
    file: PathBuf,
    /// SQL, with `-- expect: pass`, warn, recommend, mask, rewrite, reject or error before each statement
    cases: PathBuf,
    /// Resolve names against this database; without one, every table and column is taken to exist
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
    let read = std::fs::read_to_string(&arguments.cases).map_err(anyhow::Error::from);
    let cases = read.and_then(|text| cases::parse(&text)).with_context(|| arguments.cases.display().to_string())?;
    let mut outcomes = Vec::new();
    for cases in cases.chunk_by(|one, other| one.setup == other.setup) {
        let cordon = host(options, arguments, &cases[0].setup)?;
        for case in cases {
            outcomes.push(judge(case, &cordon.check(Request::new(&case.sql).through(Surface::Cli)).await));
        }
        cordon.shutdown().await;
    }

    let passed = outcomes.iter().filter(|outcome| outcome.passed).count();
    if options.format == Format::Json {
        output::json(&json!({"passed": passed, "total": outcomes.len(), "cases": outcomes}))?;
    } else {
        for Outcome { line, expected, actual, detail, .. } in outcomes.iter().filter(|outcome| !outcome.passed) {
            output::line(&format!("line {line}: expected {}, but got {}: {detail}", json!(expected), json!(actual)))?;
        }
        output::line(&format!("{passed} of {} cases passed", outcomes.len()))?;
    }
    Ok(passed == outcomes.len())
}

/// A host with this gate and the built-in ones: the config file, which may have others, is not read.
fn host(options: &Options, arguments: &Arguments, setup: &Setup) -> Result<Cordon> {
    let datasource = match &arguments.database {
        Some(url) => Datasource::new("test", url),
        None => Datasource::offline("test", setup.dialect),
    };
    let builder = Cordon::builder().datasource(datasource).limits(options.limits.overrides()).tier(setup.tier);
    Ok(builder.plugin(Plugin::new(&arguments.file).settings(setup.settings.clone())).build()?)
}

fn judge(case: &Case, envelope: &Envelope<()>) -> Outcome {
    let rewrite = envelope.applied.iter().find_map(|change| match change {
        Applied::Rewrite { sql, .. } => Some(sql),
        _ => None,
    });
    let recommended = envelope.warnings.iter().find_map(|verdict| verdict.sql.as_ref());
    let (actual, detail) = match (&envelope.refusal, rewrite, recommended, envelope.warnings.first()) {
        (Some(refusal), ..) => {
            let is_verdict = matches!(
                refusal.kind,
                RefusalKind::Permission | RefusalKind::SensitiveColumns | RefusalKind::Governance
            );
            (if is_verdict { Effect::Reject } else { Effect::Error }, refusal.to_string())
        }
        (_, Some(sql), ..) => (Effect::Rewrite, sql.clone()),
        _ if !envelope.applied.is_empty() => (Effect::Mask, json!(envelope.applied).to_string()),
        (_, _, Some(sql), _) => (Effect::Recommend, sql.clone()),
        (.., Some(verdict)) => (Effect::Warn, verdict.detail.clone()),
        _ => (Effect::Pass, "no verdict".to_owned()),
    };
    let has_right_sql = case.rewritten.as_ref().is_none_or(|sql| sql.split_whitespace().eq(detail.split_whitespace()));
    Outcome {
        line: case.line,
        passed: actual == case.expected && has_right_sql,
        expected: case.expected,
        actual,
        detail,
    }
}
