//! The dead letter queue: a service publishes what it cannot process, and consumes a resolution.

use crate::{event, message::Message};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use uuid::Uuid;

/// The `topic` of a dead letter that is an external call.
pub const REFUSED_CALL: &str = "refused-call";
/// The `topic` of a dead letter that is a timer.
pub const FAILED_TIMER: &str = "failed-timer";

const MAX_CAUSE_CHARS: usize = 500;

/// A service could not process a message, a call or a timer, and keeps it until it is resolved.
#[doc(alias = "dead letter")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MessageParked {
    /// Identifies the dead letter across its attempts.
    pub id: Uuid,
    /// 1 at first, and one more each time that a resolution fails.
    pub attempt: u32,
    /// The service that parked it.
    pub service: String,
    /// The message's topic, `refused-call` or `failed-timer`.
    pub topic: String,
    /// The key whose later messages are blocked.
    pub key: String,
    /// Why it could not be processed.
    pub cause: String,
    /// The message's bytes in base64, or a summary of the call. Empty if it has personal data.
    pub payload: Payload,
    /// Which resolutions the service accepts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolutions: Option<Resolutions>,
}
event!(MessageParked, "message-parked", Envelope, key = id);

/// Which resolutions a dead letter accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resolutions {
    /// It may be retried unchanged.
    pub retry: bool,
    /// It may be retried with another payload.
    pub edit: bool,
    /// It may be dropped.
    pub discard: bool,
    /// It is a call whose outcome is unknown, and an operator may record that outcome.
    pub record_outcome: bool,
}

/// A dead letter is to be processed again by the service that parked it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MessageRepaired {
    /// The dead letter's id.
    pub id: Uuid,
    /// The attempt that this resolves.
    pub attempt: u32,
    /// The service that parked it.
    pub service: String,
    /// The dead letter's topic.
    pub topic: String,
    /// The dead letter's key.
    pub key: String,
    /// The replacement in base64. If it is empty, the stored message is retried unchanged.
    pub payload: Payload,
    /// For a call: what its provider says happened. The call is then not made again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<CallOutcome>,
}
event!(MessageRepaired, "message-repaired", Envelope, key = id);

/// What a provider's own records say about a call whose response was lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallOutcome {
    /// Whether the provider executed the call.
    pub took_effect: bool,
    /// The provider's id for what it did, such as the id of a charge.
    pub reference: Option<String>,
}

/// An operator decided that a dead letter is to have no effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MessageDiscarded {
    /// The dead letter's id.
    pub id: Uuid,
    /// The attempt that this resolves.
    pub attempt: u32,
    /// The service that parked it.
    pub service: String,
    /// The dead letter's key.
    pub key: String,
}
event!(MessageDiscarded, "message-discarded", History, key = id);

impl MessageParked {
    /// The first attempt of a dead letter for `message`, under the message's own key.
    pub fn new(service: &str, message: &Message, cause: &str, resolutions: Resolutions) -> Self {
        // Only a compressed record can be larger, and the broker would reject its envelope.
        let length = message.value.len().min(Payload::MAX);
        Self {
            id: Uuid::now_v7(),
            attempt: 1,
            service: service.into(),
            topic: message.topic.clone(),
            key: message.key.clone(),
            cause: Self::sanitize_cause(cause),
            payload: Payload(message.value[..length].to_vec()),
            resolutions: Some(resolutions),
        }
    }

    /// Truncates `cause` and removes its control characters, so that it is safe to store and log.
    pub fn sanitize_cause(cause: &str) -> String {
        let printable = cause.chars().filter(|character| !character.is_control());
        printable.take(MAX_CAUSE_CHARS).collect()
    }
}

/// A message's bytes, in base64.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
pub struct Payload(#[schemars(with = "String")] pub Vec<u8>);

impl Payload {
    /// The most bytes that a dead letter carries: slightly more than an ordinary topic accepts.
    pub const MAX: usize = 1_100_000;
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
        Ok(Self(bytes))
    }
}
