//! A message as a transport carries it, independent of its event type.

use crate::{event::Event, json, trace::Trace};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const MAX_LABEL_BYTES: usize = 200;

/// One record of a topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The topic's name.
    pub topic: String,
    /// The record's key. Empty if it has none.
    pub key: String,
    /// The event as JSON, possibly after a schema id. Read it with [`json::parse`].
    pub value: Vec<u8>,
    /// The same on every duplicate delivery.
    pub id: String,
    /// When the event happened.
    pub time: Timestamp,
    /// What caused it.
    pub metadata: Metadata,
}

/// What caused a message, a call or a timer. It is stored with each, so it survives a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// The trace to which it belongs.
    pub trace: Trace,
    /// Shared by everything that follows from one request: the key of that request.
    pub correlation_id: String,
    /// The id of the event that directly caused it, or the key of the request that did.
    pub causation_id: String,
}

/// An event that a decision publishes, already serialized.
#[derive(Clone, Debug, PartialEq)]
pub struct Announcement {
    /// The event's topic.
    pub topic: &'static str,
    /// The event's key.
    pub key: String,
    /// The event as JSON.
    pub json: String,
    /// See [`Event::is_erasure`].
    pub is_erasure: bool,
}

impl Announcement {
    /// Serializes `event`.
    pub fn of<E: Event>(event: &E) -> Self {
        Self {
            topic: E::TOPIC,
            key: event.key(),
            json: json::to_string(event),
            is_erasure: event.is_erasure(),
        }
    }
}

impl Message {
    /// Wraps `event` in a message with a new id.
    pub fn new(event: Announcement, time: Timestamp, metadata: Metadata) -> Self {
        Self {
            topic: event.topic.into(),
            key: event.key,
            value: event.json.into(),
            id: Uuid::now_v7().to_string(),
            time,
            metadata,
        }
    }
}

/// Converts an external key or header to text that is safe to store and log.
///
/// Anything that is long, is not UTF-8 or has control characters is replaced by its [`hash`].
pub fn sanitize_label(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if text.len() <= MAX_LABEL_BYTES && !text.contains(char::is_control) => {
            text.to_owned()
        }
        _ => hash(bytes).to_string(),
    }
}

/// A hash of `bytes` that is the same in every release, because it is stored.
pub fn hash(bytes: &[u8]) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, bytes)
}
