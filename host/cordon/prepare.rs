//! Picks the catalog that a statement is reviewed against, and makes the statement that the engine gets.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::context::Context;
use super::pipeline;
use super::work::Sql;
use crate::analysis::Analysis;
use crate::call::{Fault, Stage};
use crate::confine::{self, CTE_PREFIX, Confined};
use crate::engine::{Assumptions, ReadCheck, Reader, Statement};
use crate::envelope::{Column, Refusal};
use crate::gates::{Approval, Estimate, Review, Reviewed, Subject, Visibility};
use crate::schema::Catalog;
use crate::threads::WORKERS;

/// Which catalog a statement is reviewed against.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CatalogAge {
    /// The one that was read last. The engine refuses to run the statement if one of its tables has changed since.
    Cached,
    Current,
}

/// A statement for the engine.
#[derive(Clone)]
pub(super) struct Prepared {
    pub(super) statement: Arc<Statement>,
    /// None if the statement was left to the engine's own guards.
    pub(super) analysis: Option<Arc<Analysis>>,
    pub(super) visibility: Option<Arc<Visibility>>,
    /// None unless a gate sees its rows.
    pub(super) result_review: Option<(Arc<Review>, Arc<Subject>)>,
}

impl Context {
    /// Skips the review if the engine refuses writes by itself, and no scope, added gate or function list applies.
    pub(super) async fn prepare(&self, sql: &Sql, age: CatalogAge) -> Result<Arc<Prepared>, Fault> {
        let engine = &self.datasource.engine;
        if !engine.guards_itself()
            || self.needs_catalog()
            || self.grant.deployment.functions.denies_more_in(engine.dialect())
        {
            return self.review(sql, age).await;
        }
        let statement = Arc::new(Statement::unchecked(sql.text.clone(), sql.params.clone()));
        Ok(Arc::new(Prepared { statement, analysis: None, visibility: None, result_review: None }))
    }

    /// An engine cannot notice that the cached catalog lacks a new table. So a statement that is refused, or that
    /// names an unknown table, is reviewed again if the catalog has changed.
    pub(super) async fn review(&self, sql: &Sql, age: CatalogAge) -> Result<Arc<Prepared>, Fault> {
        if !self.needs_catalog() {
            return self.review_against(sql, None).await;
        }
        let engine = &self.datasource.engine;
        let Some(cached) = engine.last_catalog(&self.call).filter(|_| age == CatalogAge::Cached) else {
            return self.review_against(sql, Some(self.whole_catalog().await?)).await;
        };
        let outcome = self.review_against(sql, Some(cached.clone())).await;
        let knows_all_tables = |analysis: &Arc<Analysis>| analysis.tables.iter().all(|table| table.index.is_some());
        if outcome.as_ref().is_ok_and(|prepared| prepared.analysis.iter().all(knows_all_tables)) {
            return outcome;
        }
        let current = self.whole_catalog().await?;
        if Arc::ptr_eq(&current, &cached) { outcome } else { self.review_against(sql, Some(current)).await }
    }

    /// Starts over each time that a gate asks for an estimate. Gates keep no state, so they lose nothing by that.
    async fn review_against(&self, sql: &Sql, catalog: Option<Arc<Catalog>>) -> Result<Arc<Prepared>, Fault> {
        let mut estimates = HashMap::new();
        loop {
            let (text, scopes) = (sql.text.clone(), self.scopes.clone());
            let mut review = self.new_review(sql, catalog.clone(), estimates.clone());
            let reviewing = WORKERS.run(move || {
                review.visibility = scopes.map(|scopes| scopes.bind(&review.catalog)).transpose()?;
                pipeline::review(Arc::new(review), text)
            });
            match self.call.timed(Stage::Gates, reviewing).await? {
                Reviewed::Approved(prepared) => return Ok(prepared),
                Reviewed::NeedsEstimate(prepared) => {
                    estimates.insert(prepared.statement.sql.clone(), self.estimate(&prepared).await?)
                }
            };
        }
    }

    fn new_review(
        &self,
        sql: &Sql,
        catalog: Option<Arc<Catalog>>,
        estimates: HashMap<Arc<str>, Option<Estimate>>,
    ) -> Review {
        let (datasource, own_scopes) = (self.datasource.clone(), self.grant.scopes_on(&self.datasource.name));
        Review {
            call: self.call.clone(),
            role: self.grant.role().map(str::to_owned),
            params: sql.params.clone(),
            datasource: self.datasource.name.clone(),
            dialect: self.datasource.engine.dialect(),
            tier: self.grant.tier(),
            has_catalog: catalog.is_some(),
            catalog: catalog.unwrap_or_default(),
            visibility: None,
            narrow_scopes: Arc::new(move |more| datasource.scopes_with([own_scopes.clone(), more].concat())),
            functions: self.grant.deployment.functions.clone(),
            gates: self.added_gates().cloned().collect(),
            estimates,
        }
    }

    fn needs_catalog(&self) -> bool {
        self.scopes.is_some() || self.added_gates().next().is_some()
    }
}

/// None unless the caller has a scope.
pub(super) fn confine(review: &Review, approval: &Approval) -> Result<Option<Confined>, Fault> {
    let Some(visibility) = approval.visibility.as_deref() else { return Ok(None) };
    let (Subject { sql, analysis, .. }, parsed) = (&*approval.subject, &approval.parsed);
    let (params, dialect, attributes) = (&review.params, review.dialect, &review.call.caller.attributes);
    confine::confine(&confine::Input { sql, params, dialect, analysis, parsed, visibility, attributes }).map(Some)
}

/// The tables whose change would make the review wrong: those that the statement or its filters read, their parents,
/// and those with sensitive columns, which a table can inherit.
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

/// Which of the reads that SQLite reports are allowed. A view or a row filter may read what the caller may not.
fn read_check(visibility: Arc<Visibility>, confined: &Confined) -> ReadCheck {
    let read_by_filters: BTreeSet<usize> = read_by_filters(confined).collect();
    Box::new(move |read| {
        let is_permitted =
            |index: usize| read_by_filters.contains(&index) || visibility.permits_read(index, &read.column);
        read.within.as_ref().is_some_and(|name| !name.starts_with(CTE_PREFIX))
            || visibility.whole.find(&read.table).is_none_or(is_permitted)
    })
}

impl Prepared {
    pub(super) fn new(review: Arc<Review>, approval: Approval, confined: Option<Confined>) -> Arc<Self> {
        let Approval { subject, visibility, masked, .. } = approval;
        let (sql, params, analysis) = (subject.sql.clone(), review.params.clone(), subject.analysis.clone());
        let assumed = (review.has_catalog)
            .then(|| assumptions(review.catalog.clone(), &analysis, visibility.as_deref(), confined.as_ref()));
        let read_check =
            visibility.clone().zip(confined.as_ref()).map(|(visibility, confined)| read_check(visibility, confined));
        let (masked, is_for_gates) = (Vec::from_iter(masked), review.shows_rows_to_gates());
        let (confined, reader) = (confined.map(Arc::new), if is_for_gates { Reader::Gates } else { Reader::Caller });
        let statement = Arc::new(Statement { sql, params, confined, masked, assumed, read_check, reader });
        let result_review = is_for_gates.then_some((review, subject));
        Arc::new(Self { statement, analysis: Some(analysis), visibility, result_review })
    }

    /// The engine's columns must be the ones that the masks were put on.
    pub(super) fn check_masks(&self, columns: &[Column]) -> Result<(), Fault> {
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
