//! A dialect without a database, on which statements can be checked but not run.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Engine, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind, Rows};
use crate::gates::Estimate;
use crate::schema::Catalog;

pub(crate) struct Offline(pub(crate) Dialect);

#[async_trait]
impl Engine for Offline {
    fn dialect(&self) -> Dialect {
        self.0
    }

    async fn query(&self, _call: &Arc<Call>, _statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let reason = "this datasource can only check statements";
        Err(Refusal::new(RefusalKind::Other, reason, "Use a datasource that has a database.").into())
    }

    async fn estimate(&self, _call: &Arc<Call>, _explained: &Arc<Statement>) -> Result<Option<Estimate>, Fault> {
        Ok(None)
    }

    async fn catalog(&self, _call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        Ok(Arc::default())
    }
}
