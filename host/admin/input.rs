//! A request's body and its parameters. Whatever is wrong with one is an error that names it.

use std::fmt::Display;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde_json::Value as Json;

use super::error::Error;
use crate::Cordon;

const DEFAULT_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

/// JSON of up to 2 MiB, whatever the request calls it, since `curl -d` calls it a form.
pub(super) struct Body(pub(super) Option<Json>);

/// Those after the `?` that have not been taken yet.
pub(super) struct Parameters(Vec<(String, String)>);

impl FromRequest<Cordon> for Body {
    type Rejection = Error;

    async fn from_request(request: Request, cordon: &Cordon) -> Result<Self, Error> {
        let reading =
            tokio::time::timeout(cordon.deployment().http.idle_timeout.0, Bytes::from_request(request, cordon));
        let bytes = (reading.await.map_err(|_| Error::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?)
            .map_err(|failure| Error::new(failure.status(), "the body is incomplete, or larger than 2 MiB"))?;
        let parsed = Some(bytes.trim_ascii()).filter(|text| !text.is_empty()).map(serde_json::from_slice).transpose();
        parsed.map(Self).map_err(|error| Error::invalid("body", format!("it is not JSON: {error}")))
    }
}

impl FromRequestParts<Cordon> for Parameters {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &Cordon) -> Result<Self, Error> {
        let pairs =
            Vec::from_iter(url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned());
        match pairs.iter().find(|(_, value)| value.contains('\0')) {
            Some((name, _)) => Err(Error::invalid(name, "it has a NUL character")),
            None => Ok(Self(pairs)),
        }
    }
}

impl Parameters {
    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        Some(self.0.remove(self.0.iter().position(|(given, _)| given == name)?).1)
    }

    pub(super) fn parse<T, E: Display>(
        &mut self,
        name: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        self.text(name).map(|text| parse(&text).map_err(|problem| Error::invalid(name, problem))).transpose()
    }

    /// The size of the page. It comes last, and refuses any parameter that is left.
    pub(super) fn finish(mut self, size_name: &str) -> Result<u32, Error> {
        let size = |text: &str| {
            let size = text.parse().ok().filter(|size| (1..=LARGEST_PAGE).contains(size));
            size.ok_or(format!("it must be a number from 1 to {LARGEST_PAGE}"))
        };
        let size = self.parse(size_name, size)?.or(self.parse("limit", size)?).unwrap_or(DEFAULT_PAGE);
        match self.0.first() {
            Some((name, _)) => Err(Error::invalid(name, "this parameter is unknown, or is given twice")),
            None => Ok(size),
        }
    }
}

/// Cuts `items`, of which one too many were asked for, down to `size`. Gives the key to go on from, if any.
pub(super) fn cut_page<T>(items: &mut Vec<T>, size: u32, key: fn(&T) -> &str) -> Option<String> {
    let has_more = items.len() > size as usize;
    items.truncate(size as usize);
    items.last().filter(|_| has_more).map(|last| key(last).to_owned())
}
