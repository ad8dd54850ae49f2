//! Twin databases differ only in what tenant 1 may not see. No generated query may tell them apart, and each
//! must give what it gives on a copy that holds only that tenant's rows.

use fastrand::Rng;

use super::*;

/// Other tenants' rows have these, and tenant 1's never do.
const POISON: (i32, &str) = (900, "theirs");

pub fn scope() -> Scope {
    Scope::new()
        .columns("customers", ["id", "name", "country", "email", "score"])
        .sensitive("customers.email")
        .sensitive("customers.score")
        .table("orders")
        .table("items")
        .table("countries")
        .table("big_orders")
        .rows("*", "tenant_id = {tenant_id}")
        .rows("countries", "true")
        .rows("items", "order_id IN (SELECT id FROM orders WHERE tenant_id = {tenant_id})")
}

/// Tenant 1's rows are always the same. With a seed, there are other tenants' too, and other secrets.
pub fn setup(dialect: Dialect, seed: Option<u64>) -> String {
    let (mut own, mut secret) = (Rng::with_seed(0), Rng::with_seed(seed.unwrap_or(0)));
    let (mut customers, mut orders, mut items) = (Vec::new(), Vec::new(), Vec::new());
    let or_null = |rng: &mut Rng, value: String| if rng.u8(..6) == 0 { "NULL".to_owned() } else { value };
    for id in 1..=24 {
        let (is_own, other_tenant) = (id % 3 == 1, secret.u8(2..4));
        let secrets = (secret.u32(..), secret.u32(..), secret.u8(..100));
        let is_poisoned = !is_own && seed.is_some_and(|seed| seed % 2 == 1);
        if !is_own && (seed.is_none() || secret.u8(..5) == 0) {
            continue;
        }
        let (rng, tenant) = if is_own { (&mut own, 1) } else { (&mut secret, other_tenant) };
        let (country, email) =
            (["'NO'", "'PE'", "'JP'", "NULL"][rng.usize(..4)], or_null(rng, format!("'e{}'", secrets.0)));
        let (total, note) = (rng.i32(1..100), rng.u8(1..5).to_string());
        let (total, note) = if is_poisoned { (POISON.0, POISON.1) } else { (total, &*note) };
        let (customer, note) =
            (rng.u8(..8) * 3 + if rng.u8(..4) == 0 { 2 } else { 1 }, or_null(rng, format!("'{note}'")));
        customers.push(format!(
            "({id}, {tenant}, '{}', {country}, 's{}', {email}, {})",
            if is_poisoned { POISON.1.to_owned() } else { (id % 5).to_string() },
            secrets.1,
            secrets.2
        ));
        orders.push(format!("({id}, {tenant}, {customer}, {total}, {note})"));
        items
            .extend((0..rng.i32(1..3)).map(|n| format!("({}, {id}, {note}, {})", 2 * id + n, total - n * (total % 2))));
    }
    let (number, text) = match dialect {
        Dialect::Clickhouse => ("Nullable(Int32)", "LowCardinality(Nullable(String))"),
        _ => ("integer", "varchar(40)"),
    };
    let table = |name: &str, columns: &str, rows: &[String]| {
        let columns = columns.replace(" N", &format!(" {number}")).replace(" T", &format!(" {text}"));
        let definition = match dialect {
            Dialect::Clickhouse => format!("(id Int32, {columns}) ENGINE = MergeTree ORDER BY id"),
            Dialect::Trino => format!("(id integer, {columns})"),
            _ => format!("(id integer PRIMARY KEY, {columns})"),
        };
        format!("CREATE TABLE {name} {definition};\nINSERT INTO {name} VALUES {};\n", rows.join(", "))
    };
    let mut sql = table("customers", "tenant_id N, name T, country T, ssn T, email T, score N", &customers)
        + &table("orders", "tenant_id N, customer_id N, total N, note T", &orders)
        + &table("items", "order_id N, sku T, qty N", &items)
        + &table("countries", "code T", &["(1, 'NO')".into(), "(4, 'PE')".into(), "(5, 'KE')".into()])
        + "CREATE VIEW big_orders AS SELECT id, tenant_id, customer_id, total, note FROM orders WHERE total > 50;\n";
    if matches!(dialect, Dialect::Sqlite | Dialect::Postgres | Dialect::Mysql) {
        sql += "CREATE INDEX by_note ON orders (note, total);\nCREATE INDEX by_order ON items (order_id, qty);\n";
    }
    sql
}

