//! The batch loop. It takes only what is already waiting, so batches grow with the load and add no latency.
//!
//! Nothing leaves the process before its commit, and an offset is committed only after it.

mod collect;
mod commit;
mod state;

pub(crate) use commit::COMMIT;
pub(crate) use state::{BatchProcessor, ProcessorParts};

use super::call_runner::CallRunner;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

const OFFSET_COMMIT_INTERVAL: Duration = Duration::from_millis(200);
/// How long a stopping service waits for its calls. The rest are retried when their leases expire.
const CALL_DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

impl BatchProcessor {
    pub async fn run(mut self, stop: CancellationToken) {
        let mut offsets_committed_at = Instant::now();
        while stop
            .run_until_cancelled(self.wait_for_input())
            .await
            .is_some()
        {
            self.collect_inputs().await;
            if !self.commit_inputs(&stop).await {
                return;
            }
            if offsets_committed_at.elapsed() >= OFFSET_COMMIT_INTERVAL {
                offsets_committed_at = Instant::now();
                self.parts.consumer.commit_offsets();
            }
        }
        self.parts.consumer.commit_offsets();
        self.drain_calls(&stop).await;
    }

    async fn drain_calls(&mut self, stop: &CancellationToken) {
        let deadline = tokio::time::Instant::now() + CALL_DRAIN_TIMEOUT;
        while !self.parts.call_runners.iter().all(CallRunner::is_idle) {
            let Ok(Some(result)) =
                tokio::time::timeout_at(deadline, self.call_results.recv()).await
            else {
                return;
            };
            self.add_call_result(result);
            self.collect_call_results();
            if !self.commit_inputs(stop).await {
                return;
            }
        }
    }
}
