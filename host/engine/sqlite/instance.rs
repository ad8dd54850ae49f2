//! Drives one instance of the guest.

use std::sync::Arc;

use bytesize::MIB;
use wasmtime::Store;
use wasmtime::component::{HasSelf, Linker};

use super::bindings::exports::sqlcordon::engine::connection::{self as wit, Step};
use super::bindings::{Engine, EnginePre};
use super::catalog;
use super::failure::Failure;
use super::imports::Imports;
use super::snapshot::{Snapshot, Version};
use crate::call::Call;
use crate::engine::guest::{self, Budget};
use crate::engine::{Read, Statement};
use crate::envelope::{Column, Rows, Value};
use crate::input::Param;
use crate::limits::Limits;
use crate::sandbox::{self, Once, Sandbox, Wasm};
use crate::schema::Fingerprint;

const COMPONENT: &[u8] = include_bytes!("guest.wasm");

/// What a guest may hand over in one call on top of a row's text and blobs: 2,000 columns, or
/// their names, each of which can be as long as the SQL.
const TRANSFER_ALLOWANCE: u64 = 16 * MIB;

static GUEST: Once<Guest> = Once::new();

/// The compiled and linked guest, from which instances are cheap to make.
pub(super) struct Guest(EnginePre<Imports>);

impl Guest {
    /// Blocks for seconds if its machine code is not cached yet.
    pub(super) fn get() -> wasmtime::Result<&'static Self> {
        GUEST.get_or_make(Self::load)
    }

    pub(super) fn is_loaded() -> bool {
        GUEST.is_made()
    }

    fn load() -> wasmtime::Result<Self> {
        let engine = &Sandbox::get()?.for_own_guests;
        let mut linker = Linker::new(engine);
        Engine::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let component = sandbox::compile(engine, &wasm())?;
        Ok(Self(EnginePre::new(linker.instantiate_pre(&component)?)?))
    }
}

pub(in crate::engine) fn wasm() -> Wasm<'static> {
    Wasm::new("SQLite", "sqlite", COMPONENT)
}

/// What a sort fills before it spills. A query can run several at once.
pub(super) fn work_bytes(max_memory: u64) -> u64 {
    (max_memory / 32).min(8 * MIB)
}

pub(super) struct Instance {
    guest: guest::Instance<Snapshot>,
    exports: Engine,
    /// The snapshot whose pages and schema the guest has cached.
    opened: Option<Version>,
    /// The fingerprint of that snapshot's schema, computed on first use.
    schema: Option<Fingerprint>,
    is_reusable: bool,
}

impl Instance {
    pub(super) fn new(Guest(linked): &Guest, call: &Call) -> Result<Self, Failure> {
        let mut guest = guest::Instance::new(linked.engine(), call)?;
        let exports = linked.instantiate(&mut guest.store)?;
        Ok(Self { guest, exports, opened: None, schema: None, is_reusable: true })
    }

    /// A guest that trapped ran no clean-up, so nothing is known about its state.
    pub(super) fn is_reusable(&self) -> bool {
        self.is_reusable
    }

    pub(super) fn memory_bytes(&self) -> u64 {
        self.guest.memory_bytes()
    }

    /// Lets the guest read `snapshot` during `work`, and then releases it. What is spent comes out of `budget`.
    pub(super) fn with_snapshot<T>(
        &mut self,
        call: &Arc<Call>,
        snapshot: Snapshot,
        budget: &mut Budget,
        page_cache_bytes: u64,
        work: impl FnOnce(&mut Connection<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let options = wit::Options {
            page_cache_kib: (page_cache_bytes / 1024) as u32,
            sort_kib: (work_bytes(call.limits.max_memory()) / 1024) as u32,
            wal: snapshot.is_wal(),
        };
        let (version, exports) = (snapshot.version(), self.exports.sqlcordon_engine_connection());
        let running = self.guest.run(call, snapshot, budget, |store| {
            store.set_hostcall_fuel(TRANSFER_ALLOWANCE as usize);
            let mut connection = Connection { store, exports, schema: &mut self.schema };
            // The guest keeps its connection for as long as the snapshot's version stays the same.
            if self.opened.take().is_none_or(|opened| Some(opened) != version) {
                connection.open(options)?;
            }
            self.opened = version;
            let outcome = work(&mut connection);
            if !matches!(outcome, Err(Failure::Halted(_))) {
                exports.call_finish(store)?;
            }
            outcome
        });
        let (outcome, snapshot) = running.map_err(Failure::Halted)?;
        // What the guest read from a snapshot that changed under it cannot be kept.
        self.is_reusable = false;
        if !snapshot.is_intact()? {
            return Err(Failure::SnapshotChanged);
        }
        self.is_reusable = !matches!(outcome, Err(Failure::Halted(_)));
        outcome
    }
}

/// A guest that is connected to a snapshot.
pub(super) struct Connection<'a> {
    store: &'a mut Store<Imports>,
    exports: &'a wit::Guest,
    schema: &'a mut Option<Fingerprint>,
}

