//! What each name in a statement stands for, by its place in the text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sqlparser::ast::{Ident, Statement};
use sqlparser::tokenizer::{Location, TokenWithSpan};

use super::ColumnName;

/// A statement with its names resolved. The tree is deep, so only a worker thread may drop it.
pub(crate) struct Parsed {
    /// Without white space and comments.
    pub(crate) tokens: Vec<TokenWithSpan>,
    /// None if the tokens alone have settled what the statement is.
    pub(crate) statement: Option<Statement>,
    pub(crate) bindings: Bindings,
}

/// Each key is where a name starts.
#[derive(Default)]
pub(crate) struct Bindings {
    pub(crate) tables: BTreeMap<Location, Target>,
    /// A name in USING has an entry for each side. None stands for anything but one certain column of a table.
    pub(crate) columns: BTreeMap<Location, Vec<Option<Origin>>>,
    /// Names that may stand for a column which `*` leaves out, such as `rowid`.
    pub(crate) implicit: Vec<(Ident, Origin)>,
    /// Names that stand for a whole row, with the place of its table.
    pub(crate) rows: BTreeMap<Location, Location>,
    /// They are noted only if this is not None.
    pub(super) references: Option<References>,
}

/// What the name of a table stands for.
pub(crate) enum Target {
    /// The table at this place in the catalog.
    Stored(usize),
    /// A table or table function that the catalog lacks, or that is hidden.
    Unknown(Vec<Ident>),
    Cte,
    /// A table function that reads only its arguments.
    Generator,
}

/// A column of one use of a table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    /// Where the table's name starts.
    pub(crate) table: Location,
    pub(crate) column: Arc<str>,
}

/// What the [structure](super::Structure) of a statement needs beyond that. A source is an item of a FROM clause, and
/// is known by [its place](super::clauses::place_of_source).
#[derive(Default)]
pub(super) struct References {
    pub(super) names: BTreeMap<Location, Reference>,
    /// For each source that is a table, its places among the analysis's tables. A recursive CTE gives it several.
    pub(super) uses: BTreeMap<Location, Vec<usize>>,
    /// The pairs that USING or NATURAL makes equal, by the source of the second.
    pub(super) shared: BTreeMap<Location, BTreeSet<[SourceColumn; 2]>>,
}

/// What the name of a column stands for.
pub(super) struct Reference {
    /// None unless that is certain.
    pub(super) column: Option<SourceColumn>,
    /// Whether any column may have that name.
    pub(super) has_candidates: bool,
    /// The columns of tables that it may be made from.
    pub(super) feeds: Vec<ColumnName>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SourceColumn {
    pub(super) source: Location,
    pub(super) name: Arc<str>,
}
