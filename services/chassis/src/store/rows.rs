//! What a batch reads and writes, in its stored form.

use super::work::{DeadLetterRef, Schedule, Work};
use crate::{key::RowKey, rules::ReplicaRow};
use chassis_core::{Message, json};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};

/// The rows to load. The sets are sorted, so instances lock rows in the same order.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LoadRequest {
    pub states: BTreeSet<RowKey>,
    /// Whether to lock the `states`. Without locks, a large batch could lose every conflict.
    pub locks_states: bool,
    pub shared: BTreeSet<RowKey>,
    pub replicas: BTreeSet<String>,
    pub idempotency_ids: BTreeSet<String>,
    /// The keys of which to load the first blocked messages.
    pub queues: BTreeSet<RowKey>,
}

impl LoadRequest {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
            && self.shared.is_empty()
            && self.replicas.is_empty()
            && self.idempotency_ids.is_empty()
            && self.queues.is_empty()
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct LoadedRows {
    pub states: Vec<StateRow>,
    pub shared: Vec<(RowKey, String)>,
    pub replicas: Vec<(String, ReplicaRow)>,
    pub idempotency_records: Vec<IdempotencyRecord>,
    /// Each key's messages are in the order of their positions.
    pub blocked_messages: Vec<(RowKey, BlockedMessage)>,
}

/// A row of the `state` table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StateRow {
    pub key: RowKey,
    /// In an update, one more than the version that it replaces.
    pub version: i64,
    pub state: Option<String>,
    /// [`Work`] as JSON.
    pub work: Option<String>,
    pub owner: Option<String>,
    pub status: Option<String>,
    pub blocked_count: i32,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StateWrite {
    pub row: StateRow,
    pub schedule: Schedule,
}

/// A row of the `blocked_messages` table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BlockedMessage {
    pub position: i64,
    pub message: Message,
    /// Set once the message has been dead-lettered, and kept while it is retried.
    pub dead_letter: Option<DeadLetterRef>,
    pub is_parked: bool,
    /// Why it is parked or waiting. `None` for a message behind another.
    pub cause: Option<String>,
}

/// What an `Idempotency-Key` was used for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IdempotencyRecord {
    pub id: String,
    pub request_hash: String,
    pub key: RowKey,
    pub result: Option<String>,
}

#[derive(Debug)]
pub(crate) struct SharedChange {
    /// If not, the write is an insert, which conflicts with another instance's.
    pub is_stored: bool,
    /// `None` deletes the row.
    pub value: Option<String>,
}

#[derive(Debug)]
pub(crate) struct CompactedEvent {
    pub message: Message,
    pub is_erasure: bool,
}

/// Everything that one batch commits.
#[derive(Debug, Default)]
pub(crate) struct ChangeSet {
    pub now: Timestamp,
    pub inserted_states: Vec<StateWrite>,
    pub updated_states: Vec<StateWrite>,
    /// Each with the version that was read.
    pub deleted_states: Vec<(RowKey, i64)>,
    pub shared: BTreeMap<RowKey, SharedChange>,
    /// Each is written only if it is newer than the stored row.
    pub replicas: BTreeMap<String, ReplicaRow>,
    /// By key and position. `None` deletes the row.
    pub blocked_messages: BTreeMap<(RowKey, i64), Option<BlockedMessage>>,
    pub idempotency_records: BTreeMap<String, IdempotencyRecord>,
    /// Whether personal data was removed from a pending call.
    pub has_erased_calls: bool,
    pub events: Vec<Message>,
    /// The newest event for each compacted topic and key.
    pub compacted_events: BTreeMap<(String, String), CompactedEvent>,
}

pub(crate) fn serialize_work(work: &Work) -> Option<String> {
    (!work.is_empty()).then(|| json::to_string(work))
}
