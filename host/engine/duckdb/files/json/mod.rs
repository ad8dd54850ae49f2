//! JSON: an array of rows, or one row after the other, as in JSON Lines.

mod records;
mod types;

use std::sync::Arc;

use super::error::ReadError;
use super::input::Input;
use super::{Scan, struct_literal};
use crate::schema::Note;
use types::{Conversion, Observer, Plan, Type};

/// The column for rows that are not objects of one kind.
const ONLY_COLUMN: &str = "value";
/// DuckDB's default of 16 MB would not fit a small `max_memory`.
const LEAST_OBJECT_BYTES: usize = 1024 * 1024;

pub(super) fn scan(input: &Input<'_>) -> Result<Scan, ReadError> {
    let (mut root, mut observer, mut longest, mut rows) = (Type::Null, Observer::new(input.options), 0, 0);
    let form = records::visit_all(input, |record, line| {
        (longest, rows) = (longest.max(record.get().len()), rows + 1);
        observer.add(&mut root, record, line);
        observer.flaw.map_or(Ok(()), |flaw| {
            Err(ReadError::malformed(format!("the row that ends on line {line} {flaw}"), "Correct the file there."))
        })
    })?;

    if rows == 0 {
        return Err(ReadError::empty());
    }
    let mut notes = Vec::new();
    let Plan { sql, conversion, members } = root.settle(None, input.options, &mut notes);
    let is_wrapped = members.is_empty();
    if is_wrapped {
        let detail = format!("its rows are not objects with shared keys, so each is in the column {ONLY_COLUMN}");
        notes.push(Note::new(detail, "Take them apart with ->> or unnest()."));
    } else if rows == 1 && !form.is_array && members.iter().any(|(_, sql)| sql.ends_with("[]")) {
        notes.push(Note::new("it holds one object, which is one row", "Use unnest() for the items of its lists."));
    }
    let columns = if is_wrapped { vec![(ONLY_COLUMN.to_owned(), sql)] } else { members };

    let is_clean = form.is_plain_utf8 && !is_wrapped && matches!(conversion, Conversion::None);
    let mut copy = None;
    if !is_clean {
        let (mut writer, mut line) = (input.start_copy(), String::new());
        records::visit_all(input, |record, _| {
            line.clear();
            conversion.write(record, &mut line);
            longest = longest.max(line.len());
            writer.push(if is_wrapped { format!("{{\"{ONLY_COLUMN}\":{line}}}\n") } else { format!("{line}\n") })
        })?;
        copy = Some(Arc::new(writer.finish()?));
    }
    let options = format!(
        "auto_detect = false, hive_partitioning = false, compression = '{}', format = '{}', records = true, \
         maximum_object_size = {}, columns = {}",
        if is_clean { input.compression() } else { "uncompressed" },
        if is_clean && form.is_array { "array" } else { "unstructured" },
        LEAST_OBJECT_BYTES + longest,
        struct_literal(columns.iter().map(|(name, sql)| (&**name, &**sql))),
    );
    Ok(Scan { function: "read_json", options, copy, notes })
}

#[test]
fn fuzz_json() {
    let samples = [
        r#"[{"a": 1, "A": [1.5, null], "": {"day": "31/01/2024"}}, {"a": "x", "n": 123456789012345678901.5}, null]"#,
        "{\"a\": [[{\"b\": true}]]}\n{\"a\": 1e400}\n",
    ];
    crate::fuzzing::feed(&samples, |bytes| {
        if let Some(copy) = super::input::with_input(bytes, "", scan).ok().and_then(|scan| scan.copy) {
            let mut rows =
                serde_json::Deserializer::from_reader(copy.bytes.reader_from(0)).into_iter::<serde::de::IgnoredAny>();
            assert!(rows.all(|row| row.is_ok()));
        }
    });
}
