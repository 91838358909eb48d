//! Retries a call whose outcome is unknown. A buyer must repeat the identical call, and never start a second purchase.

use std::time::Duration;

const REPEATS: usize = 5;
const PAUSE: Duration = Duration::from_secs(1);

/// Repeats `call` until its reply is not pending, and returns that reply. Returns the last reply if the retries run
/// out.
pub(crate) async fn until_final<Reply>(
    call: impl AsyncFn() -> anyhow::Result<Reply>,
    is_pending: impl Fn(&Reply) -> bool,
) -> anyhow::Result<Reply> {
    for _ in 0..REPEATS {
        let reply = call().await?;
        if !is_pending(&reply) {
            return Ok(reply);
        }
        tokio::time::sleep(PAUSE).await;
    }
    call().await
}
