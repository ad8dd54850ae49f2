use std::time::Duration;

use rusqlite::Connection;
use rusqlite::types::Value;

use super::{Condition, Operand, Structure};
use crate::analysis::structure;
use crate::dialect::Dialect::{self, *};
use crate::limits::Stop;
use crate::schema::{Catalog, ColumnInfo, Table, TableInfo, TableKind};

const TABLES: [(&str, [&str; 2]); 3] = [("t", ["a", "b"]), ("u", ["c", "d"]), ("v", ["a", "e"])];

fn of(sql: &str, dialect: Dialect) -> Structure {
    let table = |(name, columns): (&str, [&str; 2])| {
        let columns = columns.map(|column| ColumnInfo::new(column.to_owned())).into();
        Table::new("main", TableInfo { columns, ..TableInfo::new(name.to_owned(), TableKind::Table) })
    };
    let catalog = Catalog::new(TABLES.map(table).into(), vec!["main".to_owned()], Default::default());
    structure(sql, dialect, &catalog, &|_| true, &Stop::after(Duration::from_secs(60))).expect(sql)
}

fn as_sql(Condition { column, operator, operands, .. }: &Condition) -> String {
    let operand = |operand: &Operand| match operand {
        Operand::Text(text) => format!("'{text}'"),
        Operand::Number(sql) | Operand::Expression(sql) => sql.clone(),
        Operand::Bool(truth) => truth.to_string(),
        Operand::Parameter(place) => format!("#{place}"),
    };
    let operands = Vec::from_iter(operands.iter().map(operand)).join(", ");
    if operator.ends_with("in") {
        format!("{column} {operator} ({operands})")
    } else {
        format!("{column} {operator} {operands}")
    }
}

#[test]
fn only_conditions_that_hold_are_given() {
    for (dialect, rest, expected) in [
        (Sqlite, "t WHERE 1 = 1", ""),
        (Sqlite, "t WHERE a = 1 AND 'x' < b", "0: a = 1; 0: b > 'x'"),
        (Sqlite, "t WHERE a = b", ""),
        (Sqlite, "t WHERE a = 1 OR b = 1", ""),
        (Sqlite, "t WHERE a = 1 OR (a IN (2, -3) AND b = 1)", "0: a in (1, 2, -3)"),
        (Sqlite, "t WHERE NOT (a <> 1 OR b IS NULL)", "0: a = 1; 0: b is not null "),
        (Sqlite, "t WHERE NOT (a = 1 AND b = 1)", ""),
        (Sqlite, "t WHERE (a = 1) IS NOT NULL", ""),
        (Sqlite, "t WHERE a BETWEEN ? AND ?", "0: a >= #0; 0: a <= #1"),
        (Sqlite, "t WHERE a NOT BETWEEN 1 AND 2", ""),
        (Sqlite, "t WHERE a = \"b\"", ""),
        (Sqlite, "t WHERE a > random()", ""),
        (Sqlite, "t WHERE a = (SELECT c FROM u)", ""),
        (Sqlite, "t WHERE EXISTS (SELECT 1 FROM u WHERE a = 1 AND c = 2)", "1: c = 2"),
        (Sqlite, "t LEFT JOIN u ON a = 1 AND c = 2", "1: c = 2"),
        (Sqlite, "t RIGHT JOIN u ON a = 1 AND c = 2", "0: a = 1"),
        (Sqlite, "t FULL JOIN u ON a = 1 AND c = 2", ""),
        (Sqlite, "t LEFT JOIN u ON a = c WHERE d IS NULL AND b IS NULL", "0: b is null "),
        (Sqlite, "t x, t y WHERE y.a = 1", "1: a = 1"),
        (Sqlite, "(SELECT a FROM t LIMIT 5) WHERE a = 1", ""),
        (Postgres, "t x(b, a) WHERE a = 1", ""),
        (
            Postgres,
            "t WHERE a = ANY($2) AND b > now() - INTERVAL '1 day'",
            "0: a = any #1; 0: b > now() - INTERVAL '1 day'",
        ),
        (Mysql, "t WHERE a = 1 || b = 1", ""),
        (Mysql, "t WHERE a = 1 AND b = 1 XOR 1", ""),
        (Clickhouse, "t LEFT JOIN u ON a = c WHERE d = 0", ""),
        (Sqlserver, "t WHERE a = $IDENTITY AND b = @P2", "0: b = #1"),
        (Clickhouse, "t WHERE a = blockNumber()", ""),
        (Clickhouse, "t PREWHERE a = {p1:Int8}", "0: a = #0"),
    ] {
        let conditions = of(&format!("SELECT 1 FROM {rest}"), dialect).conditions;
        let found =
            Vec::from_iter(conditions.iter().map(|condition| format!("{}: {}", condition.table, as_sql(condition))));
        assert_eq!(found.join("; "), expected, "{rest}");
    }
}

#[test]
fn joins_have_their_kinds_and_keys() {
    for (from, expected) in [
        ("t, u", "from cross"),
        ("t JOIN u ON a = c", "from inner 0.a=1.c"),
        ("t, u WHERE d = b + 1", "from cross 0.?=1.d"),
        ("t LEFT JOIN u ON a = c OR b = d", "from left"),
        ("t JOIN v USING (a)", "from inner 0.a=1.a"),
        ("t NATURAL JOIN v", "from inner 0.a=1.a"),
        ("t CROSS JOIN u LEFT JOIN v ON b = c", "from cross left"),
    ] {
        let join = of(&format!("SELECT 1 FROM {from}"), Postgres).joins.remove(0);
        let side = |side: &super::KeySide| format!("{}.{}", side.source, side.column.as_deref().unwrap_or("?"));
        let keys = join.keys.iter().map(|[left, right]| format!("{}={}", side(left), side(right)));
        let found = Vec::from_iter(join.sources.iter().map(|source| source.kind.to_owned()).chain(keys));
        assert_eq!(found.join(" "), expected, "{from}");
    }
}

