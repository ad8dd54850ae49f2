//! Works out why a query is slow while it still runs, so that a timeout can say so and need not wait.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use super::context::Context;
use super::prepare::Prepared;
use crate::analysis::Analysis;
use crate::call::Call;
use crate::engine::{Loop, Plan};
use crate::limits::{Limits, Stop};
use crate::schema::is_written_in;
use crate::text::{LONGEST_NAME, cut};

const MOST_NAMES: usize = 4;
const FILTER_THE_VIEW: &str = "filter the view with WHERE, or tell the operator";

/// Puts the advice into the call's progress, and never returns. Dropping it stops its work.
pub(super) async fn run_at_half_time(context: &Context) -> Infallible {
    let call = &context.call;
    tokio::time::sleep_until((call.stop.deadline.at - call.limits.timeout() / 2).into()).await;
    let prepared = context.prepared.lock().clone();
    if let Some(prepared) = prepared {
        // A plan follows the statistics of all rows, also of those that a filter hides.
        let is_filtered = prepared.statement.confined.as_ref().is_some_and(|confined| !confined.probes.is_empty());
        let plan = if is_filtered { None } else { plan(context, &prepared).await };
        let findings = match plan {
            Some(plan) => from_plan(&plan, &prepared),
            None => prepared.analysis.as_deref().and_then(from_text).into_iter().collect(),
        };
        call.progress.lock().diagnosis = (!findings.is_empty()).then(|| findings.join(" "));
    }
    std::future::pending().await
}

/// It is a call of its own, so that it adds nothing to the caller's usage.
async fn plan(Context { datasource, call, .. }: &Context, prepared: &Arc<Prepared>) -> Option<Plan> {
    let stop = Stop { cancel: call.stop.cancel.child_token(), ..call.stop.clone() };
    let _stop_when_dropped = stop.cancel.clone().drop_guard();
    let own_call = Call::new(call.caller.clone(), Limits::for_plans(), stop, call.resources.clone());
    datasource.engine.plan(&Arc::new(own_call), &prepared.statement).await
}

fn from_plan(plan: &Plan, prepared: &Prepared) -> Vec<String> {
    let is_visible =
        |table: &str| prepared.visibility.as_ref().is_none_or(|seen| seen.catalog.named(table).next().is_some());
    let is_hidden = |walk: &Loop| walk.table.as_deref().is_some_and(|table| !is_visible(table));
    let is_behind_view =
        |walk: &Loop| walk.table.as_deref().is_some_and(|table| !is_written_in(table, &prepared.statement.sql));
    let name = |walk: &Loop| match &walk.table {
        _ if is_hidden(walk) => "a table behind a view".to_owned(),
        Some(table) => quote(table),
        None => "a subquery or CTE".to_owned(),
    };
    let loops = match &*plan.heaviest_loops {
        [.., outer, inner] => {
            let remedy = match inner.is_full_scan() {
                _ if is_hidden(outer) || is_hidden(inner) => FILTER_THE_VIEW,
                _ if is_behind_view(outer) && is_behind_view(inner) => "filter one side or query the base tables",
                true => "join them by equality on indexed columns, or filter one side",
                false => "filter one side, as each search may match many rows",
            };
            let how = if inner.is_full_scan() { "scans" } else { "searches" };
            Some(format!("The plan {how} {} once for each row of {}; {remedy}.", name(inner), name(outer)))
        }
        [only] if only.table.is_some() && only.is_full_scan() => {
            let remedy = if is_hidden(only) { FILTER_THE_VIEW } else { "filter on an indexed column" };
            Some(format!(
                "The plan reads all of {}{}; {remedy}.",
                name(only),
                if plan.has_sort { ", and sorts" } else { "" }
            ))
        }
        _ => None,
    };
    let recursion = "The plan has a recursive CTE; give it a WHERE or LIMIT that ends it early.";
    plan.is_recursive.then(|| recursion.to_owned()).into_iter().chain(loops).collect()
}

/// Where there is no plan.
fn from_text(analysis: &Analysis) -> Option<String> {
    let unfiltered = analysis.tables.iter().filter(|table| !table.is_filtered);
    let names: BTreeSet<String> = unfiltered.map(|table| quote(&table.written)).collect();
    let names: Vec<String> = names.into_iter().take(MOST_NAMES).collect();
    (!names.is_empty()).then(|| {
        format!(
            "It reads {} with no WHERE; filter on indexed columns, and give every join a condition.",
            names.join(", ")
        )
    })
}

fn quote(name: &str) -> String {
    format!("`{}`", cut(name, LONGEST_NAME))
}
