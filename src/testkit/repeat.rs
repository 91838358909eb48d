//! After an unknown outcome a buyer repeats the very same call, and never buys again.

use std::time::Duration;

const REPEATS: usize = 5;
const PAUSE: Duration = Duration::from_secs(1);

/// Gives the first reply that is not pending, or the last.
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
