//! Message encoding 1: these fields in this order, in postcard's wire format.
//!
//! The SQLite log uses it, and so did every table in storage format 1. It must never change.

use chassis_core::{Message, Metadata, Trace};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct BinaryMessage<'a> {
    topic: &'a str,
    key: &'a str,
    #[serde(with = "serde_bytes")]
    value: &'a [u8],
    id: &'a str,
    time_millis: i64,
    metadata: BinaryMetadata<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct BinaryMetadata<'a> {
    trace_id: u128,
    span_id: u64,
    sampled: bool,
    correlation_id: &'a str,
    causation_id: &'a str,
}

pub(super) fn decode_messages(bytes: &[u8]) -> anyhow::Result<Vec<Message>> {
    let messages: Vec<BinaryMessage> = postcard::from_bytes(bytes)?;
    Ok(messages.into_iter().map(Message::from).collect())
}

#[cfg(feature = "sqlite")]
pub(super) fn encode_messages(messages: &[&Message]) -> Vec<u8> {
    let messages: Vec<BinaryMessage> = messages.iter().map(|message| (*message).into()).collect();
    let mut bytes = Vec::new();
    postcard::to_extend(&messages, &mut bytes).expect("a vector accepts any number of bytes");
    bytes
}

pub(super) fn convert_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

impl<'a> From<&'a Message> for BinaryMessage<'a> {
    fn from(message: &'a Message) -> Self {
        let trace = message.metadata.trace;
        Self {
            topic: &message.topic,
            key: &message.key,
            value: &message.value,
            id: &message.id,
            time_millis: message.time.as_millisecond(),
            metadata: BinaryMetadata {
                trace_id: trace.trace_id,
                span_id: trace.span_id,
                sampled: trace.sampled,
                correlation_id: &message.metadata.correlation_id,
                causation_id: &message.metadata.causation_id,
            },
        }
    }
}

impl From<BinaryMessage<'_>> for Message {
    fn from(message: BinaryMessage<'_>) -> Self {
        Self {
            topic: message.topic.into(),
            key: message.key.into(),
            value: message.value.into(),
            id: message.id.into(),
            time: convert_millis(message.time_millis),
            metadata: message.metadata.into(),
        }
    }
}

impl From<BinaryMetadata<'_>> for Metadata {
    fn from(metadata: BinaryMetadata<'_>) -> Self {
        Self {
            trace: Trace {
                trace_id: metadata.trace_id,
                span_id: metadata.span_id,
                sampled: metadata.sampled,
            },
            correlation_id: metadata.correlation_id.into(),
            causation_id: metadata.causation_id.into(),
        }
    }
}

#[cfg(feature = "sqlite")]
#[test]
fn a_message_is_encoded_as_in_every_release() {
    let stored = b"\x01\x01t\x01k\x02{}\x01i\xD8\x04\x80\x01\x02\x01\x01c\x00";
    let message = &decode_messages(stored).unwrap()[0];
    assert_eq!(message.value, b"{}");
    assert_eq!(message.time.as_millisecond(), 300);
    assert_eq!(message.metadata.correlation_id, "c");
    assert_eq!(
        message.metadata.trace.to_string(),
        format!("00-{:032x}-{:016x}-01", 128, 2)
    );
    assert_eq!(encode_messages(&[message]), stored);
}
