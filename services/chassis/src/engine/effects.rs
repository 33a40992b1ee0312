//! What must happen after a commit, and must not happen without one.

use super::{input::Attempt, snapshot::Row};
use crate::{
    key::RowKey,
    rules::{Counter, Halt},
    wiring::AnyState,
};
use chassis_core::Metadata;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Effects {
    /// One for each command, in their order.
    pub replies: Vec<Reply>,
    pub attempts: Vec<Attempt>,
    pub settled: Vec<Settled>,
    pub fired_timers: Vec<FiredTimer>,
    pub counters: Vec<Counter>,
    pub notices: Vec<Notice>,
    /// Why messages and timers were blocked or dead-lettered, or the results of calls not applied.
    pub halts: Vec<Halt>,
    /// Rows that the next batches will probably need, as they were written.
    pub rows_to_cache: Vec<(RowKey, Row)>,
    pub next_run_at: Option<Timestamp>,
    pub next_call_at: Option<Timestamp>,
    pub has_erasure: bool,
}

pub(crate) enum Reply {
    Applied {
        state: Arc<dyn AnyState>,
        result: Option<String>,
        is_created: bool,
    },
    /// The idempotency key was used before, for the same request.
    Duplicate {
        key: RowKey,
        result: Option<String>,
    },
    Halted(Halt),
}

/// A key whose deadline has ended.
pub(crate) struct Settled {
    pub key: RowKey,
    pub state: Arc<dyn AnyState>,
    pub duration: SignedDuration,
}

pub(crate) struct FiredTimer {
    pub key: RowKey,
    pub name: &'static str,
    pub metadata: Arc<Metadata>,
}

/// A log line.
pub(crate) struct Notice {
    pub is_error: bool,
    pub text: String,
    pub metadata: Arc<Metadata>,
}
