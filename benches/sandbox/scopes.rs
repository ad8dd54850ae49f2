//! What a row filter costs on a million rows, and a scope on 5,000 tables.

use std::path::Path;
use std::process::Command;

use sqlcordon::{Cordon, Datasource, Request, Scope};

use crate::postgres::Postgres;
use crate::{builder, milliseconds, percentile, verdict};

const CALLS: usize = 1000;
const COMMITS: usize = 30;

/// Ten tenants, whose rows alternate.
const TENANTS: &str = "
    CREATE TABLE customers(id INTEGER PRIMARY KEY, tenant_id INTEGER, name TEXT);
    CREATE TABLE orders(id INTEGER PRIMARY KEY, tenant_id INTEGER, customer_id INTEGER, note TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
      INSERT INTO customers SELECT i, i % 10, 'customer ' || i FROM n;
    INSERT INTO orders SELECT id, tenant_id, 1000002 - id, 'order ' || id FROM customers;";

/// Each has its filter as it would be written by hand. A function in WHERE brings the barrier.
const QUERIES: [(&str, &str, &str); 4] = [
    ("key look-up", "SELECT * FROM orders o WHERE o.id = KEY", "o.tenant_id = 1"),
    ("  behind a barrier", "SELECT * FROM orders o WHERE o.id = KEY AND lower(note) <> ''", "o.tenant_id = 1"),
    ("key join", "SELECT note, name FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = KEY", BOTH),
    (
        "  behind a barrier",
        "SELECT note, name FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = KEY AND lower(name) <> ''",
        BOTH,
    ),
];
const BOTH: &str = "o.tenant_id = 1 AND c.tenant_id = 1";

pub async fn run() {
    let (folder, server) = (tempfile::tempdir().expect("a folder"), Postgres::start());
    let sqlite = |name: &str, setup: &str| {
        let path = folder.path().join(name);
        rusqlite::Connection::open(&path).and_then(|native| native.execute_batch(setup)).expect("a database");
        path.display().to_string()
    };
    println!("\nUnder a row filter on a million rows, in µs, p50 of {CALLS}");
    println!("{:<32}{:>10}{:>10}{:>10}   as a multiple of by hand, scoped and not", "", "filter", "scoped", "unscoped");
    row_filters("SQLite", &sqlite("tenants", TENANTS)).await;
    row_filters("PostgreSQL", &server.create("tenants", TENANTS)).await;

    let tables = |count: usize| -> String {
        let table = |n| format!("CREATE TABLE t{n}(id INTEGER PRIMARY KEY, a TEXT, b TEXT, c TEXT, d TEXT, e TEXT);");
        (0..count).map(table).collect()
    };
    let in_steps = "DO $$ BEGIN FOR n IN 0..LAST LOOP
        EXECUTE format('CREATE TABLE t%s(id int PRIMARY KEY, a text, b text, c text, d text, e text)', n); COMMIT;
        END LOOP; END $$";
    println!("\nA scoped call, in ms, p50\n{:<48}{:>10}{:>14}", "", "5 tables", "5,000 tables");
    let names = ["few", "many"];
    let hosts = [(names[0], "4"), (names[1], "4999")]
        .map(|(name, last)| host(&server.create(name, &in_steps.replace("LAST", last)), Some(hiding_columns())));
    let commit = |place: usize| server.execute(names[place], "INSERT INTO t1 SELECT count(*) FROM t1");
    compare("PostgreSQL", &hosts, "SELECT a FROM t0", CALLS, |_| ()).await;
    compare("  after a commit", &hosts, "SELECT a FROM t0", COMMITS, commit).await;
    compare("  refused", &hosts, "SELECT b FROM t0", CALLS, |_| ()).await;
    compare("  refused after a commit", &hosts, "SELECT b FROM t0", COMMITS, commit).await;

    let paths =
        [("few", 5), ("many", 5000)].map(|(name, count)| sqlite(name, &format!("BEGIN; {} COMMIT", tables(count))));
    let hosts = paths.each_ref().map(|path| host(path, Some(hiding_columns())));
    let commit = |place: usize| commit_in_another_process(paths[place].as_ref());
    compare("SQLite after a commit", &hosts, "SELECT a FROM t0", COMMITS, commit).await;
}

fn hiding_columns() -> Scope {
    Scope::new().columns("t0", ["id", "a"])
}

fn host(url: &str, scope: Option<Scope>) -> Cordon {
    builder()
        .datasource(scope.into_iter().fold(Datasource::new("bench", url), Datasource::scope))
        .build()
        .expect("a host")
}

async fn row_filters(engine: &str, url: &str) {
    let hosts = [Some(Scope::new().rows("*", "tenant_id = {tenant_id}")), Some(Scope::new()), None]
        .map(|scope| host(url, scope));
    for (label, sql, by_hand) in QUERIES {
        let mut samples = [const { Vec::new() }; 3];
        for n in 0..CALLS {
            let sql = sql.replace("KEY", &(11 + 10 * (n * 7919 % 99_000)).to_string());
            for (place, cordon) in hosts.iter().enumerate() {
                let request = Request::new(if place == 0 { sql.clone() } else { format!("{sql} AND {by_hand}") });
                let call = async { cordon.query(request.attribute("tenant_id", 1)).await.into_result().expect("rows") };
                samples[place].push(1e3 * milliseconds(async { assert_eq!(call.await.row_count, 1) }).await);
            }
        }
        let [filter, scoped, unscoped] = samples.map(|mut samples| percentile(&mut samples, 50));
        let ratios = [scoped, unscoped].map(|by_hand| verdict(filter / by_hand, 2.0)).join(", ");
        println!("{engine:<12}{label:<20}{filter:>10.0}{scoped:>10.0}{unscoped:>10.0}   {ratios}");
    }
}

/// `prepare` runs before each call, and is told which host's it is.
async fn compare(label: &str, hosts: &[Cordon; 2], sql: &str, calls: usize, prepare: impl Fn(usize)) {
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..calls {
        for (place, cordon) in hosts.iter().enumerate() {
            prepare(place);
            let call = async { cordon.query(Request::new(sql)).await.refusal.is_some() };
            samples[place].push(milliseconds(async { assert_eq!(call.await, label.contains("refused")) }).await);
        }
    }
    let [few, many] = samples.map(|mut samples| percentile(&mut samples, 50));
    println!("{label:<48}{few:>10.2}{many:>14.2}   {:.1} times", many / few);
}

/// Native SQLite in this process would lose its locks to ours.
fn commit_in_another_process(database: &Path) {
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute('INSERT INTO t1(a) VALUES (1)')";
    assert!(Command::new("python3").args(["-c", script]).arg(database).status().expect("Python").success());
}
