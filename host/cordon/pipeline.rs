//! The life of a call. Start reading here.
//!
//! ```text
//! pin limits ─► rate, quota ─► admit ─► gates ─► policy ─► confine ─► engine ─► mask, redact, cap ─► Envelope ─► audit
//! ```

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::deadline::RunningWork;
use super::prepare::{self, CatalogAge, Prepared};
use super::recorder::{Outcome, Recorder, WorkOutput};
use super::work::{Sql, Work};
use super::{Cordon, Request};
use crate::call::Fault;
use crate::envelope::{Data, Envelope};
use crate::gates::{Review, Reviewed};

/// The deadline starts once the limits are pinned. The caller is answered at that time, even if the work goes on.
pub(super) async fn call<W: Work>(
    cordon: Cordon,
    request: Request<W>,
    mut recorder: Recorder,
    cancel: CancellationToken,
    reply: oneshot::Sender<Envelope<W::Output>>,
) {
    let admitted = async {
        let context = cordon.pin_limits_and_make_context(&request, &mut recorder, cancel).await?;
        let slot = cordon.watching(&context, cordon.admit::<W>(&context, &mut recorder)).await?;
        Ok((context, slot))
    };
    let (context, slot) = match admitted.await {
        Ok(admitted) => admitted,
        Err(fault) => return drop(reply.send(recorder.finish(Err(fault)).await)),
    };

    // For a query, the work is `query`, below.
    let mut work = RunningWork::new(request.body.run(&context), &context, slot);
    let outcome = cordon.watching(&context, work.outcome_by_deadline()).await;
    let envelope = recorder.finish(outcome).await;
    _ = reply.send(envelope);
    work.wait_until_ended().await;
}

/// The work of a query, from its SQL to its rows.
pub(super) async fn query(context: &Context, sql: &Sql, age: CatalogAge) -> Outcome<Data> {
    // This runs `review`, below. With no scope or added gate, SQLite skips that, and refuses writes by itself.
    let prepared = context.prepare(sql, age).await?;
    let rows = context.run_on_engine(&prepared).await?;
    prepared.check_masks(rows.columns())?;
    // The rows were masked as they arrived, and capped too, unless a gate is to see them first.
    let rows = context.show_to_gates(&prepared, rows).await?;
    let (data, applied) = rows.finish(&prepared.statement.sql)?;
    Ok(WorkOutput { row_count: Some(data.row_count as u64), data, applied })
}

/// From the caller's SQL to the statement that an engine may run. It needs a worker thread.
pub(super) fn review(review: Arc<Review>, sql: Arc<str>) -> Result<Reviewed<Arc<Prepared>>, Fault> {
    review.apply_gates_and_policy(sql)?.try_map(|approval| {
        let confined = prepare::confine(&review, &approval)?;
        Ok(Prepared::new(review, approval, confined))
    })
}
