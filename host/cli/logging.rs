//! Logs, on standard error.

use std::fmt::Debug;
use std::io::{self, BufWriter, IsTerminal, Stderr, Write};
use std::time::Duration;

use tracing::Level;
use tracing::field::{Field, Visit};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::field::{RecordFields, VisitOutput};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{DefaultVisitor, FormatFields, Writer};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use super::arguments::LogFormat;

/// Past this many unwritten lines, a server drops new ones.
const BUFFERED_LINES: usize = 8192;
const PAUSE_AFTER_WRITING: Duration = Duration::from_millis(10);

/// Rests after each batch. Waking the log's thread for every line would take a tenth of a short call.
struct Unhurried(BufWriter<Stderr>);

impl Write for Unhurried {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        std::thread::sleep(PAUSE_AFTER_WRITING);
        Ok(())
    }
}

/// The default notation, at a third of its cost: a server logs ten fields for each call.
struct PlainFields;

impl FormatFields<'_> for PlainFields {
    fn format_fields<R: RecordFields>(&self, writer: Writer<'_>, fields: R) -> std::fmt::Result {
        let mut line = Line { writer, separator: "", outcome: Ok(()) };
        fields.record(&mut line);
        line.outcome
    }
}

struct Line<'a> {
    writer: Writer<'a>,
    separator: &'static str,
    outcome: std::fmt::Result,
}

impl Visit for Line<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let separator = std::mem::replace(&mut self.separator, " ");
        self.outcome = self.outcome.and(self.writer.write_str(separator)).and_then(|()| match field.name() {
            "message" => {
                let mut escaping = DefaultVisitor::new(self.writer.by_ref(), true);
                escaping.record_debug(field, value);
                escaping.finish()
            }
            name => self.writer.write_str(name).and(write!(self.writer, "={value:?}")),
        });
    }
}

/// Dropping the guard writes out what is buffered.
pub(super) fn start(format: LogFormat, is_server: bool) -> Option<WorkerGuard> {
    let default = if is_server { "warn,sqlcordon=info,rmcp=error" } else { "warn" };
    let levels = EnvFilter::try_from_env("SQLCORDON_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    // Below this level, our dependencies log whole requests and results.
    let discreet = filter_fn(|event| *event.level() <= Level::WARN || event.target().starts_with("sqlcordon"));

    // A client that never reads our standard error must not be able to stall the server.
    let buffered = is_server.then(|| {
        NonBlockingBuilder::default()
            .buffered_lines_limit(BUFFERED_LINES)
            .finish(Unhurried(BufWriter::new(io::stderr())))
    });
    let (writer, guard) = buffered.unzip();
    let writer = writer.map_or_else(|| BoxMakeWriter::new(io::stderr), BoxMakeWriter::new);
    let lines = fmt::layer().with_writer(writer).with_target(false).with_ansi(io::stderr().is_terminal());
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text if is_server => lines.fmt_fields(PlainFields).boxed(),
        LogFormat::Text => lines.without_time().boxed(),
    };
    tracing_subscriber::registry().with(levels).with(discreet).with(lines).init();
    guard
}
