//! What a step of a [`Model`](super::Model) did.

use crate::{
    engine::Attempt,
    rules::{Counter, Halt, Rules},
};
use chassis_core::{Announcement, Event, MessageParked, json};
use serde::de::DeserializeOwned;

/// Everything that one step committed, including the blocked messages and timers that it released.
#[derive(Debug)]
pub struct Outcome<R: Rules> {
    /// The key of the step's input. For a duplicate request, it is the key of the first.
    pub key: String,
    /// The published events, without dead letters.
    pub events: Vec<Announcement>,
    /// The calls of `R` for which an attempt started, including retries.
    pub calls: Vec<R::Call>,
    /// The published dead letters.
    pub dead_letters: Vec<MessageParked>,
    /// Why messages and timers were blocked or dead-lettered, or the results of calls not applied.
    pub halts: Vec<Halt>,
    /// The incremented counters.
    pub counters: Vec<Counter>,
    /// The logged warnings and errors.
    pub warnings: Vec<String>,
    pub(super) result: Option<String>,
}

impl<R: Rules> Outcome<R> {
    pub(super) fn new(key: &str) -> Self {
        Self {
            key: key.into(),
            events: Vec::new(),
            calls: Vec::new(),
            dead_letters: Vec::new(),
            halts: Vec::new(),
            counters: Vec::new(),
            warnings: Vec::new(),
            result: None,
        }
    }

    /// The topics of [`events`](Self::events), in their order.
    pub fn topics(&self) -> Vec<&'static str> {
        self.events.iter().map(|event| event.topic).collect()
    }

    /// The published events of type `E`.
    pub fn parse_events<E: Event>(&self) -> Vec<E> {
        let events = self.events.iter().filter(|event| event.topic == E::TOPIC);
        events
            .map(|event| json::parse(event.json.as_bytes()).expect("an event must read back"))
            .collect()
    }

    /// What a command's decision passed to [`Decision::respond`](crate::Decision::respond).
    ///
    /// # Panics
    ///
    /// If it gave no result, or one that is not a `T`.
    #[track_caller]
    pub fn parse_result<T: DeserializeOwned>(&self) -> T {
        let result = self
            .result
            .as_deref()
            .expect("the decision must call Decision::respond");
        serde_json::from_str(result).expect("the result must have this type")
    }

    /// Whether nothing was published, called or dead-lettered.
    pub fn is_silent(&self) -> bool {
        self.events.is_empty() && self.calls.is_empty() && self.dead_letters.is_empty()
    }

    /// Asserts that the step published exactly `expected`, in that order.
    #[track_caller]
    pub fn then(self, expected: &[Announcement]) -> Self {
        assert_eq!(self.events, expected);
        self
    }
}

/// An attempt of a call that has started and has no result yet.
#[derive(Debug)]
pub struct CallAttempt<R: Rules> {
    /// The key that made the call.
    pub key: String,
    /// What the provider would receive as the idempotency key.
    pub idempotency_key: String,
    /// The call, read back from its stored form.
    pub call: R::Call,
    pub(super) attempt: Attempt,
}
