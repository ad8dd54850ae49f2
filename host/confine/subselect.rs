//! The sub-select that stands in for a table of which something is hidden.

use std::collections::BTreeMap;

use sqlparser::tokenizer::Location;

use super::comparison::Kind;
use super::{Input, syntax};
use crate::analysis::{Role, Target, names};
use crate::dialect::Dialect::{self, Clickhouse, Duckdb, Postgres, Sqlite};
use crate::gates::Access;
use crate::schema::{ColumnInfo, Table};

/// How ClickHouse wraps a type whose values are kept in a dictionary.
const LOW_CARDINALITY: &str = "LowCardinality(";
/// Beside a value of one of these PostgreSQL types, any number or text is looked up in the catalog.
const OBJECT_IDENTIFIERS: &[&str] = &[
    "regclass",
    "regcollation",
    "regnamespace",
    "regoper",
    "regoperator",
    "regproc",
    "regprocedure",
    "regrole",
    "regtype",
];

/// A full-text search needs the table itself, which SQLite may be handed if all of its columns are listed.
/// It runs a statement only on the schema that the statement was checked against.
pub(super) fn is_needed(table: &Table, access: &Access, input: &Input<'_>) -> bool {
    let is_virtual = input.dialect == Sqlite && !table.implicit_columns.is_empty();
    let shows_all = access.is_whole() || (is_virtual && access.filters.is_empty() && access.shows_all_of(table));
    !shows_all || table.info.columns.iter().any(|column| becomes_text(input, column.declared_type.as_deref()))
}

fn becomes_text(input: &Input<'_>, declared: Option<&str>) -> bool {
    input.dialect == Postgres
        && (input.visibility.deny_recon || input.visibility.filters_rows)
        && declared.is_some_and(|name| OBJECT_IDENTIFIERS.contains(&name.trim_end_matches("[]")))
}

/// The visible columns outside `*` that the caller names, such as `rowid`: the caller's names, and the table's.
pub(super) fn implicit_columns<'a>(input: &Input<'a>, place: Location) -> BTreeMap<String, &'a str> {
    let Some((_, access)) = input.replaced_by_subselect(place) else { return BTreeMap::new() };
    let named =
        input.bindings().implicit.iter().filter(|(_, origin)| origin.table == place && access.shows(&origin.column));
    named.map(|(name, origin)| (names::key(input.dialect, name), &*origin.column)).collect()
}

/// `from` has the table's name with all that modifies it, and `condition` is that of the WHERE.
pub(super) fn write(
    input: &Input<'_>,
    place: Location,
    from: &str,
    condition: Option<&str>,
    has_barrier: bool,
) -> String {
    let dialect = input.dialect;
    let (top, limit) = if has_barrier { syntax::barrier(dialect) } else { ("", "") };
    let rest =
        format!("FROM {from}{}{limit}", condition.map(|condition| format!(" WHERE {condition}")).unwrap_or_default());
    let Some((table, access)) = input.stored(place) else { return format!("(SELECT {top}* {rest})") };

    let mut columns: Vec<(String, &str)> =
        visible_columns(input, place).map(|column| (column.name.clone(), &*column.name)).collect();
    columns.extend(implicit_columns(input, place));
    let item = |(label, column): &(String, &str)| {
        let value = if access.is_sensitive(column) {
            placeholder(dialect, table, column, has_use(input, place, column, Some(Role::Counted)))
        } else if has_barrier {
            apart_from_other_rows(dialect, table, column)
        } else {
            dialect.quote(column)
        };
        let value = if becomes_text(input, table.declared_type(column)) { format!("({value})::text") } else { value };
        let label = dialect.quote(label);
        if value == label { value } else { format!("{value} AS {label}") }
    };
    let list = match columns.iter().map(item).collect::<Vec<_>>() {
        items if items.is_empty() => "1 AS sqlcordon_nothing".to_owned(),
        items => items.join(", "),
    };
    // In the condition, ClickHouse would take a column's name for the alias.
    if dialect == Clickhouse && condition.is_some() && !columns.is_empty() {
        let names: Vec<String> = columns.iter().map(|(_, column)| dialect.quote(column)).collect();
        return format!("(SELECT {list} FROM (SELECT {} {rest}))", names.join(", "));
    }
    format!("(SELECT {top}{list} {rest})")
}

