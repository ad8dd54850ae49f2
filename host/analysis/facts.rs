//! What is known about a statement.

use std::collections::BTreeSet;
use std::sync::Arc;

/// What a statement does, with its names resolved against the datasource's catalog.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Analysis {
    /// What kind of statement it is.
    pub kind: StatementKind,
    /// Each place where a table or view is read. CTEs and subqueries are resolved away.
    pub tables: Vec<TableUse>,
    /// Each way in which a column of those is used.
    pub columns: Vec<ColumnUse>,
    /// The functions that it calls, in lower case and without their schema.
    pub functions: BTreeSet<String>,
    /// The result's columns, as far as they are known.
    pub outputs: Vec<Output>,
    /// Whether the outermost query has LIMIT, FETCH or TOP.
    pub has_limit: bool,
    /// What could not be resolved, if anything. The lists may then be incomplete.
    pub unresolved: Option<String>,

    /// What makes it more than one reading statement. Nothing else is then resolved.
    pub(crate) side_effect: Option<String>,
    /// Why the parser could not read it. Only its side effects and functions are then known, from its tokens.
    pub(crate) unparsed: Option<String>,
    /// Names that it gives to values outside a select list. Each may hold anywhere in the statement.
    pub(crate) value_names: BTreeSet<String>,
    /// Names in double quotes that match no column, which SQLite takes for text.
    pub(crate) taken_as_text: BTreeSet<String>,
    /// Names after a dot, which some engines call as functions if there is no such field.
    pub(crate) attributes: BTreeSet<String>,
    /// Functions that PostgreSQL may call though no call is written, as for `x.name` or a cast.
    pub(crate) implied_calls: BTreeSet<String>,
    /// The names of the types that it mentions, each with its qualifiers. Only PostgreSQL's are listed.
    pub(crate) types: BTreeSet<Vec<String>>,
    /// The words between EXPLAIN and its query, in lower case.
    pub(crate) explain_options: BTreeSet<String>,
    pub(crate) stars: Vec<Star>,
    /// Each name of a column that the caller wrote or implied, in order.
    pub(crate) mentions: Vec<Mention>,
    /// Whether a star covers a table whose columns are unknown.
    pub(crate) has_unknown_outputs: bool,
    /// Whether MATCH appears, which is a full-text search in SQLite and MySQL.
    pub(crate) has_match: bool,
}

impl Analysis {
    /// Whether a select list has `*` or `t.*`. `count(*)` is no star.
    pub fn has_star(&self) -> bool {
        !self.stars.is_empty()
    }

    pub(super) fn note_side_effect(&mut self, what: impl Into<String>) {
        self.side_effect.get_or_insert_with(|| what.into());
    }

    /// The type of an array, whose name starts with `_`, can be called like a function.
    pub(super) fn note_implied_call(&mut self, name: String) {
        self.types.extend(name.starts_with('_').then(|| vec![name.clone()]));
        // What it gives is a `regtype`, which turns other values into the names of types.
        self.implied_calls.insert(if name == "pg_typeof" { "regtype".to_owned() } else { name });
    }

    pub(super) fn note_unresolved(&mut self, what: impl Into<String>) {
        self.unresolved.get_or_insert_with(|| what.into());
    }
}

/// What kind of statement was analysed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatementKind {
    /// SELECT, WITH or VALUES.
    Query,
    /// The plan of a query.
    Explain,
    /// SHOW, DESCRIBE or PRAGMA.
    Show,
    /// Anything else, which the read-only gate refuses.
    #[default]
    Other,
}

/// One place where a table or view is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableUse {
    /// Its name in the catalog, or as written if the catalog lacks it.
    pub name: String,
    /// Whether the SELECT that reads it has a WHERE clause.
    pub is_filtered: bool,
    /// With its qualifiers, as the caller wrote it.
    pub(crate) written: String,
    /// Its place in the catalog.
    pub(crate) index: Option<usize>,
}

/// A column of a table or view.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ColumnName {
    /// The table, as in [`TableUse::name`].
    pub table: Arc<str>,
    /// The column.
    pub column: Arc<str>,
    /// The table's place in the catalog.
    pub(crate) index: Option<usize>,
}

/// One way in which a column is used, directly or under another name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ColumnUse {
    /// The column.
    pub column: ColumnName,
    /// Where it is used.
    pub clause: Clause,
    /// Whether its value matters there.
    pub role: Role,
}

/// A part of a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Clause {
    /// The select list, or VALUES.
    Select,
    /// DISTINCT, or a set operation other than UNION ALL.
    Distinct,
    /// FROM, such as the arguments of a table function.
    From,
    /// ON, USING or NATURAL.
    Join,
    /// WHERE.
    Where,
    /// GROUP BY.
    GroupBy,
    /// HAVING or QUALIFY.
    Having,
    /// The WINDOW clause.
    Window,
    /// ORDER BY.
    OrderBy,
    /// LIMIT, OFFSET and the like.
    Limit,
}

/// What a use does with a column's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Role {
    /// It is at most passed on unchanged.
    Passed,
    /// A plain `count()` sees whether it is NULL.
    Counted,
    /// It is computed with, compared or sorted.
    Evaluated,
}

/// A column of the result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Its name, unless the engine makes one up.
    pub name: Option<String>,
    /// All columns that it is made from.
    pub sources: Vec<ColumnName>,
    /// Those among them whose values arrive unchanged.
    pub copies: Vec<ColumnName>,
}

/// What a star expands to: each column's name there, with the table's column if the star is the first to select it.
#[derive(Clone, Debug)]
pub(crate) struct Star(pub(crate) Vec<(Arc<str>, Vec<ColumnName>)>);

#[derive(Clone, Debug)]
pub(crate) enum Mention {
    /// A name that the caller wrote, with all that it may stand for. None if it matches nothing.
    Named(String, Option<Vec<ColumnName>>),
    /// Columns that this construct reads without naming them.
    Implied(&'static str, Vec<ColumnName>),
}
