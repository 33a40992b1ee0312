//! Background load during a test, and the audit of its orders.

use super::TestEnvironment;
use crate::wait::{TIMEOUT, ensure_that, wait_until};
use anyhow::ensure;
use clap::Parser;
use quadrille::{
    audit::{report::AuditReport, run_audit},
    load::{Load, Report},
    log::{Reader, StartPosition},
};
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

const LOAD_ARGUMENTS: &str = "load --edge-cases --no-wait --json --rate=75 --seconds=3600 \
    --connections=20 --customers=100 --products=100";
const CONFIRMATION_COUNT: usize = 50;
const POLL_TIMEOUT: Duration = Duration::from_millis(20);

/// Orders at a fixed rate, including edge cases. They stop when this is dropped.
pub struct Traffic {
    stop_guard: DropGuard,
    task: JoinHandle<anyhow::Result<Report>>,
}

impl TestEnvironment {
    pub async fn start_traffic(&self) -> anyhow::Result<Traffic> {
        let load = Load::parse_from(LOAD_ARGUMENTS.split(' '));
        load.seed(&self.client).await?;
        let stop = CancellationToken::new();
        Ok(Traffic {
            task: load.start(self.client.clone(), stop.clone()),
            stop_guard: stop.drop_guard(),
        })
    }

    /// Fails unless every guarantee holds and covers every order of `traffic`.
    pub async fn stop_traffic_and_audit(&self, traffic: Traffic) -> anyhow::Result<AuditReport> {
        drop(traffic.stop_guard);
        let accepted = traffic.task.await??.accepted;
        let report = run_audit(&self.client, TIMEOUT, &accepted).await?;
        ensure!(report.holds, "{report}");
        ensure!(
            report.guarantees[0].checked >= accepted.len() as u64,
            "{report}"
        );
        for id in accepted.iter().map(ToString::to_string) {
            let is_exempt = report
                .exceptions
                .iter()
                .any(|exception| exception.starts_with(&id));
            ensure!(!is_exempt, "a fault parked a message of order {id}");
        }
        Ok(report)
    }

    /// Waits until 50 more orders have been confirmed, which shows that the traffic is being processed.
    pub async fn wait_for_confirmations(&self) -> anyhow::Result<()> {
        let open_reader =
            async || Reader::open(self.addresses, &["order-confirmed"], StartPosition::Now);
        let mut reader = wait_until(open_reader).await?;
        let mut count = 0;
        wait_until(async || {
            count += reader
                .poll_messages(POLL_TIMEOUT)
                .take(CONFIRMATION_COUNT)
                .count();
            ensure_that(
                count >= CONFIRMATION_COUNT,
                "orders are not being confirmed",
            )
        })
        .await
    }
}
