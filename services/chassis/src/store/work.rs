//! What the engine still has to do for a key. It is stored as JSON in the key's own row, so it changes with the state.
//!
//! The views `timers` and `pending_calls` read these fields. Changing one needs a migration.

use crate::key::RowKey;
use chassis_core::Metadata;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::{borrow::Cow, sync::Arc};
use uuid::Uuid;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Work {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timers: Vec<StoredTimer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<PendingCall>,
    /// Why the first blocked message cannot proceed. `None` if it can, or if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocker: Option<Blocker>,
    /// A hash of every message ever parked under this key, by which a late duplicate is recognized.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parked_hashes: Vec<Uuid>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredTimer {
    pub name: Cow<'static, str>,
    pub due_at: Timestamp,
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_deadline: bool,
    /// It stays stored while the state lists it, so that it does not fire again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_fired: bool,
    pub metadata: Arc<Metadata>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PendingCall {
    pub id: String,
    pub name: Cow<'static, str>,
    pub status: CallStatus,
    /// The end of its lease or of its backoff.
    pub next_attempt_at: Timestamp,
    /// The first attempt under the current idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_attempt_at: Option<Timestamp>,
    pub attempt_count: u32,
    /// The failures that determine its backoff. Those during an outage do not count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_count: u32,
    /// Some attempt may have taken effect. Only a definite result or an operator clears this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_outcome_unknown: bool,
    /// Not zero once the provider has given a definite refusal for an earlier idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_generation: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<DeadLetterRef>,
    /// The keys of the replicas whose personal data `body` may hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub data_subjects: Vec<String>,
    /// Absent once a data subject has been erased.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "deserialize_body"
    )]
    pub body: Option<Arc<RawValue>>,
    pub metadata: Arc<Metadata>,
}

/// Where a pending call stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    /// It waits for its backoff, or for capacity.
    Scheduled,
    /// An instance holds its lease.
    InFlight,
    /// It is in the dead letter queue.
    Parked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Blocker {
    /// It has what a resolution needs, so that resolving loads no message.
    Parked {
        dead_letter: DeadLetterRef,
        position: i64,
        message_id: String,
        event_time: Timestamp,
        metadata: Metadata,
    },
    /// `waited_millis` counts only time during which the service had consumed its whole log.
    Waiting {
        retry_at: Timestamp,
        waited_millis: i64,
    },
}

/// One attempt of one dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeadLetterRef {
    pub id: Uuid,
    pub attempt: u32,
}

impl DeadLetterRef {
    /// Reads the two nullable columns of `blocked_messages`.
    pub fn from_columns(id: Option<String>, attempt: Option<i32>) -> Option<Self> {
        Some(Self {
            id: id?.parse().ok()?,
            attempt: attempt? as u32,
        })
    }

    /// The attempt after `previous`, or the first of a new dead letter.
    pub fn following(previous: Option<Self>) -> Self {
        match previous {
            Some(Self { id, attempt }) => Self {
                id,
                attempt: attempt.saturating_add(1),
            },
            None => Self {
                id: Uuid::now_v7(),
                attempt: 1,
            },
        }
    }

    /// Whether a resolution of this attempt applies to `parked`. One of an earlier attempt is a duplicate.
    pub fn resolves(self, parked: Self) -> bool {
        self.id == parked.id && self.attempt >= parked.attempt
    }
}

impl PendingCall {
    /// Derived and not random, so even a database restored from a backup cannot repeat an effect.
    pub fn get_idempotency_key(&self, key: &RowKey) -> String {
        let base = match key.namespace() {
            "" => [key.id(), &self.id].join("."),
            namespace => format!("{namespace}/{}.{}", key.id(), self.id),
        };
        match self.key_generation {
            0 => base,
            generation => format!("{base}.retry-{generation}"),
        }
    }
}

/// The indexed columns that follow from a row's [`Work`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Schedule {
    pub is_pending: bool,
    pub next_run_at: Option<Timestamp>,
    pub next_call_at: Option<Timestamp>,
    pub is_retrying: bool,
    pub parked_call_count: i32,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.timers.is_empty()
            && self.calls.is_empty()
            && self.blocker.is_none()
            && self.parked_hashes.is_empty()
    }

    pub fn find_deadline(&self) -> Option<&StoredTimer> {
        self.timers
            .iter()
            .find(|timer| timer.is_deadline && !timer.has_fired)
    }

    /// No timer is scheduled before `timer_floor`, so one that may not fire yet is not polled continuously.
    pub fn compute_schedule(
        &self,
        blocked_count: i32,
        now: Timestamp,
        timer_floor: Timestamp,
    ) -> Schedule {
        let running_timers = self.timers.iter().filter(|timer| !timer.has_fired);
        let timer_times = running_timers.map(|timer| {
            if timer.due_at > now {
                timer.due_at
            } else {
                timer_floor
            }
        });
        let queue_time = match self.blocker {
            Some(Blocker::Parked { .. }) => None,
            Some(Blocker::Waiting { retry_at, .. }) => Some(retry_at),
            None => (blocked_count > 0).then_some(now),
        };
        let active_calls = self
            .calls
            .iter()
            .filter(|call| call.status != CallStatus::Parked);
        Schedule {
            is_pending: self.find_deadline().is_some(),
            next_run_at: timer_times.chain(queue_time).min(),
            next_call_at: active_calls.clone().map(|call| call.next_attempt_at).min(),
            is_retrying: active_calls.clone().any(|call| call.last_error.is_some()),
            parked_call_count: (self.calls.len() - active_calls.count()) as i32,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A call that serializes as `null` is still a body.
fn deserialize_body<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Arc<RawValue>>, D::Error> {
    Ok(Some(Box::<RawValue>::deserialize(deserializer)?.into()))
}