impl Connection<'_> {
    fn open(&mut self, options: wit::Options) -> Result<(), Failure> {
        let earlier = self.schema.take();
        let has_same_schema = self.exports.call_open(&mut *self.store, options)?.map_err(Failure::Running)?;
        *self.schema = earlier.filter(|_| has_same_schema);
        Ok(())
    }

    /// Stays the same for as long as the schema does.
    pub(super) fn fingerprint(&mut self) -> Result<Fingerprint, Failure> {
        let fingerprint = self.schema.map_or_else(|| catalog::fingerprint(self), Ok)?;
        Ok(*self.schema.insert(fingerprint))
    }

    pub(super) fn run(&mut self, statement: &Statement, limits: &Limits) -> Result<Rows, Failure> {
        if let Some(assumed) = &statement.assumed
            && self.fingerprint()? != assumed.catalog.fingerprint
        {
            return Err(Failure::SchemaChanged);
        }
        let columns = self.prepare(statement.sql_to_run(), &statement.params, statement.read_check.is_some())?;
        if let Some(read_check) = &statement.read_check {
            let reads = self.exports.call_reads(&mut *self.store)?.into_iter();
            let mut reads = reads.map(|wit::Read { table, column, within }| Read { table, column, within });
            if let Some(read) = reads.find(|read| !read_check(read)) {
                return Err(Failure::Unforeseen(format!("SQLite would read {}.{}", read.table, read.column)));
            }
        }
        self.store.set_hostcall_fuel(limits.max_result_bytes().saturating_add(TRANSFER_ALLOWANCE) as usize);
        let mut rows = Rows::new(columns, &statement.masked, limits);
        let masked: Vec<u32> = statement.masked.iter().map(|place| *place as u32).collect();
        self.fetch(&mut rows, &masked)?;
        Ok(rows)
    }

    fn prepare(&mut self, sql: &str, params: &[Param], note_reads: bool) -> Result<Vec<Column>, Failure> {
        let values: Vec<wit::Value> = params.iter().map(wit::Value::from).collect();
        let columns = self.exports.call_prepare(&mut *self.store, sql, &values, note_reads)?;
        let columns = columns.map_err(Failure::Compiling)?;
        Ok(columns
            .into_iter()
            .map(|column| Column { name: column.name, declared_type: column.declared_type })
            .collect())
    }

    /// Steps through the prepared statement, no further than `rows` needs.
    fn fetch(&mut self, rows: &mut Rows, masked: &[u32]) -> Result<(), Failure> {
        loop {
            match self.next(rows.room(), masked)? {
                Step::Row(values) => {
                    if rows.push(values.into_iter().map(Value::from).collect()).is_break() {
                        return Ok(());
                    }
                }
                Step::Oversized => {
                    rows.overflow();
                    return Ok(());
                }
                Step::Done => return Ok(()),
            }
        }
    }

    /// Runs a statement of our own, to which the caller's caps do not apply.
    pub(super) fn for_each_row(
        &mut self,
        sql: &str,
        params: &[Param],
        mut visit: impl FnMut(&[Value]),
    ) -> Result<(), Failure> {
        self.prepare(sql, params, false)?;
        while let Step::Row(values) = self.next(u64::MAX, &[])? {
            visit(&values.into_iter().map(Value::from).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn next(&mut self, max_row_bytes: u64, masked: &[u32]) -> Result<Step, Failure> {
        self.exports.call_next(&mut *self.store, max_row_bytes, masked)?.map_err(Failure::Running)
    }
}

impl From<&Param> for wit::Value {
    fn from(param: &Param) -> Self {
        match param {
            Param::Null => Self::Null,
            Param::Bool(truth) => Self::Integer((*truth).into()),
            Param::Integer(number) => Self::Integer(*number),
            Param::Real(number) => Self::Real(*number),
            Param::Text(text) => Self::Text(text.clone().into_bytes()),
            Param::Blob(bytes) => Self::Blob(bytes.clone()),
        }
    }
}

impl From<wit::Value> for Value {
    fn from(value: wit::Value) -> Self {
        match value {
            wit::Value::Null => Self::Null,
            wit::Value::Integer(number) => Self::Integer(number),
            wit::Value::Real(number) => Self::Real(number),
            wit::Value::Text(bytes) => Self::from_text_bytes(bytes),
            wit::Value::Blob(bytes) => Self::Blob(bytes),
        }
    }
}
