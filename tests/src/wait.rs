//! Waits for conditions, so that no test depends on a fixed delay.

use anyhow::ensure;
use std::time::{Duration, Instant};

pub const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Polls `condition` until it succeeds. After 60 seconds, returns its last error.
pub async fn wait_until<T>(
    mut condition: impl AsyncFnMut() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let started_at = Instant::now();
    loop {
        match condition().await {
            Err(_) if started_at.elapsed() < TIMEOUT => tokio::time::sleep(POLL_INTERVAL).await,
            result => return result,
        }
    }
}

/// Fails with `message` unless `condition` is true. For use in [`wait_until`].
pub fn ensure_that(condition: bool, message: &str) -> anyhow::Result<()> {
    ensure!(condition, "{message}");
    Ok(())
}
