//! Who is calling.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::envelope::{Refusal, RefusalKind};
use crate::input::Attributes;
use crate::text::check_label;
use crate::token::{Token, TokenDigest};

pub(crate) const MOST_TAGS: usize = 32;

/// A surface makes one once it knows whom it serves, and every stage of the call reads it.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) org: Arc<str>,
    pub(crate) user: Option<String>,
    /// The one that its credentials name.
    pub(crate) role: Option<String>,
    pub(crate) token_name: Option<String>,
    /// Its static token, which can be revoked while a call runs.
    pub(crate) token: Option<TokenDigest>,
    /// A request has only those of the embedder or the claims. The organisation's are added when the call starts.
    pub(crate) attributes: Attributes,
    /// For the audit trail alone.
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) trace: Option<Arc<TraceParent>>,
    pub(crate) surface: Surface,
}

/// The caller's span, as W3C's `traceparent` and `tracestate` give it.
#[derive(Debug)]
pub(crate) struct TraceParent {
    pub(crate) parent: String,
    pub(crate) state: Option<String>,
}

impl Caller {
    pub(crate) fn new(org: Arc<str>, surface: Surface) -> Self {
        let (user, role, token_name, token, attributes, tags, trace) = Default::default();
        Self { org, user, role, token_name, token, attributes, tags, trace, surface }
    }

    pub(crate) fn with_token(org: Arc<str>, token: &Token, surface: Surface) -> Self {
        let [user, role] = [&token.user, &token.role].map(|label| label.clone().map(|label| label.0));
        Self { user, role, token_name: Some(token.name_or_id()), token: Some(token.digest), ..Self::new(org, surface) }
    }

    /// Whether the audit trail can hold its user and its tags whole.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        let is_value = |value: &String| value.is_empty() || check_label(value).is_ok();
        let reason = if self.user.as_deref().is_some_and(|user| check_label(user).is_err()) {
            "the user's name is empty, longer than 256 bytes or has a control character"
        } else if self.tags.len() > MOST_TAGS {
            "the call has more than 32 tags"
        } else if !self.tags.iter().all(|(name, value)| check_label(name).is_ok() && is_value(value)) {
            "a tag has no name, is longer than 256 bytes or has a control character"
        } else {
            return Ok(());
        };
        Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Correct the program that makes the call."))
    }
}

/// The way by which a call came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surface {
    Library,
    Cli,
    McpStdio,
    McpHttp,
    Admin,
}

impl Surface {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Library => "library",
            Self::Cli => "cli",
            Self::McpStdio => "mcp_stdio",
            Self::McpHttp => "mcp_http",
            Self::Admin => "admin",
        }
    }
}
