//! Brings a statement, the gates and the datasource's catalog together.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Deployment, Source};
use crate::analysis::Analysis;
use crate::call::{Call, Fault};
use crate::engine::{Permits, Statement};
use crate::envelope::{Column, Refusal};
use crate::gates::{Approval, Gate, Review, Scopes, Visibility};
use crate::sandbox;
use crate::schema::Catalog;
use crate::threads::WORKERS;

/// The gates of one organisation on one datasource.
pub(super) struct Gatekeeper {
    pub(super) deployment: Arc<Deployment>,
    pub(super) source: Arc<Source>,
    pub(super) call: Arc<Call>,
}

/// The catalog, and what the caller may see of it.
pub(super) struct View {
    whole: Arc<Catalog>,
    visibility: Option<Arc<Visibility>>,
}

impl View {
    fn new(whole: Arc<Catalog>, scopes: Option<Arc<Scopes>>) -> Result<Self, Fault> {
        Ok(Self { visibility: scopes.map(|scopes| scopes.bind(&whole)).transpose()?, whole })
    }

    pub(super) fn catalog(&self) -> &Catalog {
        self.visibility.as_ref().map_or(&self.whole, |visibility| &visibility.catalog)
    }
}

/// A statement for the engine.
pub(super) struct Cleared {
    pub(super) statement: Arc<Statement>,
    /// Given where masks depend on the result's columns being as it says.
    analysis: Option<Arc<Analysis>>,
}

impl Gatekeeper {
    pub(super) async fn view(&self) -> Result<View, Fault> {
        let (whole, scopes) = (self.source.engine.catalog(&self.call).await?, self.scopes());
        WORKERS.run(move || View::new(whole, scopes)).await
    }

    pub(super) async fn clear(&self, sql: &Arc<str>, trusts_last_catalog: bool) -> Result<Cleared, Fault> {
        let engine = &self.source.engine;
        if engine.guards_itself()
            && !self.needs_catalog()
            && !self.deployment.functions.denies_more_in(engine.dialect())
        {
            return Ok(Cleared { statement: Arc::new(Statement::unchecked(sql.clone())), analysis: None });
        }
        let (Approval { sql, analysis, masked, .. }, View { whole, visibility }) =
            self.review(sql, trusts_last_catalog).await?;
        let has_secrets =
            !masked.is_empty() || visibility.as_ref().is_some_and(|visibility| visibility.has_sensitive_columns());
        let permits = visibility.map(|visibility| -> Permits {
            let analysis = analysis.clone();
            let seen: HashSet<_> = analysis.columns.iter().map(|used| used.column.clone()).collect();
            // A view may read what its caller may not, and so may a CTE that is part of one.
            let is_callers = move |name: &str, visibility: &Visibility| {
                analysis.cte_names.contains(&name.to_lowercase()) && !visibility.is_view(name)
            };
            Box::new(move |read| {
                read.within.as_ref().is_some_and(|name| !is_callers(name, &visibility))
                    || visibility.permits_read(&read.table, &read.column, &seen)
            })
        });
        let schema = self.needs_catalog().then_some(whole.fingerprint);
        Ok(Cleared {
            statement: Arc::new(Statement { sql, masked: masked.into_iter().collect(), schema, permits }),
            analysis: (has_secrets && !analysis.has_unknown_outputs && !analysis.outputs.is_empty())
                .then_some(analysis),
        })
    }

    /// The last catalog saves a look-up. The engine notices if it is out of date, and a refusal is reconsidered.
    pub(super) async fn review(&self, sql: &Arc<str>, trusts_last_catalog: bool) -> Result<(Approval, View), Fault> {
        if !self.needs_catalog() {
            return self.review_against(sql, Arc::default()).await;
        }
        let engine = &self.source.engine;
        let Some(last) = engine.last_catalog().filter(|_| trusts_last_catalog) else {
            return self.review_against(sql, engine.catalog(&self.call).await?).await;
        };
        let fault = match self.review_against(sql, last.clone()).await {
            Ok(approved) => return Ok(approved),
            Err(fault) => fault,
        };
        let current = engine.catalog(&self.call).await?;
        if Arc::ptr_eq(&current, &last) { Err(fault) } else { self.review_against(sql, current).await }
    }

    async fn review_against(&self, sql: &Arc<str>, catalog: Arc<Catalog>) -> Result<(Approval, View), Fault> {
        let (sql, scopes) = (sql.clone(), self.scopes());
        let mut review = Review {
            call: self.call.clone(),
            datasource: self.source.name.clone(),
            dialect: self.source.engine.dialect(),
            tier: self.deployment.tier_of(&self.call.org),
            catalog,
            visibility: None,
            functions: self.deployment.functions.clone(),
            gates: self.gates().cloned().collect(),
        };
        sandbox::run(&self.call.stop, move || {
            let view = View::new(review.catalog.clone(), scopes)?;
            review.visibility = view.visibility.clone();
            Ok((review.approve(sql)?, view))
        })
        .await
    }

    fn needs_catalog(&self) -> bool {
        self.scopes().is_some() || self.gates().next().is_some()
    }

    fn scopes(&self) -> Option<Arc<Scopes>> {
        self.source.org_scopes.get(&*self.call.org).or(self.source.scopes.as_ref()).cloned()
    }

    fn gates(&self) -> impl Iterator<Item = &Arc<dyn Gate>> {
        let applies =
            self.deployment.gates.iter().filter(|(audience, _)| audience.includes(&self.call.org, &self.source.name));
        applies.map(|(_, gate)| gate)
    }
}

impl Cleared {
    /// A second line behind the masks: the engine's columns must be the ones that they were put on.
    pub(super) fn verify(&self, columns: &[Column]) -> Result<(), Fault> {
        let Some(Analysis { outputs, .. }) = self.analysis.as_deref() else { return Ok(()) };
        // An engine may add a qualifier or a number to a name, or cut it short.
        let fits = |place: &usize| {
            let actual = columns[*place].name.to_lowercase();
            outputs[*place]
                .name
                .as_ref()
                .map(|name| name.to_lowercase())
                .is_none_or(|name| actual.contains(&name) || name.starts_with(&actual))
        };
        if columns.len() == outputs.len() && self.statement.masked.iter().all(fits) {
            return Ok(());
        }
        Err(Refusal::misjudged().into())
    }
}
