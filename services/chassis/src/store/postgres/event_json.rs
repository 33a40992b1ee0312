//! The `events` column of both outboxes: a JSON array, which the view `unpublished_events` reads.

use chassis_core::{Message, Metadata, json};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;

#[derive(Serialize, Deserialize)]
struct StoredEvent<'a> {
    topic: Cow<'a, str>,
    key: Cow<'a, str>,
    id: Cow<'a, str>,
    time: Timestamp,
    metadata: Cow<'a, Metadata>,
    #[serde(borrow)]
    value: &'a RawValue,
}

/// # Errors
///
/// If a value is not JSON, which an [`Announcement`](chassis_core::Announcement) always is unless it was built by hand.
pub(super) fn encode_events<'a>(
    messages: impl IntoIterator<Item = &'a Message>,
) -> serde_json::Result<String> {
    let mut events = Vec::new();
    for message in messages {
        events.push(StoredEvent {
            topic: message.topic.as_str().into(),
            key: message.key.as_str().into(),
            id: message.id.as_str().into(),
            time: message.time,
            metadata: Cow::Borrowed(&message.metadata),
            value: serde_json::from_slice(&message.value)?,
        });
    }
    serde_json::to_string(&events)
}

/// An event that cannot be read, as an array of its own.
pub(super) struct CorruptEvent {
    pub events: String,
    pub error: String,
}

/// Reads each event separately, so that a corrupt one does not hold back the others.
pub(super) fn decode_events(text: &str) -> Vec<Result<Message, CorruptEvent>> {
    let describe = |events: String, error: serde_json::Error| {
        let cause = json::strip_position(&error);
        let error = format!(
            "the stored event cannot be read: {}",
            json::redact_error(&cause)
        );
        CorruptEvent { events, error }
    };
    let elements: Vec<&RawValue> = match serde_json::from_str(text) {
        Ok(elements) => elements,
        Err(error) => return vec![Err(describe(text.into(), error))],
    };
    let decode = |element: &RawValue| match serde_json::from_str::<StoredEvent>(element.get()) {
        Ok(event) => Ok(Message {
            topic: event.topic.into(),
            key: event.key.into(),
            value: event.value.get().into(),
            id: event.id.into(),
            time: event.time,
            metadata: event.metadata.into_owned(),
        }),
        Err(error) => Err(describe(format!("[{element}]"), error)),
    };
    elements.into_iter().map(decode).collect()
}
