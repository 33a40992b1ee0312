//! Turns any message at all into inputs. One that cannot be read becomes an input that dead-letters it.

use super::input::{BatchInput, Content, Delivery, Resolution, ResolutionAction};
use crate::{
    descriptor::ReplicaUpdate,
    key::{RowKey, split_key},
    rules::Halt,
    store::{DeadLetterRef, Store, StoreError},
    wiring::{AnySubscription, StartPosition, Wiring},
};
use chassis_core::{
    Event, FAILED_TIMER, Message, MessageDiscarded, MessageRepaired, json, sanitize_label,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

/// The value of a message on the pseudo-topic [`FAILED_TIMER`].
#[derive(Serialize, Deserialize)]
pub(super) struct FailedTimer {
    pub name: String,
    pub due_at: Timestamp,
}

pub(crate) struct Decoder {
    wiring: Arc<Wiring>,
    /// For each subscription, the event time before which messages are skipped.
    start_times: Vec<Timestamp>,
}

impl Decoder {
    pub async fn new(
        wiring: Arc<Wiring>,
        store: &dyn Store,
        now: Timestamp,
    ) -> Result<Self, StoreError> {
        let mut start_times = Vec::new();
        for subscription in &wiring.subscriptions {
            start_times.push(match subscription.start {
                StartPosition::Beginning => Timestamp::MIN,
                StartPosition::At(time) => time,
                StartPosition::Now => {
                    let name = RowKey::new(subscription.namespace, subscription.topic.name);
                    store.get_start_time(name.as_str(), now).await?
                }
            });
        }
        Ok(Self {
            wiring,
            start_times,
        })
    }

    /// Appends one input for the topic's replica, and one for each of its subscriptions.
    pub fn decode(&self, message: Message, inputs: &mut Vec<BatchInput>) {
        let message = Arc::new(message);
        let mut is_subscribed = false;
        let mut is_invalid = false;
        for (subscription, start_time) in self.wiring.subscriptions.iter().zip(&self.start_times) {
            if subscription.topic.name != message.topic {
                continue;
            }
            is_subscribed = true;
            if message.time >= *start_time
                && let Some(delivery) = decode_subscribed(subscription, &message)
            {
                is_invalid |= matches!(delivery.content, Content::Invalid(_));
                inputs.push(BatchInput::Message(delivery));
            }
        }
        let decoded = match decode_replica(&self.wiring, &message) {
            Some(update) => update.map(|update| Some(BatchInput::ReplicaUpdate(update))),
            None if is_subscribed => Ok(None),
            None => self.decode_resolution(&message),
        };
        match decoded {
            Ok(input) => inputs.extend(input),
            // It is already dead-lettered, and its retry also updates the replica.
            Err(_) if is_invalid => {}
            Err(cause) => {
                let key = RowKey::new(self.wiring.state_types[0].namespace, &message.id);
                inputs.push(BatchInput::Message(Delivery::new(
                    key,
                    message,
                    Content::Invalid(cause),
                )));
            }
        }
    }

    /// Returns `None` for another service's dead letter.
    fn decode_resolution(&self, message: &Message) -> Result<Option<BatchInput>, String> {
        let (service, key, dead_letter, action) = match message.topic.as_str() {
            MessageRepaired::TOPIC => {
                let repaired: MessageRepaired = json::parse(&message.value)?;
                let action = match repaired.outcome {
                    Some(outcome) => ResolutionAction::RecordOutcome(outcome),
                    None => ResolutionAction::Retry {
                        topic: sanitize_label(repaired.topic.as_bytes()),
                        value: repaired.payload.0,
                    },
                };
                let dead_letter = DeadLetterRef {
                    id: repaired.id,
                    attempt: repaired.attempt,
                };
                (repaired.service, repaired.key, dead_letter, action)
            }
            MessageDiscarded::TOPIC => {
                let discarded: MessageDiscarded = json::parse(&message.value)?;
                let dead_letter = DeadLetterRef {
                    id: discarded.id,
                    attempt: discarded.attempt,
                };
                (
                    discarded.service,
                    discarded.key,
                    dead_letter,
                    ResolutionAction::Discard,
                )
            }
            _ => return Err(NOT_SUBSCRIBED.into()),
        };
        if service != self.wiring.descriptor.name {
            return Ok(None);
        }
        let (namespace, id) = split_key(&key);
        let mut metadata = message.metadata.clone();
        metadata.causation_id.clone_from(&message.id);
        Ok(Some(BatchInput::Resolution(Resolution {
            key: RowKey::new(&namespace.replace('\0', ""), id),
            dead_letter,
            action,
            metadata: Arc::new(metadata),
        })))
    }
}

const NOT_SUBSCRIBED: &str = "the service does not subscribe to this topic";

fn decode_subscribed(subscription: &AnySubscription, message: &Arc<Message>) -> Option<Delivery> {
    let decoded =
        catch_panic(|| (subscription.decode)(message)).unwrap_or_else(|halt| Err(halt.to_string()));
    let (key, content) = match decoded {
        Ok(decoded) => decoded.map(|(key, input)| (key, Content::Input(input)))?,
        Err(cause) => {
            // A message that names no key blocks only its own id.
            let id = (subscription.find_key)(message);
            let key = RowKey::new(subscription.namespace, id.as_ref().unwrap_or(&message.id));
            (key, Content::Invalid(cause))
        }
    };
    Some(Delivery::new(key, message.clone(), content))
}

pub(super) fn decode_replica(
    wiring: &Wiring,
    message: &Message,
) -> Option<Result<ReplicaUpdate, String>> {
    let decode = || {
        wiring
            .descriptor
            .decode_replica(&message.topic, &message.value)
    };
    catch_panic(decode).unwrap_or_else(|halt| Some(Err(halt.to_string())))
}

/// Decodes a message from the queue of `key` again. An edit, or a new release, may give it another key.
pub(super) fn decode_blocked(wiring: &Wiring, key: &RowKey, message: Message) -> Delivery {
    let message = Arc::new(message);
    let mut subscriptions = wiring.subscriptions.iter();
    let subscription = subscriptions.find(|subscription| {
        subscription.topic.name == message.topic && subscription.namespace == key.namespace()
    });
    let content = if let Some(subscription) = subscription {
        match decode_subscribed(subscription, &message) {
            Some(Delivery {
                content: Content::Invalid(cause),
                ..
            }) => Content::Invalid(cause),
            Some(delivery) => return delivery,
            None => Content::Ignored,
        }
    } else if message.topic == FAILED_TIMER {
        json::parse(&message.value).map_or_else(Content::Invalid, |timer: FailedTimer| {
            Content::Timer(timer.name)
        })
    } else {
        match decode_replica(wiring, &message) {
            Some(Ok(_)) => Content::Ignored,
            Some(Err(cause)) => Content::Invalid(cause),
            None => Content::Invalid(NOT_SUBSCRIBED.into()),
        }
    };
    Delivery::new(key.clone(), message, content)
}

/// Runs a service's own code, and reports its panic as a [`Halt::Bug`].
pub(super) fn catch_panic<T>(run: impl FnOnce() -> T) -> Result<T, Halt> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(panic.downcast_ref::<&str>().copied());
        Halt::Bug(format!(
            "the service's code panicked: {}",
            text.unwrap_or_default()
        ))
    })
}
