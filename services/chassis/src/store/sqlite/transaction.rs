//! A batch's loads and writes, one row at a time: in this process a statement costs no round trip.

use super::{
    connection::{execute, query},
    log::append_events,
};
use crate::{
    key::RowKey,
    rules::ReplicaRow,
    store::{
        BLOCKED_MESSAGES_PER_KEY, BlockedMessage, ChangeSet, DeadLetterRef, IdempotencyRecord,
        LoadRequest, LoadedRows, StateRow, StateWrite, StoreError, binary_message::convert_millis,
        sql,
    },
};
use chassis_core::{Message, json};
use rusqlite::{Connection, Row, params};

pub(super) const LOAD_STATE: &str = "SELECT key, version, state, work, owner, status, blocked_count, last_error FROM state WHERE key = $1";
const LOAD_REPLICA: &str = "SELECT version, value, is_erased FROM replicas WHERE key = $1";
const LOAD_IDEMPOTENCY_RECORD: &str =
    "SELECT id, request_hash, key, result FROM idempotency_records WHERE id = $1";
const LOAD_BLOCKED_MESSAGES: &str =
    "SELECT position, topic, message_key, message_id, event_time, metadata,
        is_parked, dead_letter_id, attempt, cause, value
    FROM blocked_messages WHERE key = $1 ORDER BY position LIMIT $2";

const INSERT_STATE: &str =
    "INSERT INTO state (key, version, state, work, owner, status, is_pending, next_run_at,
        next_call_at, is_retrying, parked_call_count, blocked_count, last_error, namespace)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
const UPDATE_STATE: &str =
    "UPDATE state SET (version, state, work, owner, status, is_pending, next_run_at,
        next_call_at, is_retrying, parked_call_count, blocked_count, last_error)
        = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
    WHERE key = $1 AND version + 1 = $2";
const DELETE_STATE: &str = "DELETE FROM state WHERE key = $1 AND version = $2";
const WRITE_REPLICA: &str =
    "INSERT INTO replicas (key, version, value, is_erased) VALUES ($1, $2, $3, $4)
    ON CONFLICT DO UPDATE SET version = $2, value = $3, is_erased = $4 WHERE $2 > version";
const WRITE_BLOCKED_MESSAGE: &str =
    "REPLACE INTO blocked_messages (key, position, topic, message_key, message_id,
        event_time, metadata, is_parked, dead_letter_id, attempt, cause, value)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
const DELETE_BLOCKED_MESSAGE: &str =
    "DELETE FROM blocked_messages WHERE key = $1 AND position = $2";
const INSERT_IDEMPOTENCY_RECORD: &str = "INSERT INTO idempotency_records (id, request_hash, key, result, created_at) VALUES ($1, $2, $3, $4, $5)";

pub(super) fn load_rows(
    connection: &Connection,
    request: &LoadRequest,
) -> Result<LoadedRows, StoreError> {
    let mut loaded = LoadedRows::default();
    for key in &request.states {
        loaded.states.extend(query(
            connection,
            LOAD_STATE,
            params![key.as_str()],
            read_state,
        )?);
    }
    for key in &request.shared {
        let read_row = |row: &Row| Ok((key.clone(), row.get(0)?));
        loaded.shared.extend(query(
            connection,
            sql::GET_SHARED,
            params![key.as_str()],
            read_row,
        )?);
    }
    for key in &request.replicas {
        let read_row = |row: &Row| Ok((key.clone(), read_replica(row)?));
        loaded
            .replicas
            .extend(query(connection, LOAD_REPLICA, params![key], read_row)?);
    }
    for id in &request.idempotency_ids {
        let records = query(
            connection,
            LOAD_IDEMPOTENCY_RECORD,
            params![id],
            read_idempotency_record,
        )?;
        loaded.idempotency_records.extend(records);
    }
    for key in &request.queues {
        let parameters = params![key.as_str(), BLOCKED_MESSAGES_PER_KEY as i64];
        let read_row = |row: &Row| Ok((key.clone(), read_blocked_message(row)?));
        loaded.blocked_messages.extend(query(
            connection,
            LOAD_BLOCKED_MESSAGES,
            parameters,
            read_row,
        )?);
    }
    Ok(loaded)
}

