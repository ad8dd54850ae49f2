//! Notes which item of a FROM clause each name comes from, if the statement's structure is wanted.

use std::sync::Arc;

use sqlparser::ast::Ident;

use super::frame::{Field, Relation};
use super::{Resolved, Resolver};
use crate::analysis::bindings::{Reference, SourceColumn};

/// The columns of sources that a name may stand for.
#[derive(Default)]
pub(super) enum Candidates {
    #[default]
    None,
    One(SourceColumn),
    Several,
}

impl Candidates {
    pub(super) fn add(&mut self, relation: &Relation, name: Option<&Arc<str>>) {
        *self = match (&self, relation.source, name) {
            (Self::None, Some(source), Some(name)) => Self::One(SourceColumn { source, name: name.clone() }),
            // A search can meet one relation on several levels.
            (Self::One(known), Some(source), Some(name)) if known.source == source && known.name == *name => return,
            _ => Self::Several,
        };
    }
}

impl Resolver<'_> {
    pub(super) fn note_reference(&mut self, name: &[Ident], candidates: &Candidates, field: &Field) -> Resolved<()> {
        let Some(first) = name.first().filter(|_| self.bindings.references.is_some()) else { return Ok(()) };
        let column = if let Candidates::One(only) = candidates { Some(only.clone()) } else { None };
        let has_candidates = !matches!(candidates, Candidates::None);
        let reference = Reference { column, has_candidates, feeds: self.names_of(&field.feeds) };
        self.bindings.references.get_or_insert_default().names.insert(first.span.start, reference);
        self.spend(field.feeds.len())
    }

    pub(super) fn note_source(&mut self, relation: &Relation) {
        if let (Some(references), Some(source)) = (&mut self.bindings.references, relation.source) {
            references.uses.entry(source).or_default().extend(relation.table);
        }
    }

    /// `keys` are those of the columns that USING or NATURAL makes equal.
    pub(super) fn note_shared(&mut self, keys: &[String], left: &[Relation], right: &[Relation]) -> Resolved<()> {
        if self.bindings.references.is_none() {
            return Ok(());
        }
        for key in keys {
            self.spend(left.iter().chain(right).map(|relation| 1 + relation.fields.len() / 16).sum())?;
            if let Some((one, other)) = first_column(key, left).zip(first_column(key, right)) {
                let shared = &mut self.bindings.references.get_or_insert_default().shared;
                shared.entry(other.source).or_default().insert([one, other]);
            }
        }
        Ok(())
    }
}

fn first_column(key: &str, side: &[Relation]) -> Option<SourceColumn> {
    let listed = |relation: &Relation| relation.fields.iter().find(|field| field.is(key))?.label.clone();
    let known = side.iter().find_map(|relation| Some((relation, listed(relation)?)));
    let (relation, name) = known.or_else(|| Some((side.iter().find(|relation| relation.is_open)?, key.into())))?;
    Some(SourceColumn { source: relation.source?, name })
}