#[test]
fn a_limit_counts_only_if_it_bounds_the_whole_result() {
    for (dialect, sql, expected) in [
        (Sqlite, "SELECT a FROM t LIMIT 5 OFFSET 9", Some(5)),
        (Sqlite, "SELECT a FROM t LIMIT 9, 5", Some(5)),
        (Sqlite, "SELECT a FROM t LIMIT -1", None),
        (Sqlite, "SELECT a FROM t LIMIT ?", None),
        (Sqlite, "SELECT (SELECT a FROM t LIMIT 1) FROM u", None),
        (Postgres, "SELECT a FROM t FETCH FIRST 3 ROWS ONLY", Some(3)),
        (Postgres, "SELECT a FROM t ORDER BY a FETCH FIRST 3 ROWS WITH TIES", None),
        (Sqlserver, "SELECT TOP 7 a FROM t", Some(7)),
        (Sqlserver, "SELECT TOP 7 PERCENT a FROM t", None),
        (Duckdb, "SELECT a FROM t LIMIT 10%", None),
        (Duckdb, "SELECT a FROM t LIMIT 10 PERCENT", None),
        (Clickhouse, "SELECT a FROM t LIMIT 1 BY b", None),
        (Clickhouse, "SELECT a FROM t ORDER BY a LIMIT 1 WITH TIES", None),
    ] {
        assert_eq!(of(sql, dialect).limit, expected, "{sql}");
    }
}

#[test]
fn groupings_follow_places_and_aliases() {
    let sql = "SELECT a + 1, b AS k, count(DISTINCT c), sum(d) OVER () FROM t, (SELECT c, max(d) d FROM u GROUP BY c) \
               GROUP BY 1, k";
    let grouping = of(sql, Sqlite).groupings.into_iter().find(|grouping| grouping.is_outermost).unwrap();
    assert_eq!(Vec::from_iter(grouping.keys.iter().map(|key| &*key.sql)), ["a + 1", "b"]);
    let [count] = &grouping.aggregates[..] else { panic!("{grouping:?}") };
    assert_eq!((&*count.function, count.is_distinct, &*count.columns.first().unwrap().table), ("count", true, "u"));
}

/// On the columns of the first `sources` of `x0`, `x1` and `x2`.
fn predicate(random: &mut fastrand::Rng, sources: usize, depth: u8) -> String {
    let mut column = || {
        let source = random.usize(..sources);
        format!("x{source}.{}", TABLES[source].1[random.usize(..2)])
    };
    let (one, other, value) = (column(), column(), ["0", "1", "2", "NULL"][random.usize(..4)]);
    let operator = ["=", "<>", "<", "<=", ">", ">=", "IS", "IS NOT"][random.usize(..8)];
    let not = ["", "NOT "][random.usize(..2)];
    match random.u8(if depth == 0 { 0..7 } else { 0..18 }) {
        0 | 1 => format!("{one} {operator} {value}"),
        2 => format!("{value} {operator} {one}"),
        3 => format!("{one} {operator} {other}"),
        4 => format!("{one} {not}IN ({value}, 1)"),
        5 => format!("{one} {not}BETWEEN {value} AND 1"),
        6 => format!("{one} IS {not}NULL"),
        kind => {
            let (left, right) = (predicate(random, sources, depth - 1), predicate(random, sources, depth - 1));
            match kind {
                7..=10 => format!("{left} AND {right}"),
                11 | 12 => format!("{left} OR {right}"),
                13 => format!("({left} OR {right})"),
                14 => format!("NOT ({left})"),
                15 => format!("NOT {left}"),
                _ => format!("{left} {operator} {value}"),
            }
        }
    }
}

/// Native SQLite is the judge.
#[test]
fn leaving_out_the_rows_that_fail_a_condition_changes_no_result() {
    let native = Connection::open_in_memory().unwrap();
    for (name, [one, other]) in TABLES {
        let values = "(VALUES (0), (1), (2), (NULL))";
        let create =
            format!("CREATE TABLE {name} AS SELECT p.column1 {one}, q.column1 {other} FROM {values} p, {values} q");
        native.execute_batch(&create).unwrap();
    }
    let rows = |sql: &str| -> Vec<Vec<Value>> {
        let mut statement = native.prepare(&format!("{sql} ORDER BY 1, 2, 3, 4, 5, 6")).expect(sql);
        let rows = statement.query_map([], |row| (0..6).map(|place| row.get(place)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let mut checked = 0;
    for seed in 0..400 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut from = "t x0".to_owned();
        for (source, (table, _)) in TABLES.iter().enumerate().skip(1) {
            from += &match ["", "", "LEFT", "LEFT", "RIGHT", "FULL", ","][random.usize(..7)] {
                "," => format!(", {table} x{source}"),
                kind => format!(" {kind} JOIN {table} x{source} ON {}", predicate(random, source + 1, 1)),
            };
        }
        let sql = format!("SELECT * FROM {from} WHERE {}", predicate(random, 3, 2));
        let expected = rows(&sql);
        for condition in of(&sql, Sqlite).conditions {
            let (source, table) = (condition.table, TABLES[condition.table].0);
            let narrowed = format!(" (SELECT * FROM {table} WHERE {}) x{source}", as_sql(&condition));
            assert!(
                rows(&sql.replace(&format!(" {table} x{source}"), &narrowed)) == expected,
                "{sql} gives {narrowed}"
            );
            checked += 1;
        }
    }
    assert!(checked > 200, "{checked}");
}
