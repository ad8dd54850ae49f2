//! Reads MySQL's text protocol.

use mysql_async::Column;
use mysql_async::consts::ColumnFlags;
use mysql_async::consts::ColumnType::*;

use crate::envelope::Value;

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
