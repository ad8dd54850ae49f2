//! The guest's shortcuts change no result: on seeded data, it answers as unchanged native SQLite does.

use fastrand::Rng;
use serde_json::json;
use sqlcordon::{Overrides, RefusalKind};

use crate::support::*;

/// Each query gives one text. It runs on new instances and on kept ones, with a large cache and a small one.
async fn assert_like_native(setup: &str, queries: &[impl AsRef<str>]) {
    let database = Database::new(&format!("PRAGMA synchronous = OFF; {setup}"));
    let native = rusqlite::Connection::open(&database.path).unwrap();
    let hosts = [database.host(), host(&database.path, Overrides::new().max_memory(8 << 20))];
    for sql in queries.iter().map(AsRef::as_ref) {
        let expected: String = native.query_row(sql, [], |row| row.get(0)).unwrap();
        for cordon in hosts.iter().cycle().take(6) {
            assert!(rows(cordon, sql).await == json!([[expected]]), "{sql}");
        }
    }
}

fn list(count: usize, item: impl FnMut(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

/// Every serial type, with lengths on both sides of a block, of a one-byte type and of a page.
fn any_value(random: &mut Rng) -> String {
    let longest = if random.u8(..40) == 0 { 900 } else { [4, 36, 62][random.usize(..3)] };
    let text: String = (0..random.usize(..longest)).map(|_| random.alphanumeric()).collect();
    match random.u8(..10) {
        0 => ["NULL", "0", "1", "9e999", "-0.5"][random.usize(..5)].to_owned(),
        1..4 => (random.i64(..) >> random.u32(..64)).to_string(),
        4 => format!("{}.25", random.i32(..)),
        5 => format!("CAST('{text}' AS BLOB)"),
        _ => format!("'{text}'"),
    }
}

#[tokio::test]
async fn columns_of_any_type_and_place() {
    let mut random = Rng::with_seed(1);
    for (width, page_size, encoding) in [
        (1, 512, "UTF-8"),
        (15, 4096, "UTF-8"),
        (16, 512, "UTF-16le"),
        (17, 1024, "UTF-8"),
        (50, 4096, "UTF-8"),
        (140, 512, "UTF-8"),
    ] {
        let columns = list(width, |place| format!("c{place}"));
        let values = list(120, |_| format!("({})", list(width, |_| any_value(&mut random))));
        let setup = format!(
            "PRAGMA page_size = {page_size}; PRAGMA encoding = '{encoding}';
             CREATE TABLE t({columns}); INSERT INTO t VALUES {values}; CREATE INDEX by_first ON t(c0);
             CREATE TABLE keyed(id PRIMARY KEY, {columns}) WITHOUT ROWID; INSERT INTO keyed SELECT rowid, * FROM t;
             ALTER TABLE t ADD late DEFAULT 'unstored'; ALTER TABLE keyed ADD late;
             UPDATE t SET late = c0 WHERE rowid % 3 = 0"
        );
        let sources = [
            "t",
            "keyed",
            "t INDEXED BY by_first WHERE c0 > 0",
            "t WHERE c0 < 0 OR rowid > 99",
            "(SELECT * FROM t ORDER BY late, rowid LIMIT 999)",
            "(SELECT 0 AS n UNION SELECT 5) LEFT JOIN t ON t.rowid = n",
        ];
        let queries = sources.repeat(3).into_iter().map(|source| {
            let read =
                list(6, |_| format!("{}(c{})", ["quote", "quote", "typeof"][random.usize(..3)], random.usize(..width)));
            format!("SELECT group_concat(concat_ws('|', {read}, quote(late))) FROM {source}")
        });
        assert_like_native(&setup, &queries.collect::<Vec<_>>()).await;
    }
}

#[tokio::test]
async fn rowids_however_they_are_spread() {
    let spreads = [
        "n",
        "n - 2000",
        "n * 7",
        "n / 8 * 32 + n % 8",
        "n * n * n",
        "(n - 2000) << 50",
        "n + (n > 3990) * 4000000000",
    ];
    for spread in spreads {
        let setup = format!(
            "PRAGMA page_size = 512; CREATE TABLE t(id INTEGER PRIMARY KEY, n, filler); CREATE TABLE wanted(key);
             WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 4000)
             INSERT INTO t SELECT {spread}, n, zeroblob(n % 11 * (n % 97 = 0) * 30) FROM numbers WHERE n % 500 <> 7;
             INSERT INTO t VALUES (-9223372036854775808, 0, 0), (9223372036854775807, 0, 0);
             INSERT INTO wanted SELECT id + n % 3 - 1 FROM t ORDER BY n / 9 * 7919 % 500, n * 5 % 9;
             INSERT INTO wanted SELECT id FROM t ORDER BY id DESC"
        );
        let neighbours = [">", ">=", "<", "<="].map(|operator| {
            let order = if operator.starts_with('<') { "DESC" } else { "ASC" };
            format!(
                "SELECT group_concat((SELECT n FROM t WHERE id {operator} key ORDER BY id {order} LIMIT 1)) FROM wanted"
            )
        });
        let exact = "SELECT group_concat(ifnull(n + length(filler), '-')) FROM wanted LEFT JOIN t ON id = key";
        assert_like_native(&setup, &[&neighbours[..], &[exact.to_owned()]].concat()).await;
    }
}

#[tokio::test]
async fn texts_that_differ_at_any_place() {
    let mut random = Rng::with_seed(1);
    let mut text = || {
        let ending: String = (0..random.usize(..3)).map(|_| ['a', 'B', 'é', ' '][random.usize(..4)]).collect();
        "m".repeat(random.usize(..36)) + &ending
    };
    let values = list(1500, |_| format!("('{}', '{}')", text(), text()));
    let setup = format!("CREATE TABLE t(a TEXT, b TEXT); INSERT INTO t VALUES {values}; CREATE INDEX by_b ON t(b, a)");
    let queries = [
        "SELECT group_concat((a < b) || (a = b) || (a < b COLLATE NOCASE) || (a = b COLLATE RTRIM)) FROM t",
        "SELECT group_concat(id) FROM (SELECT rowid AS id FROM t ORDER BY a, b DESC)",
        "SELECT group_concat(id) FROM (SELECT rowid AS id FROM t ORDER BY length(a), +b COLLATE NOCASE, a)",
        "SELECT group_concat(n) FROM (SELECT count(*) AS n FROM t GROUP BY substr(a, -1), substr(b, -1), length(a) > 9)",
        "SELECT group_concat((SELECT count(*) FROM t AS u WHERE u.b = t.a AND u.a > t.b)) FROM t",
    ];
    assert_like_native(&setup, &queries).await;
}

#[tokio::test]
async fn dates_patterns_and_more_pages_than_the_cache_holds() {
    let mut random = Rng::with_seed(1);
    let pieces = ["2024", "12", "-", "-0", "e", "E-", ".", " ", "a", "A", "é", "z", "9:/"];
    let mut text = || (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let values = list(6000, |_| format!("('{0}', '{0}', printf('%.900c', 'x'))", text()));
    let setup =
        format!("PRAGMA page_size = 1024; CREATE TABLE t(day DATE, body TEXT, filler); INSERT INTO t VALUES {values}");
    let queries = [
        "SELECT quote(sum(rowid)) FROM t WHERE day = body AND day < '2024-12'",
        "SELECT quote(sum(rowid)) FROM t WHERE body > CAST(1000 AS NUMERIC) AND body < CAST(1e300 AS NUMERIC)",
        "SELECT quote(sum(rowid)) FROM t WHERE body LIKE '%a%z%' OR body LIKE '%-_e%' OR body GLOB '*A*.'",
        "SELECT quote(sum(length(a))) FROM (SELECT DISTINCT body || filler AS a FROM t UNION SELECT body FROM t)",
        "SELECT quote(sum(length(b.day))) FROM t a JOIN t b ON b.rowid = a.rowid * 7919 % 6000",
    ];
    assert_like_native(&setup, &queries).await;
}

#[tokio::test]
async fn a_damaged_header_of_a_row_is_noticed_as_native_sqlite_notices_it() {
    let database = Database::new("CREATE TABLE t(a, b DEFAULT 7); INSERT INTO t VALUES ('hello', 'world')");
    let intact = std::fs::read(&database.path).unwrap();
    // The row ends the file: a header of three bytes, and then its ten letters.
    for (from_end, byte) in
        (11..=13).flat_map(|from_end| [0, 1, 2, 4, 9, 23, 25, 127, 128].map(|byte| (from_end, byte)))
    {
        let mut bytes = intact.clone();
        bytes[intact.len() - from_end] = byte;
        std::fs::write(&database.path, bytes).unwrap();
        let sql = "SELECT quote(a) || quote(b) FROM t";
        let native =
            rusqlite::Connection::open(&database.path).unwrap().query_row(sql, [], |row| row.get::<_, String>(0));
        let ours = query(&database.host(), sql).await.into_result().map(|data| json(data.rows));
        let expected = native.map(|text| json!([[text]])).map_err(|_| RefusalKind::DatabaseFile);
        assert_eq!(ours.map_err(|refusal| refusal.kind), expected, "{byte} at {from_end} from the end");
    }
}
