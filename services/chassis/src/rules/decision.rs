//! A decision is data. All of it is committed in one transaction, or none of it is.

use super::{
    Rules,
    rows::{AnySharedRow, SharedRow},
};
use crate::key::RowKey;
use chassis_core::{Announcement, Event, json};
use serde::Serialize;
use std::sync::Arc;

/// What a rule decided. Begin with [`to`](Self::to), [`stay`](Self::stay) or [`delete`](Self::delete).
#[derive(Debug)]
#[must_use]
pub struct Decision<R: Rules> {
    /// The new state, if it changes.
    pub state: Option<R>,
    /// Whether the state is deleted.
    pub is_deleted: bool,
    /// The shared rows to write.
    pub shared: Vec<SharedWrite>,
    /// The events to publish.
    pub events: Vec<Announcement>,
    /// The external calls to make.
    pub calls: Vec<R::Call>,
    /// The counters to increment.
    pub counters: Vec<Counter>,
    /// The warnings to log.
    pub warnings: Vec<String>,
    /// The result of a command, as JSON.
    pub result: Option<String>,
}

/// A write or a deletion of one [`SharedRow`].
#[derive(Debug)]
pub struct SharedWrite {
    pub(crate) key: RowKey,
    pub(crate) row: Option<Arc<dyn AnySharedRow>>,
}

/// A service's own Prometheus counter. Declare it with [`Service::counts`](crate::Service::counts).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    /// The metric's name, without the prefix and without `_total`.
    pub name: &'static str,
    /// The metric's description.
    pub help: &'static str,
    /// A label's name and value. Both are static, so the number of series is bounded.
    pub label: Option<(&'static str, &'static str)>,
}

impl Counter {
    /// A counter with no label.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            label: None,
        }
    }

    /// The series of this counter in which the label `name` has `value`.
    pub const fn with_label(self, name: &'static str, value: &'static str) -> Self {
        Self {
            label: Some((name, value)),
            ..self
        }
    }
}

impl<R: Rules> Decision<R> {
    /// Leaves the state unchanged.
    pub fn stay() -> Self {
        Self {
            state: None,
            is_deleted: false,
            shared: Vec::new(),
            events: Vec::new(),
            calls: Vec::new(),
            counters: Vec::new(),
            warnings: Vec::new(),
            result: None,
        }
    }

    /// Moves to `state`.
    #[doc(alias = "transition")]
    pub fn to(state: R) -> Self {
        Self {
            state: Some(state),
            ..Self::stay()
        }
    }

    /// Deletes the state and cancels its timers. Pending calls continue.
    ///
    /// The key is then new again, so it no longer recognizes a duplicate of an earlier event.
    pub fn delete() -> Self {
        Self {
            is_deleted: true,
            ..Self::stay()
        }
    }

    /// Publishes `event` through the transactional outbox. The service must
    /// [declare](crate::Service::announces) its type.
    #[doc(alias("publish", "emit", "outbox"))]
    pub fn announce(mut self, event: impl Event) -> Self {
        self.events.push(Announcement::of(&event));
        self
    }

    /// Makes `call` after the commit, and retries it until its result comes back as an input.
    ///
    /// It is a [`Halt::Bug`](crate::Halt::Bug) if a call with the same [id](crate::Call::id) is pending.
    pub fn call(mut self, call: R::Call) -> Self {
        self.calls.push(call);
        self
    }

    /// Inserts or replaces the shared row `id`.
    pub fn share<T: SharedRow>(mut self, id: impl AsRef<str>, row: T) -> Self {
        self.shared.push(SharedWrite {
            key: RowKey::new(T::NAMESPACE, id.as_ref()),
            row: Some(Arc::new(row)),
        });
        self
    }

    /// Deletes the shared row `id`.
    pub fn delete_shared<T: SharedRow>(mut self, id: impl AsRef<str>) -> Self {
        self.shared.push(SharedWrite {
            key: RowKey::new(T::NAMESPACE, id.as_ref()),
            row: None,
        });
        self
    }

    /// Increments `counter` after the commit.
    #[doc(alias = "metric")]
    pub fn count(mut self, counter: Counter) -> Self {
        self.counters.push(counter);
        self
    }

    /// Logs `message` as a warning after the commit. It must have no personal data.
    pub fn warn(mut self, message: impl Into<String>) -> Self {
        self.warnings.push(message.into());
        self
    }

    /// Sets the result of a command, such as the id of what it created.
    ///
    /// It is stored with the request's `Idempotency-Key`, so a retry gets the same
    /// [result](crate::Applied::parse_result). It must have no personal data.
    pub fn respond(mut self, result: impl Serialize) -> Self {
        self.result = Some(json::to_string(&result));
        self
    }
}
