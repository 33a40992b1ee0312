//! The relays that publish PostgreSQL's two outboxes to Kafka, at least once.

mod compacted_relay;
mod relay;

pub(crate) use compacted_relay::run_compacted_relay;
pub(crate) use relay::Relay;

use crate::{
    store::OutboxBatch,
    transport::{CommittedEvents, Publisher},
};
use std::sync::Arc;
use tokio::sync::{Notify, mpsc};

/// Hands committed events to the relays within the process. `NOTIFY` would serialize all commits on one lock.
pub(crate) struct RelayNotifier {
    pub batches: mpsc::Sender<OutboxBatch>,
    pub compacted: Arc<Notify>,
}

impl Publisher for RelayNotifier {
    fn publish(&self, committed: CommittedEvents) {
        if let Some(id) = committed.outbox_id {
            let batch = OutboxBatch {
                id,
                messages: committed.events,
                failures: Vec::new(),
                last_error: None,
            };
            // If the channel is full, the relay finds the row in the table.
            self.batches.try_send(batch).ok();
        }
        if committed.has_compacted_events {
            self.compacted.notify_one();
        }
    }
}
