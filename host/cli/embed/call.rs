//! One call from a library, and its answer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio_util::sync::CancellationToken;

use super::values;
use crate::caller::{Caller, Surface};
use crate::config::{OPERATOR, decode};
use crate::input::Attributes;
use crate::{Cordon, Envelope, Overrides, Param, Refusal, RefusalKind, Request, SchemaFilter};

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Method {
    #[default]
    Query,
    Check,
    Schema,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Call {
    method: Method,
    sql: String,
    params: Vec<Param>,
    tables: Vec<String>,
    search: Option<String>,
    samples: bool,
    datasource: Option<String>,
    org: Option<String>,
    user: Option<String>,
    role: Option<String>,
    attributes: Attributes,
    tags: BTreeMap<String, String>,
    #[serde(deserialize_with = "Overrides::deserialize")]
    limits: Overrides,
}

/// An Envelope, with typed values. Its refusal also says whether it is retryable.
pub(super) async fn answer(cordon: &Cordon, text: &str, cancel: CancellationToken) -> Json {
    let answering = async {
        match parse(text) {
            Ok(call) => call.make(cordon).await,
            Err(problem) => {
                let refusal = Refusal::new(RefusalKind::InvalidRequest, problem, "Correct the call's arguments.");
                let caller = Caller::new(OPERATOR.into(), Surface::Library);
                encode(cordon.refuse(&caller, "unknown", None, refusal.into()).await, values::of_data)
            }
        }
    };
    let cancelled = || {
        encode(
            Envelope { refusal: Some(Refusal::cancelled()), ..Envelope::bare(String::new(), Default::default()) },
            values::of_data,
        )
    };
    cancel.run_until_cancelled(answering).await.unwrap_or_else(cancelled)
}

fn parse(text: &str) -> Result<Call, String> {
    let mut json = serde_json::from_str(text).map_err(|error| format!("an argument is not valid text: {error}"))?;
    values::restore_numbers(&mut json);
    decode(&json).map_err(|problem| format!("{}: {}", problem.path.join("."), problem.message))
}

impl Call {
    async fn make(self, cordon: &Cordon) -> Json {
        let Self {
            method,
            sql,
            params,
            tables,
            search,
            samples,
            datasource,
            org,
            user,
            role,
            attributes,
            tags,
            limits,
        } = self;
        let org = org.as_deref().unwrap_or(OPERATOR).into();
        let caller = Caller { user, role, attributes, tags, ..Caller::new(org, Surface::Library) };
        let request = Request { params, datasource, ..Request::by(caller, sql) }.limits(limits);
        match method {
            Method::Query => encode(cordon.query(request).await, values::of_data),
            Method::Check => encode(cordon.check(request).await, |()| Json::Null),
            Method::Schema => {
                encode(cordon.describe(request.map(|_, _| SchemaFilter { tables, search, samples })).await, |schema| {
                    json!(schema)
                })
            }
        }
    }
}

fn encode<T>(envelope: Envelope<T>, encode_data: fn(T) -> Json) -> Json {
    let Envelope { audit_id, data, refusal, applied, warnings, usage, .. } = envelope;
    let is_retryable = refusal.as_ref().is_some_and(Refusal::is_retryable);
    let mut encoded = json!({
        "audit_id": audit_id, "refusal": refusal, "retryable": is_retryable, "applied": applied, "warnings": warnings,
        "usage": usage,
    });
    encoded["data"] = data.map(encode_data).into();
    encoded
}
