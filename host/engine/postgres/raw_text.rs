//! Reads a result whose text is not UTF-8, as a SQL_ASCII database can hold. Only COPY gives the driver such bytes.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio_postgres::Error;
use tokio_postgres::types::Type;

use super::connector::Connection;
use super::values;
use crate::engine::remote::Task;
use crate::envelope::{Rows, Value};

/// The task's SQL has been prepared by itself, so it cannot reach out of the parentheses.
pub(super) async fn read(
    Connection { client, meter, .. }: &Connection,
    types: &[&Type],
    task: &Task<'_>,
    rows: &mut Rows,
) -> Result<(), Error> {
    client.batch_execute("SET LOCAL client_encoding = 'SQL_ASCII'").await?;
    let sql = format!("COPY ({}\n) TO STDOUT", task.sql.trim_end().trim_end_matches(';'));
    let mut lines = pin!(client.copy_out(&sql).await?);
    while !rows.is_cut() {
        let line = match lines.try_next().await {
            Ok(Some(line)) => line,
            Ok(None) => break,
            Err(_) if meter.left() == 0 => {
                rows.overflow();
                break;
            }
            Err(error) => return Err(error),
        };
        meter.allow(task.largest_transfer());
        let cells = line.strip_suffix(b"\n").unwrap_or(&line).split(|byte| *byte == b'\t').take(types.len());
        _ = rows.push_encoded(cells.map(unescape).collect(), |place, bytes| match String::from_utf8(bytes) {
            Ok(text) => values::decode(types[place], &text),
            Err(error) => Value::RawText(error.into_bytes()),
        });
    }
    Ok(())
}

fn unescape(cell: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = cell.iter().copied();
    let next = || match bytes.next()? {
        b'\\' => bytes.next().map(|letter| {
            b"btnvfr".iter().zip(8..).find(|(known, _)| **known == letter).map_or(letter, |(_, byte)| byte)
        }),
        other => Some(other),
    };
    (cell != b"\\N").then(|| std::iter::from_fn(next).collect())
}
