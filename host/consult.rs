//! Asks an embedder's code, and survives whatever it does.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::threads::CONSULTANTS;

/// Any error of an embedder's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

const PATIENCE: Duration = Duration::from_secs(1);

/// `question` may fail, panic, hang or block. The error says which it did.
pub(crate) async fn consult<T: Send + 'static>(
    question: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<T, String> {
    let runtime = Handle::current();
    let mut asking = CONSULTANTS.spawn(move || runtime.block_on(async { timeout(PATIENCE, question).await }));
    match timeout(PATIENCE, &mut asking).await {
        Ok(Ok(Ok(answer))) => answer.map_err(|error| format!("failed: {error}")),
        Ok(Err(_)) => Err("panicked".to_owned()),
        Ok(Ok(Err(_))) | Err(_) => {
            asking.abort();
            Err(format!("did not answer within {PATIENCE:?}"))
        }
    }
}
