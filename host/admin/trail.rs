//! `/api/audit` and `/api/usage`, which read the audit trail.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::error::{Error, read};
use super::input::{Parameters, cut_page};
use crate::Cordon;
use crate::audit::{AuditRecord, Filter, Grouping, Store};
use crate::caller::MOST_TAGS;

const HOUR: u64 = 3600;
const LONGEST_STEP: u64 = 366 * 24 * HOUR;
const MOST_STEPS: u64 = 1000;
const A_DAY: SignedDuration = SignedDuration::from_hours(24);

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

pub(super) async fn series(State(cordon): State<Cordon>, mut parameters: Parameters) -> Result<Json<Value>, Error> {
    let mut filter = filter(&mut parameters)?;
    let step =
        parameters.parse("step", humantime::parse_duration)?.map_or(HOUR, |step| step.as_secs().min(LONGEST_STEP));
    parameters.finish("limit")?;
    let span = limit_to_a_day_by_default(&mut filter).as_secs().max(0).unsigned_abs();
    if step == 0 || span / step > MOST_STEPS {
        return Err(Error::invalid(
            "step",
            format!("it must be a second or more, and give at most {MOST_STEPS} steps"),
        ));
    }
    let trail = open(&cordon).await?;
    let mut series = read(move || trail.sums(&filter, Grouping::Step(step), u32::MAX)).await?;
    for time in series.iter_mut().filter_map(|sums| sums.get_mut("time")) {
        *time =
            time.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()).map(AuditRecord::format_time).into();
    }
    Ok(Json(json!({"step_seconds": step, "series": series})))
}

pub(super) async fn costliest(State(cordon): State<Cordon>, mut parameters: Parameters) -> Result<Json<Value>, Error> {
    let mut filter = filter(&mut parameters)?;
    limit_to_a_day_by_default(&mut filter);
    let by = match parameters.text("by").as_deref() {
        None | Some("sql") => Grouping::Statement,
        Some("org") => Grouping::Org,
        Some(_) => return Err(Error::invalid("by", "it must be sql or org")),
    };
    let (size, trail) = (parameters.finish("limit")?, open(&cordon).await?);
    Ok(Json(json!({"costliest": read(move || trail.sums(&filter, by, size)).await?})))
}

/// Gives the time that the filter then covers.
fn limit_to_a_day_by_default(filter: &mut Filter) -> SignedDuration {
    let until = filter.until.unwrap_or_else(Timestamp::now);
    until.duration_since(*filter.since.get_or_insert(until - A_DAY))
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
