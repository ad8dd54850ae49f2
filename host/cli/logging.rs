//! Logs, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use super::arguments::LogFormat;
use crate::cordon::DROPPED_LOG_LINES;

/// Past this many unwritten lines, a server drops new ones.
const BUFFERED_LINES: usize = 8192;

/// Dropping the guard writes out what is buffered.
pub(super) fn start(format: LogFormat, is_server: bool) -> Option<WorkerGuard> {
    let default = if is_server { "warn,sqlcordon=info,rmcp=error" } else { "warn,sqlcordon::compile=info" };
    let levels = EnvFilter::try_from_env("SQLCORDON_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    // Below this level, our dependencies log whole requests and results.
    let discreet = filter_fn(|event| *event.level() <= Level::WARN || event.target().starts_with("sqlcordon"));

    // A client that never reads our standard error must not be able to stall the server.
    let buffered =
        is_server.then(|| NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LINES).finish(io::stderr()));
    let (writer, guard) = buffered.unzip();
    if let Some(dropped) = writer.as_ref().map(NonBlocking::error_counter) {
        _ = DROPPED_LOG_LINES.set(Box::new(move || dropped.dropped_lines() as u64));
    }
    let writer = writer.map_or_else(|| BoxMakeWriter::new(io::stderr), BoxMakeWriter::new);
    let lines = fmt::layer().with_writer(writer).with_target(false).with_ansi(io::stderr().is_terminal());
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text if is_server => lines.boxed(),
        LogFormat::Text => lines.without_time().boxed(),
    };
    tracing_subscriber::registry().with(levels).with(discreet).with(lines).init();
    guard
}
