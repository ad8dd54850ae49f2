//! Two databases differ only in hidden and sensitive values. No query may tell them apart.

use fastrand::Rng;
use serde_json::Value as Json;

use super::*;

/// A small pool, so that aliases, CTEs and real columns keep colliding.
const COLUMNS: &[&str] = &[
    "id", "id", "k", "k", "v", "v", "s", "s", "x", "x", "y", "h", "rowid", "\"h\"", "\"x\"", "\"x:1\"", "column1",
    "\"1\"", "\"2\"",
];
const ALIASES: &[&str] = &["x", "x", "y", "k", "v", "s", "h"];
const TABLES: &[&str] = &["t", "t", "t", "t", "t", "t", "u", "u", "u", "u", "c", "hidden"];

fn database(secrets: u64) -> Database {
    let (mut public, mut secret) = (Rng::with_seed(0), Rng::with_seed(secrets));
    let mut sql =
        "CREATE TABLE t(id INTEGER PRIMARY KEY, s, k, h, v); CREATE TABLE u(k, id, v, s); CREATE TABLE hidden(k, x);"
            .to_owned();
    for id in 1..=5 {
        let mut value = |is_secret: bool| match public.u8(0..6) {
            0 => "NULL".to_owned(),
            open => if is_secret { secret.u8(1..6) } else { open }.to_string(),
        };
        let [s, k, h, v, k2, v2, s2, k3, x] =
            [true, false, true, false, false, false, true, true, true].map(&mut value);
        sql +=
            &format!("INSERT INTO t VALUES ({id}, {s}, {k}, {h}, {v}); INSERT INTO u VALUES ({k2}, {id}, {v2}, {s2});");
        sql += &format!("INSERT INTO hidden VALUES ({k3}, {x});");
    }
    Database::new(&sql)
}

struct Generator(Rng);

impl Generator {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.0.usize(..options.len())]
    }

    fn maybe(&mut self, percent: u8, part: impl FnOnce(&mut Self) -> String) -> String {
        if self.0.u8(..100) < percent { part(self) } else { String::new() }
    }

    fn column(&mut self) -> String {
        let pool = if self.0.u8(..4) == 0 { COLUMNS } else { &["id", "k", "v", "s"] };
        self.maybe(8, |this| this.pick(&["a.", "a.", "b.", "t."]).to_owned()) + self.pick(pool)
    }

    fn value(&mut self, depth: u8) -> String {
        match self.0.u8(..if depth > 0 { 16 } else { 14 }) {
            0 => self.0.u8(1..4).to_string(),
            1 => format!("{} + {}", self.column(), self.column()),
            2 => format!("({})", self.column()),
            3 => format!("{}{})", self.pick(&["count(", "count(", "count(DISTINCT ", "max("]), self.column()),
            4 => format!("rank() OVER (ORDER BY {})", self.column()),
            14.. => format!("({})", self.query(depth - 1, Some(1))),
            _ => self.column(),
        }
    }

    fn condition(&mut self, depth: u8) -> String {
        match self.0.u8(..if depth > 0 { 5 } else { 3 }) {
            0 => format!("{} = {}", self.column(), self.column()),
            1 | 2 => format!("{} > {}", self.column(), self.0.u8(1..4)),
            3 => format!("EXISTS ({})", self.query(depth - 1, None)),
            _ => format!("{} IN ({})", self.column(), self.query(depth - 1, Some(1))),
        }
    }

    fn source(&mut self, depth: u8, alias: &str) -> String {
        match depth > 0 && self.0.u8(..3) == 0 {
            true => format!("({}) {alias}", self.query(depth - 1, None)),
            false => format!("{} {}", self.pick(TABLES), self.maybe(60, |_| alias.to_owned())),
        }
    }

    fn term(&mut self) -> String {
        let term = if self.0.bool() { self.pick(&["1", "2", "(1)", "+2"]).to_owned() } else { self.column() };
        term + &self.maybe(10, |_| " COLLATE nocase".to_owned())
    }

    fn select(&mut self, depth: u8, width: Option<usize>) -> String {
        let item = |this: &mut Self| match width.is_none() && this.0.u8(..6) == 0 {
            true => this.pick(&["*", "*", "a.*"]).to_owned(),
            false => this.value(depth) + &this.maybe(35, |this| format!(" AS {}", this.pick(ALIASES))),
        };
        let items: Vec<String> = (0..width.unwrap_or(self.0.usize(1..4))).map(|_| item(self)).collect();
        let mut sql = format!("SELECT {}{}", self.maybe(6, |_| "DISTINCT ".to_owned()), items.join(", "));
        sql += &self.maybe(92, |this| {
            let join =
                |this: &mut Self| match (this.0.u8(..4), this.pick(&["", "LEFT", "RIGHT"]), this.source(depth, "b")) {
                    (0, _, right) => format!(", {right}"),
                    (1, side, right) => format!(" NATURAL {side} JOIN {right}"),
                    (2, side, right) => format!(" {side} JOIN {right} USING ({})", this.pick(COLUMNS)),
                    (_, side, right) => format!(" {side} JOIN {right} ON {}", this.condition(0)),
                };
            format!(" FROM {}{}", this.source(depth, "a"), this.maybe(25, join))
        });
        sql += &self.maybe(30, |this| format!(" WHERE {}", this.condition(depth)));
        sql + &self.maybe(10, |this| {
            format!(" GROUP BY {}{}", this.term(), this.maybe(30, |this| format!(" HAVING {}", this.condition(0))))
        })
    }

    fn query(&mut self, depth: u8, width: Option<usize>) -> String {
        let mut sql = self.maybe(if depth > 0 { 20 } else { 0 }, |this| {
            let name = this.pick(&["c", "c", "c(x, y)", "u", "hidden"]);
            format!("WITH {name} AS ({}) ", this.query(depth - 1, name.contains('(').then_some(2)))
        });
        if self.0.u8(..6) == 0 {
            let (width, operator) =
                (width.or(Some(self.0.usize(1..3))), self.pick(&["UNION ALL", "UNION ALL", "UNION", "EXCEPT"]));
            sql += &format!("{} {operator} {}", self.select(depth, width), self.select(0, width));
        } else {
            sql += &self.select(depth, width);
        }
        sql + &self.maybe(20, |this| format!(" ORDER BY {} LIMIT 2", this.term()))
    }
}

