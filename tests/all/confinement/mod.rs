//! Confinement and row filters. Each real engine passes the same suite: SQLite here, and the others with their servers.

mod generator;
mod leaks;
mod rows;
mod same;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value as Json;
use sqlcordon::{Cordon, Datasource, Dialect, Org, Overrides, Request, Scope};

pub use leaks::{no_case_gets_past_a_scope, no_computed_column_fails_on_a_hidden_row};
pub use rows::{difference_from_a_copy, keep_most_rows};
pub use same::{answers_stay_as_they_are, the_cases_give_what_a_copy_gives};

use crate::support::*;

/// Makes databases on one engine.
pub trait Engine {
    fn dialect(&self) -> Dialect;

    /// Gives the URL of a new database of that name, in which these statements have run.
    fn create_named(&self, name: &str, statements: &[&str]) -> String;

    fn create(&self, setup: &str) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let statements: Vec<&str> = setup.split(";\n").map(str::trim).filter(|sql| !sql.is_empty()).collect();
        self.create_named(&format!("d{}", COUNT.fetch_add(1, Ordering::Relaxed)), &statements)
    }
}

#[derive(Default)]
pub struct Sqlite(Mutex<Vec<Database>>);

impl Engine for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn create_named(&self, _: &str, statements: &[&str]) -> String {
        let database = Database::new(&statements.join(";\n"));
        let url = database.arg().to_owned();
        self.0.lock().push(database);
        url
    }
}

/// Its organisation `one` is tenant 1.
pub fn scoped_host(url: &str, scope: Option<Scope>) -> Cordon {
    let datasource = scope.into_iter().fold(Datasource::new("db", url), Datasource::scope);
    let limits = Overrides::new().timeout(Duration::from_secs(120)).max_rows(100_000).max_result_bytes(1 << 28);
    let one = Org::new("one").datasource("db").attribute("tenant_id", 1);
    builder().datasource(datasource).org(one).limits(limits).build().unwrap()
}

/// The Envelope that tenant 1 gets, without its id and usage, and with its rows sorted.
pub async fn observe(cordon: &Cordon, request: Request) -> Json {
    let mut envelope = json(cordon.query(request.org("one")).await);
    envelope.as_object_mut().unwrap().retain(|key, _| key != "audit_id" && key != "usage");
    if let Some(rows) = envelope.pointer_mut("/data/rows").and_then(Json::as_array_mut) {
        rows.sort_by_key(Json::to_string);
    }
    envelope
}

/// Reports all that went wrong at once, since an engine is slow to start.
pub fn assert_none(wrong: &[String]) {
    assert!(wrong.is_empty(), "{} went wrong:\n{}", wrong.len(), wrong[..wrong.len().min(12)].join("\n\n"));
}

/// `count` is the number of generated queries. `TEST_QUERIES` runs more of the same sequence.
pub async fn holds(engine: &impl Engine, count: u64) {
    answers_stay_as_they_are(engine).await;
    let count = std::env::var("TEST_QUERIES").map_or(count, |count| count.parse().unwrap());
    generator::twins_cannot_be_told_apart(engine, count).await;
}

#[tokio::test]
async fn it_holds_on_sqlite() {
    holds(&Sqlite::default(), 600).await;
    the_cases_give_what_a_copy_gives(&Sqlite::default()).await;
    no_computed_column_fails_on_a_hidden_row(&Sqlite::default(), "unit int AS (json(sku))").await;
}
