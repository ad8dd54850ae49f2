//! Carries records to the sink, in batches, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::fallback::Fallback;
use super::{Audit, AuditRecord, AuditSink, Store};
use crate::threads::BACKGROUND;

/// About 8,000 ordinary records. Past it they go straight to the fallback file.
const BUFFER_BYTES: usize = 16 * 1024 * 1024;
/// How long a record waits for others to share its transaction, unless someone is waiting for it.
const LINGER: Duration = Duration::from_millis(20);
/// A store that is locked gives up sooner than this.
const TIME_TO_FLUSH: Duration = Duration::from_secs(10);

/// Dropping it writes out what is buffered.
pub(crate) struct AuditWriter {
    shared: Arc<Shared>,
    writer: Option<JoinHandle<()>>,
    fallback_writes: TaskTracker,
    pub(crate) settings: Audit,
}

struct Shared {
    buffer: Mutex<Buffer>,
    changed: Condvar,
    fallback: Fallback,
}

#[derive(Default)]
struct Buffer {
    batch: Batch,
    is_closed: bool,
}

#[derive(Default)]
struct Batch {
    records: Vec<AuditRecord>,
    bytes: usize,
    /// Each is told whether the sink took the batch.
    waiting: Vec<oneshot::Sender<bool>>,
}

impl AuditWriter {
    pub(crate) fn start(settings: Audit) -> io::Result<Self> {
        let (sink, store): (Arc<dyn AuditSink>, _) = match settings.sink.clone() {
            Some(sink) => (sink, None),
            None => settings.store().map(|store| (store.clone() as _, Some(store))).map_err(io::Error::other)?,
        };
        let fallback = Fallback::new(settings.fallback_paths(), store.as_ref().map(|store| store.id()));
        let shared = Arc::new(Shared { buffer: Mutex::default(), changed: Condvar::new(), fallback });
        let theirs = shared.clone();
        let writer = thread::Builder::new()
            .name("sqlcordon-audit".into())
            .spawn(move || theirs.drain_into(&*sink, store.as_deref()))?;
        Ok(Self { shared, writer: Some(writer), fallback_writes: TaskTracker::new(), settings })
    }

    /// The rows that went to the fallback file, that went back from there, and that were lost.
    pub(crate) fn fallback_counts(&self) -> [u64; 3] {
        self.shared.fallback.counts()
    }

    /// Takes the record at once. The future is ready unless the buffer was full, and then waits for the fallback file.
    pub(crate) fn record(&self, record: AuditRecord) -> impl Future<Output = ()> + use<> {
        self.push(record, None)
    }

    /// Whether the sink has stored `record`.
    pub(crate) async fn record_durably(&self, record: AuditRecord) -> bool {
        let (waiter, stored) = oneshot::channel();
        self.push(record, Some(waiter)).await;
        stored.await.unwrap_or(false)
    }

    /// Waits until all earlier records are in the sink or the fallback file. If the sink hangs, those that it has not
    /// been given yet go to that file.
    pub(crate) async fn flush(&self) {
        let (waiter, done) = oneshot::channel();
        self.shared.buffer.lock().batch.waiting.push(waiter);
        self.shared.changed.notify_one();
        if timeout(TIME_TO_FLUSH, done).await.is_err() {
            let records = mem::take(&mut self.shared.buffer.lock().batch).records;
            self.write_to_fallback(records, "it does not answer");
        }
        self.fallback_writes.close();
        _ = timeout(TIME_TO_FLUSH, self.fallback_writes.wait()).await;
    }

    fn push(&self, record: AuditRecord, waiter: Option<oneshot::Sender<bool>>) -> impl Future<Output = ()> + use<> {
        let overflow = self.shared.try_push(record, waiter);
        OptionFuture::from(overflow.map(|record| self.write_to_fallback(vec![record], "it does not keep up"))).map(drop)
    }

    fn write_to_fallback(&self, records: Vec<AuditRecord>, cause: &'static str) -> tokio::task::JoinHandle<()> {
        let (shared, tracked) = (self.shared.clone(), self.fallback_writes.token());
        BACKGROUND.spawn(move || {
            shared.fallback.write(&records, cause);
            drop(tracked);
        })
    }
}

impl Drop for AuditWriter {
    fn drop(&mut self) {
        self.shared.buffer.lock().is_closed = true;
        self.shared.changed.notify_one();
        _ = self.writer.take().map(JoinHandle::join);
    }
}

impl Shared {
    /// Gives the record back if the buffer is full.
    fn try_push(&self, record: AuditRecord, waiter: Option<oneshot::Sender<bool>>) -> Option<AuditRecord> {
        let batch = &mut self.buffer.lock().batch;
        if batch.bytes >= BUFFER_BYTES {
            return Some(record);
        }
        if batch.records.is_empty() || waiter.is_some() {
            self.changed.notify_one();
        }
        batch.bytes += record.memory_bytes();
        batch.records.push(record);
        batch.waiting.extend(waiter);
        None
    }

    /// `store` is the sink, if that is one of ours. Old rows go back into it beside the new ones, so that no call waits.
    fn drain_into(&self, sink: &dyn AuditSink, store: Option<&dyn Store>) {
        thread::scope(|scope| {
            while let Some(Batch { records, waiting, .. }) = self.next_batch() {
                let is_stored = records.is_empty() || self.write(sink, &records);
                waiting.into_iter().for_each(|waiter| _ = waiter.send(is_stored));
                if let Some(store) =
                    store.filter(|_| is_stored && !records.is_empty() && self.fallback.needs_restoring())
                {
                    _ = thread::Builder::new().spawn_scoped(scope, || self.fallback.restore(store));
                }
            }
        });
    }

    fn next_batch(&self) -> Option<Batch> {
        let is_urgent = |buffer: &Buffer| buffer.is_closed || !buffer.batch.waiting.is_empty();
        let mut buffer = self.buffer.lock();
        self.changed.wait_while(&mut buffer, |buffer| buffer.batch.records.is_empty() && !is_urgent(buffer));
        self.changed.wait_while_for(&mut buffer, |buffer| !is_urgent(buffer), LINGER);
        Some(mem::take(&mut buffer.batch)).filter(|batch| !batch.records.is_empty() || !batch.waiting.is_empty())
    }

    fn write(&self, sink: &dyn AuditSink, records: &[AuditRecord]) -> bool {
        let outcome =
            catch_unwind(AssertUnwindSafe(|| sink.write(records))).unwrap_or_else(|_| Err("it panicked".into()));
        match &outcome {
            Ok(()) => self.fallback.end_outage(),
            Err(error) => self.fallback.write(records, &error.to_string()),
        }
        outcome.is_ok()
    }
}
