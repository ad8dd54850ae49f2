//! Organisations' limits from the table `sqlcordon_limits`.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use crate::callback::BoxError;
use crate::engine::{PostgresLink, Server};
use crate::limits::{Key, LimitsProvider, Overrides};

/// Whole rows, so that the table can have any of the limits' columns, and others of its own.
const ROW: &str = "SELECT to_jsonb(t)::text FROM sqlcordon_limits t WHERE org = $1";

pub(super) struct LimitsTable(Arc<PostgresLink>);

impl LimitsTable {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        PostgresLink::new(server, "").map(Self)
    }
}

impl LimitsProvider for LimitsTable {
    async fn limits(&self, org: &str) -> Result<Overrides, BoxError> {
        let rows = self.0.ask(ROW.to_owned(), vec![Some(org.to_owned())])?;
        let columns: Map<String, Json> =
            rows.first().map(|row| serde_json::from_str(row)).transpose()?.unwrap_or_default();
        let given = columns.into_iter().filter(|(name, value)| Key::named(name).is_some() && !value.is_null());
        Ok(given.fold(Overrides::new(), |limits, (name, value)| limits.set(&name, value)))
    }
}