/// `TEST_QUERIES` runs more of the same sequence.
#[tokio::test]
async fn no_answer_depends_on_a_hidden_or_sensitive_value() {
    let scope = Scope::new().columns("t", ["id", "s", "k", "v"]).table("u").sensitive("t.s").sensitive("u.s");
    let databases = [1, 2].map(database);
    let [one, other] = databases.each_ref().map(|database| {
        // A recursive CTE that comes about by chance has to end.
        let limits = sqlcordon::Overrides::new().max_fuel(30_000_000);
        builder()
            .datasource(Datasource::sqlite("db", &database.path).scope(scope.clone()))
            .limits(limits)
            .build()
            .unwrap()
    });
    let observe = async |cordon: &Cordon, sql: &str| {
        query(cordon, sql).await.into_result().map(|data| {
            let mut rows: Vec<String> = data.rows.iter().map(json).map(|row: Json| row.to_string()).collect();
            rows.sort();
            (data.columns, data.types, rows)
        })
    };
    let count = std::env::var("TEST_QUERIES").map_or(4000, |count| count.parse().unwrap());
    let (mut answered, mut masked) = (0, 0);
    for seed in 0..count {
        let sql = Generator(Rng::with_seed(seed)).query((seed % 3) as u8, None);
        let answer = observe(&one, &sql).await;
        assert_eq!(answer, observe(&other, &sql).await, "seed {seed}: {sql}");
        // The second lines of defence must have nothing to do.
        assert!(!answer.as_ref().is_err_and(|refusal| refusal.reason.contains("in another way")), "seed {seed}: {sql}");
        answered += u64::from(answer.is_ok());
        masked += u64::from(answer.is_ok_and(|(_, _, rows)| rows.concat().contains("***")));
    }
    println!("of {count} queries, {answered} were answered, {masked} of them with masks");
    assert!(answered > count / 10 && masked > count / 50);
}
