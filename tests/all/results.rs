//! Values are exact, and caps cut at a whole row.

use serde_json::json;
use sqlcordon::{Limit, OnRowLimit, Overrides, Value};

use crate::support::*;

#[tokio::test]
async fn values_are_exact_in_json_and_typed_in_rust() {
    let sql = "SELECT 9007199254740991, -9007199254740992, 0.1, 1e999, -1e999, '12', 'a' || char(0) || 'é', \
               CAST(x'ff' AS TEXT), x'', NULL";
    let data = query(&shop(Overrides::new()), sql).await.into_result().unwrap();
    let expected = json!([
        9007199254740991_i64, "-9007199254740992", 0.1, "Infinity", "-Infinity", "12", "a\0é",
        {"base64": "/w=="}, {"base64": ""}, null
    ]);
    assert_eq!(json(&data.rows[0]), expected);
    assert_eq!(data.rows[0][1], Value::Integer(-(1 << 53)));
    assert_eq!(data.rows[0][7], Value::RawText(vec![0xff]));
}

#[tokio::test]
async fn a_type_is_the_declared_one_else_the_shared_storage_class() {
    let sql = "SELECT placed_on, nullif(id, 1), iif(id = 1, 'a', 2), NULL FROM orders LIMIT 3";
    let data = query(&shop(Overrides::new()), sql).await.into_result().unwrap();
    assert_eq!(json(data.types), json!(["DATE", "INTEGER", null, null]));
}

#[tokio::test]
async fn the_row_cap_flags_only_a_result_that_it_cut() {
    let cordon = shop(Overrides::new().max_rows(2));
    let mut cut =
        json(query(&cordon, "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT x FROM c").await);
    let advice = cut["data"].as_object_mut().unwrap().remove("omitted").unwrap();
    assert!(advice.as_str().unwrap().contains("skip 2 rows with OFFSET"));
    assert_eq!(
        cut["data"],
        json!({"columns": ["x"], "types": ["INTEGER"], "rows": [[1], [2]], "row_count": 2, "truncated": true})
    );
    assert_eq!(cut["applied"], json!([{"kind": "row_cap", "limit": 2}]));
    let whole = json(query(&cordon, "VALUES (1), (2)").await);
    assert_eq!((&whole["data"]["truncated"], &whole["applied"]), (&json!(false), &json!([])));
}

#[tokio::test]
async fn the_cell_cap_cuts_at_a_character_and_lets_rows_fit_that_would_not() {
    let cordon = shop(Overrides::new().max_cell_bytes(5).max_result_bytes(200));
    let sql = "SELECT 'aéé', 'ééé' AS word, 1234567, printf('%.*c', 3000000, 'x') AS long, zeroblob(9) FROM (VALUES (1), (2))";
    let cut = json(query(&cordon, sql).await);
    assert_eq!(cut["data"]["rows"][1], json!(["aéé", "éé", 1234567, "xxxxx", {"base64": "AAAAAAA="}]));
    assert_eq!(cut["applied"], json!([{"kind": "cell_cap", "limit": 5, "columns": [1, 3, 4]}]));
    assert_eq!(cut["data"]["truncated"], false);
    assert!(
        cut["data"]["omitted"].as_str().unwrap().starts_with("Values in word, long, zeroblob(9) are cut at 5 bytes.")
    );
    assert_eq!(json(query(&cordon, "SELECT 'short'").await)["applied"], json!([]));
}

#[tokio::test]
async fn a_misspelt_name_that_sqlite_takes_as_text_is_warned_of() {
    let database = Database::new(r#"CREATE TABLE t("Total Amount", note); INSERT INTO t VALUES (2.5, 'a')"#);
    for cordon in [database.host(), crate::gates::scoped(&database, sqlcordon::Scope::new())] {
        let misspelt = json(query(&cordon, r#"SELECT sum("TotalAmount") FROM t"#).await);
        assert_eq!(misspelt["data"]["rows"], json!([[0.0]]));
        let detail = misspelt["warnings"][0]["detail"].as_str().unwrap();
        assert!(detail.contains("took it as text") && detail.ends_with("did you mean `Total Amount`?"), "{detail}");
        let right = r#"WITH "c" AS (SELECT "total amount" AS "x", '"y"' FROM "t") SELECT "x", "c"."x" AS "z" FROM c ORDER BY "z""#;
        assert_eq!(json(query(&cordon, right).await)["warnings"], json!([]));
    }
}

#[tokio::test]
async fn the_byte_cap_counts_compact_json() {
    let sql = r#"VALUES ('a"'), ('é'), (3)"#;
    let two_rows = r#"[["a\""],["é"]]"#.len() as u64;
    for (limit, row_count) in [(two_rows + 4, 3), (two_rows + 3, 2), (two_rows, 2), (two_rows - 1, 1)] {
        let envelope = json(query(&shop(Overrides::new().max_result_bytes(limit)), sql).await);
        let applied = if row_count == 3 { json!([]) } else { json!([{"kind": "byte_cap", "limit": limit}]) };
        assert_eq!((&envelope["data"]["row_count"], &envelope["applied"]), (&json!(row_count), &applied));
    }
    let refusal = refusal(&shop(Overrides::new()), "SELECT zeroblob(50000000)").await;
    assert_eq!(
        (refusal.limit, refusal.reason.as_str()),
        (Some(Limit::ResultBytes), "the first row alone exceeds 1MiB")
    );
}

#[tokio::test]
async fn advice_on_too_many_rows_fits_the_query() {
    let cordon = shop(Overrides::new().max_rows(3).on_row_limit(OnRowLimit::Refuse));
    let plain = refusal(&cordon, "SELECT id FROM orders WHERE status <> 'group by'").await;
    assert_eq!((plain.limit, plain.reason.as_str()), (Some(Limit::Rows), "the result has more than 3 rows"));
    assert!(plain.remediation.contains("LIMIT 3"));
    for sql in [
        "SELECT customer_id, count(*) FROM orders group /* them */ by 1 LIMIT 10",
        "WITH g AS (SELECT customer_id FROM orders GROUP BY 1) SELECT * FROM g",
    ] {
        assert!(!refusal(&cordon, sql).await.remediation.to_uppercase().contains("LIMIT"), "{sql}");
    }
}
