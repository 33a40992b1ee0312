//! Waits for quiescence, collects evidence from independent sources, and checks the nine guarantees.
//!
//! The audit is outside the system. It is the only code that reads the databases of all services.

mod collectors;
pub mod evidence;
mod guarantees;
mod quiescence;
pub mod report;
mod sources;

pub use collectors::collect_database;
pub use guarantees::check_guarantees;
pub use quiescence::wait_for_quiescence;
pub use sources::open_store;

use crate::{client::Client, log, topology::Addresses};
use chassis::transport::Offsets;
use contracts::OrderId;
use evidence::Evidence;
use report::AuditReport;
use sources::{ServiceStore, open_log};
use std::time::Duration;
use tokio::task::spawn_blocking;

const MAX_COLLECTION_ATTEMPTS: usize = 3;
/// The number of a subject's latest events that a violation shows.
const MAX_HISTORY_LINES: usize = 20;

/// Audits the system. `accepted_orders` are orders for which the caller itself received a 2xx response.
///
/// The report lists outstanding work, and no guarantees, if that work does not decrease for `timeout`.
pub async fn run_audit(
    client: &Client,
    timeout: Duration,
    accepted_orders: &[OrderId],
) -> anyhow::Result<AuditReport> {
    let addresses = client.addresses;
    for _ in 0..MAX_COLLECTION_ATTEMPTS {
        let stores = match wait_for_quiescence(addresses, timeout).await {
            Ok(stores) => stores,
            Err(outstanding) => return Ok(AuditReport::from_outstanding(outstanding)),
        };
        let Some(mut evidence) = collect_consistent_evidence(client, &stores).await? else {
            continue;
        };
        for &id in accepted_orders {
            evidence.order(id).accepted = true;
        }
        let report = check_guarantees(&evidence);
        return spawn_blocking(move || add_histories(addresses, report)).await?;
    }
    let outstanding = vec!["new events keep arriving".into()];
    Ok(AuditReport::from_outstanding(outstanding))
}

/// The sources are read one after another, so this returns `None` if the system was active in the meantime.
async fn collect_consistent_evidence(
    client: &Client,
    stores: &[ServiceStore],
) -> anyhow::Result<Option<Evidence>> {
    let addresses = client.addresses;
    let offsets_before = get_end_offsets(addresses).await?;
    if !quiescence::is_idle(addresses).await? {
        return Ok(None);
    }
    let evidence = collectors::collect_evidence(client, stores).await?;
    let is_unchanged = quiescence::is_idle(addresses).await?
        && get_end_offsets(addresses).await? == offsets_before;
    Ok(is_unchanged.then_some(evidence))
}

async fn get_end_offsets(addresses: Addresses) -> anyhow::Result<Offsets> {
    spawn_blocking(move || Ok(open_log(addresses)?.into_end_offsets())).await?
}

/// Adds each violated subject's events. It reads the log again, so that the first pass need not keep any event.
fn add_histories(addresses: Addresses, mut report: AuditReport) -> anyhow::Result<AuditReport> {
    if report.holds {
        return Ok(report);
    }
    let mut violations: Vec<_> = report
        .guarantees
        .iter_mut()
        .flat_map(|guarantee| &mut guarantee.violations)
        .collect();
    open_log(addresses)?.read_history(|message| {
        for violation in &mut violations {
            if violation.subject == message.key {
                // Each line begins with its time, so this sorts chronologically.
                violation.history.push(log::format_event(&message));
                violation.history.sort();
                if violation.history.len() > MAX_HISTORY_LINES {
                    violation.history.remove(0);
                }
            }
        }
    })?;
    Ok(report)
}
