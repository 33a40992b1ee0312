//! A subscription turns a topic's messages into inputs for the keys of one state type.

use super::state_type::AnyInput;
use crate::{key::RowKey, rules::Rules};
use chassis_core::{Event, Message, Topic, json};
use jiff::Timestamp;
use serde_json::Value;

/// Returns the key and input that a read model derives from a message, or `None` to skip it.
pub type Projection<R> = fn(&Message) -> Option<(String, <R as Rules>::Input)>;

/// A subscription of state type `R` to event `E`, for [`Service::subscribes`](crate::Service::subscribes).
///
/// [`Service::reacts_to`](crate::Service::reacts_to) is the short form for the default options.
pub struct Subscription<E, R: Rules> {
    to_input: fn(E) -> R::Input,
    get_key: Option<fn(&E) -> String>,
    start: StartPosition,
}

/// Which events a new subscription applies. Earlier ones are consumed and skipped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartPosition {
    /// All that the topic retains.
    Beginning,
    /// Those from the first start of the service with this subscription. That time is stored.
    Now,
    /// Those whose event time is this time or later.
    At(Timestamp),
}

impl<E: Event, R: Rules> Subscription<E, R> {
    /// Passes each event, converted by `to_input`, to the state with the event's own key.
    pub fn new(to_input: fn(E) -> R::Input) -> Self {
        Self {
            to_input,
            get_key: None,
            start: StartPosition::Beginning,
        }
    }

    /// Chooses another key, such as the account of an invoice event.
    ///
    /// Events for one state then come from several partitions, in any order.
    #[doc(alias("rekey", "partition"))]
    pub fn keyed_by(self, get_key: fn(&E) -> String) -> Self {
        Self {
            get_key: Some(get_key),
            ..self
        }
    }

    /// Chooses where the subscription starts. The default is [`StartPosition::Beginning`].
    pub fn starting(self, start: StartPosition) -> Self {
        Self { start, ..self }
    }

    pub(crate) fn erase_type(self) -> AnySubscription {
        let to_input = self.to_input;
        let get_key = self.get_key.unwrap_or(E::key);
        let decode = move |message: &Message| {
            let event: E = json::parse(&message.value)?;
            // The key comes from the body, so a record with no key or a wrong one still finds its state.
            let key = RowKey::new(R::NAMESPACE, &get_key(&event));
            Ok(Some((key, Box::new(to_input(event)) as AnyInput)))
        };
        AnySubscription {
            topic: Topic::of::<E>(),
            namespace: R::NAMESPACE,
            start: self.start,
            decode: Box::new(decode),
            find_key: if self.get_key.is_none() {
                find_key::<E>
            } else {
                |_| None
            },
        }
    }
}

/// Returns `None` for a message that the subscription ignores.
type Decoder = Box<dyn Fn(&Message) -> Result<Option<(RowKey, AnyInput)>, String> + Send + Sync>;

/// A subscription of any type.
pub(crate) struct AnySubscription {
    pub topic: Topic,
    pub namespace: &'static str,
    pub start: StartPosition,
    pub decode: Decoder,
    /// Finds the id of the key that a malformed message blocks.
    pub find_key: fn(&Message) -> Option<String>,
}

impl AnySubscription {
    /// A subscription to whole messages, each under the key that `project` chooses.
    pub fn for_view<R: Rules>(topic: Topic, project: Projection<R>) -> Self {
        let decode = move |message: &Message| {
            let Some((id, input)) = project(message) else {
                return Ok(None);
            };
            Ok(Some((
                RowKey::new(R::NAMESPACE, &id),
                Box::new(input) as AnyInput,
            )))
        };
        Self {
            topic,
            namespace: R::NAMESPACE,
            start: StartPosition::Beginning,
            decode: Box::new(decode),
            find_key: |_| None,
        }
    }
}

/// Prefers a valid key in the body to the record's key.
fn find_key<E: Event>(message: &Message) -> Option<String> {
    let bare = json::strip_prefix(&message.value);
    let unwrapped = json::unwrap_envelope(bare);
    let body: Value =
        serde_json::from_slice(unwrapped.as_deref().unwrap_or(bare)).unwrap_or_default();
    if let Some(key) = E::parse_key(&body[E::KEY_FIELD]) {
        return Some(key);
    }
    if message.key.is_empty() {
        return None;
    }
    let normalized = E::parse_key(&Value::from(message.key.as_str()));
    Some(normalized.unwrap_or_else(|| message.key.clone()))
}
