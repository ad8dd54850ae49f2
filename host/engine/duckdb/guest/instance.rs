//! Drives one instance of the guest.

use std::sync::Arc;

use bytesize::{GIB, MIB};
use jiff::tz::TimeZone;
use wasmtime::Store;

use super::bindings::exports::sqlcordon::engine::session::{self as wit, Step};
use super::bindings::{DuckdbEngine, DuckdbEnginePre};
use super::imports::Imports;
use super::values;
use crate::call::Call;
use crate::engine::duckdb::Answer;
use crate::engine::duckdb::failure::{Error, Failure};
use crate::engine::duckdb::source::{Contents, Snapshot, View};
use crate::engine::guest::{self, Budget};
use crate::engine::remote::Task;
use crate::envelope::Rows;

/// DuckDB's data, stack and catalog, which its own `memory_limit` does not count.
const FIXED_MEMORY: u64 = 24 * MIB;

pub(super) struct Instance {
    guest: guest::Instance<Snapshot>,
    exports: DuckdbEngine,
    /// What its database was opened on.
    opened: Option<Arc<Contents>>,
    /// Those that the last statement needed.
    views: Vec<View>,
    is_reusable: bool,
}

impl Instance {
    pub(super) fn new(linked: &DuckdbEnginePre<Imports>, call: &Call) -> wasmtime::Result<Self> {
        let mut guest = guest::Instance::new(linked.engine(), call)?;
        let exports = linked.instantiate(&mut guest.store)?;
        // A value takes a few times more in the host than in the guest. Only lists that overlap could reach this.
        guest.store.set_hostcall_fuel(call.limits.max_memory().saturating_mul(2) as usize);
        Ok(Self { guest, exports, opened: None, views: Vec::new(), is_reusable: false })
    }

    pub(super) fn is_reusable(&self) -> bool {
        self.is_reusable
    }

    pub(super) fn memory_bytes(&self) -> u64 {
        self.guest.memory_bytes()
    }

    pub(super) fn has_opened(&self, snapshot: &Snapshot) -> bool {
        let (opened, now) = (self.opened.as_deref(), &*snapshot.contents);
        opened.is_some_and(|opened| opened == now || (opened.database.is_none() && now.database.is_none()))
    }

    /// Lets the guest read `snapshot` while it runs `task`, and then releases it.
    pub(super) fn answer(
        &mut self,
        call: &Arc<Call>,
        snapshot: Snapshot,
        budget: &mut Budget,
        task: &Task<'_>,
    ) -> Result<Answer, Error> {
        self.is_reusable = false;
        // A query's fuel must not depend on whether an earlier one has done this.
        let snapshot = budget.without_fuel(call, |budget| self.set_up(call, snapshot, budget))?;
        let exports = self.exports.sqlcordon_engine_session();
        let (outcome, snapshot) = self.guest.run(call, snapshot, budget, |store| {
            let mut session = Session { store, exports };
            let rows = session.query(task)?;
            Ok::<_, Error>((rows, exports.call_finish(store)?))
        })?;
        // A change can be what made the guest fail.
        snapshot.check_intact()?;
        let (rows, is_clean) = outcome?;
        self.is_reusable = is_clean && snapshot.is_settled;
        Ok(Answer::new(rows, &snapshot))
    }

    /// Opens the database, and leaves it with just the views of `snapshot`, unless that has been done.
    fn set_up(&mut self, call: &Arc<Call>, snapshot: Snapshot, budget: &mut Budget) -> Result<Snapshot, Error> {
        let wanted: Vec<View> = snapshot.views().cloned().collect();
        if self.opened.is_some() && self.views == wanted {
            return Ok(snapshot);
        }
        let (exports, contents) = (self.exports.sqlcordon_engine_session(), snapshot.contents.clone());
        let (outcome, snapshot) = self.guest.run(call, snapshot, budget, |store| {
            let mut session = Session { store, exports };
            if self.opened.is_none() {
                session.open(contents.database.as_deref(), call.limits.max_memory())?;
                self.opened = Some(contents);
            }
            for view in self.views.extract_if(.., |view| !wanted.contains(view)) {
                session.execute(&view.drop())?.map_err(Failure::Opening)?;
            }
            let had = std::mem::take(&mut self.views);
            for view in wanted {
                match if had.contains(&view) { Ok(()) } else { session.execute(&view.create())? } {
                    Ok(()) => self.views.push(view),
                    Err(error) => view.tolerate(error)?,
                }
            }
            Ok(())
        })?;
        snapshot.check_intact()?;
        outcome.map(|()| snapshot)
    }
}

struct Session<'a> {
    store: &'a mut Store<Imports>,
    exports: &'a wit::Guest,
}

impl Session<'_> {
    fn open(&mut self, database: Option<&str>, max_memory: u64) -> Result<(), Error> {
        // DuckDB spills at its own limit, which must leave room for what it does not count. A guest can address 4 GiB.
        let memory_limit = (max_memory.min(4 * GIB).saturating_sub(FIXED_MEMORY) / 4 * 3).max(MIB);
        let settings = [
            ("memory_limit", format!("{memory_limit}B")),
            // The system has those files in its cache, and this one would hold memory that other guests could use.
            ("enable_external_file_cache", "false".to_owned()),
            ("autoinstall_known_extensions", "false".to_owned()),
            ("autoload_known_extensions", "false".to_owned()),
        ];
        let settings = settings.map(|(name, value)| wit::Setting { name: name.to_owned(), value });
        let zone = TimeZone::system();
        let opened =
            self.exports.call_open(&mut *self.store, database, zone.iana_name().unwrap_or("UTC"), &settings)?;
        Ok(opened.map_err(|failure| Failure::Opening(message_of(failure)))?)
    }

    /// The outer error means that the guest was stopped.
    fn execute(&mut self, sql: &str) -> wasmtime::Result<Result<(), String>> {
        Ok(self.exports.call_execute(&mut *self.store, sql)?.map_err(message_of))
    }

    /// Steps through the statement, no further than its caps need. The outer error means that the guest was stopped.
    fn query(&mut self, task: &Task<'_>) -> wasmtime::Result<Result<Rows, Failure>> {
        let params: Vec<wit::Param> = task.params.iter().map(wit::Param::from).collect();
        let columns = match self.exports.call_start(&mut *self.store, task.sql, &params)? {
            Ok(columns) => {
                columns.into_iter().map(|column| (values::text(column.name), values::text(column.type_name)))
            }
            Err(failure) => return Ok(Err(failure.into())),
        };
        let (mut rows, masked) = (task.rows(columns), Vec::from_iter(task.masked.iter().map(|place| *place as u32)));
        while !rows.is_cut() {
            match self.exports.call_next(&mut *self.store, rows.room(), &masked)? {
                Ok(Step::Row(tokens)) => match values::row(tokens) {
                    Some(row) => _ = rows.push(row),
                    None => return Ok(Err(Failure::UnknownType)),
                },
                Ok(Step::Oversized) => rows.overflow(),
                Ok(Step::Done) => break,
                Err(failure) => return Ok(Err(failure.into())),
            }
        }
        Ok(Ok(rows))
    }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        match failure {
            wit::Failure::NotARead => Self::NotARead,
            wit::Failure::ExpectsParams(count) => Self::ExpectsParams(count as usize),
            wit::Failure::Duckdb(message) => Self::Query(values::text(message)),
        }
    }
}

fn message_of(failure: wit::Failure) -> String {
    if let wit::Failure::Duckdb(message) = failure { values::text(message) } else { String::new() }
}
