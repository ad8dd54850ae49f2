//! Brings a statement, the gates and the datasource's catalog together.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Deployment, Source};
use crate::analysis::Analysis;
use crate::call::{Call, Fault};
use crate::engine::{Permits, Statement};
use crate::envelope::{Column, Refusal};
use crate::gates::{Approval, Gate, Review, Scopes, Visibility};
use crate::input::Param;
use crate::sandbox;
use crate::schema::Catalog;
use crate::threads::WORKERS;

/// The gates of one organisation on one datasource.
pub(super) struct Gatekeeper {
    pub(super) deployment: Arc<Deployment>,
    pub(super) source: Arc<Source>,
    pub(super) call: Arc<Call>,
    /// What the engine was last given.
    pub(super) cleared: Mutex<Option<Arc<Cleared>>>,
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
    /// None if the statement was left to the engine's own guards.
    pub(super) analysis: Option<Arc<Analysis>>,
    pub(super) visibility: Option<Arc<Visibility>>,
}

impl Gatekeeper {
    pub(super) async fn view(&self) -> Result<View, Fault> {
        let (whole, scopes) = (self.source.engine.catalog(&self.call).await?, self.scopes());
        WORKERS.run(move || View::new(whole, scopes)).await
    }

    pub(super) async fn clear(
        &self,
        sql: &Arc<str>,
        params: &Arc<[Param]>,
        trusts_last_catalog: bool,
    ) -> Result<Arc<Cleared>, Fault> {
        let engine = &self.source.engine;
        let unchecked = Statement::unchecked(sql.clone(), params.clone());
        let needs_review = !engine.guards_itself()
            || self.needs_catalog()
            || self.deployment.functions.denies_more_in(engine.dialect());
        let cleared = if needs_review {
            let (Approval { sql, analysis, masked, .. }, View { whole, visibility }) =
                self.review(sql, trusts_last_catalog).await?;
            let permits = visibility.clone().map(|visibility| permits(visibility, analysis.clone()));
            let schema = self.needs_catalog().then_some(whole.fingerprint);
            let statement = Statement { sql, masked: masked.into_iter().collect(), schema, permits, ..unchecked };
            Cleared { statement: Arc::new(statement), analysis: Some(analysis), visibility }
        } else {
            Cleared { statement: Arc::new(unchecked), analysis: None, visibility: None }
        };
        Ok(self.cleared.lock().insert(Arc::new(cleared)).clone())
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

fn permits(visibility: Arc<Visibility>, analysis: Arc<Analysis>) -> Permits {
    let seen: HashSet<_> = analysis.columns.iter().map(|used| used.column.clone()).collect();
    Box::new(move |read| {
        // A view may read what its caller may not, and so may a CTE that is part of one.
        let is_callers = |name: &str| analysis.cte_names.contains(&name.to_lowercase()) && !visibility.is_view(name);
        read.within.as_ref().is_some_and(|name| !is_callers(name))
            || visibility.permits_read(&read.table, &read.column, &seen)
    })
}

impl Cleared {
    /// A second line behind the masks: the engine's columns must be the ones that they were put on.
    pub(super) fn verify(&self, columns: &[Column]) -> Result<(), Fault> {
        let has_secrets = !self.statement.masked.is_empty()
            || self.visibility.as_ref().is_some_and(|visibility| visibility.has_sensitive_columns());
        let is_checkable = |analysis: &&Analysis| !analysis.has_unknown_outputs && !analysis.outputs.is_empty();
        let Some(Analysis { outputs, .. }) = self.analysis.as_deref().filter(is_checkable).filter(|_| has_secrets)
        else {
            return Ok(());
        };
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
