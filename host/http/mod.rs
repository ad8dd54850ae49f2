//! What the MCP server and the admin API share.

pub(crate) mod connections;
pub(crate) mod origin;
pub(crate) mod registry;

use axum::http::{HeaderMap, header};

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
