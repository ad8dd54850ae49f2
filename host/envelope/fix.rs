//! What an operator is told when a server cannot be used.

/// Why no connection could be made, and what to do about it. It holds nothing of any datasource.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fix {
    pub(crate) step: Step,
    /// Words in a driver's or server's message that show it, in lower case and split by `|`.
    pub(crate) signs: &'static str,
    pub(crate) reason: &'static str,
    pub(crate) text: &'static str,
}

/// The steps from a connection string to a table, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Name,
    Connection,
    Tls,
    Login,
    Database,
    Rights,
}

impl Step {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Connection => "connection",
            Self::Tls => "TLS",
            Self::Login => "login",
            Self::Database => "database",
            Self::Rights => "rights",
        }
    }
}
