//! JSON, gzip, workbooks, folders of Parquet parts, and views over files.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;
use sqlcordon::{Datasource, Overrides, RefusalKind, Scope};

use super::{outcome, parts, shell, url_of};
use crate::engines::connect;
use crate::support::*;

on_both!(
    json_and_gzip,
    a_workbook_has_a_table_for_each_sheet,
    a_folder_of_parts_is_one_table,
    a_view_reads_the_files_that_it_names_in_its_own_folder,
);

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

async fn json_and_gzip(isolation: &str) {
    let database = Database::new("");
    let cordon = connect(&url_of(&database, "", isolation), Overrides::new());
    let two = json!([[1, {"tags": ["a"]}], [2, null]]);
    let lines = "{\"n\": 1, \"o\": {\"tags\": [\"a\"]}}\r\n\r\n{\"n\": 2}";
    let array = format!("[\n{}\n]", lines.replace("\r\n\r\n", ",\n"));
    for (name, bytes, expected, warning) in [
        ("a.jsonl", lines.into(), two.clone(), ""),
        ("b.JSON", array.clone().into(), two.clone(), ""),
        ("c.json", format!("\u{feff}{array}").into(), two.clone(), ""),
        ("d.ndjson.gz", gzip(lines), two, ""),
        ("e.csv.gz", [gzip("n\n1\n"), gzip("2\n")].concat(), json!([[1], [2]]), ""),
        ("f.tsv.gz", gzip("n\tm\n1,5\tx\n"), json!([[1.5, "x"]]), "decimal comma"),
        (
            "g.json",
            br#"[{"id": 89440000000000000011, "m": 12345678901234567.89, "zip": "007", "day": "31/01/2024"}]"#.into(),
            json!([["89440000000000000011", "12345678901234567.89", "007", "2024-01-31"]]),
            "day first",
        ),
        ("h.json", br#"[{"a": 1.50, "A": 1}, {"a": "x"}]"#.into(), json!([["1.50", 1], ["x", null]]), "another kind"),
        ("i.json", b"[1, 2]".into(), json!([[1], [2]]), "in the column value"),
        (
            "j.json",
            br#"[{"a": [1], "t": ""}, {"a": {"b": 2}, "t": " "}]"#.into(),
            json!([[[1], ""], [{"b": 2}, " "]]),
            "",
        ),
        (
            "k.json",
            b"[{\"a\": 1},\n]".into(),
            json!("k.json cannot be read: it is not valid JSON: trailing comma at line 2 column 1"),
            "",
        ),
        (
            "m.jsonl",
            b"{\"a\": 1}\n{\"a\": 2, \"a\": 3}".into(),
            json!("m.jsonl cannot be read: the row that ends on line 2 has a key twice in one object"),
            "",
        ),
        (
            "l.csv.gz",
            gzip("n\n1\n")[..15].into(),
            json!("l.csv.gz cannot be read: it is cut short, or is not a gzip file"),
            "",
        ),
    ] {
        fs::write(database.folder.path().join(name), bytes).unwrap();
        let (rows, warnings) = outcome(&cordon, &format!("FROM {}", &name[..1])).await;
        assert!(rows == expected && warnings.contains(warning), "{name}: {rows} {warnings}");
    }
    let frugal = connect(&url_of(&database, "f.tsv.gz", isolation), Overrides::new().max_scratch(1 << 20));
    fs::write(database.folder.path().join("f.tsv.gz"), gzip(&format!("n\tm\n{}", "1,5\tx\n".repeat(200_000)))).unwrap();
    assert!(refusal(&frugal, "FROM f").await.reason.ends_with("more than max_scratch allows"));
}

async fn a_workbook_has_a_table_for_each_sheet(isolation: &str) {
    let database = Database::new("");
    fs::copy("fixtures/stock.xlsx", database.folder.path().join("stock.xlsx")).unwrap();
    database.write("fake.xlsx", "a,b\n1,2\n");
    let expected = json!([
        ["007", "bolt, M4", 1.234, "2024-01-31", "2024-01-31T09:30:00", true],
        ["010", "two\nlines", null, "2024-02-01", null, false]
    ]);
    for (name, table) in [("stock.xlsx", "Parts"), ("", "stock_parts")] {
        let cordon = connect(&url_of(&database, name, isolation), Overrides::new());
        let (rows, warnings) = outcome(&cordon, &format!("FROM {table}")).await;
        assert_eq!(rows, expected);
        assert!(warnings.contains("stock.xlsx, sheet Parts: what stands above line 4 is skipped"), "{warnings}");
        assert!(warnings.contains("column price: a mark such as n/a or #N/A is read as NULL, on line 6"), "{warnings}");
    }
    let folder = connect(&url_of(&database, "", isolation), Overrides::new());
    assert_eq!(rows(&folder, "SHOW TABLES").await, json!([["stock_Parts"], ["stock_Sum up"]]));
    let (rows, warnings) = outcome(&folder, r#"FROM "stock_Sum up""#).await;
    assert!(rows == json!([[2, "1.10", null]]) && warnings.contains("saved without its value"), "{rows} {warnings}");
    fs::copy("fixtures/merged.xlsx", database.folder.path().join("merged.xlsx")).unwrap();
    let (rows, warnings) = outcome(&folder, "FROM merged_old").await;
    assert_eq!(rows, json!([["north", 1], [null, 2]]));
    assert!(warnings.contains("all but the first are NULL, first on line 2") && warnings.contains("hides this sheet"));
    assert!(refusal(&folder, "FROM fake").await.reason.contains("it is not a workbook"));
}

async fn a_folder_of_parts_is_one_table(isolation: &str) {
    let database = Database::new("");
    ["plain", "moved/k=2", "lake/_delta_log"]
        .iter()
        .for_each(|name| fs::create_dir_all(database.folder.path().join(name)).unwrap());
    shell(
        &database,
        "COPY (SELECT range AS id, range % 2 AS part, '00' || range % 2 AS code FROM range(4)) TO 'events.parquet'
            (FORMAT parquet, PARTITION_BY (part, code));
        COPY (SELECT 1 AS a) TO 'plain/part-0.parquet'; COPY (SELECT 2.5::DOUBLE AS a, 'x' AS b) TO 'plain/part-1.parquet';
        COPY (SELECT 1) TO 'lake/part-0.parquet'; COPY (SELECT 1 AS k) TO 'moved/k=2/part-0.parquet'",
    );
    database.write("plain/_SUCCESS", "");
    let folder = connect(&url_of(&database, "", isolation), Overrides::new());
    for cordon in [&folder, &connect(&url_of(&database, "events.parquet", isolation), Overrides::new())] {
        let expected = (json!([[1, 1, "001"], [3, 1, "001"]]), String::new());
        assert_eq!(outcome(cordon, "SELECT id, part, code FROM events WHERE part = 1 ORDER BY 1").await, expected);
    }
    let plain = connect(&url_of(&database, "plain", isolation), Overrides::new());
    assert_eq!(rows(&plain, "SHOW TABLES").await, json!([["plain"]]));
    assert_eq!(rows(&plain, r#"FROM "part-0""#).await, json!([[1]]));
    let (united, warnings) = outcome(&folder, "FROM plain ORDER BY 1").await;
    assert_eq!(united, json!([[1.0, null], [2.5, "x"]]));
    assert!(warnings.contains("column a: its type differs between the parts"), "{warnings}");
    let (replaced, warnings) = outcome(&folder, "FROM moved").await;
    assert!(replaced == json!([[2]]) && warnings.contains("column k: the names of the folders"), "{warnings}");
    database.write("plain/part-2.parquet", "PAR1");
    assert!(refusal(&folder, "FROM plain").await.reason.contains("a part named part-2.parquet is cut short"));
    assert!(refusal(&folder, "FROM lake").await.reason.contains("Delta Lake"));
}

async fn a_view_reads_the_files_that_it_names_in_its_own_folder(isolation: &str) {
    let ((database, url), outside) = (parts(isolation), Database::new(""));
    let (own, other) = (database.write("own.csv", "n\n1\n2\n"), outside.write("other.csv", "n\n3\n"));
    database.write("unnamed.csv", "n\n4\n");
    fs::create_dir(database.folder.path().join("data")).unwrap();
    shell(
        &database,
        &format!(
            "COPY (SELECT 5 AS n) TO 'data/a.parquet'; CREATE VIEW absolute AS FROM '{own}';
            CREATE VIEW many AS FROM read_parquet('data/*.parquet'); CREATE VIEW beyond AS FROM '{other}';
            CREATE MACRO peek(p) AS TABLE FROM read_csv(p)"
        ),
    );
    let scoped = builder().datasource(Datasource::new("db", &url).scope(Scope::new().sensitive("parts.label")));
    for cordon in [connect(&url, Overrides::new()), scoped.build().unwrap()] {
        assert_eq!(rows(&cordon, "SELECT sum(n) FROM (FROM absolute UNION ALL FROM many)").await, json!([[8]]));
        assert_eq!(refusal(&cordon, "FROM beyond").await.kind, RefusalKind::Permission);
        assert!(query(&cordon, "FROM peek('unnamed.csv')").await.refusal.is_some());
    }
    let cordon = connect(&url, Overrides::new());
    assert_eq!(rows(&cordon, "SELECT sum(n) FROM many").await, json!([[5]]));
    fs::copy(database.folder.path().join("data/a.parquet"), database.folder.path().join("data/b.parquet")).unwrap();
    assert_eq!(rows(&cordon, "SELECT sum(n) FROM many").await, json!([[10]]));
}
