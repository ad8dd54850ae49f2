//! What a gate's instance is given: the statement that it checks, a log, and the means to filter rows.

use std::sync::Arc;

use wasmtime::component::ResourceTable;
use wasmtime::error::Context as _;
use wasmtime::{Result, bail, ensure};
use wasmtime_wasi::WasiCtx;

use super::bindings::sqlcordon::gate::{log, row_filters};
use super::rows::ResultRows;
use super::verdicts::{LONGEST_TEXT, MOST_VERDICTS};
use super::wasi::{self, Stderr};
use crate::envelope::RowFilter;
use crate::gates::{GateInput, Review, Subject, Tier};
use crate::sandbox::{Limited, Limiter};

/// Streams and timers. A real gate holds a handful.
const MOST_HANDLES: usize = 1024;

pub(super) struct Imports {
    pub(super) limiter: Limiter,
    question: Option<Question>,
    pub(super) stage: Stage,
    pub(super) stderr: Stderr,
    pub(super) wasi: WasiCtx,
    pub(super) handles: ResourceTable,
}

pub(super) struct Question {
    pub(super) review: Arc<Review>,
    pub(super) subject: Arc<Subject>,
    pub(super) tier: Tier,
}

/// What the gate is doing, with what it has done so far.
#[derive(Default)]
pub(super) enum Stage {
    #[default]
    Loading,
    Statement {
        row_filters: Vec<RowFilter>,
    },
    /// It was stopped, since it asked for an estimate that the review lacks.
    WaitingForEstimate,
    Result(ResultRows),
}

impl Imports {
    pub(super) fn new(limiter: Limiter) -> Self {
        let (stderr, mut handles) = (Stderr::default(), ResourceTable::new());
        handles.set_max_capacity(MOST_HANDLES);
        let wasi = wasi::with_nothing_granted(&stderr);
        Self { limiter, question: None, stage: Stage::Loading, wasi, stderr, handles }
    }

    pub(super) fn begin(&mut self, input: &GateInput<'_>, stage: Stage) {
        self.question =
            Some(Question { review: input.review.clone(), subject: input.subject.clone(), tier: input.tier });
        self.stage = stage;
    }

    pub(super) fn question(&self) -> Result<&Question> {
        self.question.as_ref().context("the gate asked about a statement outside `check`")
    }

    pub(super) fn result(&mut self) -> Result<&mut ResultRows> {
        let Stage::Result(rows) = &mut self.stage else {
            bail!("the gate asked for rows outside its check of a result")
        };
        Ok(rows)
    }
}

impl Limited for Imports {
    fn limiter(&mut self) -> &mut Limiter {
        &mut self.limiter
    }
}

impl log::Host for Imports {
    fn write(&mut self, line: String) -> Result<()> {
        self.stderr.append(line.as_bytes());
        self.stderr.append(b"\n");
        Ok(())
    }
}

impl row_filters::Host for Imports {
    fn add(&mut self, table: String, condition: String) -> Result<()> {
        let Stage::Statement { row_filters } = &mut self.stage else {
            bail!("the gate added a row filter outside its check of a statement")
        };
        ensure!(row_filters.len() < MOST_VERDICTS, "the gate added too many row filters");
        ensure!(table.len().max(condition.len()) <= LONGEST_TEXT, "the gate added too long a row filter");
        row_filters.push(RowFilter { table, condition });
        Ok(())
    }
}
