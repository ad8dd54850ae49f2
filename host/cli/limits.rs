//! `sqlcordon limits`.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::Session;
use crate::call::Fault;
use crate::cordon::Grant;
use crate::limits::Key;
use crate::{Limits, Value};

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon limits
  sqlcordon limits shop --config sqlcordon.toml --org acme")]
pub(super) struct Arguments {
    /// Include this datasource's own limits
    database: Option<OsString>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let names_datasource = arguments.database.is_some();
    let session = Session::open(options, arguments.database)?;
    let (grant, limits) = match find(&session, names_datasource).await {
        Ok(found) => found,
        Err(fault) => {
            output::refusal(&fault.refusal);
            return Ok(false);
        }
    };
    let deployment = &grant.deployment;

    if options.format == Format::Json {
        let origins: serde_json::Map<_, _> =
            Key::ALL.into_iter().map(|key| (key.name().to_owned(), limits.origin(key).name().into())).collect();
        output::json(&json!({
            "org": grant.name,
            "limits": limits,
            "origins": origins,
            "deployment": deployment.limits,
            "recommended": Limits::recommended(),
        }))?;
    } else {
        let row = |key: Key| {
            let [value, shared, recommended] =
                [limits.get(key), deployment.limits.get(key), key.recommended()].map(|setting| setting.to_string());
            [key.name(), &value, limits.origin(key).name(), &shared, &recommended]
                .map(|text| Value::Text(text.into()))
                .to_vec()
        };
        let header = ["limit", "value", "from", "deployment", "recommended"];
        Grid { header: &header, rows: &Key::ALL.map(row) }.print(options.format)?;
    }
    Ok(true)
}

async fn find(session: &Session, names_datasource: bool) -> Result<(Grant, Limits), Fault> {
    let grant = session.cordon.grant(&session.caller).await?;
    let datasource =
        names_datasource.then(|| grant.datasource(session.datasource().as_deref()).cloned()).transpose()?;
    let limits = grant.limits_on(&session.cordon.pin_for(&grant).await, datasource.as_deref());
    Ok((grant, limits))
}
