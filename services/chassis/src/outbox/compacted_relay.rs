//! On a compacted topic, a key's last record must be its newest version.
//!
//! A database lock cannot stop a frozen instance from writing an old version when it resumes. Kafka can:
//! opening the producer fences every earlier one, and rows are read only after that. The lease only keeps
//! instances from fencing each other continuously.

use crate::{
    crash,
    observability::{Activity, Readiness},
    store::PostgresStore,
    transport::kafka::{DeliveryError, FencedProducer, Wire},
};
use std::{sync::Arc, time::Duration};
use tokio::sync::Notify;
use uuid::Uuid;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_EVENTS_PER_TRANSACTION: usize = 5000;

struct CompactedRelay {
    store: PostgresStore,
    wire: Wire,
    holder: String,
    producer: Option<FencedProducer>,
    /// A rejection halves it, until the rejected event is alone in its transaction.
    event_limit: usize,
}

pub(crate) async fn run_compacted_relay(
    store: PostgresStore,
    wire: Wire,
    committed: Arc<Notify>,
    activity: Arc<Activity>,
    readiness: Arc<Readiness>,
) {
    let mut relay = CompactedRelay {
        store,
        wire,
        holder: Uuid::now_v7().to_string(),
        producer: None,
        event_limit: MAX_EVENTS_PER_TRANSACTION,
    };
    loop {
        readiness.report(
            "a publication to a compacted topic",
            relay.publish_due_events().await,
        );
        tokio::select! {
            () = committed.notified() => {}
            () = activity.sleep_poll_interval(POLL_INTERVAL) => {}
        }
    }
}

impl CompactedRelay {
    async fn publish_due_events(&mut self) -> anyhow::Result<()> {
        while self.store.lease_compacted_outbox(&self.holder).await? {
            self.publish_page().await?;
        }
        Ok(())
    }

    async fn publish_page(&mut self) -> anyhow::Result<()> {
        let producer = match self.producer.take() {
            Some(producer) => producer,
            None => FencedProducer::open(self.wire.clone()).await?,
        };
        let messages = self.store.list_compacted_events(self.event_limit).await?;
        crash::reach_point("read-latest");
        match (producer.publish(messages.clone()).await, &messages[..]) {
            (Ok(producer), _) => self.producer = Some(producer),
            (Err(DeliveryError::Rejected(cause)), [message]) => {
                let error = format!("Kafka rejects the event: {cause}");
                return Ok(self
                    .store
                    .fail_compacted_event(&message.topic, &message.key, &message.id, &error)
                    .await?);
            }
            (Err(DeliveryError::Rejected(_)), [_, _, ..]) => {
                self.event_limit = messages.len() / 2;
                return Ok(());
            }
            (Err(error), _) => return Err(error.into()),
        }
        crash::reach_point("published-latest");
        self.event_limit = MAX_EVENTS_PER_TRANSACTION.min(2 * self.event_limit);
        // Kafka compacts only closed segments, and closes one only when a record arrives after its time is up.
        // So an erasure is published again by then, in case nothing else is.
        let republish_delay = self.wire.cluster.get_compaction_interval() + Duration::from_secs(1);
        Ok(self
            .store
            .acknowledge_compacted_events(&messages, republish_delay)
            .await?)
    }
}
