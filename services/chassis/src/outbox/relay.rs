//! Every committed event is published at least once: its outbox row is deleted only after the broker acknowledges it.
//!
//! Events normally go straight from the commit to the producer. The table is read only for what a dead
//! instance, an outage or a rejection left behind.

use crate::{
    crash,
    observability::{Activity, Readiness},
    store::{FailedEvent, OutboxBatch, PostgresStore, StoreError},
    transport::kafka::{DeliveryError, TrackingProducer, Wire},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    pin::pin,
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

const CLAIM_INTERVAL: Duration = Duration::from_millis(500);
const BACKLOG_CLAIM_INTERVAL: Duration = Duration::from_millis(20);
const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// The most events in memory. During an outage the rest wait in the table.
const MAX_IN_FLIGHT: usize = 20_000;
/// A delivery token is an outbox row's id, followed by this many bits for the event's index in the row.
const INDEX_BITS: u32 = 20;
const OUTBOX_TABLE: &str = "the outbox table in the database";

pub(crate) struct Relay {
    store: PostgresStore,
    readiness: Arc<Readiness>,
    wire: Wire,
    producer: TrackingProducer,
    /// Sends each record in its own request, because a broker rejects a request as a whole. Created when needed.
    isolating_producer: Option<TrackingProducer>,
    in_flight: HashMap<i64, InFlightBatch>,
    /// Acknowledged, and not yet deleted.
    published_ids: Vec<i64>,
}

struct InFlightBatch {
    batch: OutboxBatch,
    unreported_count: usize,
    /// A record failed in an outage, so the row stays as it is and is claimed again.
    is_interrupted: bool,
}

impl Relay {
    pub fn new(
        store: PostgresStore,
        wire: Wire,
        readiness: Arc<Readiness>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            readiness,
            producer: TrackingProducer::new(wire.clone(), &[])?,
            wire,
            isolating_producer: None,
            in_flight: HashMap::new(),
            published_ids: Vec::new(),
        })
    }

    /// Runs until `batches` is closed and everything from it is published.
    pub async fn run(
        mut self,
        mut batches: mpsc::Receiver<OutboxBatch>,
        activity: Arc<Activity>,
    ) -> anyhow::Result<()> {
        let mut next_claim = pin!(activity.sleep_poll_interval(Duration::ZERO));
        let mut report_ticks = interval(REPORT_INTERVAL);
        report_ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_open = true;
        loop {
            let is_busy = !self.in_flight.is_empty() || !self.published_ids.is_empty();
            let in_flight_count: usize = self
                .in_flight
                .values()
                .map(|sent| sent.batch.messages.len())
                .sum();
            let capacity = MAX_IN_FLIGHT.saturating_sub(in_flight_count);
            tokio::select! {
                batch = batches.recv(), if is_open => match batch {
                    Some(batch) if capacity > 0 => self.send_batch(batch)?,
                    Some(_) => {}
                    None => is_open = false,
                },
                () = &mut next_claim, if is_open && capacity > 0 => {
                    let has_claimed = self.claim_expired_rows(capacity).await?;
                    next_claim.set(activity.sleep_poll_interval(if has_claimed { BACKLOG_CLAIM_INTERVAL } else { CLAIM_INTERVAL }));
                }
                _ = report_ticks.tick(), if is_busy => {
                    self.apply_reports();
                    let result = self.finish_reported_rows().await;
                    self.readiness.report(OUTBOX_TABLE, result);
                }
                else => return Ok(()),
            }
        }
    }

    /// Returns whether there were any.
    async fn claim_expired_rows(&mut self, capacity: usize) -> anyhow::Result<bool> {
        let own_ids = self
            .in_flight
            .keys()
            .chain(&self.published_ids)
            .copied()
            .collect();
        let claimed = self.store.claim_outbox_rows(capacity, own_ids).await;
        self.readiness
            .report(OUTBOX_TABLE, claimed.as_ref().map(drop));
        let claimed = claimed.unwrap_or_default();
        let has_claimed = !claimed.is_empty();
        for batch in claimed {
            self.send_batch(batch)?;
        }
        Ok(has_claimed)
    }

    fn send_batch(&mut self, batch: OutboxBatch) -> anyhow::Result<()> {
        // The row may have been claimed while it waited in the channel.
        let Entry::Vacant(slot) = self.in_flight.entry(batch.id) else {
            return Ok(());
        };
        let producer = match (&batch.last_error, &mut self.isolating_producer) {
            (None, _) => &self.producer,
            (Some(_), Some(producer)) => producer,
            (Some(_), absent) => absent.insert(TrackingProducer::new(
                self.wire.clone(),
                &[("batch.num.messages", "1")],
            )?),
        };
        for (index, message) in batch.messages.iter().enumerate() {
            producer.send(message, ((batch.id as usize) << INDEX_BITS) + index);
        }
        slot.insert(InFlightBatch {
            unreported_count: batch.messages.len(),
            is_interrupted: false,
            batch,
        });
        Ok(())
    }

    fn apply_reports(&mut self) {
        let mut reports = self.producer.take_reports();
        reports.extend(
            self.isolating_producer
                .iter_mut()
                .flat_map(TrackingProducer::take_reports),
        );
        for report in reports {
            let Some(sent) = self
                .in_flight
                .get_mut(&((report.token >> INDEX_BITS) as i64))
            else {
                continue;
            };
            sent.unreported_count -= 1;
            match report.result {
                Ok(()) => {}
                Err(DeliveryError::Unavailable(cause)) => {
                    if !std::mem::replace(&mut sent.is_interrupted, true) {
                        tracing::warn!("will publish outbox row {} again: {cause}", sent.batch.id);
                    }
                }
                Err(DeliveryError::Rejected(cause)) => {
                    let message = &sent.batch.messages[report.token % (1 << INDEX_BITS)];
                    let subject = if sent.batch.last_error.is_some() {
                        "the event"
                    } else {
                        "a request with the event"
                    };
                    let error = format!(
                        "Kafka rejects {subject} {} of {}: {cause}",
                        message.id, message.topic
                    );
                    sent.batch.failures.push(FailedEvent::new(message, error));
                }
            }
        }
    }

    /// Deletes the published rows, and gives each failed event a row of its own.
    async fn finish_reported_rows(&mut self) -> Result<(), StoreError> {
        let reported = self
            .in_flight
            .extract_if(|_, sent| sent.unreported_count == 0);
        let batches = reported
            .filter(|(_, sent)| !sent.is_interrupted)
            .map(|(_, sent)| sent.batch);
        let (published, failed): (Vec<_>, Vec<_>) =
            batches.partition(|batch| batch.failures.is_empty());
        self.published_ids
            .extend(published.iter().map(|batch| batch.id));
        if !self.published_ids.is_empty() {
            crash::reach_point("published");
            self.store.delete_outbox_rows(&self.published_ids).await?;
            self.published_ids.clear();
        }
        for batch in failed {
            let error = &batch.failures[0].error;
            if batch.last_error.as_ref() != Some(error) {
                tracing::error!(
                    "cannot publish {} events of outbox row {}: {error}",
                    batch.failures.len(),
                    batch.id
                );
            }
            self.store
                .split_outbox_row(batch.id, &batch.failures, batch.last_error.is_none())
                .await?;
        }
        Ok(())
    }
}