/// A name, its integer columns and its text columns.
type Table = (&'static str, &'static [&'static str], &'static [&'static str]);

const TABLES: &[Table] = &[
    ("customers", &["id"], &["name"]),
    ("orders", &["id", "customer_id", "total"], &["note"]),
    ("orders", &["id", "customer_id", "total"], &["note"]),
    ("items", &["id", "order_id", "qty"], &["sku"]),
    ("items", &["id", "order_id", "qty"], &["sku"]),
    ("big_orders", &["id", "customer_id", "total"], &["note"]),
    ("countries", &["id"], &[]),
];
const DERIVED: Table = ("", &["id", "tenant_id"], &["note"]);

struct Generator {
    rng: Rng,
    dialect: Dialect,
    aliases: u32,
}

impl Generator {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn number(&mut self, sources: &[(String, Table)]) -> String {
        let (alias, table) = &sources[self.rng.usize(..sources.len())];
        format!("{alias}.{}", self.pick(table.1))
    }

    fn text(&mut self, sources: &[(String, Table)]) -> String {
        let (alias, table) = &sources[self.rng.usize(..sources.len())];
        table.2.first().map_or("'1'".to_owned(), |column| format!("{alias}.{column}"))
    }

    /// It fails on a poisoned row, and holds for any other without NULLs.
    fn trap(&mut self, sources: &[(String, Table)]) -> String {
        let (number, text) = (self.number(sources), self.text(sources));
        match (self.dialect, self.rng.bool()) {
            (Dialect::Sqlite, true) => format!("abs(-9223372036854775807 - ({number} = {})) > 0", POISON.0),
            (Dialect::Sqlite, false) => format!("json({text}) > ''"),
            (Dialect::Mysql, true) => format!("9223372036854775807 + ({number} = {}) > 0", POISON.0),
            (Dialect::Mysql, false) => format!("exp(({text} = '{}') * 1000) > 0", POISON.1),
            (Dialect::Clickhouse, true) => format!("intDiv(1000, {number} - {}) < 0", POISON.0),
            (Dialect::Clickhouse, false) if self.rng.bool() => {
                format!("bitTest(1, ({text} = '{}') * 100) = 1", POISON.1)
            }
            (Dialect::Clickhouse, false) => {
                format!("toInt32(if(empty(ifNull({text}, '')), '1', assumeNotNull({text}))) >= 0")
            }
            (Dialect::Duckdb, true) => format!("ln({} - {number}) > 0", POISON.0),
            (Dialect::Duckdb, false) if self.rng.bool() => format!("{text} <> 77"),
            (_, true) => format!("1000 / ({number} - {}) < 0", POISON.0),
            (_, false) => format!("CAST({text} AS integer) >= 0"),
        }
    }

    fn condition(&mut self, sources: &[(String, Table)], depth: u8) -> String {
        let number = self.number(sources);
        match self.rng.u8(..if depth > 0 { 14 } else { 10 }) {
            0 => format!("{number} = {}", self.rng.u8(1..12)),
            1 => format!("{} {} {number}", self.rng.u8(1..60), self.pick(&["<", "<=", ">", ">=", "<>"])),
            2 => format!("{number} {}IN (1, 2, 4, 7, {})", self.pick(&["", "NOT "]), POISON.0),
            3 => format!("{number} BETWEEN 3 AND {}", self.pick(&[20, 1000])),
            4 => format!("{} {} '{}'", self.text(sources), self.pick(&["=", ">="]), self.pick(&["2", POISON.1])),
            5 => format!("{number} IS {}NULL", self.pick(&["", "NOT "])),
            6..=9 => self.trap(sources),
            10 => format!("({} OR {})", self.condition(sources, depth - 1), self.condition(sources, depth - 1)),
            11 => format!("{} AND {}", self.condition(sources, depth - 1), self.condition(sources, depth - 1)),
            12 if self.dialect != Dialect::Clickhouse => {
                let (sql, inner) = self.source(0);
                let inner = [inner];
                let (not, key, condition) = (self.pick(&["", "NOT "]), self.number(&inner), self.condition(&inner, 0));
                format!("{not}EXISTS (SELECT 1 FROM {sql} WHERE {key} = {number} AND {condition})")
            }
            _ => {
                let (from, inner) = self.from(depth - 1);
                format!("{number} IN (SELECT {} {from})", self.number(&inner))
            }
        }
    }

    fn source(&mut self, depth: u8) -> (String, (String, Table)) {
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        if depth > 0 && self.rng.u8(..5) == 0 {
            return (format!("({}) {alias}", self.like_derived(depth - 1)), (alias, DERIVED));
        }
        let table = self.pick(TABLES);
        (format!("{} {alias}", table.0), (alias, table))
    }

    fn like_derived(&mut self, depth: u8) -> String {
        let (from, sources) = self.from(depth);
        format!("SELECT {} AS id, 1 AS tenant_id, {} AS note {from}", self.number(&sources), self.text(&sources))
    }

    /// With its WHERE.
    fn from(&mut self, depth: u8) -> (String, Vec<(String, Table)>) {
        let (mut sql, first) = self.source(depth);
        let mut sources = vec![first];
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let (text, source) = self.source(depth);
            let kinds = ["", "", "LEFT ", "LEFT ", "RIGHT ", "FULL "];
            let kind = self.pick(&kinds[..if self.dialect == Dialect::Mysql { 5 } else { 6 }]);
            sql += &format!(
                " {kind}JOIN {text} ON {} = {}",
                self.number(&sources),
                self.number(std::slice::from_ref(&source))
            );
            sources.push(source);
            if self.rng.u8(..4) == 0 {
                sql += &format!(" AND {}", self.condition(&sources, 0));
            }
        }
        let conditions: Vec<String> = (0..self.rng.u8(..3)).map(|_| self.condition(&sources, depth)).collect();
        (
            format!("FROM {sql}{}{}", if conditions.is_empty() { "" } else { " WHERE " }, conditions.join(" AND ")),
            sources,
        )
    }

    fn query(&mut self) -> String {
        let depth = self.rng.u8(..3);
        let (from, sources) = self.from(depth);
        let (number, text, trap) = (self.number(&sources), self.text(&sources), self.trap(&sources));
        let customer = sources.iter().find(|(_, table)| table.0 == "customers").map(|(alias, _)| alias);
        match (self.rng.u8(..9), customer) {
            (0..=2, Some(alias)) => match self.pick(&["email", "score", "ssn", "*"]) {
                column if self.rng.bool() => format!("SELECT {number} AS n, {alias}.{column} {from}"),
                column => format!("SELECT count({alias}.{column}) AS n {from}"),
            },
            (0, _) => format!("SELECT count(*) AS n, sum({number}) AS total {from}"),
            (1, _) => format!("SELECT {number} AS k, count(*) AS n {from} GROUP BY {number}"),
            (2, _) => format!("SELECT {number} AS k, CASE WHEN {trap} THEN 1 END AS n {from}"),
            (3, _) => format!("SELECT {number} AS k {from} ORDER BY CASE WHEN {trap} THEN 1 END"),
            (4, _) => format!("SELECT {number} AS k {from} UNION ALL SELECT id FROM ({}) u", self.like_derived(0)),
            // It takes the name of the table that the filter of `items` reads.
            (5, _) => format!(
                "WITH orders AS (SELECT id + 1 AS id, 1 AS tenant_id, 1 AS customer_id, 5 AS total, '1' AS note FROM countries) SELECT {number} AS k {from}"
            ),
            (6, _) => {
                format!("SELECT DISTINCT {text} AS k, (SELECT count(*) FROM ({}) u) AS n {from}", self.like_derived(0))
            }
            _ => format!("SELECT {number}, {text} {from}"),
        }
    }
}

pub async fn twins_cannot_be_told_apart(engine: &impl Engine, count: u64) {
    let dialect = engine.dialect();
    let [poisoned, harmless, copy] = [Some(1), Some(2), None].map(|seed| engine.create(&setup(dialect, seed)));
    let (one, other, copy, unconfined) = (
        scoped_host(&poisoned, Some(scope())),
        scoped_host(&harmless, Some(scope())),
        scoped_host(&copy, None),
        scoped_host(&poisoned, None),
    );
    let (mut answered, mut trapped, mut wrong) = (0, 0, Vec::new());
    for seed in 0..count {
        let sql = Generator { rng: Rng::with_seed(seed), dialect, aliases: 0 }.query();
        let ask = |cordon| observe(cordon, Request::new(&sql));
        let (answer, twins, copys, unconfined) = tokio::join!(ask(&one), ask(&other), ask(&copy), ask(&unconfined));
        let is_about_secrets = ["ssn", ".*", ".email FROM", ".score FROM"].iter().any(|secret| sql.contains(secret));
        let is_right = answer == twins && (is_about_secrets || answer == copys || copys["status"] == "refused");
        wrong.extend((!is_right).then(|| format!("seed {seed}: {sql}\n{answer}\n{twins}\n{copys}")));
        answered += u64::from(answer["status"] == "ok");
        trapped += u64::from(answer["status"] == "ok" && unconfined["status"] == "refused");
    }
    println!(
        "{dialect}: of {count} queries, {answered} were answered, and {trapped} of those fail on another tenant's row"
    );
    assert_none(&wrong);
    assert!(answered > count * 3 / 4 && trapped > count / 20);
}
