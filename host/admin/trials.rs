//! `/api/try`: a call as a tenant would make it. It is audited as the admin's, and is not charged.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;

use super::error::Error;
use super::input::Body;
use super::{Admin, orgs};
use crate::caller::{Caller, Surface};
use crate::config::{OPERATOR, decode};
use crate::input::Attributes;
use crate::{Cordon, Param, Request, SchemaFilter};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trial {
    org: String,
    user: Option<String>,
    role: Option<String>,
    attributes: Option<Attributes>,
    datasource: Option<String>,
    search: Option<String>,
    tables: Option<Vec<String>>,
    sql: Option<String>,
    params: Option<Vec<Param>>,
}

pub(super) async fn call(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path(what): Path<String>,
    Body(body): Body,
) -> Result<Response, Error> {
    let Trial { org, user, role, attributes, datasource, search, tables, sql, params } =
        decode(&body.unwrap_or_default())?;
    let (org, deployment) = (org.into(), cordon.deployment());
    if matches!(cordon.find_org(&deployment, &org).await, Ok(None)) && *org != *OPERATOR {
        return Err(orgs::no_such_org());
    }
    role.iter()
        .try_for_each(|role| deployment.known().check_role(role))
        .map_err(|problem| Error::invalid("role", problem))?;
    let (token_name, attributes) = (Some(admin.token_name), attributes.unwrap_or_default());
    let caller = Caller { user, role, token_name, attributes, ..Caller::new(org, Surface::Admin) };
    match &*what {
        "datasources" => match cordon.list(&caller).await.into_result() {
            Ok(listing) => Ok(Json(listing).into_response()),
            Err(refusal) => Err(Error::new(StatusCode::CONFLICT, format!("its calls are refused: {}", refusal.reason))),
        },
        "schema" => {
            let filter = SchemaFilter { search, ..SchemaFilter::new().tables(tables.unwrap_or_default()) };
            Ok(Json(cordon.describe(Request { datasource, ..Request::by(caller, filter) }).await).into_response())
        }
        "query" => {
            let request = Request::by(caller, sql.ok_or_else(|| Error::invalid("sql", "it is missing"))?);
            Ok(Json(cordon.query(Request { datasource, params: params.unwrap_or_default(), ..request }).await)
                .into_response())
        }
        _ => Err(Error::not_found("what can be tried is datasources, schema and query")),
    }
}
