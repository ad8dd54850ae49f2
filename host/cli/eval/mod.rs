//! `sqlcordon eval`.

mod compare;
mod score;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::shut_down_on_signal;
use crate::caller::Surface;
use crate::config::OPERATOR;
use crate::{Cordon, Datasource, Value};
use score::{Outcome, Score, Scorer};

const EXAMPLES: &str = r#"Examples:
  sqlcordon eval cases.jsonl --config sqlcordon.toml --org acme
  sqlcordon eval cases.jsonl --timeout 5s --format json

A line of the file:
  {"id": "q1", "datasource": "shop", "expected_sql": "SELECT 2", "sql": "SELECT 1 + 1"}"#;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// JSON Lines, each with id, datasource, expected_sql and sql
    file: PathBuf,
    /// By how much of its size a float may differ; one below 1 counts as of size 1
    #[arg(long, value_name = "SHARE", default_value_t = 1e-9)]
    tolerance: f64,
}

/// Other fields, such as the question, are the file's own business.
#[derive(Deserialize)]
struct Case {
    datasource: Option<String>,
    expected_sql: String,
    sql: String,
}

struct Line {
    number: usize,
    id: Json,
    case: Result<Case, String>,
}

pub(super) async fn run(options: &Options, Arguments { file, tolerance }: Arguments) -> Result<bool> {
    ensure!((0.0..1.0).contains(&tolerance), "--tolerance must be at least 0, and below 1");
    let lines = read(&std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?);
    let form = "write one JSON object on each line, with expected_sql and sql, and save it as UTF-8";
    ensure!(lines.iter().any(|line| line.case.is_ok()), "{} holds no case: {form}", file.display());
    let configured = options.build(options.one_shot_builder(None))?;
    let caller = options.caller(Surface::Cli);
    let grant = configured.grant(&caller).await.map_err(|fault| fault.refusal)?;
    let default_datasource = grant.datasource(None).ok().map(|source| source.name.clone());
    let cordon = with_files(configured, options, &lines, file.parent().unwrap_or(&file))?;
    shut_down_on_signal(&cordon)?;

    let (scorer, mut scores) = (Scorer { cordon: &cordon, caller, tolerance, default_datasource }, Vec::new());
    for line in &lines {
        let score = match &line.case {
            _ if cordon.closing().now_or_never().is_some() => Score::new(Outcome::NotRun, "the run was interrupted"),
            Ok(case) => scorer.score(case).await,
            Err(error) => Score::new(Outcome::Invalid, format!("line {} is not a case: {error}", line.number)),
        };
        if score.outcome != Outcome::NotRun {
            output::note(&format!("[{}/{}] {}: {}", scores.len() + 1, lines.len(), line.name(), score.outcome.name()));
        }
        scores.push(score);
    }
    cordon.shutdown().await;
    report(&lines, &scores, options.format)
}

fn read(bytes: &[u8]) -> Vec<Line> {
    let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|byte| *byte == b'\n');
    let to_line = |(number, text): (usize, &[u8])| {
        let object = serde_json::from_slice(text).map(Json::Object);
        let id = object.as_ref().map_or(Json::Null, |object| object["id"].clone());
        // The parser is given one line, and so counts each as the first.
        let case = object
            .and_then(serde_json::from_value)
            .map_err(|error| error.to_string().replace("line 1 column", "column"));
        Line { number, id, case }
    };
    (1..).zip(lines).filter(|(_, text)| !text.trim_ascii().is_empty()).map(to_line).collect()
}

/// For the operator, a name that is not configured can be a SQLite file, from `folder` on.
fn with_files(configured: Cordon, options: &Options, lines: &[Line], folder: &Path) -> Result<Cordon> {
    let named = lines.iter().filter_map(|line| line.case.as_ref().ok()?.datasource.as_deref());
    let files: BTreeSet<&str> = named
        .filter(|name| !configured.deployment().datasources.contains_key(*name) && folder.join(name).is_file())
        .collect();
    if files.is_empty() || options.org() != OPERATOR {
        return Ok(configured);
    }
    options.build(
        files.iter().fold(options.one_shot_builder(None), |all, name| {
            all.datasource(Datasource::sqlite(*name, folder.join(name)))
        }),
    )
}

fn report(lines: &[Line], scores: &[Score], format: Format) -> Result<bool> {
    let (passed, total) = (scores.iter().filter(|score| score.has_passed()).count(), scores.len());
    let cases = lines.iter().zip(scores);
    if format == Format::Json {
        let to_json = |(line, score): (&Line, &Score)| {
            json!({"id": line.id, "line": line.number, "passed": score.has_passed(), "outcome": score.outcome.name(),
                "detail": score.detail, "refusal": score.refusal, "audit_ids": score.audit_ids})
        };
        output::json(&json!({"passed": passed, "total": total, "cases": cases.map(to_json).collect::<Json>()}))?;
        return Ok(passed == total);
    }
    let to_row = |(line, score): (&Line, &Score)| {
        [&line.name(), score.outcome.name(), &score.detail].map(|text| Value::Text(text.into())).to_vec()
    };
    let rows: Vec<_> = cases.filter(|(_, score)| format == Format::Csv || !score.has_passed()).map(to_row).collect();
    if !rows.is_empty() {
        Grid { header: &["id", "outcome", "detail"], rows: &rows }.print(format)?;
    }
    let summary = format!("{passed} of {total} passed");
    if format == Format::Csv {
        output::note(&summary)
    } else {
        output::line(&summary)?
    }
    Ok(passed == total)
}

impl Line {
    fn name(&self) -> String {
        match &self.id {
            Json::Null => format!("line {}", self.number),
            Json::String(id) => id.clone(),
            other => other.to_string(),
        }
    }
}
