//! The relays' queries. Rows are deleted by id and never by a cursor, because ids do not become visible in order.
//!
//! An event that cannot be read or published gets a row of its own, so it delays no other.

use super::{
    connection::Statement,
    event_json::decode_events,
    pool::PostgresStore,
    writes::{OUTBOX_LEASE, encode},
};
use crate::store::StoreError;
use chassis_core::Message;
use std::time::Duration;

/// How long a failed event waits for its next attempt.
const FAILURE_BACKOFF: Duration = Duration::from_secs(10);

/// The events of one outbox row.
pub(crate) struct OutboxBatch {
    pub id: i64,
    pub messages: Vec<Message>,
    /// Its events that cannot be read.
    pub failures: Vec<FailedEvent>,
    /// Why its last attempt failed.
    pub last_error: Option<String>,
}

/// One event in its stored form, with the reason why it is not published.
pub(crate) struct FailedEvent {
    events: String,
    pub error: String,
}

impl FailedEvent {
    pub fn new(message: &Message, error: String) -> Self {
        let events = encode([message]).expect("the event has already been stored as JSON");
        Self { events, error }
    }
}

impl PostgresStore {
    /// Claims about `event_count` events whose claim has expired, other than the rows `excluded_ids`.
    pub(crate) async fn claim_outbox_rows(
        &self,
        event_count: usize,
        excluded_ids: Vec<i64>,
    ) -> Result<Vec<OutboxBatch>, StoreError> {
        let statement = Statement::new(include_str!("sql/claim_outbox_rows.sql"))
            .bind(excluded_ids)
            .bind(event_count as i64)
            .bind(OUTBOX_LEASE.as_secs_f64());
        let mut batches = Vec::new();
        for row in self.query(statement).await? {
            let mut batch = OutboxBatch {
                id: row.get(0),
                messages: Vec::new(),
                failures: Vec::new(),
                last_error: row.get(2),
            };
            for event in decode_events(row.get(1)) {
                match event {
                    Ok(message) => batch.messages.push(message),
                    Err(corrupt) => batch.failures.push(FailedEvent {
                        events: corrupt.events,
                        error: corrupt.error,
                    }),
                }
            }
            batches.push(batch);
        }
        Ok(batches)
    }

    pub(crate) async fn delete_outbox_rows(&self, ids: &[i64]) -> Result<(), StoreError> {
        self.query(Statement::new("DELETE FROM outbox WHERE id = ANY($1)").bind(ids))
            .await?;
        Ok(())
    }

    /// Replaces row `id` by a row for each of its `failures`.
    ///
    /// A first failure is retried at once, because the broker may have rejected it for a neighbor in its request.
    pub(crate) async fn split_outbox_row(
        &self,
        id: i64,
        failures: &[FailedEvent],
        is_first_failure: bool,
    ) -> Result<(), StoreError> {
        let backoff = if is_first_failure {
            Duration::ZERO
        } else {
            FAILURE_BACKOFF
        };
        let statement = Statement::new(include_str!("sql/split_outbox_row.sql"))
            .bind(id)
            .bind_column(failures, |failure| &failure.events)
            .bind_column(failures, |failure| &failure.error)
            .bind(backoff.as_secs_f64());
        self.query(statement).await?;
        Ok(())
    }

    /// Returns whether there is a compacted event to publish, and `holder` is now the one to do it.
    pub(crate) async fn lease_compacted_outbox(&self, holder: &str) -> Result<bool, StoreError> {
        let statement = Statement::new(include_str!("sql/lease_compacted_outbox.sql"))
            .bind(holder)
            .bind(OUTBOX_LEASE.as_secs_f64());
        Ok(!self.query(statement).await?.is_empty())
    }

    /// The due events of compacted topics. Unreadable ones are marked as failed, and omitted.
    pub(crate) async fn list_compacted_events(
        &self,
        limit: usize,
    ) -> Result<Vec<Message>, StoreError> {
        let statement =
            Statement::new(include_str!("sql/list_compacted_events.sql")).bind(limit as i64);
        let mut messages = Vec::new();
        for row in self.query(statement).await? {
            let (topic, key, event_id): (&str, &str, &str) = (row.get(0), row.get(1), row.get(2));
            let error = match decode_events(row.get(3)).pop() {
                Some(Ok(message))
                    if message.topic == topic && message.key == key && message.id == event_id =>
                {
                    messages.push(message);
                    continue;
                }
                Some(Err(corrupt)) => corrupt.error,
                _ => "the stored event does not match its row".into(),
            };
            self.fail_compacted_event(topic, key, event_id, &error)
                .await?;
        }
        Ok(messages)
    }

    /// Logs the error, unless the row already has it.
    pub(crate) async fn fail_compacted_event(
        &self,
        topic: &str,
        key: &str,
        event_id: &str,
        error: &str,
    ) -> Result<(), StoreError> {
        let statement = Statement::new(include_str!("sql/fail_compacted_event.sql"))
            .bind(topic)
            .bind(key)
            .bind(event_id)
            .bind(error)
            .bind(FAILURE_BACKOFF.as_secs_f64());
        let rows = self.query(statement).await?;
        if rows
            .first()
            .is_some_and(|row| row.get::<_, Option<&str>>(0) != Some(error))
        {
            tracing::error!(event_id, "cannot publish {topic} for key {key}: {error}");
        }
        Ok(())
    }

    /// An erasure among `messages` is published again after `republish_delay`.
    pub(crate) async fn acknowledge_compacted_events(
        &self,
        messages: &[Message],
        republish_delay: Duration,
    ) -> Result<(), StoreError> {
        // In the order in which batches lock these rows.
        let mut messages: Vec<&Message> = messages.iter().collect();
        messages.sort_unstable_by_key(|message| (&message.topic, &message.key));
        let statement = Statement::new(include_str!("sql/acknowledge_compacted_events.sql"))
            .bind_column(&messages, |message| &message.topic)
            .bind_column(&messages, |message| &message.key)
            .bind_column(&messages, |message| &message.id)
            .bind(republish_delay.as_secs_f64());
        self.query(statement).await?;
        Ok(())
    }
}
