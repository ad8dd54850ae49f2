//! What a guest that has been taken over could hand back.

use std::time::Duration;

use super::bindings::exports::sqlcordon::engine::connection as wit;
use super::comments::Comments;
use super::failure::Failure;
use super::plan::Program;
use crate::call::Call;
use crate::envelope::{Column, Rows, Value, json_length};
use crate::fuzzing::{assert_in_proportion, feed, feed_text};
use crate::limits::{Limits, Origin, Overrides};

/// Rows are lines, and their values are separated by commas.
fn rows_in(bytes: &[u8]) -> impl Iterator<Item = Vec<Value>> {
    let to_value = |field: &[u8]| match (field, String::from_utf8_lossy(field)) {
        ([], _) => wit::Value::Null,
        ([0, blob @ ..], _) => wit::Value::Blob(blob.to_vec()),
        (_, text) => (text.parse().map(wit::Value::Integer))
            .or_else(|_| text.parse().map(wit::Value::Real))
            .unwrap_or(wit::Value::Text(field.to_vec())),
    };
    bytes
        .split(|byte| *byte == b'\n')
        .map(move |row| row.split(|byte| *byte == b',').map(to_value).map(Value::from).collect())
}

#[test]
fn fuzz_rows() {
    let limits = Limits::recommended().replaced_by(&Overrides::new().max_rows(4).max_result_bytes(200), Origin::Flag);
    feed(&[b"1,secret,\0\xff\n1e999,,\xff\"\n9007199254740993\n1,2,3,4"], |bytes| {
        let columns = vec![Column { name: "a".to_owned(), declared_type: None }; 3];
        let mut rows = Rows::new(columns, &[1], &limits);
        _ = rows_in(bytes).try_for_each(|row| rows.push(row));
        if let Ok((data, _)) = rows.finish("") {
            assert!(data.row_count <= 4 && json_length(&data.rows) <= 200);
            assert!(data.rows.iter().all(|row| row.len() == 3 && row[1].as_str() == Some("***")));
        }
    });
}

#[test]
fn fuzz_errors() {
    let call = Call::for_tests("org", Duration::ZERO);
    feed_text(
        &["1;9;no such column: é.b;SELECT\né.b", "1;0;near \"x\": syntax error;x", "11;;malformed JSON;"],
        |text| {
            let [code, offset, message, sql] = text.splitn(4, ';').collect::<Vec<_>>()[..] else { return };
            for phase in [Failure::Compiling, Failure::Running] {
                let error = wit::SqliteError {
                    code: code.parse().unwrap_or(1),
                    message: message.into(),
                    offset: offset.parse().ok(),
                };
                assert_in_proportion(&phase(wit::Failure::Sqlite(error)).classify(&call, sql, 0).refusal.reason, text);
            }
        },
    );
}

#[test]
fn fuzz_bytecode() {
    let sample =
        "0,Once,0,9,,,0,\n1,Yield,1,8,,,0,\n2,OpenRead,1,2,,,0,\n5,Next,1,4,,,1,\n6,VNext,2,3,,,0,\n7,Goto,0,1,,,0,";
    feed(&[sample], |bytes| {
        let mut program = Program::default();
        let instructions = rows_in(bytes).inspect(|instruction| program.take(instruction)).count();
        assert!(program.heaviest_loops().len() <= instructions);
    });
}

#[test]
fn fuzz_table_definitions() {
    feed_text(&["CREATE TABLE t ( -- things\n a INT, /* b */ \"b\" TEXT CHECK (b IN ('(', 1)) -- c\n)"], |text| {
        let Comments { table, columns } = Comments::of(text);
        assert_in_proportion(&(table, columns), text);
    });
}
