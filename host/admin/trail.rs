//! `/api/audit` and `/api/usage`, which read the audit trail.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::error::{Error, read};
use super::input::{Parameters, cut_page};
use crate::Cordon;
use crate::audit::{Filter, Store};
use crate::caller::MOST_TAGS;

/// Parameters, with the columns that must equal them.
const EXACT: [(&str, &str); 8] = [
    ("id", "audit_id"),
    ("org", "org"),
    ("user", "user"),
    ("role", "role"),
    ("token", "token_name"),
    ("datasource", "datasource"),
    ("tool", "tool"),
    ("surface", "surface"),
];

/// The newest first.
pub(super) async fn records(State(cordon): State<Cordon>, mut parameters: Parameters) -> Result<Json<Value>, Error> {
    let filter = Filter { before: parameters.text("before"), ..filter(&mut parameters)? };
    let (size, trail) = (parameters.finish("last")?, open(&cordon).await?);
    let mut records = read(move || trail.list(&filter, size + 1)).await?;
    records.reverse();
    let next = cut_page(&mut records, size, |record| &record.audit_id);
    Ok(Json(json!({"audit": records, "next": next})))
}

pub(super) async fn usage(State(cordon): State<Cordon>, mut parameters: Parameters) -> Result<Json<Value>, Error> {
    let filter = Filter { after_org: parameters.text("after"), ..filter(&mut parameters)? };
    let (size, trail) = (parameters.finish("limit")?, open(&cordon).await?);
    let mut sums = read(move || trail.usage(&filter, size + 1)).await?;
    let next = cut_page(&mut sums, size, |sum| &sum.org);
    Ok(Json(json!({"usage": sums, "next": next})))
}

fn filter(parameters: &mut Parameters) -> Result<Filter, Error> {
    // Any further ones are refused as repeats.
    let tags = std::iter::from_fn(|| parameters.parse("tag", Filter::parse_tag).transpose())
        .take(MOST_TAGS)
        .collect::<Result<_, _>>()?;
    Ok(Filter {
        tags,
        equal: EXACT.into_iter().filter_map(|(name, column)| Some((column, parameters.text(name)?))).collect(),
        outcome: parameters.parse("outcome", Filter::parse_outcome)?,
        sql: parameters.text("sql"),
        least_run_time: parameters.parse("slower_than", humantime::parse_duration)?,
        since: parameters.parse("since", Filter::parse_time)?,
        until: parameters.parse("until", Filter::parse_time)?,
        ..Filter::default()
    })
}

async fn open(cordon: &Cordon) -> Result<Arc<dyn Store>, Error> {
    cordon.audit_trail().await.map_err(|problem| Error::new(StatusCode::SERVICE_UNAVAILABLE, problem))
}
