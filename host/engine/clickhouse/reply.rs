//! Reads a reply line by line. An error can follow rows, after the status has said 200.

use reqwest::{Response, StatusCode};

use super::values::{self, Kind};
use crate::call::Fault;
use crate::confine::CTE_PREFIX;
use crate::engine::remote::faults::{self, Cause};
use crate::engine::remote::{Task, http};
use crate::envelope::Rows;

const LONGEST_ERROR: u64 = 16 * 1024;

pub(super) async fn read(mut response: Response, task: &Task<'_>) -> Result<Rows, Fault> {
    let status = response.status();
    if !status.is_success() {
        return Err(classify(&http::read_body(response, LONGEST_ERROR).await.unwrap_or_default(), status, task));
    }
    let marks_errors = response.headers().contains_key("X-ClickHouse-Exception-Tag");
    let mut table = Table { task, names: None, kinds: None, rows: task.rows([]) };
    let (mut buffer, mut searched) = (Vec::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(http::broken)? {
        buffer.extend_from_slice(&chunk);
        let mut start = 0;
        while let Some(length) = buffer[searched..].iter().position(|byte| *byte == b'\n') {
            let line = &buffer[start..searched + length];
            // Current servers set an error off with a carriage return, which in a value would be escaped.
            if line.ends_with(b"\r") || (!marks_errors && reads_like_an_error(line)) {
                let rest = http::read_body(response, LONGEST_ERROR).await.unwrap_or_default();
                return Err(classify(&[&buffer[start..], &rest].concat(), status, task));
            }
            table.take(line)?;
            if table.rows.is_cut() {
                return Ok(table.rows);
            }
            searched += length + 1;
            start = searched;
        }
        buffer.drain(..start);
        searched = buffer.len();
        if searched as u64 > task.largest_transfer() {
            table.rows.overflow();
            return Ok(table.rows);
        }
    }
    if buffer.is_empty() { Ok(table.rows) } else { Err(classify(&buffer, status, task)) }
}

fn reads_like_an_error(line: &[u8]) -> bool {
    line.starts_with(b"Code: ") && String::from_utf8_lossy(line).contains("Exception")
}

/// The first line has the names, and the second the types.
struct Table<'a> {
    task: &'a Task<'a>,
    names: Option<Vec<String>>,
    kinds: Option<Vec<Kind>>,
    rows: Rows,
}

impl Table<'_> {
    fn take(&mut self, line: &[u8]) -> Result<(), Fault> {
        let fields = || line.split(|byte| *byte == b'\t');
        let texts = || fields().map(|field| String::from_utf8_lossy(&values::unescape(field)).into_owned());
        match (&self.names, &self.kinds) {
            // Confinement has renamed the values in WITH.
            (None, _) if self.task.sql != self.task.written => {
                self.names = Some(texts().map(|name| name.replace(CTE_PREFIX, "")).collect())
            }
            (None, _) => self.names = Some(texts().collect()),
            (Some(names), None) => {
                self.kinds = Some(texts().map(|name| Kind::parse(&name)).collect());
                self.rows = self.task.rows(names.iter().cloned().zip(texts()));
            }
            // WITH TOTALS sets its row apart.
            (_, Some(kinds)) if line.is_empty() && !matches!(kinds[..], [Kind::Text]) => {}
            (_, Some(kinds)) if fields().count() != kinds.len() => {
                return Err(faults::garbled("a row has the wrong number of fields"));
            }
            (_, Some(kinds)) => {
                _ = self
                    .rows
                    .push_encoded(fields().map(Some).collect(), |place, field| values::decode(&kinds[place], field))
            }
        }
        Ok(())
    }
}

fn classify(body: &[u8], status: StatusCode, task: &Task<'_>) -> Fault {
    let message = String::from_utf8_lossy(body);
    let code: Option<u32> = message
        .split_once("Code: ")
        .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    let cause = match code {
        Some(60) => Cause::NoTable,
        Some(10 | 16 | 47) => Cause::NoColumn,
        Some(81) if task.is_own => Cause::NoDatabase,
        Some(81) => Cause::NoTable,
        Some(20 | 42..=44 | 46 | 48 | 50 | 59 | 62 | 63 | 179 | 184 | 207 | 215 | 258 | 352 | 386 | 403 | 558) => {
            Cause::Syntax
        }
        Some(6 | 26 | 27 | 36 | 38 | 41 | 53 | 69 | 70 | 72 | 125 | 153 | 349 | 395 | 407 | 427 | 691) => {
            Cause::Evaluation
        }
        Some(456 | 457) => Cause::Params,
        Some(164) => Cause::Write,
        Some(291 | 497) => Cause::Privilege,
        Some(192..=195 | 516) => Cause::Login,
        Some(241) => Cause::Memory,
        Some(159 | 160 | 394) => Cause::Stopped,
        Some(202) => Cause::Busy,
        None if matches!(status.as_u16(), 401 | 403) => Cause::Login,
        None if status.is_server_error() => Cause::Unavailable,
        _ => Cause::Other,
    };
    let (code, message) = (code.unwrap_or(status.as_u16().into()).to_string(), message.trim());
    // Old servers do not quote this name.
    match message.split_once("Unknown identifier: ") {
        Some((_, rest)) => faults::classify_among(rest.split([',', ' ']).next(), cause, &code, message, task.written),
        None => faults::classify(cause, &code, message, task.written),
    }
}

#[test]
fn fuzz_replies() {
    let rows = "a\tb\nArray(Tuple(a Map(String, Nullable(DateTime(\\'UTC\\'))), b Int8))\tDecimal(9, 2)\n\
        [({'k\\'':'2024-02-29 10:00:00'},1)]\t1.50";
    crate::engine::remote::feed_replies(&[rows, "Code: 47, Exception: Unknown identifier: a"], |text, task| {
        let mut table = Table { task, names: None, kinds: None, rows: task.rows([]) };
        for line in text.lines().map(str::as_bytes) {
            if reads_like_an_error(line) {
                return Err(classify(line, StatusCode::OK, task));
            }
            table.take(line)?;
        }
        Ok(table.rows)
    });
}