/// Those that the sub-select gives to `*`. A sensitive one that we saw no use of is left out, so that a
/// use that we misread is an error and not a wrong answer.
pub(super) fn visible_columns<'a>(input: &Input<'a>, place: Location) -> impl Iterator<Item = &'a ColumnInfo> {
    input.stored(place).into_iter().flat_map(move |(table, access)| {
        table.columns_of_star().filter(move |column| {
            access.shows(&column.name)
                && (!access.is_sensitive(&column.name) || has_use(input, place, &column.name, None))
        })
    })
}

pub(super) fn has_use(input: &Input<'_>, place: Location, column: &str, role: Option<Role>) -> bool {
    let Some(Target::Stored(index)) = input.bindings().tables.get(&place) else { return false };
    let mut uses = input.analysis.columns.iter().filter(|used| role.is_none_or(|role| used.role == role));
    uses.any(|used| used.column.index == Some(*index) && *used.column.column == *column)
}

/// A value of a sensitive column's type that tells nothing. If the column is counted, it is NULL where the column is.
fn placeholder(dialect: Dialect, table: &Table, column: &str, is_counted: bool) -> String {
    let constant = match (dialect, Kind::of(table, column, dialect)) {
        (Postgres, Some(Kind::Integer | Kind::Number)) => Some("'0'"),
        (_, Some(Kind::Integer | Kind::Number)) => Some("0"),
        (_, Some(Kind::Text)) => Some("''"),
        _ => None,
    };
    let is_nullable = table.declared_type(column).is_some_and(|declared| declared.contains("Nullable"));
    let column = dialect.quote(column);
    match (dialect, is_counted, constant) {
        // SQLite finds a declared type through a subquery, and through no other expression.
        (Sqlite, false, _) => format!("(SELECT {column} WHERE 0)"),
        (Sqlite, true, _) => format!("(SELECT 1 WHERE {column} IS NOT NULL UNION ALL SELECT {column} WHERE 0)"),
        (Clickhouse, true, _) if is_nullable => {
            format!("if(isNull({column}), NULL, defaultValueOfArgumentType(assumeNotNull({column})))")
        }
        (Clickhouse, _, _) => format!("defaultValueOfArgumentType({column})"),
        (_, false, _) => format!("CASE WHEN 1 = 0 THEN {column} END"),
        (_, true, Some(constant)) => format!("CASE WHEN {column} IS NULL THEN {column} ELSE {constant} END"),
        (_, true, None) => format!("CASE WHEN {column} IS NOT NULL THEN 1 END"),
    }
}

/// The column's values, copied out of a dictionary that they may share with hidden rows.
fn apart_from_other_rows(dialect: Dialect, table: &Table, column: &str) -> String {
    let (declared, column) = (table.declared_type(column).unwrap_or_default(), dialect.quote(column));
    match dialect {
        // A function of one column would keep the dictionary.
        Duckdb => format!("[{column}, {column}][1]"),
        Clickhouse if declared.contains(LOW_CARDINALITY) => {
            let [plain, declared] =
                [&without_low_cardinality(declared), declared].map(|name| syntax::text(dialect, name));
            format!("CAST(CAST({column}, {plain}), {declared})")
        }
        _ => column,
    }
}

fn without_low_cardinality(declared: &str) -> String {
    let Some((before, rest)) = declared.split_once(LOW_CARDINALITY) else { return declared.to_owned() };
    let mut depth = 1;
    let closes = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    };
    let (inner, after) = rest.split_once(closes).unwrap_or((rest, ""));
    format!("{before}{inner}{}", without_low_cardinality(after))
}
