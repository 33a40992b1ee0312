//! An event's type determines its topic and its key, so neither can be mistyped.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
pub use serde_json::Value as KeyValue;

/// A fact in the past tense, with a topic of its own. Implement it with [`event!`](crate::event!).
pub trait Event: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// The name of the topic.
    const TOPIC: &'static str;
    /// How the topic retains its records.
    const KIND: TopicKind;
    /// The JSON field that holds the key. It identifies the key that a malformed record blocks.
    const KEY_FIELD: &'static str = "";
    /// Whether the event has personal data, which must not be copied into a dead letter.
    const HAS_PERSONAL_DATA: bool = false;

    /// The record's key. Events with one key share a partition and, by default, a state.
    fn key(&self) -> String;

    /// Converts a JSON value to the form that [`key`](Self::key) returns, if it is a valid key.
    fn parse_key(value: &KeyValue) -> Option<String> {
        value.as_str().map(String::from)
    }

    /// Whether this event erases the personal data of earlier events with its key.
    fn is_erasure(&self) -> bool {
        false
    }
}

/// An event that carries a whole entity, from which other services keep a replica.
#[doc(alias = "event-carried state transfer")]
pub trait Entity: Event {
    /// The entity's name in error messages and replica keys, such as `account`.
    const NOUN: &'static str;

    /// Increases with every change. A replica keeps the highest version.
    fn version(&self) -> u64;
}

/// How a topic retains its records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TopicKind {
    /// Retains every record.
    History,
    /// Retains each key's newest record.
    Compacted,
    /// Retains every record, and accepts one that wraps the largest record of any other topic.
    Envelope,
    /// Internal to one service. Retains its records for two weeks.
    Private,
}

/// Parses `value` as the type of the field that `_get_field` selects.
pub fn parse_key_field<E, K: DeserializeOwned + ToString>(
    value: &KeyValue,
    _get_field: fn(&E) -> &K,
) -> Option<String> {
    K::deserialize(value).ok().map(|key| key.to_string())
}

/// Implements [`Event`] from a topic name, a [`TopicKind`] and the field that is the key.
///
/// ```
/// use chassis_core::{Event, event};
///
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// struct AccountUpdated {
///     account_id: String,
///     email: Option<String>,
/// }
/// event!(AccountUpdated, "account-updated", Compacted, key = account_id,
///     is_erasure = |account| account.email.is_none());
///
/// let erased = AccountUpdated { account_id: "a1".into(), email: None };
/// assert_eq!(erased.key(), "a1");
/// assert!(erased.is_erasure() && AccountUpdated::HAS_PERSONAL_DATA);
/// ```
///
/// `is_erasure` is optional. Giving it also declares that the event has personal data.
#[macro_export]
macro_rules! event {
    ($event:ty, $topic:literal, $kind:ident, key = $key:ident $(, is_erasure = $is_erasure:expr)? $(,)?) => {
        impl $crate::Event for $event {
            const TOPIC: &'static str = $topic;
            const KIND: $crate::TopicKind = $crate::TopicKind::$kind;
            const KEY_FIELD: &'static str = stringify!($key);

            fn key(&self) -> String {
                self.$key.to_string()
            }

            fn parse_key(value: &$crate::KeyValue) -> Option<String> {
                $crate::parse_key_field(value, |event: &Self| &event.$key)
            }

            $(
                const HAS_PERSONAL_DATA: bool = true;

                fn is_erasure(&self) -> bool {
                    let is_erasure: fn(&Self) -> bool = $is_erasure;
                    is_erasure(self)
                }
            )?
        }
    };
}
