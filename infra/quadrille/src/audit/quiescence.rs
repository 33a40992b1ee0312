//! Waits until no service has consumer lag, unpublished events, pending calls or pending deadlines.

use super::sources::{ServiceStore, list_audited_services, open_store};
use crate::{log, terminal::Progress, topology::Addresses};
use anyhow::Context;
use chassis::ServiceDescriptor;
use futures_util::future::try_join_all;
use std::time::{Duration, Instant};
use tokio::task::spawn_blocking;

/// Services are not queried atomically, so one poll can miss work that moves from one to another.
const REQUIRED_IDLE_POLLS: u32 = 2;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Each poll takes CPU time from the services, so a large backlog is polled less often.
const LARGE_BACKLOG: i64 = 2000;
const LARGE_BACKLOG_POLL_INTERVAL: Duration = Duration::from_secs(3);
const PROGRESS_LOG_INTERVAL: Duration = Duration::from_secs(5);

/// The work that the services have not finished.
#[derive(Default)]
struct Backlog {
    stores: Vec<ServiceStore>,
    item_count: i64,
    descriptions: Vec<String>,
}

/// Waits for as long as the backlog decreases, and returns the stores of the services.
///
/// If the backlog does not decrease for `timeout`, the error describes it.
pub async fn wait_for_quiescence(
    addresses: Addresses,
    timeout: Duration,
) -> Result<Vec<ServiceStore>, Vec<String>> {
    let mut progress = Progress::new_spinner(PROGRESS_LOG_INTERVAL);
    let mut smallest_count = i64::MAX;
    let mut decreased_at = Instant::now();
    let mut idle_polls = 0;
    loop {
        let mut interval = POLL_INTERVAL;
        let outstanding = match measure_backlog(addresses).await {
            Ok(backlog) if backlog.item_count == 0 => {
                idle_polls += 1;
                if idle_polls == REQUIRED_IDLE_POLLS {
                    return Ok(backlog.stores);
                }
                Vec::new()
            }
            Ok(backlog) => {
                if backlog.item_count < smallest_count {
                    smallest_count = backlog.item_count;
                    decreased_at = Instant::now();
                }
                if backlog.item_count >= LARGE_BACKLOG {
                    interval = LARGE_BACKLOG_POLL_INTERVAL;
                }
                backlog.descriptions
            }
            Err(error) => vec![format!("{error:#}")],
        };
        if !outstanding.is_empty() {
            idle_polls = 0;
            if decreased_at.elapsed() > timeout {
                return Err(outstanding);
            }
            progress.set_message(format!(
                "Waiting for quiescence: {}",
                outstanding.join("; ")
            ));
        }
        tokio::time::sleep(interval).await;
    }
}

pub async fn is_idle(addresses: Addresses) -> anyhow::Result<bool> {
    Ok(measure_backlog(addresses).await?.item_count == 0)
}

async fn measure_backlog(addresses: Addresses) -> anyhow::Result<Backlog> {
    let measurements = list_audited_services().map(|service| measure_service(addresses, service));
    let mut total = Backlog::default();
    for backlog in try_join_all(measurements).await? {
        total.stores.extend(backlog.stores);
        total.item_count += backlog.item_count;
        total.descriptions.extend(backlog.descriptions);
    }
    Ok(total)
}

async fn measure_service(
    addresses: Addresses,
    service: &'static ServiceDescriptor,
) -> anyhow::Result<Backlog> {
    let mut backlog = Backlog::default();
    let Some(store) = open_store(addresses, service.name).await? else {
        return Ok(backlog);
    };
    let lag = spawn_blocking(move || log::compute_lag(addresses, service))
        .await?
        .context("Kafka does not respond")?;
    let stored = store.count_backlog().await?;
    let counts = [
        (lag, "events to read"),
        (stored.unpublished_events, "events to publish"),
        (
            stored.retrying_keys,
            "keys with a call that is being retried",
        ),
        (
            stored.calling_keys - stored.retrying_keys,
            "keys with a call in flight",
        ),
        (stored.pending_keys, "keys waiting for a deadline"),
        (
            stored.due_keys,
            "keys with a due timer or a missing replica",
        ),
    ];
    for (count, unit) in counts {
        if count > 0 {
            backlog.item_count += count;
            backlog
                .descriptions
                .push(format!("{} has {count} {unit}", service.name));
        }
    }
    backlog.stores.push(ServiceStore {
        service: service.name,
        store,
    });
    Ok(backlog)
}
