//! `sqlcordon doctor`.

use std::ffi::OsStr;
use std::sync::Arc;

use anyhow::Result;
use futures_util::StreamExt;
use serde::Serialize;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use crate::caller::{Caller, Surface};
use crate::config::OPERATOR;
use crate::cordon::LoadedDatasource;
use crate::gates::WasmGate;
use crate::{Cordon, Datasource, Isolation, Refusal, Request, Value};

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

pub(super) async fn run(options: &Options, database: Option<&OsStr>) -> Result<bool> {
    let mut builder = options.builder(database);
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

    for (_, gate) in &deployment.gates {
        let (status, detail) =
            gate.plugin().and_then(WasmGate::concern).map_or(("ok", "loaded"), |concern| ("warning", concern));
        findings.push(Finding { subject: format!("gate {}", gate.name()), status, detail: detail.to_owned() });
    }

    let store = deployment.audit.store().map_err(anyhow::Error::msg)?;
    let outcome = store.write(&[]).map(|()| store.name()).map_err(|error| format!("{}: {error}", store.name()));
    findings.push(Finding::new("audit", outcome));

    if let Some(stored) = cordon.stored_orgs() {
        let name = stored.store.name();
        let outcome = stored.store.changes_since(None).map(|_| name.clone());
        findings.push(Finding::new("store", outcome.map_err(|error| format!("{name}: {error}"))));
    }

    let at_once = cordon.pin(OPERATOR).await.limits().max_concurrent() as usize;
    let checks = plan_checks(&cordon, options.caller(Surface::Cli)).await?.into_iter().map(|check| check.run(&cordon));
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

/// One datasource, as one caller has it.
struct Check {
    subject: String,
    caller: Caller,
    datasource: Arc<LoadedDatasource>,
}

/// The caller's own datasources. For the operator, also those that a role or an organisation of the file has otherwise.
async fn plan_checks(cordon: &Cordon, caller: Caller) -> Result<Vec<Check>> {
    let (grant, mut checks) = (cordon.grant(&caller).await.map_err(|fault| fault.refusal)?, Vec::new());
    let is_operator = *caller.org == *OPERATOR;
    // The operator has no database of its own behind a template.
    for source in grant.datasources().into_iter().filter(|source| !is_operator || source.settings.template.is_none()) {
        checks.push(Check {
            subject: format!("datasource {}", source.name),
            caller: caller.clone(),
            datasource: source.clone(),
        });
    }
    let orgs = grant.deployment.orgs.keys().map(|name| (name.clone(), Caller::new(name.as_str().into(), Surface::Cli)));
    let roles = grant.deployment.roles.iter().map(|role| &role.name);
    let roles = roles.map(|name| (format!("role {name}"), Caller { role: Some(name.clone()), ..caller.clone() }));
    for (name, other) in orgs.chain(roles).filter(|_| is_operator) {
        let Ok(grant) = cordon.grant(&other).await else { continue };
        let differs = |source: &&Arc<LoadedDatasource>| {
            let Datasource { template, session, scope, .. } = &*source.settings;
            let follows_attributes =
                template.is_some() || !session.is_empty() || scope.as_ref().is_some_and(|scope| scope.rows.is_some());
            match grant.org {
                Some(_) => follows_attributes || !grant.scopes_on(&source.name).is_empty(),
                None => template.is_none() && !grant.scopes_on(&source.name).is_empty(),
            }
        };
        for source in grant.datasources().into_iter().filter(differs) {
            checks.push(Check {
                subject: format!("scope of {name} on {}", source.name),
                caller: other.clone(),
                datasource: source.clone(),
            });
        }
    }
    Ok(checks)
}

impl Check {
    async fn run(self, cordon: &Cordon) -> Finding {
        let Self { subject, caller, datasource } = self;
        let finding = match cordon.examine(Request::by(caller, ()).datasource(&*datasource.name)).await.into_result() {
            Ok(report) if !report.problems.is_empty() => {
                let (shown, others) = report.problems.split_at(report.problems.len().min(MOST_PROBLEMS));
                let more = (!others.is_empty()).then(|| format!("; and {} more", others.len()));
                Finding::new(subject, Err(shown.join("; ") + &more.unwrap_or_default()))
            }
            Ok(report) if !report.warnings.is_empty() => {
                Finding { subject, status: "warning", detail: report.warnings.join("; ") }
            }
            Ok(_) => Finding::new(subject, Ok("it answers".to_owned())),
            Err(Refusal { fix: Some(fix), .. }) => Finding::new(
                subject,
                Err(format!(
                    "as {}, the step \"{}\" failed: {}. {}",
                    datasource.engine.dialect(),
                    fix.step.name(),
                    fix.reason,
                    fix.text
                )),
            ),
            Err(refusal) => Finding::new(subject, Err(format!("{}. {}", refusal.reason, refusal.remediation))),
        };
        let place = match datasource.isolation() {
            Some(Isolation::Wasm) => " (isolation: wasm)",
            Some(Isolation::Process) => " (isolation: process)",
            None => "",
        };
        Finding { detail: finding.detail + place, ..finding }
    }
}
