//! The HTTP side of the stand-ins for Snowflake and BigQuery, where troubles are played.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use serde_json::Value as Json;

use super::warehouse::Warehouse;
use super::{bigquery, snowflake};
use crate::engines::subject::Kind;

/// The one key that the stand-ins know.
pub static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Token,
    DryRun,
    Submit,
    Poll,
    Page,
    Cancel,
}

/// What happens once, to the next request of a step.
#[derive(Clone, Copy)]
pub enum Trouble {
    Status(u16),
    /// 429, with `Retry-After` in seconds.
    Throttle(u32),
    /// The request takes effect, and the connection then breaks.
    LostReply,
    /// The request takes effect, and is never answered.
    NoReply,
    ExpiredToken,
    RedirectTo(u16),
}

pub struct Ask {
    pub head: Parts,
    pub query: HashMap<String, String>,
    pub body: Bytes,
}

impl Ask {
    pub fn route(&self) -> (&Method, Vec<&str>) {
        (&self.head.method, self.head.uri.path().split('/').skip(1).collect())
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn bearer(&self) -> &str {
        self.header("Authorization").strip_prefix("Bearer ").unwrap_or_default()
    }

    pub fn json(&self) -> Json {
        serde_json::from_slice(&self.body)
            .ok()
            .filter(|_| self.header("Content-Type") == "application/json")
            .unwrap_or_default()
    }
}

pub fn reply(status: u16, body: Json) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

pub fn rsa_key() -> String {
    let der: aws_lc_rs::encoding::Pkcs8V1Der<'_> = KEY.as_der().unwrap();
    let lines: Vec<String> = der.as_ref().chunks(48).map(|bytes| BASE64_STANDARD.encode(bytes)).collect();
    format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", lines.join("\n"))
}

/// The claims of a JWT that `KEY` has signed with RS256, if it is current and lasts an hour at most.
pub fn verified(token: &str) -> Option<Json> {
    let (signed, signature) = token.rsplit_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key().as_ref());
    key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let claims: Json = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
    let lifetime = claims["iat"].as_i64()?..claims["exp"].as_i64()?;
    (lifetime.contains(&jiff::Timestamp::now().as_second()) && lifetime.end - lifetime.start <= 3600).then_some(claims)
}

pub async fn serve(listener: tokio::net::TcpListener, warehouse: Arc<Warehouse>) {
    axum::serve(listener, Router::new().fallback(handle).with_state(warehouse)).await.unwrap();
}

async fn handle(State(warehouse): State<Arc<Warehouse>>, head: Parts, body: Bytes) -> Response {
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let (ask, is_snowflake) = (Ask { head, query, body }, warehouse.kind == Kind::Snowflake);
    let step = match ask.route() {
        (_, path) if path == ["token"] => Step::Token,
        (_, path) if path.ends_with(&["cancel"]) => Step::Cancel,
        (&Method::POST, _) if ask.json()["configuration"]["dryRun"] == true => Step::DryRun,
        (&Method::POST, _) => Step::Submit,
        _ if ask.parameter("partition").or(ask.parameter("pageToken")).is_some() => Step::Page,
        _ => Step::Poll,
    };
    warehouse.requests.lock().push((step, Instant::now()));
    let trouble = warehouse.troubles.lock().extract_if(.., |(due, _)| *due == step).next().map(|(_, trouble)| trouble);
    let answer = || {
        if is_snowflake { snowflake::answer(&warehouse, &ask) } else { bigquery::answer(&warehouse, &ask) }
            .unwrap_or_else(|refusal| *refusal)
    };
    match trouble {
        None => answer(),
        Some(Trouble::Status(403)) => *bigquery::error(403, "rateLimitExceeded", "Exceeded rate limits"),
        Some(Trouble::Status(status)) => {
            (StatusCode::from_u16(status).unwrap(), "<html>Try later</html>").into_response()
        }
        Some(Trouble::Throttle(seconds)) => {
            (StatusCode::TOO_MANY_REQUESTS, [("Retry-After", seconds.to_string())]).into_response()
        }
        Some(Trouble::RedirectTo(port)) => {
            (StatusCode::TEMPORARY_REDIRECT, [("Location", format!("http://127.0.0.1:{port}{}", ask.head.uri))])
                .into_response()
        }
        Some(Trouble::ExpiredToken) => {
            warehouse.tokens.lock().remove(ask.bearer());
            StatusCode::UNAUTHORIZED.into_response()
        }
        Some(Trouble::LostReply) => {
            answer();
            Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>("lost")])).into_response()
        }
        Some(Trouble::NoReply) => {
            answer();
            std::future::pending().await
        }
    }
}
