//! Adds to the usage in the store, and reads it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Statement, Store, statement};
use crate::callback::BoxError;
use crate::config::Per;
use crate::tenants::counts::{Amounts, Counts};

/// Keeps a statement's parameters far below what either engine takes.
const ROWS_IN_A_STATEMENT: usize = 300;
/// The last batch of a process is remembered for a month.
const HOSTS_ARE_KEPT_FOR_SECONDS: i64 = 31 * 86_400;

/// What one process has counted since its last batch. The store adds it once, however often it is sent.
pub(in crate::tenants) struct Batch {
    host: String,
    pub(in crate::tenants) number: i64,
    /// All hosts write in this order, so they cannot deadlock.
    pub(in crate::tenants) counts: BTreeMap<Arc<str>, Counts>,
}

impl Batch {
    pub(in crate::tenants) fn first() -> Self {
        Self { host: uuid::Uuid::now_v7().to_string(), number: 1, counts: BTreeMap::new() }
    }
}

impl Store {
    pub(in crate::tenants) fn add_usage(&self, batch: &Batch) -> Result<(), BoxError> {
        let (host, number, now) = (&*batch.host, &*batch.number.to_string(), Timestamp::now().as_second());
        // Its lock on that row makes a second try wait for a first that is still under way.
        let lock = "INSERT INTO sqlcordon_hosts VALUES ($1, 0, CAST($2 AS bigint)) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen";
        let mut statements = vec![statement(lock, &[host, &now.to_string()])];

        let rows: Vec<_> =
            batch.counts.iter().flat_map(|(org, counts)| Per::ALL.map(|per| (&**org, per, counts))).collect();
        statements.extend(rows.chunks(ROWS_IN_A_STATEMENT).map(|rows| add_rows(rows, host, number)));
        let confirm =
            "UPDATE sqlcordon_hosts SET batch = CAST($2 AS bigint) WHERE id = $1 AND batch < CAST($2 AS bigint)";
        statements.push(statement(confirm, &[host, number]));
        if batch.number == 1 {
            let oldest = (now - HOSTS_ARE_KEPT_FOR_SECONDS).to_string();
            statements.push(statement("DELETE FROM sqlcordon_hosts WHERE seen < CAST($1 AS bigint)", &[&oldest]));
        }
        self.run(statements).map(drop)
    }

    /// An organisation that has used nothing is absent.
    pub(crate) fn usage_of(&self, orgs: &[Arc<str>]) -> Result<HashMap<String, Counts>, BoxError> {
        let mut usage = HashMap::<String, Counts>::new();
        for orgs in orgs.chunks(ROWS_IN_A_STATEMENT) {
            let places: Vec<String> = (1..=orgs.len()).map(|place| format!("${place}")).collect();
            let sql = format!(
                "SELECT org, per, CAST(start AS text), CAST(calls AS text), CAST(run_us AS text), CAST(fuel AS text)
                 FROM sqlcordon_usage WHERE org IN ({})",
                places.join(", ")
            );
            for row in self.select(&sql, &Vec::from_iter(orgs.iter().map(|org| &**org)))? {
                let per = Per::ALL.into_iter().find(|per| per.name() == row[1]).ok_or("a period is unknown")?;
                let amounts = Amounts { calls: row[3].parse()?, run_us: row[4].parse()?, fuel: row[5].parse()? };
                usage.entry(row[0].clone()).or_default().0[per as usize] = (row[2].parse()?, amounts);
            }
        }
        Ok(usage)
    }
}

/// A later period replaces the stored one, the same one is added to it, and an earlier one is of no more use.
fn add_rows(rows: &[(&str, Per, &Counts)], host: &str, number: &str) -> Statement {
    let values = (3..).zip(rows).map(|(place, (_, per, counts))| {
        let (start, Amounts { calls, run_us, fuel }) = counts.0[*per as usize];
        format!("(${place}, '{}', {start}, {calls}, {run_us}, {fuel})", per.name())
    });
    let sums = ["calls", "run_us", "fuel"].map(|amount| {
        format!("{amount} = excluded.{amount} + CASE WHEN excluded.start = u.start THEN u.{amount} ELSE 0 END")
    });
    let sql = format!(
        "INSERT INTO sqlcordon_usage AS u SELECT * FROM (VALUES {}) AS given
         WHERE EXISTS (SELECT 1 FROM sqlcordon_hosts WHERE id = $1 AND batch < CAST($2 AS bigint))
         ON CONFLICT (org, per) DO UPDATE SET start = excluded.start, {} WHERE excluded.start >= u.start",
        values.collect::<Vec<_>>().join(", "),
        sums.join(", "),
    );
    statement(&sql, &Vec::from_iter([host, number].into_iter().chain(rows.iter().map(|(org, ..)| *org))))
}

#[test]
fn a_batch_that_is_sent_again_counts_once() {
    use crate::config::StoreSettings;

    let folder = tempfile::tempdir().unwrap();
    let database = crate::engine::OwnDatabase::Sqlite(folder.path().join("store.sqlite"));
    let store = Store::open(&StoreSettings { database, grace: StoreSettings::DEFAULT_GRACE }).unwrap();
    let [monday, tuesday] = ["2024-01-01T10:00:00Z", "2024-01-02T10:00:00Z"].map(|time| time.parse().unwrap());
    let (mut batch, orgs) =
        (Batch::first(), Vec::from_iter((0..500).map(|number| Arc::<str>::from(number.to_string()))));
    for (number, time) in [(1, monday), (1, monday), (2, tuesday), (1, monday), (3, monday)] {
        let counts = Counts::at(time, Amounts { calls: 1, run_us: 2, fuel: 1 << 40 });
        (batch.number, batch.counts) = (number, orgs.iter().map(|org| (org.clone(), counts)).collect());
        store.add_usage(&batch).unwrap();
    }
    let usage = store.usage_of(&orgs).unwrap();
    assert_eq!(usage.len(), 500);
    assert!(usage.values().all(|counts| Per::ALL.map(|per| counts.during(per, tuesday).fuel >> 40) == [1, 1, 3]));
}
