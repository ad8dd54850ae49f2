//! What a caller asks for.

use crate::caller::{Caller, Surface};
use crate::config::OPERATOR;
use crate::input::{Attribute, Param};
use crate::limits::{Overrides, PinnedLimits};
use crate::schema::SchemaFilter;

/// One call: SQL for [`Cordon::query`](crate::Cordon::query), or a filter for
/// [`Cordon::describe`](crate::Cordon::describe).
#[derive(Clone, Debug)]
#[must_use]
pub struct Request<T = String> {
    pub(crate) body: T,
    pub(crate) params: Vec<Param>,
    pub(crate) caller: Caller,
    pub(crate) datasource: Option<String>,
    pub(crate) pinned: Option<Box<PinnedLimits>>,
    pub(crate) limits: Overrides,
}

impl Request {
    /// One statement, from the operator, for the only datasource.
    pub fn new(sql: impl Into<String>) -> Self {
        Self::with(sql.into())
    }

    /// Binds a value to the next placeholder, which is written as the engine writes it: `?` for SQLite, `$1`
    /// for PostgreSQL. The gates do not see it, and the audit trail keeps it as it is.
    ///
    /// ```
    /// # use sqlcordon::Request;
    /// let request = Request::new("SELECT * FROM orders WHERE status = ? LIMIT ?").param("paid").param(10);
    /// ```
    pub fn param(self, value: impl Into<Param>) -> Self {
        self.params([value])
    }

    /// Binds several values, in order.
    pub fn params(mut self, values: impl IntoIterator<Item = impl Into<Param>>) -> Self {
        self.params.extend(values.into_iter().map(Into::into));
        self
    }
}

impl Request<SchemaFilter> {
    /// A look at the schema, from the operator, for the only datasource.
    pub fn schema(filter: SchemaFilter) -> Self {
        Self::with(filter)
    }
}

impl<T> Request<T> {
    pub(crate) fn with(body: T) -> Self {
        Self::by(Caller::new(OPERATOR.into(), Surface::Library), body)
    }

    pub(crate) fn by(caller: Caller, body: T) -> Self {
        Self { body, params: Vec::new(), caller, datasource: None, pinned: None, limits: Overrides::new() }
    }

    /// The same call, with the body that `convert` makes of this one's body and parameters.
    pub(crate) fn map<U>(self, convert: impl FnOnce(T, Vec<Param>) -> U) -> Request<U> {
        let Self { body, params, caller, datasource, pinned, limits } = self;
        Request { body: convert(body, params), params: Vec::new(), caller, datasource, pinned, limits }
    }

    /// Says which organisation is calling. The name `default` is the operator's, who has every datasource.
    pub fn org(mut self, name: &str) -> Self {
        self.pinned.take_if(|pinned| pinned.org() != name);
        self.caller.org = name.into();
        self
    }

    /// Says who in the organisation is calling, for the audit trail and for `{user}`.
    pub fn user(mut self, name: impl Into<String>) -> Self {
        self.caller.user = Some(name.into());
        self
    }

    /// Holds the call to that [`UserRole`](crate::UserRole). If the host has none of that name, the call is refused.
    pub fn role(mut self, name: impl Into<String>) -> Self {
        self.caller.role = Some(name.into());
        self
    }

    /// Adds a tag to the call's audit record, such as the id of your own request. A call may have 32, and a name or a
    /// value 256 bytes.
    pub fn tag(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.caller.tags.insert(name.into(), value.into());
        self
    }

    /// Gives the caller an attribute, for row filters and sessions. It replaces the organisation's of that name.
    /// The names `org` and `user` are built in, and cannot be set this way.
    ///
    /// ```
    /// # use sqlcordon::Request;
    /// let request = Request::new("SELECT count(*) FROM orders").attribute("tenant_id", 7).attribute("regions", ["eu"]);
    /// ```
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Self {
        self.caller.attributes.set(name.into(), value.into());
        self
    }

    /// Lowers limits for this call. A value above the one in force changes nothing, and an unusable one is refused.
    pub fn limits(self, limits: Overrides) -> Self {
        Self { limits, ..self }
    }

    /// Picks the datasource, which is needed when the organisation has several.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.datasource = Some(name.into());
        self
    }

    /// Calls as that organisation, under those limits, without asking the provider again.
    pub fn pinned(mut self, limits: &PinnedLimits) -> Self {
        self.caller.org = limits.org.clone();
        self.pinned = Some(Box::new(limits.clone()));
        self
    }
}
