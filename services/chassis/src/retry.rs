//! Backoff for outages of the infrastructure. An outage dead-letters nothing and never ends the process.

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use std::time::Duration;

const MIN_DELAY: Duration = Duration::from_millis(100);
/// Short, so that work resumes within seconds of the outage's end.
const MAX_DELAY: Duration = Duration::from_secs(2);
/// Doubling this often reaches any maximum.
const MAX_DOUBLINGS: u32 = 32;

fn build_backoff(min_delay: Duration, max_delay: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(min_delay)
        .with_max_delay(max_delay)
        .with_jitter()
        .without_max_times()
}

/// The delay after `failure_count` consecutive failures. Jitter lengthens it by up to 100%.
pub(crate) fn compute_backoff(
    min_delay: Duration,
    max_delay: Duration,
    failure_count: u32,
    seed: u64,
) -> Duration {
    let index = failure_count.clamp(1, MAX_DOUBLINGS) - 1;
    let mut delays = build_backoff(min_delay, max_delay)
        .with_jitter_seed(seed)
        .build();
    delays.nth(index as usize).unwrap_or(max_delay)
}

/// The delay after `failure_count` consecutive failures of the infrastructure.
pub(crate) fn compute_outage_backoff(failure_count: u32) -> Duration {
    compute_backoff(MIN_DELAY, MAX_DELAY, failure_count, fastrand::u64(..))
}

/// Repeats `attempt` until it succeeds, and passes each failure to `report`.
pub(crate) async fn retry_forever<T, F: Future<Output = anyhow::Result<T>>>(
    attempt: impl FnMut() -> F,
    mut report: impl FnMut(&anyhow::Error),
) -> T {
    let retries = attempt
        .retry(build_backoff(MIN_DELAY, MAX_DELAY))
        .notify(|error, _| report(error));
    retries.await.expect("the backoff is unlimited")
}
