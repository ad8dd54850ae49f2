//! `/api/calls`: this host's running and queued calls.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::Admin;
use super::error::Error;
use crate::Cordon;

pub(super) async fn list(State(cordon): State<Cordon>) -> Json<Value> {
    Json(json!({"calls": cordon.live_calls()}))
}

pub(super) async fn stop(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path(audit_id): Path<String>,
) -> Result<StatusCode, Error> {
    let call = cordon.live_calls().into_iter().find(|call| call.audit_id == audit_id);
    let call = call.ok_or_else(|| Error::not_found("no call with that audit_id is running or queued on this host"))?;
    let (change, host) = (admin.change(&call.org, "stop_call", json!({"audit_id": audit_id})), cordon.clone());
    cordon.apply(change, move || Ok(host.stop_call(&audit_id))).await?;
    Ok(StatusCode::NO_CONTENT)
}
