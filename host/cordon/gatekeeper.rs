//! Brings a statement, the gates and the datasource's catalog together, and confines what they approve.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Deployment, Source};
use crate::analysis::{self, Analysis};
use crate::call::{Call, Fault};
use crate::confine::{self, CTE_PREFIX, Confined};
use crate::engine::{Assumptions, Permits, Statement};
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
    pub(super) whole: Arc<Catalog>,
    pub(super) visibility: Option<Arc<Visibility>>,
}

impl View {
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
        WORKERS.run(move || Ok(View { visibility: scopes.map(|scopes| scopes.bind(&whole)).transpose()?, whole })).await
    }

    /// Leaves the statement to the engine where that guards itself, and nothing else needs a parse.
    pub(super) async fn clear(
        &self,
        sql: &Arc<str>,
        params: &Arc<[Param]>,
        trusts_last_catalog: bool,
    ) -> Result<Arc<Cleared>, Fault> {
        let engine = &self.source.engine;
        let needs_review = !engine.guards_itself()
            || self.needs_catalog()
            || self.deployment.functions.denies_more_in(engine.dialect());
        let cleared = if needs_review {
            self.review(sql, params, trusts_last_catalog).await?
        } else {
            Cleared {
                statement: Arc::new(Statement::unchecked(sql.clone(), params.clone())),
                analysis: None,
                visibility: None,
            }
        };
        Ok(self.cleared.lock().insert(Arc::new(cleared)).clone())
    }

    /// The last catalog saves reading it. The engine notices if a table in it has changed, but not a table
    /// that it lacks. So a statement that names one of those is reconsidered, like one that is refused.
    pub(super) async fn review(
        &self,
        sql: &Arc<str>,
        params: &Arc<[Param]>,
        trusts_last_catalog: bool,
    ) -> Result<Cleared, Fault> {
        if !self.needs_catalog() {
            return self.review_against(sql, params, None).await;
        }
        let engine = &self.source.engine;
        let Some(last) = engine.last_catalog(&self.call).filter(|_| trusts_last_catalog) else {
            return self.review_against(sql, params, Some(engine.catalog(&self.call).await?)).await;
        };
        let outcome = self.review_against(sql, params, Some(last.clone())).await;
        let is_catalogued = |analysis: &Arc<Analysis>| analysis.tables.iter().all(|table| table.index.is_some());
        if outcome.as_ref().is_ok_and(|cleared| cleared.analysis.iter().all(is_catalogued)) {
            return outcome;
        }
        let current = engine.catalog(&self.call).await?;
        if Arc::ptr_eq(&current, &last) { outcome } else { self.review_against(sql, params, Some(current)).await }
    }

    async fn review_against(
        &self,
        sql: &Arc<str>,
        params: &Arc<[Param]>,
        catalog: Option<Arc<Catalog>>,
    ) -> Result<Cleared, Fault> {
        let (sql, params, scopes) = (sql.clone(), params.clone(), self.scopes());
        let mut review = Review {
            call: self.call.clone(),
            datasource: self.source.name.clone(),
            dialect: self.source.engine.dialect(),
            tier: self.deployment.tier_of(&self.call.org),
            catalog: catalog.clone().unwrap_or_default(),
            visibility: None,
            functions: self.deployment.functions.clone(),
            gates: self.gates().cloned().collect(),
        };
        sandbox::run(&self.call.stop, move || {
            review.visibility = scopes.map(|scopes| scopes.bind(&review.catalog)).transpose()?;
            let Approval { sql, analysis, parsed, masked, .. } = review.approve(sql)?;
            let Review { call, dialect, visibility, .. } = review;
            let confined = visibility.as_deref().map(|visibility| {
                let (analysis, parsed, attributes) = (&*analysis, &parsed, &call.attributes);
                confine::confine(&confine::Input {
                    sql: &sql,
                    params: &params,
                    dialect,
                    analysis,
                    parsed,
                    visibility,
                    attributes,
                })
            });
            let confined = confined.transpose()?;
            analysis::discard(parsed, &sql);

            let assumed =
                catalog.map(|catalog| assumptions(catalog, &analysis, visibility.as_deref(), confined.as_ref()));
            let permits =
                visibility.clone().zip(confined.as_ref()).map(|(visibility, confined)| permits(visibility, confined));
            let statement = Statement { sql, params, confined, masked: masked.into_iter().collect(), assumed, permits };
            Ok(Cleared { statement: Arc::new(statement), analysis: Some(analysis), visibility })
        })
        .await
    }

    fn needs_catalog(&self) -> bool {
        self.scopes().is_some() || self.gates().next().is_some()
    }

    fn scopes(&self) -> Option<Arc<Scopes>> {
        self.source.scopes_of(&self.call.org).cloned()
    }

    fn gates(&self) -> impl Iterator<Item = &Arc<dyn Gate>> {
        let applies =
            self.deployment.gates.iter().filter(|(audience, _)| audience.includes(&self.call.org, &self.source.name));
        applies.map(|(_, gate)| gate)
    }
}

/// The tables that the statement or its filters read, and those from which a restriction could come to them.
fn assumptions(
    catalog: Arc<Catalog>,
    analysis: &Analysis,
    visibility: Option<&Visibility>,
    confined: Option<&Confined>,
) -> Assumptions {
    let mut tables: BTreeSet<usize> = analysis.tables.iter().filter_map(|table| table.index).collect();
    tables.extend(tables.clone().into_iter().flat_map(|index| &catalog.tables[index].ancestors));
    tables.extend(confined.into_iter().flat_map(read_by_filters));
    tables.extend(visibility.into_iter().flat_map(Visibility::tables_with_sensitive_columns));
    Assumptions { catalog, tables }
}

fn read_by_filters(confined: &Confined) -> impl Iterator<Item = usize> {
    confined.probes.iter().flat_map(|probe| probe.reads.iter().copied())
}

/// A view may read what its caller may not, and so may a row filter.
fn permits(visibility: Arc<Visibility>, confined: &Confined) -> Permits {
    let read_by_filters: BTreeSet<usize> = read_by_filters(confined).collect();
    Box::new(move |read| {
        let is_permitted =
            |index: usize| read_by_filters.contains(&index) || visibility.permits_read(index, &read.column);
        read.within.as_ref().is_some_and(|name| !name.starts_with(CTE_PREFIX))
            || visibility.whole.find(&read.table).is_none_or(is_permitted)
    })
}

impl Cleared {
    /// The engine's columns must be the ones that the masks were put on.
    pub(super) fn verify(&self, columns: &[Column]) -> Result<(), Fault> {
        let is_checkable = |analysis: &&Analysis| !analysis.has_unknown_outputs && !self.statement.masked.is_empty();
        let Some(Analysis { outputs, .. }) = self.analysis.as_deref().filter(is_checkable) else { return Ok(()) };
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
