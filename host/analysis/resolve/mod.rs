//! Binds each name to the columns that it can stand for, and follows values to the result.
//!
//! One rule makes this safe across dialects: where it is not certain which of several columns the
//! engine would choose, a name is bound to all of them. What is not understood at all is noted as
//! unresolved, and the rest is still resolved.

mod expr;
mod frame;
mod from;
mod lookup;
mod query;
mod references;
mod select;
mod show;
mod sources;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use sqlparser::ast::{Ident, ObjectName, ObjectNamePart, Statement};

use super::{Analysis, Bindings, Clause, ColumnName, ColumnUse, Mention, Output, Role, Unanalysable, names};
use crate::dialect::Dialect;
use crate::limits::Stop;
use crate::schema::Catalog;
use frame::{Field, Frame, Relation};
use sources::Sources;

/// About a tenth of a second. The longest real queries take a few thousand.
const BUDGET: usize = 1_000_000;
const WORK_BETWEEN_CHECKS: usize = 4096;

type Resolved<T> = Result<T, Unanalysable>;

struct Resolver<'a> {
    dialect: Dialect,
    catalog: &'a Catalog,
    is_visible: &'a dyn Fn(usize) -> bool,
    stop: &'a Stop,
    analysis: &'a mut Analysis,
    bindings: Bindings,
    spent: usize,
    /// How many queries are being resolved, one inside the other.
    depth: usize,
    /// A [`Sources`] holds indexes into this.
    columns: Vec<ColumnName>,
    /// The catalog's tables that were met, by their places there.
    stored: BTreeMap<usize, Relation>,
    /// The columns that were met in tables which the catalog lacks.
    presumed: BTreeMap<ColumnName, Sources>,
    uses: BTreeSet<(u32, Clause, Role)>,
    /// Names that reach out of a CTE, and all fields that they could reach: see `lookup`.
    free_names: Vec<(Ident, Clause)>,
    all_fields: Vec<Rc<[Field]>>,
}

pub(super) fn resolve(
    statement: &Statement,
    dialect: Dialect,
    catalog: &Catalog,
    is_visible: &dyn Fn(usize) -> bool,
    stop: &Stop,
    analysis: &mut Analysis,
    bindings: Bindings,
) -> Resolved<Bindings> {
    let (columns, stored, presumed, uses, free_names, all_fields) = Default::default();
    let mut resolver = Resolver {
        dialect,
        catalog,
        is_visible,
        stop,
        analysis,
        bindings,
        spent: 0,
        depth: 0,
        columns,
        stored,
        presumed,
        uses,
        free_names,
        all_fields,
    };
    resolver.statement(statement)?;
    resolver.bind_free_names()?;
    let to_use =
        |&(id, clause, role): &(u32, _, _)| ColumnUse { column: resolver.columns[id as usize].clone(), clause, role };
    resolver.analysis.columns = resolver.uses.iter().map(to_use).collect();
    Ok(resolver.bindings)
}

impl Resolver<'_> {
    fn statement(&mut self, statement: &Statement) -> Resolved<()> {
        match statement {
            Statement::Query(query) => {
                let shape = self.query(query, &Frame::ROOT, None)?;
                let to_output = |field: &Field| Output {
                    name: field.label.as_deref().map(str::to_owned),
                    sources: self.names_of(&field.feeds),
                    copies: self.names_of(&field.copies),
                };
                self.analysis.outputs = shape.fields.iter().map(to_output).collect();
                self.analysis.has_unknown_outputs = shape.is_open;
            }
            Statement::Explain { statement, .. } => {
                self.statement(statement)?;
                (self.analysis.outputs, self.analysis.has_unknown_outputs) = (Vec::new(), true);
            }
            show => self.show(show)?,
        }
        Ok(())
    }

    /// CTEs that double their columns, and recursion inside recursion, grow exponentially.
    fn spend(&mut self, work: usize) -> Resolved<()> {
        let before = self.spent;
        self.spent += work;
        if self.spent > BUDGET {
            return Err(Unanalysable::TooLarge(format!("resolving the SQL's names takes more than {BUDGET} steps")));
        }
        if before / WORK_BETWEEN_CHECKS != self.spent / WORK_BETWEEN_CHECKS {
            self.stop.check()?;
        }
        Ok(())
    }

    fn copy(&mut self, fields: &[Field]) -> Resolved<Vec<Field>> {
        self.spend(fields.iter().map(|field| 1 + field.feeds.len()).sum())?;
        Ok(fields.to_vec())
    }

    fn key(&self, name: &Ident) -> String {
        names::key(self.dialect, name)
    }

    fn parts(&mut self, name: &ObjectName) -> Vec<Ident> {
        if !name.0.iter().all(|part| part.as_ident().is_some()) {
            self.analysis.note_unresolved("a computed name");
        }
        let parts = name.0.iter().filter_map(ObjectNamePart::as_ident);
        match self.dialect {
            // One pair of backticks can hold a whole path.
            Dialect::Bigquery => parts
                .flat_map(|part| part.value.split('.').map(|text| Ident::with_quote_and_span('`', part.span, text)))
                .collect(),
            _ => parts.cloned().collect(),
        }
    }

    /// Gives a number to a column that has none yet.
    fn number(&mut self, column: ColumnName) -> Sources {
        self.columns.push(column);
        Sources::of(self.columns.len() as u32 - 1)
    }

    fn presume(&mut self, column: ColumnName) -> Sources {
        if let Some(known) = self.presumed.get(&column) {
            return known.clone();
        }
        let sources = self.number(column.clone());
        self.presumed.insert(column, sources.clone());
        sources
    }

    fn names_of(&self, sources: &Sources) -> Vec<ColumnName> {
        let mut names = Vec::with_capacity(sources.len());
        sources.iter().for_each(|id| names.push(self.columns[id as usize].clone()));
        names
    }

    fn record(&mut self, field: &Field, clause: Clause, role: Role) -> Resolved<()> {
        self.uses.extend(field.copies.iter().map(|id| (id, clause, role)));
        self.spend(1 + field.copies.len())
    }

    /// The values of all these now bear on the result.
    fn evaluate_all(&mut self, fields: &[Field], clause: Clause) -> Resolved<()> {
        fields.iter().try_for_each(|field| self.record(field, clause, Role::Evaluated))
    }

    /// Evaluates fields that the caller did not name, and gives what they are made from.
    fn imply(&mut self, construct: &'static str, fields: &[Field], clause: Clause) -> Resolved<Sources> {
        self.evaluate_all(fields, clause)?;
        let merged = Field::merge_all(fields);
        self.analysis.mentions.push(Mention::Implied(construct, self.names_of(&merged.copies)));
        Ok(merged.feeds)
    }
}
