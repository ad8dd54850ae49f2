//! SQL in the worst shapes is refused or answered. Without the bounds, these overflow the stack or never end.

use std::time::Duration;

use sqlcordon::{Limit, Overrides};

use super::*;

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("SELECT {}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn ctes(count: usize, body: impl Fn(usize) -> String) -> String {
    let definitions: String = (1..=count).map(|n| format!(",c{n} AS({})", body(n))).collect();
    format!("WITH c0 AS (SELECT id FROM orders){definitions} SELECT 1 FROM c{count}")
}

fn worst_shapes() -> Vec<String> {
    let mut shapes = Vec::new();
    for (link, most) in [
        ("1+", 130_000),
        ("NOT ", 60_000),
        ("1 OR ", 50_000),
        ("1 GLOB ", 37_000),
        ("1 UNION SELECT ", 17_000),
        ("a.", 130_000),
    ] {
        shapes.extend([350, 3900, most].map(|count| nested(link, "1", "", count)));
    }
    for (open, close) in [
        ("(", ")"),
        ("f(", ")"),
        ("(SELECT ", ")"),
        ("* FROM (SELECT ", ")"),
        ("CAST(", " AS INT)"),
        ("position(", ")"),
        ("[", "]"),
        ("CASE WHEN ", " THEN 1 END"),
        ("1 IN (", ")"),
        ("ARRAY<", ">"),
        (
            "* FROM (WITH RECURSIVE r(a, b) AS (SELECT id, 1 FROM orders UNION ALL SELECT b, a FROM r, (SELECT ",
            ")) SELECT * FROM r)",
        ),
    ] {
        let most = 250_000 / (open.len() + close.len());
        shapes.extend(
            [20, 60, most].into_iter().flat_map(|depth| ["1", "1 1 1"].map(|core| nested(open, core, close, depth))),
        );
    }
    shapes.push(format!("SELECT 1 FROM {}orders{}", "(".repeat(60), " x y)".repeat(60)));
    for count in [500, 3000] {
        shapes.push(format!("SELECT 1 FROM a{}", " JOIN a".repeat(count)));
        shapes.push(format!("SELECT CAST(1 AS {}", "STRUCT<a b,".repeat(count)));
        shapes.extend(["EXPLAIN ", "-", "INTERVAL "].map(|link| format!("{link}SELECT {}1", link.repeat(count))));
    }
    shapes.push(ctes(60, |n| format!("SELECT *, * FROM c{}", n - 1)));
    shapes.push(ctes(60, |n| format!("SELECT a.id FROM c{0} a, c{0} b", n - 1)));
    shapes.push(ctes(7000, |n| format!("SELECT*FROM c{}", n + 1)));
    shapes
}

#[tokio::test]
async fn the_worst_shapes_are_decided_without_the_deadline() {
    let (unscoped, shop) =
        (offline(None), builder().datasource(Datasource::sqlite("shop", SHOP).scope(Scope::new())).build().unwrap());
    for sql in worst_shapes() {
        // The dialects share their bounds on size, and differ in how they backtrack.
        let dialects = DIALECTS.into_iter().filter(|_| sql.len() < 34_000).map(|dialect| (&unscoped, dialect));
        for (cordon, datasource) in dialects.chain([(&shop, "shop")]) {
            let envelope = cordon.check(Request::new(&sql).datasource(datasource)).await;
            let refusal = envelope
                .refusal
                .filter(|refusal| refusal.limit == Some(Limit::Timeout) || refusal.kind.as_str() == "other");
            assert_eq!(refusal, None, "{datasource}: {sql:.80}");
        }
    }
}

#[tokio::test]
async fn the_deadline_holds_during_analysis() {
    let datasource = Datasource::offline("db", Dialect::Postgres);
    let cordon =
        builder().datasource(datasource).limits(Overrides::new().timeout(Duration::from_millis(1))).build().unwrap();
    let sql = nested("f(1, 2), ", "1", "", 14_000);
    assert_eq!(checked(&cordon, "db", &sql).await, "resource_limit: query exceeded 0.001s");
}
