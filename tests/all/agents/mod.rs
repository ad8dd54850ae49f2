//! What an agent is told, so that it gets it right on the next try. Each real engine passes the same suite.

mod arguments;
mod batches;
mod descriptions;
mod mistakes;
mod named_tools;

use sqlcordon::Dialect;

use crate::confinement::{Engine, Sqlite};

/// Each stored text starts with `MARK_`, but for the categories.
fn setup(dialect: Dialect) -> String {
    let (state, key, check, default, engine) = match dialect {
        Dialect::Postgres => ("state", "PRIMARY KEY", "CHECK", "DEFAULT", ""),
        Dialect::Mysql | Dialect::Duckdb => ("ENUM('queued', 'shipped')", "PRIMARY KEY", "CHECK", "DEFAULT", ""),
        Dialect::Sqlite => ("text", "PRIMARY KEY", "CHECK", "DEFAULT", ""),
        Dialect::Clickhouse => {
            ("Enum8('queued' = 1, 'shipped' = 2)", "", "", "DEFAULT", "ENGINE = MergeTree ORDER BY id")
        }
        _ => ("varchar", "", "", "", ""),
    };
    let if_any =
        |keyword: &str, rest: &str| if keyword.is_empty() { String::new() } else { format!("{keyword} {rest}") };
    let [checks, secret_check] = ["(total > 0)", "(secret <> 'x')"].map(|condition| if_any(check, condition));
    let (default, date) = (if_any(default, "'web'"), if matches!(dialect, Dialect::Trino) { "DATE " } else { "" });
    let [mixed_table, mixed_column] = ["Product", "unitPrice"].map(|name| match dialect {
        Dialect::Mysql => format!("`{name}`"),
        _ => format!("\"{name}\""),
    });
    let rows: Vec<String> = (1..=6)
        .map(|id| {
            let (tenant, channel) = if id <= 4 { (1, ["web", "shop"][id / 4]) } else { (2, "MARK_theirs") };
            format!(
                "({id}, {tenant}, 1, 2.5, {date}'2024-01-0{id}', 'MARK_{id}', 'queued', '{channel}', 'MARK_secret')"
            )
        })
        .collect();
    let types = if dialect == Dialect::Postgres { "CREATE TYPE state AS ENUM ('queued', 'shipped');\n" } else { "" };
    format!(
        "{types}CREATE TABLE customers (id integer {key}, name varchar(40), email varchar(40)) {engine};
         CREATE TABLE orders (id integer {key}, tenant_id integer, customer_id integer, total double precision {checks},
           placed date, note varchar(40), state {state}, channel varchar(40) {default}, secret varchar(40) {secret_check}) {engine};
         CREATE TABLE {mixed_table} (id integer, {mixed_column} integer) {engine};
         INSERT INTO customers VALUES (1, 'MARK_ann', 'MARK_mail'), (2, 'MARK_bob', 'MARK_mail');
         INSERT INTO orders VALUES {}",
        rows.join(", ")
    )
}

fn scope() -> sqlcordon::Scope {
    let columns = ["id", "customer_id", "total", "placed", "note", "state", "channel"];
    let tables = sqlcordon::Scope::new().columns("orders", columns).table("customers").table("Product");
    tables.sensitive("customers.email").rows("*", "true").rows("orders", "tenant_id = 1")
}

pub async fn helps_an_agent(engine: &impl Engine) {
    let url = engine.create(&setup(engine.dialect()));
    mistakes::are_named(&url, engine.dialect()).await;
    descriptions::answer_the_next_question(&url, engine.dialect()).await;
    descriptions::cover_what_is_particular_to(engine).await;
}

#[tokio::test]
async fn on_sqlite() {
    helps_an_agent(&Sqlite::default()).await;
}
