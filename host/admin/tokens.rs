//! `/api/orgs/NAME/tokens`.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::Error;
use super::input::Body;
use super::{Admin, orgs};
use crate::Cordon;
use crate::config::decode;
use crate::token::{Expiry, Label, Token, TokenDigest};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: Option<Label>,
    user: Option<Label>,
    role: Option<Label>,
    expires: Option<Expiry>,
}

pub(super) async fn issue(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path(org): Path<String>,
    Body(body): Body,
) -> Result<(StatusCode, Json<Value>), Error> {
    let store = orgs::writable(&cordon, &org)?;
    let Wanted { name, user, role, expires } = decode(&body.unwrap_or(json!({})))?;
    if let Some(Label(role)) = &role {
        cordon.deployment().known().check_role(role).map_err(|problem| Error::invalid("role", problem))?;
    }
    _ = orgs::find(&store, &org).await?;

    let (secret, digest) =
        TokenDigest::generate().map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    let token = Token { digest, name, user, role, expires };
    let change = admin.change(&org, "issue_token", describe(&token));
    match cordon.apply(change, move || store.add_token(&org, &token)).await? {
        true => Ok((StatusCode::CREATED, Json(json!({"id": digest.id(), "token": secret})))),
        false => Err(orgs::no_such_org()),
    }
}

pub(super) async fn revoke(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path((org, id)): Path<(String, String)>,
) -> Result<StatusCode, Error> {
    let store = orgs::writable(&cordon, &org)?;
    let token = orgs::find(&store, &org).await?.1.into_iter().find(|token| token.digest.id() == id);
    let token = token.ok_or_else(|| Error::not_found("this organisation has no token with that id"))?;
    let change = admin.change(&org, "revoke_token", describe(&token));
    cordon.apply(change, move || store.delete_token(&org, token.digest)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) fn describe(token: &Token) -> Value {
    let mut shown = json!(token);
    shown["id"] = token.digest.id().into();
    shown
}
