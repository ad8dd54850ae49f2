//! What may be read from a datasource.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

/// In `rows`, it stands for each table that is not named there.
pub(super) const EVERY_OTHER_TABLE: &str = "*";

/// Limits what callers may read. Names are written as in the schema, in any case, and a table's may
/// start with its schema's.
///
/// ```
/// let scope = sqlcordon::Scope::new()
///     .table("orders")
///     .columns("customers", ["id", "name", "email"])
///     .sensitive("customers.email")
///     .rows("*", "tenant_id = {tenant_id}");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[must_use]
pub struct Scope {
    pub(crate) tables: Option<BTreeMap<String, Columns>>,
    pub(crate) sensitive: Vec<String>,
    pub(crate) rows: Option<BTreeMap<String, String>>,
    pub(crate) deny_select_star: bool,
    pub(crate) deny_recon: bool,
}

impl Default for Scope {
    fn default() -> Self {
        Self { tables: None, sensitive: Vec::new(), rows: None, deny_select_star: false, deny_recon: true }
    }
}

impl Scope {
    /// Allows all tables but the engine's own, until the first is listed, and denies recon.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists a table or view with all its columns.
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.tables.get_or_insert_default().insert(name.into(), Columns::All);
        self
    }

    /// Lists a table or view with only these columns.
    pub fn columns(mut self, table: impl Into<String>, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = Columns::Only(names.into_iter().map(Into::into).collect());
        self.tables.get_or_insert_default().insert(table.into(), columns);
        self
    }

    /// Masks the column `table.column`, and refuses any use that could reveal it. This does not follow views.
    pub fn sensitive(mut self, column: impl Into<String>) -> Self {
        self.sensitive.push(column.into());
        self
    }

    /// Shows only those rows of `table` for which `filter` holds. `"*"` stands for each table that is not named,
    /// and once there is any filter, a table without one cannot be read.
    ///
    /// The filter is a condition in the datasource's SQL, which can read what the caller cannot. In it, `{name}`
    /// stands for the caller's [`Attribute`](crate::Attribute) of that name, and `{org}` for its organisation.
    pub fn rows(mut self, table: impl Into<String>, filter: impl Into<String>) -> Self {
        self.rows.get_or_insert_default().insert(table.into(), filter.into());
        self
    }

    /// Whether `*` is refused even where all its columns are in scope.
    pub fn deny_select_star(self, deny_select_star: bool) -> Self {
        Self { deny_select_star, ..self }
    }

    /// Whether asking for the server's version, users, paths and settings is refused.
    pub fn deny_recon(self, deny_recon: bool) -> Self {
        Self { deny_recon, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum Columns {
    All,
    Only(BTreeSet<String>),
}

impl Columns {
    pub(crate) fn intersect(self, other: Self) -> Self {
        match (self, other) {
            (Self::All, columns) | (columns, Self::All) => columns,
            (Self::Only(one), Self::Only(other)) => Self::Only(&one & &other),
        }
    }
}

impl TryFrom<toml::Value> for Columns {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        if value.as_str() == Some("*") {
            return Ok(Self::All);
        }
        let names = value.try_into().ok().filter(|names: &BTreeSet<String>| !names.contains("*"));
        names.map(Self::Only).ok_or("give a table \"*\" or a list of columns, and put a name with a dot in quotes")
    }
}
