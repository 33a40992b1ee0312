//! `quadrille replay`: rebuilds what a service derives from the log. It runs no rule that has an effect.

use super::context::Context;
use crate::{
    log::{self, Group, Reader, StartPosition},
    runtime::Action,
    terminal::Progress,
    topology::{self, Addresses, Process},
};
use anyhow::{Context as _, ensure};
use chassis::{
    Message, ReplicaUpdate, ServiceDescriptor, StorageKind, json::parse, store::PostgresStore,
};
use contracts::{Event, MessageRepaired};
use std::time::{Duration, Instant};
use tokio::{sync::mpsc, task::spawn_blocking, time::sleep};

const PAGE_SIZE: usize = 10_000;
const PROGRESS_LOG_INTERVAL: Duration = Duration::from_secs(1);
const LAG_POLL_INTERVAL: Duration = Duration::from_millis(500);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(context: &Context, name: &str) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    let addresses = context.addresses();
    let service = topology::find_service(Process::parse(name)?.component)
        .with_context(|| format!("{name} is not a service, so it cannot be replayed"))?;
    let instances = deployment.resolve_name(service.name)?;
    let started_at = Instant::now();
    match service.storage {
        StorageKind::State if service.replicates.is_empty() => {
            println!("{name} derives nothing from the log: it owns all of its data.");
        }
        StorageKind::State => rebuild_replicas(addresses, service).await?,
        StorageKind::View => {
            deployment.apply_action(Action::Stop, &instances)?;
            // In the other order, an interruption would leave an empty view with its offsets at the end.
            log::rewind_group(addresses, service)?;
            let database = PostgresStore::new(&addresses.database_url(service.name))?;
            database.truncate_view().await?;
        }
        // It rebuilds its open windows from the log whenever it starts.
        StorageKind::None => deployment.apply_action(Action::Stop, &instances)?,
    }
    deployment.start(&instances).await?;
    if service.storage != StorageKind::State {
        wait_until_caught_up(addresses, service).await?;
    }
    println!(
        "{name} is ready, after {:.1} s.",
        started_at.elapsed().as_secs_f64()
    );
    Ok(())
}

/// Locks the table before it reads the end offsets. So this reads every record that the running service has applied,
/// and the service applies all later ones.
async fn rebuild_replicas(
    addresses: Addresses,
    service: &'static ServiceDescriptor,
) -> anyhow::Result<()> {
    let transaction = PostgresStore::new(&addresses.database_url(service.name))?
        .begin_replica_refill()
        .await
        .context("cannot lock the replicas")?;
    let (sender, mut receiver) = mpsc::channel(2 * PAGE_SIZE);
    let reading = spawn_blocking(move || {
        let mut topics = Vec::from_iter(service.replicates.iter().map(|topic| topic.name));
        topics.push(MessageRepaired::TOPIC);
        Reader::open(addresses, &topics, StartPosition::Start)?.read_history(|message| {
            if let Some(row) = build_replica_row(service, &message) {
                // The receiver is gone only if the command is already failing.
                sender.blocking_send(row).ok();
            }
        })
    });
    let mut progress = Progress::new_spinner(PROGRESS_LOG_INTERVAL);
    let mut page = Vec::new();
    let mut record_count = 0;
    while receiver.recv_many(&mut page, PAGE_SIZE).await > 0 {
        record_count += page.len();
        transaction.add(std::mem::take(&mut page)).await?;
        progress.set_message(format!("{record_count} records read"));
    }
    drop(progress);
    reading.await??;
    transaction.commit().await?;
    println!(
        "Rebuilt the replicas of {} from {record_count} records.",
        service.name
    );
    Ok(())
}

/// An invalid record was parked when it was first consumed, so only its repaired version counts.
fn build_replica_row(service: &ServiceDescriptor, message: &Message) -> Option<ReplicaUpdate> {
    if message.topic != MessageRepaired::TOPIC {
        return service.decode_replica(&message.topic, &message.value)?.ok();
    }
    let repaired: MessageRepaired = parse(&message.value).ok()?;
    if repaired.service != service.name {
        return None;
    }
    service
        .decode_replica(&repaired.topic, &repaired.payload.0)?
        .ok()
}

/// Waits until `service` has consumed all records that are in the log now.
async fn wait_until_caught_up(
    addresses: Addresses,
    service: &ServiceDescriptor,
) -> anyhow::Result<()> {
    let group = Group::open(addresses, service)?;
    let end_offsets = group.fetch_offsets()?.ends;
    let mut progress = Progress::new_spinner(PROGRESS_LOG_INTERVAL);
    let mut smallest_lag = i64::MAX;
    let mut decreased_at = Instant::now();
    loop {
        let lag = group.fetch_offsets()?.compute_lag_to(&end_offsets);
        if lag == 0 {
            return Ok(());
        }
        if lag < smallest_lag {
            smallest_lag = lag;
            decreased_at = Instant::now();
        }
        ensure!(
            decreased_at.elapsed() < STALL_TIMEOUT,
            "{} has consumed nothing for {STALL_TIMEOUT:?}: see its log",
            service.name
        );
        progress.set_message(format!("{lag} records remaining"));
        sleep(LAG_POLL_INTERVAL).await;
    }
}
