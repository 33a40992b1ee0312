//! Turns a [`ChangeSet`] into statements. Tables are written in a fixed order, so instances seldom deadlock.

use super::{connection::Statement, event_json::encode_events};
use crate::{
    rules::ReplicaRow,
    store::{ChangeSet, StateWrite, StoreError},
};
use chassis_core::{Message, json};
use std::{collections::BTreeMap, time::Duration};

/// How long an instance has to publish an outbox row, before any other may.
pub(super) const OUTBOX_LEASE: Duration = Duration::from_secs(2);

/// The first statement is always `write_states.sql`, unless there is nothing to write there.
pub(super) fn build_statements(changes: &ChangeSet) -> Result<Vec<Statement<'_>>, StoreError> {
    let mut statements = Vec::new();
    if !(changes.inserted_states.is_empty()
        && changes.updated_states.is_empty()
        && changes.events.is_empty())
    {
        statements.push(write_states(changes)?);
    }
    if !changes.deleted_states.is_empty() {
        let statement = Statement::new(include_str!("sql/delete_states.sql"))
            .bind_column(&changes.deleted_states, |(key, _)| key.as_str())
            .bind_column(&changes.deleted_states, |(_, version)| version);
        statements.push(statement);
    }
    if !changes.shared.is_empty() {
        let statement = Statement::new(include_str!("sql/write_shared.sql"))
            .bind_column(changes.shared.keys(), |key| key.as_str())
            .bind_column(changes.shared.keys(), |key| key.namespace())
            .bind_column(changes.shared.values(), |change| &change.value)
            .bind_column(changes.shared.values(), |change| change.is_stored);
        statements.push(statement);
    }
    if !changes.replicas.is_empty() {
        statements.push(write_replicas(&changes.replicas));
    }
    if !changes.blocked_messages.is_empty() {
        statements.extend(write_blocked_messages(changes));
    }
    if !changes.idempotency_records.is_empty() {
        let records = changes.idempotency_records.values();
        let statement = Statement::new(include_str!("sql/insert_idempotency_records.sql"))
            .bind_column(records.clone(), |record| &record.id)
            .bind_column(records.clone(), |record| &record.request_hash)
            .bind_column(records.clone(), |record| record.key.as_str())
            .bind_column(records, |record| &record.result)
            .bind(changes.now);
        statements.push(statement);
    }
    if !changes.compacted_events.is_empty() {
        statements.push(write_compacted_events(changes)?);
    }
    Ok(statements)
}

fn write_states(changes: &ChangeSet) -> Result<Statement<'_>, StoreError> {
    let statement = Statement::new(include_str!("sql/write_states.sql"));
    let statement = bind_states(statement, &changes.inserted_states)
        .bind_column(&changes.inserted_states, |write| write.row.key.namespace());
    Ok(bind_states(statement, &changes.updated_states)
        .bind(OUTBOX_LEASE.as_secs_f64())
        .bind(changes.events.len() as i32)
        .bind(encode(&changes.events)?))
}

fn bind_states<'a>(statement: Statement<'a>, writes: &'a [StateWrite]) -> Statement<'a> {
    statement
        .bind_column(writes, |write| write.row.key.as_str())
        .bind_column(writes, |write| write.row.version)
        .bind_column(writes, |write| &write.row.state)
        .bind_column(writes, |write| &write.row.work)
        .bind_column(writes, |write| &write.row.owner)
        .bind_column(writes, |write| &write.row.status)
        .bind_column(writes, |write| write.schedule.is_pending)
        .bind_column(writes, |write| write.schedule.next_run_at)
        .bind_column(writes, |write| write.schedule.next_call_at)
        .bind_column(writes, |write| write.schedule.is_retrying)
        .bind_column(writes, |write| write.schedule.parked_call_count)
        .bind_column(writes, |write| write.row.blocked_count)
        .bind_column(writes, |write| &write.row.last_error)
}

pub(super) fn write_replicas(replicas: &BTreeMap<String, ReplicaRow>) -> Statement<'_> {
    Statement::new(include_str!("sql/write_replicas.sql"))
        .bind_column(replicas.keys(), |key| key)
        .bind_column(replicas.values(), |row| row.version as i64)
        .bind_column(replicas.values(), |row| &row.value)
        .bind_column(replicas.values(), |row| row.is_erased)
}

/// A replaced row is deleted and inserted again.
fn write_blocked_messages(changes: &ChangeSet) -> [Statement<'_>; 2] {
    let locations = changes.blocked_messages.keys();
    let delete = Statement::new(include_str!("sql/delete_blocked_messages.sql"))
        .bind_column(locations.clone(), |(key, _)| key.as_str())
        .bind_column(locations, |(_, position)| position);
    let changed = changes.blocked_messages.iter();
    let inserted = changed.filter_map(|((key, _), blocked)| Some((key, blocked.as_ref()?)));
    let rows = inserted.clone().map(|(_, blocked)| blocked);
    let insert = Statement::new(include_str!("sql/insert_blocked_messages.sql"))
        .bind_column(inserted, |(key, _)| key.as_str())
        .bind_column(rows.clone(), |row| row.position)
        .bind_column(rows.clone(), |row| &row.message.topic)
        .bind_column(rows.clone(), |row| &row.message.key)
        .bind_column(rows.clone(), |row| &row.message.id)
        .bind_column(rows.clone(), |row| row.message.time)
        .bind_column(rows.clone(), |row| json::to_string(&row.message.metadata))
        .bind_column(rows.clone(), |row| row.is_parked)
        .bind_column(rows.clone(), |row| {
            row.dead_letter.map(|parked| parked.id.to_string())
        })
        .bind_column(rows.clone(), |row| {
            row.dead_letter.map(|parked| parked.attempt as i32)
        })
        .bind_column(rows.clone(), |row| &row.cause)
        .bind_column(rows, |row| &row.message.value);
    [delete, insert]
}

fn write_compacted_events(changes: &ChangeSet) -> Result<Statement<'_>, StoreError> {
    let events = changes.compacted_events.values();
    let encoded: Result<Vec<_>, _> = events
        .clone()
        .map(|event| encode([&event.message]))
        .collect();
    Ok(
        Statement::new(include_str!("sql/write_compacted_events.sql"))
            .bind_column(events.clone(), |event| &event.message.topic)
            .bind_column(events.clone(), |event| &event.message.key)
            .bind_column(events.clone(), |event| &event.message.id)
            .bind(encoded?)
            .bind_column(events, |event| event.is_erasure),
    )
}

pub(super) fn encode<'a>(
    messages: impl IntoIterator<Item = &'a Message>,
) -> Result<String, StoreError> {
    encode_events(messages)
        .map_err(|error| StoreError::Rejected(format!("an event is not JSON: {error}")))
}
