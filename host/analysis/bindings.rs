//! What each name in a statement stands for, by its place in the text.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlparser::ast::{Ident, Statement};
use sqlparser::tokenizer::{Location, TokenWithSpan};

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
