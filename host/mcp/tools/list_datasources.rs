//! The tool `list_datasources`.

use serde::{Deserialize, Serialize};

use super::{Arguments, Reply};
use crate::caller::Caller;
use crate::envelope::json_length;
use crate::schema::{OVERVIEW_BYTES, spend};
use crate::{Cordon, DatasourceInfo, Envelope, Listing, QuotaLeft, Refusal};

pub(super) const DESCRIPTION: &str = "Lists your datasources, each with its engine, description and limits, and what is left \
                           of your quota. A long list is cut short; then pass `search`.";

#[derive(Deserialize)]
struct Input {
    search: Option<String>,
}

/// As much of a listing as an agent can read.
#[derive(Serialize)]
struct Page {
    datasources: Vec<DatasourceInfo>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_datasources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quota: Option<QuotaLeft>,
}

pub(super) async fn call(cordon: &Cordon, caller: &Caller, mut arguments: Arguments) -> Result<Reply, Refusal> {
    let Input { search } = arguments.decode()?;
    let Envelope { status, audit_id, data, refusal, applied, warnings, usage, verdicts } = cordon.list(caller).await;
    let data = data.map(|listing| page(listing, &search.unwrap_or_default().trim().to_lowercase()));
    Ok(arguments.reply(Envelope { status, audit_id, data, refusal, applied, warnings, usage, verdicts }))
}

/// Half of the room is for whole entries, and half for further names.
fn page(Listing { mut datasources, rate, quota }: Listing, search: &str) -> Page {
    let matches = |text: &String| text.to_lowercase().contains(search);
    datasources.retain(|datasource| matches(&datasource.name) || datasource.description.iter().any(matches));
    let count = datasources.len();
    let mut room = if json_length(&datasources) <= OVERVIEW_BYTES { OVERVIEW_BYTES } else { OVERVIEW_BYTES / 2 };
    let fitting = datasources.iter().take_while(|datasource| spend(&mut room, json_length(datasource) + 1)).count();
    let rest = datasources.split_off(fitting.max(1).min(count));

    let mut room = OVERVIEW_BYTES / 2;
    let names = rest.into_iter().map(|datasource| datasource.name);
    let more_datasources: Vec<String> = names.take_while(|name| spend(&mut room, json_length(name) + 1)).collect();
    let (named, left_out) = (more_datasources.len(), count - datasources.len() - more_datasources.len());
    let omitted = (named + left_out > 0)
        .then(|| format!("Of {count} datasources, {named} are only named and {left_out} are left out. Pass `search`."));
    Page { datasources, more_datasources, omitted, rate, quota }
}
