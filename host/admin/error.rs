//! An answer that is no success: `{"error": …}`, with the `field` that is at fault if there is one.

use std::fmt::Display;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::Refusal;
use crate::callback::BoxError;
use crate::config::Problem;
use crate::text::cut;
use crate::threads::BACKGROUND;

const LONGEST_TEXT: usize = 1024;

#[derive(Serialize)]
pub(super) struct Error {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Error {
    pub(super) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, error: cut(&message.to_string(), LONGEST_TEXT).to_owned(), field: None }
    }

    pub(super) fn invalid(field: &str, message: impl Display) -> Self {
        let field = cut(field, LONGEST_TEXT);
        Self { field: Some(field.to_owned()), ..Self::new(StatusCode::BAD_REQUEST, format!("{field}: {message}")) }
    }

    pub(super) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }
}

/// Runs `read`, which may block.
pub(super) async fn read<T: Send + 'static>(
    read: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, Error> {
    let failure = |cause| Error::new(StatusCode::SERVICE_UNAVAILABLE, format!("the database cannot be read: {cause}"));
    BACKGROUND.run(read).await.map_err(failure)
}

impl From<Problem> for Error {
    fn from(Problem { path, message }: Problem) -> Self {
        Self::invalid(&if path.is_empty() { "body".to_owned() } else { path.join(".") }, message)
    }
}

/// For a change that could not be audited or stored.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let message = format!("the change is not confirmed ({}); the log says why. Send it again.", refusal.kind);
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
