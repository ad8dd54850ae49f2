//! MySQL's values. Those of the binary protocol are first written as the text protocol would.

use mysql_async::consts::ColumnFlags;
use mysql_async::consts::ColumnType::*;
use mysql_async::{Column, Value as Cell};

use crate::envelope::Value;
use crate::input::Param;

const BINARY_CHARACTER_SET: u16 = 63;

pub(super) fn name_of(column: &Column) -> String {
    let is_binary = column.character_set() == BINARY_CHARACTER_SET;
    let name = match column.column_type() {
        MYSQL_TYPE_TINY => "TINYINT",
        MYSQL_TYPE_SHORT => "SMALLINT",
        MYSQL_TYPE_INT24 => "MEDIUMINT",
        MYSQL_TYPE_LONG => "INT",
        MYSQL_TYPE_LONGLONG => "BIGINT",
        MYSQL_TYPE_NEWDECIMAL => "DECIMAL",
        MYSQL_TYPE_STRING if is_binary => "BINARY",
        MYSQL_TYPE_STRING => "CHAR",
        MYSQL_TYPE_VAR_STRING if is_binary => "VARBINARY",
        MYSQL_TYPE_VAR_STRING => "VARCHAR",
        MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB if !is_binary => "TEXT",
        other => return format!("{other:?}").replace("MYSQL_TYPE_", ""),
    };
    if column.flags().contains(ColumnFlags::UNSIGNED_FLAG) { format!("{name} UNSIGNED") } else { name.to_owned() }
}

pub(super) fn encode(param: &Param) -> Cell {
    match param {
        Param::Null => Cell::NULL,
        Param::Bool(truth) => truth.into(),
        Param::Integer(number) => number.into(),
        Param::Real(number) => number.into(),
        Param::Text(text) => text.into(),
        Param::Blob(bytes) => bytes.into(),
    }
}

pub(super) fn as_text(column: &Column, cell: Cell) -> Option<Vec<u8>> {
    let clock = |hours: u64, minutes: u8, seconds: u8, micros: u32| {
        let fraction = format!(".{micros:06}");
        let fraction = fraction.get(..=column.decimals().into()).unwrap_or(&fraction).trim_end_matches('.');
        format!("{hours:02}:{minutes:02}:{seconds:02}{fraction}")
    };
    let text = match cell {
        Cell::NULL => return None,
        Cell::Bytes(bytes) => return Some(bytes),
        Cell::Int(number) => number.to_string(),
        Cell::UInt(number) => number.to_string(),
        Cell::Float(number) => number.to_string(),
        Cell::Double(number) => number.to_string(),
        Cell::Date(year, month, day, ..) if column.column_type() == MYSQL_TYPE_DATE => {
            format!("{year:04}-{month:02}-{day:02}")
        }
        Cell::Date(year, month, day, hours, minutes, seconds, micros) => {
            format!("{year:04}-{month:02}-{day:02} {}", clock(hours.into(), minutes, seconds, micros))
        }
        Cell::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let hours = 24 * u64::from(days) + u64::from(hours);
            format!("{}{}", if is_negative { "-" } else { "" }, clock(hours, minutes, seconds, micros))
        }
    };
    Some(text.into_bytes())
}

pub(super) fn decode(column: &Column, bytes: Vec<u8>) -> Value {
    let text = || String::from_utf8_lossy(&bytes);
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR => Value::from_integer_text(&text()),
        MYSQL_TYPE_BIT => Value::from_integer_text(&bits(column, &bytes)),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => text().parse().map_or_else(|_| Value::Text(text().into()), Value::Real),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Value::Decimal(text().into()),
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Value::from_timestamp_text(&text()),
        MYSQL_TYPE_JSON => Value::from_json_text(&text()).unwrap_or_else(|| Value::Text(text().into())),
        MYSQL_TYPE_DATE | MYSQL_TYPE_TIME => Value::from_text_bytes(bytes),
        _ if column.character_set() == BINARY_CHARACTER_SET => Value::Blob(bytes),
        _ => Value::from_text_bytes(bytes),
    }
}

/// A BIT comes as bytes, but from some expressions as digits. MariaDB then sets a flag, and MySQL does not.
fn bits(column: &Column, bytes: &[u8]) -> String {
    let number = bytes.iter().try_fold(0_u64, |number, byte| number.checked_mul(256)?.checked_add((*byte).into()));
    let fits = |number: &u64| number.checked_shr(column.column_length()).unwrap_or(0) == 0;
    match number.filter(fits).filter(|_| !column.flags().contains(ColumnFlags::BINARY_FLAG)) {
        Some(number) => number.to_string(),
        None => String::from_utf8_lossy(bytes).into_owned(),
    }
}

#[test]
fn fuzz_values() {
    let samples =
        ["18446744073709551615", "-1.5e3", r#"{"a": [1.5e3, {"b": null}]}"#, "2024-02-29 10:00:00.5", "\u{3}"];
    let kinds: Vec<_> = (0..=u8::MAX).filter_map(|code| code.try_into().ok()).collect();
    crate::fuzzing::feed(&samples, |bytes| {
        let byte = |place: usize| bytes.get(place).copied().unwrap_or_default();
        let word = |place: usize| u32::from_le_bytes(std::array::from_fn(|n| byte(place + n)));
        for &kind in &kinds {
            let column = Column::new(kind)
                .with_decimals(byte(0))
                .with_column_length(byte(1).into())
                .with_flags(ColumnFlags::from_bits_truncate(byte(2).into()))
                .with_character_set(BINARY_CHARACTER_SET + u16::from(byte(3) % 2));
            let date = Cell::Date(word(4) as u16, byte(6), byte(7), byte(8), byte(9), byte(10), word(11));
            let time = Cell::Time(byte(4) % 2 == 0, word(4), byte(8), byte(9), byte(10), word(11));
            for cell in [Cell::Bytes(bytes.to_vec()), date, time] {
                let value = decode(&column, as_text(&column, cell).unwrap());
                crate::fuzzing::assert_in_proportion(&value, &String::from_utf8_lossy(bytes));
            }
        }
    });
}
