//! CSV files as people save them.

use std::fs;

use serde_json::{Value as Json, json};
use sqlcordon::Overrides;

use super::{outcome, url_of};
use crate::engines::connect;
use crate::support::*;

on_both!(each_layout_gives_the_clean_files_rows, values_keep_their_meaning, what_cannot_be_read_is_named);

/// Each case is a file of its own, since the options belong to a datasource.
async fn read(isolation: &str, bytes: impl AsRef<[u8]>, options: &str, sql: &str) -> (Json, String) {
    let database = Database::new("");
    fs::write(database.folder.path().join("t.csv"), bytes).unwrap();
    outcome(&connect(&format!("{}&{options}", url_of(&database, "t.csv", isolation)), Overrides::new()), sql).await
}

fn assert_warns(warnings: &str, expected: &str, case: &str) {
    assert!(warnings.contains(expected) && warnings.is_empty() == expected.is_empty(), "{case:?}: {warnings}");
}

async fn each_layout_gives_the_clean_files_rows(isolation: &str) {
    let clean = "name,qty,day\nZoë,10,2024-01-31\n#2,20,2024-02-01\n";
    let (header, rows) = clean.split_once('\n').unwrap();
    let expected = json!([["Zoë", 10, "2024-01-31"], ["#2", 20, "2024-02-01"]]);
    let sql = "SELECT name, qty, day FROM t";
    for (text, warning) in [
        (clean.to_owned(), ""),
        (clean.trim_end().to_owned(), ""),
        (format!("\u{feff}{clean}\n\n"), ""),
        (clean.replace('\n', "\r\n").replace(',', ";"), ""),
        (clean.replace('\n', "\r").replace(',', "\t"), ""),
        (clean.replacen('\n', "\r\n", 1).replace(',', "|"), ""),
        (format!("sep=;\n{}", clean.replace(',', ";")), ""),
        (format!("\"{}\"", clean.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")), ""),
        (clean.replace('\n', "\r\r\n"), "t.csv: an empty row is skipped, on line 2 and 1 more"),
        (clean.replace(',', ", "), "spaces around a value are removed"),
        (clean.replace('\n', ",\n"), "a column with neither a name nor a value"),
        (format!("{header}\n{}", rows.replace('\n', ",\n")), "a column with neither a name nor a value"),
        (format!("{clean},,\n,,\n"), "an empty row is skipped, on line 4"),
        (format!("Stock report,,\n,,\n{clean}"), "above line 3 is skipped"),
        (format!("Stock, by day, 2024 edition\n\n{clean}"), "above line 3 is skipped"),
        (format!("# exported Monday\n# by: the till\n{clean}"), "above line 3 is skipped"),
        (format!("Account,12345\nFrom,2024-01-01\n{clean}"), "above line 3 is skipped"),
        (format!("Details,Values,\n{clean}"), "above line 2 is skipped"),
        (format!("{clean}\nExported by the till\nPage 1,,\n"), "a footer is skipped, on line 5 and 1 more"),
        (format!("{clean}(2 rows)\n"), "a footer is skipped, on line 4"),
        (
            format!("{header}\n----,---,---\n{rows}\n(2 rows affected)\n"),
            "a rule below the header is skipped, on line 2",
        ),
        (format!("{clean}Total,30,\n"), "a row of totals is skipped, on line 4"),
        (clean.replace("#2", &format!("{header}\n#2")), "a repeated header is skipped, on line 3"),
    ] {
        let (rows, warnings) = read(isolation, &text, "", sql).await;
        assert_eq!(rows, expected, "{text:?}");
        assert_warns(&warnings, warning, &text);
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = clean.chars().map(|c| c as u8).collect();
    for (bytes, options) in [
        (utf16, ""),
        (latin, "encoding=windows-1252"),
        (clean.replace(',', "^").into(), "delimiter=^"),
        (format!("a,b,c\n{clean}").into(), "header=2"),
    ] {
        assert_eq!(read(isolation, bytes, options, sql).await, (expected.clone(), String::new()), "{options}");
    }

    for (text, options, expected, warning) in [
        ("id,qty\n1,10,x\n2,20,x\n", "", json!([[1, 10, "x"], [2, 20, "x"]]), "column 3 no name"),
        (
            "a,b\n1,x\n2\n3,z\n",
            "",
            json!([[1, "x"], [2, null], [3, "z"]]),
            "too few values is filled up with NULL, on line 3",
        ),
        ("a,b\n1,\"x\n2,5\" nail\n", "", json!([[1, "\"x"], [2, "5\" nail"]]), "kept as text, on line 2"),
        ("a,b\n1,\"x\n2,y\"\n", "", json!([[1, "x\n2,y"]]), "spans lines that look like rows"),
        ("a,b\n1,\"say \\\"x\\\", y\"\n", "", json!([[1, "say \"x\", y"]]), "a backslash"),
        ("a,b\n1,\" two\r\nlines \"\"x\"\"\"\n", "", json!([[1, " two\r\nlines \"x\""]]), ""),
        ("1,x\n2,y\n", "", json!([[1, "x"], [2, "y"]]), "line 1 is taken for a row"),
        ("land,2023,2024\nNO,5,6\n", "", json!([["NO", 5, 6]]), "line 1 is taken for the header"),
        ("a,b\nx,y\n", "header=false", json!([["a", "b"], ["x", "y"]]), ""),
        ("a,b\nx,1\nTotal,1\n", "footer=false", json!([["x", 1], ["Total", 1]]), ""),
        ("a,b\nTotal,1\nx,2\n", "", json!([["Total", 1], ["x", 2]]), "a total is kept as a row, on line 2"),
        ("a,b\nShell,3\nBP,2\nTotal,4\n", "", json!([["Shell", 3], ["BP", 2], ["Total", 4]]), "a total is kept"),
        (
            "a;b;c\nx;1,5;EUR\ny;2;EUR\nGesamtergebnis;3,5;EUR\n",
            "decimal=,",
            json!([["x", 1.5, "EUR"], ["y", 2.0, "EUR"]]),
            "totals is skipped",
        ),
        ("a,b\nx,1\ny,2\n,3\n", "", json!([["x", 1], ["y", 2], [null, 3]]), "a total is kept"),
        ("a,b,c,d\nx,1,,\n\ny,2,,\n", "", json!([["x", 1, null, null], ["y", 2, null, null]]), "an empty row"),
        ("a@x.org\nb@x.org\n", "", json!([["b@x.org"]]), "line 1 is taken for the header"),
        ("a, b;c, d\nx,y;1,50\n", "decimal=,", json!([["x,y", 1.5]]), "two delimiters fit"),
        ("genres\na|b\nc\nd|e\nf|g\n", "", json!([["a|b"], ["c"], ["d|e"], ["f|g"]]), "read as one column"),
        ("a,,,d\nx,1,2,3\n", "", json!([["x", 1, 2, 3]]), "no name of its own"),
        ("Account:,12345\n\nname,n\nx,5\n", "", json!([["x", 5]]), "above line 3"),
        ("name,1,2,3\nx,6,7,9\n", "", json!([["x", 6, 7, 9]]), "line 1 is taken for the header"),
        ("a,b\nOslo,1\nNew York,\n", "", json!([["Oslo", 1], ["New York", null]]), ""),
        (",n\n0,5\n1,6\n", "", json!([[0, 5], [1, 6]]), "column 1 no name"),
        ("name\nAl\nBo, Jr\nCy\n", "", json!([["Al"], ["Bo, Jr"], ["Cy"]]), "read as one column"),
        ("id,due_date\n1,45322\n", "", json!([[1, 45322]]), "may be a spreadsheet's dates"),
        ("Ada,Oslo\nBo,Lima\n", "", json!([["Bo", "Lima"]]), "line 1 is taken for the header"),
        ("name,city\nBo,Lima\n", "", json!([["Bo", "Lima"]]), ""),
        ("name\n----\nAl\nBo\n(2 rows)\n", "", json!([["Al"], ["Bo"]]), "a footer is skipped, on line 5"),
        ("a,b\n", "", json!([]), ""),
    ] {
        let (rows, warnings) = read(isolation, text, options, "FROM t").await;
        assert_eq!(rows, expected, "{text:?}");
        assert_warns(&warnings, warning, text);
    }
}

async fn values_keep_their_meaning(isolation: &str) {
    for (values, options, expected, warning) in [
        ("89440000000000000011|89440000000000000012", "", json!(["89440000000000000011", "89440000000000000012"]), ""),
        ("7|007", "", json!(["7", "007"]), ""),
        ("+4712345678", "", json!(["+4712345678"]), ""),
        ("+5|-3", "", json!([5, -3]), ""),
        ("2310009E13", "", json!(["2310009E13"]), ""),
        ("(1.50)|2.50-|3", "", json!([-1.5, -2.5, 3.0]), "decimal point"),
        ("1.9|1.10", "", json!([1.9, 1.1]), "1.10 would be the same as 1.1"),
        ("1.9|1.10", "text=V", json!(["1.9", "1.10"]), ""),
        ("1.90|1.10|3", "", json!([1.9, 1.1, 3.0]), ""),
        ("EUR 5.00|1 234|1,23,456.00", "", json!(["EUR 5.00", "1 234", "1,23,456.00"]), "not a plain number"),
        ("Wed, 31 Jan 2024 10:00:00 GMT", "", json!(["2024-01-31T10:00:00+00:00"]), "read as dates"),
        ("Thursday, February 1st, 2024", "", json!(["2024-02-01"]), "read as dates"),
        ("2024-01-31 10:00 EST", "", json!(["2024-01-31 10:00 EST"]), "line 2 is not a date"),
        ("2024-01-31 10:00:00.1234567", "", json!(["2024-01-31 10:00:00.1234567"]), "line 2 is not a date"),
        ("F|F", "", json!(["F", "F"]), ""),
        ("TRUE|false", "", json!([true, false]), ""),
        ("1.5|-2e3|.25", "", json!([1.5, -2000.0, 0.25]), ""),
        ("12345678901234567.89|1", "", json!(["12345678901234567.89", "1.00"]), ""),
        ("1,50|1.234,5|\u{2212}2", "", json!([1.5, 1234.5, -2.0]), "column v: numbers are read with a decimal comma"),
        ("1,234.5|7", "", json!([1234.5, 7.0]), "decimal point"),
        ("1,234|2,500", "", json!(["1,234", "2,500"]), "its commas may be"),
        ("1,234|2,500", "decimal=point", json!([1234, 2500]), ""),
        ("1.234", "", json!([1.234]), "decimal point"),
        ("1.234", "decimal=comma", json!([1234]), ""),
        ("192.168.100.200", "", json!(["192.168.100.200"]), ""),
        ("1|n/a|#DIV/0!", "", json!([1, null, null]), "read as NULL, on line 3 and 1 more"),
        ("NA|SE", "", json!(["NA", "SE"]), ""),
        ("1|2|about 3", "", json!(["1", "2", "about 3"]), "the value on line 4 is not a plain number"),
        ("$5|$12.50", "", json!(["$5", "$12.50"]), "not a plain number"),
        ("31/01/2024|1/2/2024", "", json!(["2024-01-31", "2024-02-01"]), "day first"),
        ("1/31/2024 3:04 PM", "", json!(["2024-01-31T15:04:00"]), "month first"),
        ("01/02/2024", "", json!(["01/02/2024"]), "day and month cannot be told apart"),
        ("01.02.24", "dates=dmy", json!(["2024-02-01"]), ""),
        ("01/02/24", "dates=dmy", json!(["2024-02-01"]), ""),
        ("2 Feb 2024|Feb 3, 2024|2024/02/04", "", json!(["2024-02-02", "2024-02-03", "2024-02-04"]), "read as dates"),
        ("2024-02-29T10:00:00.5|2024-03-01", "", json!(["2024-02-29T10:00:00.5", "2024-03-01T00:00:00"]), ""),
        (
            "2024-02-29T10:00:00Z|2024-02-29 15:30:00+0530",
            "",
            json!(["2024-02-29T10:00:00+00:00", "2024-02-29T10:00:00+00:00"]),
            "",
        ),
        (
            "2024-02-29|2023-02-29|2024-03-01",
            "",
            json!(["2024-02-29", "2023-02-29", "2024-03-01"]),
            "line 3 is not a date",
        ),
    ] {
        let text = format!("k;v\nx;{}\n", values.replace('|', "\nx;"));
        let (rows, warnings) = read(isolation, text, options, "SELECT list(v) FROM t").await;
        assert_eq!(rows[0][0], expected, "{values}: {rows}");
        assert_warns(&warnings, warning, values);
    }
    let (rows, _) = read(isolation, "a;b\n1,5;1.234\n", "", "FROM t").await;
    assert_eq!(rows, json!([[1.5, 1234]]));
}

async fn what_cannot_be_read_is_named(isolation: &str) {
    let long = format!("a\n{}\n", "x".repeat(3 << 20));
    for (bytes, reason) in [
        (&b"id,city\n1,Oslo\n2,Lima\n3,Paris, Texas\n"[..], "line 4 has 3 values, and the table has 2 columns"),
        (b"a;b\r\nx;y\r\nZo\xeb;K\xf6ln\r\n", "line 3 is not valid UTF-8"),
        (b"a\0,\0b\0\n\0", "line 1 is not valid UTF-8"),
        (b"a,b\n1,\"two\nlines\"\n2,\"x\n3,y\n", "a quote that opens on line 4"),
        (b"\n\n", "it is empty"),
        (long.as_bytes(), "line 2 is longer than 2 MiB"),
    ] {
        let (said, _) = read(isolation, bytes, "", "SELECT count(*) FROM t").await;
        assert!(
            said.as_str().is_some_and(|said| said.starts_with(&format!("t.csv cannot be read: {reason}"))),
            "{said}"
        );
    }
}
