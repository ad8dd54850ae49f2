//! Who is calling.

use std::sync::Arc;

use crate::input::Attributes;

/// A surface makes one once it knows whom it serves, and every stage of the call reads it.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) org: Arc<str>,
    /// A request has only the embedder's. The organisation's are added when the call starts.
    pub(crate) attributes: Attributes,
    pub(crate) surface: Surface,
}

impl Caller {
    pub(crate) fn new(org: Arc<str>, surface: Surface) -> Self {
        Self { org, attributes: Attributes::default(), surface }
    }
}

/// The way by which a call came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surface {
    Library,
    Cli,
    McpStdio,
    McpHttp,
}

impl Surface {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Library => "library",
            Self::Cli => "cli",
            Self::McpStdio => "mcp_stdio",
            Self::McpHttp => "mcp_http",
        }
    }
}
