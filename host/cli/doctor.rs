//! `sqlcordon doctor`.

use std::sync::Arc;

use anyhow::Result;
use futures_util::StreamExt;
use serde::Serialize;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use crate::caller::Surface;
use crate::config::OPERATOR;
use crate::cordon::LoadedDatasource;
use crate::{Cordon, Isolation, Org, Request, Value};

#[derive(Serialize)]
struct Finding {
    subject: String,
    status: &'static str,
    detail: String,
}

const PROBLEM: &str = "problem";
/// Of one datasource, which can have thousands of tables without a filter.
const MOST_PROBLEMS: usize = 10;

impl Finding {
    fn new(subject: impl Into<String>, outcome: Result<String, String>) -> Self {
        let status = if outcome.is_ok() { "ok" } else { PROBLEM };
        Self { subject: subject.into(), status, detail: outcome.unwrap_or_else(|problem| problem) }
    }
}

pub(super) async fn run(options: &Options) -> Result<bool> {
    let mut builder = options.builder(None);
    // The config may be a draft, with a retention that nobody meant.
    builder.inputs.keeps_all_rows = true;
    let cordon = options.build(builder)?;
    let deployment = cordon.deployment();
    let config = match &options.config {
        Some(path) => format!("{}; organisations: {}", path.display(), deployment.orgs.len()),
        None => "none; --config or SQLCORDON_CONFIG names one".to_owned(),
    };
    let mut findings = vec![Finding::new("config", Ok(config))];
    findings.extend(deployment.warnings.iter().map(|warning| Finding::new("limits", Err(warning.clone()))));

    findings.extend(
        deployment.gates.iter().map(|(_, gate)| Finding::new(format!("gate {}", gate.name()), Ok("loaded".to_owned()))),
    );

    let store = deployment.audit.store().map_err(anyhow::Error::msg)?;
    let outcome = store.write(&[]).map(|()| store.name()).map_err(|error| format!("{}: {error}", store.name()));
    findings.push(Finding::new("audit", outcome));

    let org = options.org();
    let at_once = cordon.pin(OPERATOR).await.limits().max_concurrent() as usize;
    let checks = deployment.datasources_of(org).into_iter().map(async |source| {
        let finding = check_datasource(&cordon, org, &source.name).await;
        let place = match source.isolation() {
            Some(Isolation::Wasm) => " (isolation: wasm)",
            Some(Isolation::Process) => " (isolation: process)",
            None => "",
        };
        Finding { detail: finding.detail + place, ..finding }
    });
    findings.extend(futures_util::stream::iter(checks).buffered(at_once).collect::<Vec<_>>().await);
    let tenants = deployment.orgs.values().filter(|_| org == OPERATOR);
    let pairs = tenants
        .flat_map(|tenant| deployment.datasources_of(&tenant.name).into_iter().map(move |source| (tenant, source)));
    let differs = |(tenant, source): &(&Org, &Arc<LoadedDatasource>)| {
        tenant.scopes.contains_key(&*source.name)
            || !source.settings.session.is_empty()
            || source.scopes_of(&tenant.name).is_some_and(|scopes| scopes.filters_rows())
    };
    let checks = pairs.filter(differs).map(async |(tenant, source)| {
        let finding = check_datasource(&cordon, &tenant.name, &source.name).await;
        Finding { subject: format!("scope of {} on {}", tenant.name, source.name), ..finding }
    });
    findings.extend(futures_util::stream::iter(checks).buffered(at_once).collect::<Vec<_>>().await);
    #[cfg(feature = "mcp")]
    if let Some(oidc) = &deployment.oidc {
        let keys = crate::mcp::fetch_keys(oidc).await;
        findings.push(Finding::new("oidc", keys.map(|keys| format!("{} signing keys", keys.len()))));
    }
    cordon.shutdown().await;

    if options.format == Format::Json {
        output::json(&findings)?;
    } else {
        let row = |finding: &Finding| {
            [&finding.subject, finding.status, &finding.detail].map(|text| Value::Text(text.into())).to_vec()
        };
        let rows: Vec<Vec<Value>> = findings.iter().map(row).collect();
        Grid { header: &["subject", "status", "detail"], rows: &rows }.print(options.format)?;
    }
    Ok(findings.iter().all(|finding| finding.status != PROBLEM))
}

async fn check_datasource(cordon: &Cordon, org: &str, name: &str) -> Finding {
    let (subject, request) =
        (format!("datasource {name}"), Request::with(()).org(org).datasource(name).through(Surface::Cli));
    match cordon.examine(request).await.into_result() {
        Ok(report) if !report.problems.is_empty() => {
            let (shown, others) = report.problems.split_at(report.problems.len().min(MOST_PROBLEMS));
            let more = (!others.is_empty()).then(|| format!("; and {} more", others.len()));
            Finding::new(subject, Err(shown.join("; ") + &more.unwrap_or_default()))
        }
        Ok(report) if !report.warnings.is_empty() => {
            Finding { subject, status: "warning", detail: report.warnings.join("; ") }
        }
        Ok(_) => Finding::new(subject, Ok("it answers".to_owned())),
        Err(refusal) => Finding::new(subject, Err(format!("{}. {}", refusal.reason, refusal.remediation))),
    }
}
