//! A dialect without a database, on which statements can be checked but not run.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Engine, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Refusal, Rows};
use crate::schema::Catalog;

pub(crate) struct Offline(pub(crate) Dialect);

#[async_trait]
impl Engine for Offline {
    fn dialect(&self) -> Dialect {
        self.0
    }

    fn is_embedded(&self) -> bool {
        false
    }

    async fn query(&self, _call: &Arc<Call>, _statement: &Arc<Statement>) -> Result<Option<Rows>, Fault> {
        let remediation = "Use a datasource that has a database. This one will never run a query.";
        Err(Refusal {
            remediation: remediation.to_owned(),
            ..Refusal::other("this datasource can only check statements")
        }
        .into())
    }

    async fn catalog(&self, _call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        Ok(Arc::default())
    }
}