pub(super) fn write_changes(
    connection: &Connection,
    changes: &ChangeSet,
) -> Result<(), StoreError> {
    for write in &changes.inserted_states {
        write_state(connection, INSERT_STATE, write)?;
    }
    for write in &changes.updated_states {
        write_state(connection, UPDATE_STATE, write)?;
    }
    for (key, version) in &changes.deleted_states {
        expect_one_row(execute(
            connection,
            DELETE_STATE,
            params![key.as_str(), version],
        )?)?;
    }
    for (key, change) in &changes.shared {
        let statement = match (&change.value, change.is_stored) {
            (None, _) => "DELETE FROM shared WHERE key = $1",
            (Some(_), true) => "UPDATE shared SET value = $2 WHERE key = $1",
            (Some(_), false) => "INSERT INTO shared (key, value, namespace) VALUES ($1, $2, $3)",
        };
        execute(
            connection,
            statement,
            params![key.as_str(), change.value, key.namespace()],
        )?;
    }
    for (key, row) in &changes.replicas {
        execute(
            connection,
            WRITE_REPLICA,
            params![key, row.version as i64, row.value, row.is_erased],
        )?;
    }
    for ((key, position), blocked) in &changes.blocked_messages {
        match blocked {
            Some(blocked) => write_blocked_message(connection, key, blocked)?,
            None => execute(
                connection,
                DELETE_BLOCKED_MESSAGE,
                params![key.as_str(), position],
            )?,
        };
    }
    for record in changes.idempotency_records.values() {
        let created_at = changes.now.as_millisecond();
        let parameters = params![
            record.id,
            record.request_hash,
            record.key.as_str(),
            record.result,
            created_at
        ];
        execute(connection, INSERT_IDEMPOTENCY_RECORD, parameters)?;
    }
    append_events(connection, changes)
}

fn write_state(
    connection: &Connection,
    statement: &str,
    write: &StateWrite,
) -> Result<(), StoreError> {
    let StateWrite { row, schedule } = write;
    let parameters = params![
        row.key.as_str(),
        row.version,
        row.state,
        row.work,
        row.owner,
        row.status,
        schedule.is_pending,
        schedule.next_run_at.map(|time| time.as_millisecond()),
        schedule.next_call_at.map(|time| time.as_millisecond()),
        schedule.is_retrying,
        schedule.parked_call_count,
        row.blocked_count,
        row.last_error,
        row.key.namespace(),
    ];
    expect_one_row(execute(connection, statement, parameters)?)
}

fn expect_one_row(changed_count: usize) -> Result<(), StoreError> {
    if changed_count == 1 {
        Ok(())
    } else {
        Err(StoreError::Conflict)
    }
}

fn write_blocked_message(
    connection: &Connection,
    key: &RowKey,
    blocked: &BlockedMessage,
) -> Result<usize, StoreError> {
    let message = &blocked.message;
    let parameters = params![
        key.as_str(),
        blocked.position,
        message.topic,
        message.key,
        message.id,
        message.time.as_millisecond(),
        json::to_string(&message.metadata),
        blocked.is_parked,
        blocked.dead_letter.map(|parked| parked.id.to_string()),
        blocked.dead_letter.map(|parked| parked.attempt as i32),
        blocked.cause,
        message.value,
    ];
    execute(connection, WRITE_BLOCKED_MESSAGE, parameters)
}

pub(super) fn read_key(row: &Row<'_>, column: usize) -> rusqlite::Result<RowKey> {
    Ok(RowKey::from_stored(row.get_ref(column)?.as_str()?))
}

pub(super) fn read_state(row: &Row<'_>) -> rusqlite::Result<StateRow> {
    Ok(StateRow {
        key: read_key(row, 0)?,
        version: row.get(1)?,
        state: row.get(2)?,
        work: row.get(3)?,
        owner: row.get(4)?,
        status: row.get(5)?,
        blocked_count: row.get(6)?,
        last_error: row.get(7)?,
    })
}

fn read_replica(row: &Row<'_>) -> rusqlite::Result<ReplicaRow> {
    Ok(ReplicaRow {
        version: row.get::<_, i64>(0)? as u64,
        value: row.get(1)?,
        is_erased: row.get(2)?,
    })
}

fn read_idempotency_record(row: &Row<'_>) -> rusqlite::Result<IdempotencyRecord> {
    Ok(IdempotencyRecord {
        id: row.get(0)?,
        request_hash: row.get(1)?,
        key: read_key(row, 2)?,
        result: row.get(3)?,
    })
}

/// Corrupt metadata loses only the message's trace.
fn read_blocked_message(row: &Row<'_>) -> rusqlite::Result<BlockedMessage> {
    Ok(BlockedMessage {
        position: row.get(0)?,
        message: Message {
            topic: row.get(1)?,
            key: row.get(2)?,
            id: row.get(3)?,
            time: convert_millis(row.get(4)?),
            metadata: serde_json::from_str(row.get_ref(5)?.as_str()?).unwrap_or_default(),
            value: row.get(10)?,
        },
        is_parked: row.get(6)?,
        dead_letter: DeadLetterRef::from_columns(row.get(7)?, row.get(8)?),
        cause: row.get(9)?,
    })
}
