//! What is in scope at one place in a query.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Location;

use super::Sources;
use crate::analysis::names;
use crate::dialect::Dialect;

/// A column of a table, a subquery or a select list.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field {
    pub(super) key: Option<Arc<str>>,
    pub(super) label: Option<Arc<str>>,
    /// The columns whose values it passes on unchanged.
    pub(super) copies: Sources,
    /// Those, and the ones that it is computed from.
    pub(super) feeds: Sources,
    /// The engine may know it under a name of its own making.
    pub(super) may_be_renamed: bool,
    /// It is a table's own column, which no name or star has selected yet.
    pub(super) is_stored: bool,
    /// It has its name from a qualified column, which the bare name need not stand for.
    pub(super) is_qualified: bool,
}

impl Field {
    pub(super) fn computed(feeds: Sources) -> Self {
        Self { feeds, ..Self::default() }
    }

    pub(super) fn named(self, key: String, label: &str) -> Self {
        Self { key: Some(key.into()), label: Some(label.into()), may_be_renamed: false, ..self }
    }

    pub(super) fn is(&self, key: &str) -> bool {
        self.key.as_deref() == Some(key)
    }

    /// Makes this stand for either of the two.
    pub(super) fn merge(&mut self, other: &Self) {
        self.copies.add(&other.copies);
        self.feeds.add(&other.feeds);
    }

    pub(super) fn merge_all<'a>(fields: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        fields.into_iter().for_each(|field| merged.merge(field));
        merged
    }
}

/// The columns of a query's result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    pub(super) fields: Vec<Field>,
    /// It has further columns, of unknown names and places, which pass nothing on.
    pub(super) is_open: bool,
}

impl Shape {
    pub(super) const UNKNOWN: Self = Self { fields: Vec::new(), is_open: true };

    /// Engines give their own names to expressions, and to all but the first column of one name.
    pub(super) fn mark_renamed(&mut self, dialect: Dialect) {
        let mut seen = HashSet::new();
        for field in &mut self.fields {
            let is_own = |key: &Arc<str>| seen.insert(key.clone()) && !matches!(&**key, "true" | "false");
            field.may_be_renamed |= !field.key.as_ref().is_some_and(is_own);
        }
        // A name of the engine's making can in turn displace one of the caller's.
        if self.fields.iter().any(|field| field.may_be_renamed) {
            for field in &mut self.fields {
                field.may_be_renamed |= field.key.as_ref().is_some_and(|key| names::could_be_generated(dialect, key));
            }
        }
    }
}

/// One item of a FROM clause.
#[derive(Clone, Debug, Default)]
pub(super) struct Relation {
    pub(super) name: Option<Ident>,
    pub(super) fields: Rc<[Field]>,
    /// Fields that a name can reach, but a star cannot.
    pub(super) implicit: Rc<[Field]>,
    pub(super) is_open: bool,
    /// Its place among the analysis's tables, if it is one.
    pub(super) table: Option<usize>,
    /// Where its name starts, if it is a table of the catalog.
    pub(super) place: Option<Location>,
    /// Its place as an item of the FROM clause, whatever it is.
    pub(super) source: Option<Location>,
}

/// A layer of scope, inside the layers around it.
#[derive(Clone, Copy)]
pub(super) struct Frame<'f> {
    pub(super) layer: Layer<'f>,
    pub(super) outer: Option<&'f Frame<'f>>,
}

#[derive(Clone, Copy)]
pub(super) enum Layer<'f> {
    Names(Names<'f>),
    With {
        ctes: &'f [Cte<'f>],
        is_recursive: bool,
    },
    /// The definition of the CTE with this number, in the `With` just outside.
    Definition(usize),
    /// No column further out is within reach.
    Wall,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Names<'f> {
    pub(super) relations: &'f [Relation],
    /// Whether the engine might not see these relations here, and so look further out.
    pub(super) may_be_unseen: bool,
    /// The select list, where the clause may be able to use its names.
    pub(super) aliases: &'f [Field],
    /// Whether an alias might win over a column of the same name.
    pub(super) aliases_compete: bool,
}

impl<'f> Frame<'f> {
    pub(super) const ROOT: Self = Self { layer: Layer::Wall, outer: None };

    pub(super) fn enter(&'f self, layer: Layer<'f>) -> Self {
        Self { layer, outer: Some(self) }
    }

    pub(super) fn with(&'f self, relations: &'f [Relation]) -> Self {
        self.enter(Layer::Names(Names { relations, ..Names::default() }))
    }

    pub(super) fn perhaps_with(&'f self, relations: &'f [Relation]) -> Self {
        self.enter(Layer::Names(Names { relations, may_be_unseen: true, ..Names::default() }))
    }

    /// From the innermost outwards.
    pub(super) fn layers(&'f self) -> impl Iterator<Item = &'f Self> {
        std::iter::successors(Some(self), |frame| frame.outer)
    }
}

pub(super) struct Cte<'f> {
    pub(super) key: String,
    pub(super) definition: &'f ast::Cte,
    pub(super) progress: RefCell<Progress>,
}

#[derive(Default)]
pub(super) enum Progress {
    #[default]
    Waiting,
    Started,
    /// The first arm of its UNION is resolved, so the others can refer to it.
    Anchored {
        shape: Shape,
        is_recursive: bool,
    },
    Done(Shape),
}
