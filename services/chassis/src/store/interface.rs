//! What the engine needs from a database.

use super::rows::{ChangeSet, LoadRequest, LoadedRows, StateRow};
use crate::key::RowKey;
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

/// How many of a key's blocked messages one batch loads.
pub(crate) const BLOCKED_MESSAGES_PER_KEY: usize = 16;
/// [`Store::find_due_keys`] stops once their blocked messages add up to this.
pub(super) const MAX_DUE_BYTES: i64 = 8_000_000;
/// A timer or a blocked message that is due this soon counts as backlog.
pub(super) const DUE_SOON: SignedDuration = SignedDuration::from_secs(1);
/// An hour more than the documented minimum.
pub(super) const IDEMPOTENCY_RETENTION: SignedDuration = SignedDuration::from_hours(25);

/// Why a database operation failed.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another instance changed the same rows first. Nothing was committed.
    #[error("another instance changed the same rows")]
    Conflict,
    /// The database rejects a value, and always will. Nothing was committed.
    #[error("the database rejects a value: {0}")]
    Rejected(String),
    /// A stored row cannot be parsed.
    #[error("{0}")]
    Unreadable(String),
    /// The database has migrations that this release does not know.
    #[error("the data was written by a newer version of this program: upgrade it")]
    NewerFormat,
    /// The database did not respond, or failed. A commit may have happened.
    #[error("{0:#}")]
    Unavailable(#[from] anyhow::Error),
}

/// What a service has yet to do. Timers in the future are not backlog, unless they are deadlines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backlog {
    /// Events in the outbox, other than the failed ones.
    pub unpublished_events: i64,
    /// When the oldest of those was committed.
    pub oldest_unpublished: Option<Timestamp>,
    /// Events in the outbox that cannot be read, or that the broker rejects.
    pub failed_events: i64,
    /// Keys with a running [deadline](crate::Timer::deadline).
    pub pending_keys: i64,
    /// Other keys with a due timer, or with a message that waits for a replica.
    pub due_keys: i64,
    /// Keys with a call that is in flight or will be retried.
    pub calling_keys: i64,
    /// Those of `calling_keys` whose call has failed at least once.
    pub retrying_keys: i64,
    /// The clock of a database server.
    pub database_time: Option<Timestamp>,
}

impl Backlog {
    /// The keys on which the service will act without further input.
    pub fn count_busy_keys(&self) -> i64 {
        self.pending_keys + self.due_keys + self.calling_keys
    }
}

/// What may need an operator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FailureCounts {
    /// Dead letters: messages, timers and calls.
    pub parked: i64,
    /// Messages behind a parked one, or waiting for a row.
    pub blocked: i64,
    /// Keys that wait because a stored row cannot be read.
    pub unreadable: i64,
}

/// The order of a list, by key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    /// Lowest key first.
    #[default]
    Ascending,
    /// Highest key first, which for time-ordered ids is newest first.
    Descending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Table {
    State,
    Shared,
    Replicas,
}

/// Both bounds are exclusive. An empty `owner` or `status` matches every row.
pub(crate) struct RowQuery<'a> {
    pub table: Table,
    pub namespace: &'a str,
    pub after: &'a str,
    pub before: &'a str,
    pub owner: &'a str,
    pub status: &'a str,
    pub order: Order,
    pub max_rows: i64,
    pub max_bytes: i64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ListedRow {
    pub key: String,
    pub version: i64,
    /// `None` if the preceding rows already add up to `max_bytes`.
    pub value: Option<String>,
}

#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// Brings the tables to the current format.
    async fn migrate(&self) -> Result<(), StoreError>;

    async fn begin(&self) -> Result<Box<dyn Transaction>, StoreError>;

    /// Keys with a timer or a blocked message that is due, oldest first.
    async fn find_due_keys(&self, now: Timestamp, limit: usize) -> Result<Vec<RowKey>, StoreError>;

    /// Keys with a call whose lease or backoff has ended, oldest first.
    async fn find_due_calls(
        &self,
        namespace: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<RowKey>, StoreError>;

    /// Keys with a call, not in flight, that holds personal data from a replica that is now erased.
    async fn find_calls_to_erase(&self, limit: usize) -> Result<Vec<RowKey>, StoreError>;

    async fn get_state(&self, key: &RowKey) -> Result<Option<StateRow>, StoreError>;

    /// The rows of those `keys` that are not pending.
    async fn get_settled_states(&self, keys: &[RowKey]) -> Result<Vec<StateRow>, StoreError>;

    async fn get_shared(&self, key: &RowKey) -> Result<Option<String>, StoreError>;

    async fn list_rows(&self, query: &RowQuery<'_>) -> Result<Vec<ListedRow>, StoreError>;

    async fn count_backlog(&self, now: Timestamp) -> Result<Backlog, StoreError>;

    async fn count_failures(&self) -> Result<FailureCounts, StoreError>;

    /// The `now` of the first call for `subscription`.
    async fn get_start_time(
        &self,
        subscription: &str,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError>;

    /// Deletes expired idempotency records, and old copies of erased data. Call it at least every 20 seconds.
    async fn run_maintenance(&self, now: Timestamp) -> Result<(), StoreError>;
}

/// Dropping it rolls it back.
#[async_trait]
pub(crate) trait Transaction: Send {
    /// Loads the requested rows that exist. Shared rows stay locked until the transaction ends.
    async fn load(&mut self, request: &LoadRequest) -> Result<LoadedRows, StoreError>;

    /// Writes everything or nothing. Returns the id of the outbox row, if a relay has to publish one.
    ///
    /// It is a [`StoreError::Conflict`] if a state has changed since it was read, or a new row already exists.
    async fn commit(self: Box<Self>, changes: &ChangeSet) -> Result<Option<i64>, StoreError>;
}
