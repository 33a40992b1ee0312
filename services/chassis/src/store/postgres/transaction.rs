//! A batch's loads are one round trip, and so is its commit.
//!
//! `BEGIN` is sent only when a row must be locked or several statements must commit together.

use super::{
    connection::{Connection, Statement},
    writes::build_statements,
};
use crate::{
    key::RowKey,
    rules::ReplicaRow,
    store::{
        BLOCKED_MESSAGES_PER_KEY, BlockedMessage, ChangeSet, DeadLetterRef, IdempotencyRecord,
        LoadRequest, LoadedRows, StateRow, StoreError, Transaction,
    },
};
use async_trait::async_trait;
use chassis_core::Message;
use tokio_postgres::Row;

/// The timeout is repeated here for poolers that do not keep a session's settings.
const BEGIN: &str = "BEGIN; SET LOCAL transaction_timeout = '4s'";

pub(super) const LOAD_STATES: &str = "SELECT key, version, state, work, owner, status, blocked_count, last_error FROM state WHERE key = ANY($1)";
const LOCK_SHARED: &str =
    "SELECT key, value FROM shared WHERE key = ANY($1) ORDER BY key FOR UPDATE";
const LOAD_REPLICAS: &str =
    "SELECT key, version, value, is_erased FROM replicas WHERE key = ANY($1)";
const LOAD_IDEMPOTENCY_RECORDS: &str =
    "SELECT id, request_hash, key, result FROM idempotency_records WHERE id = ANY($1)";

/// Adds one row of a statement's result to what was loaded.
type RowReader = fn(&Row, &mut LoadedRows);

pub(super) struct PostgresTransaction {
    connection: Connection,
    has_begun: bool,
}

impl PostgresTransaction {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            has_begun: false,
        }
    }

    fn begin_if(&mut self, is_needed: bool) -> Option<&'static str> {
        if self.has_begun || !is_needed {
            return None;
        }
        self.has_begun = true;
        Some(BEGIN)
    }
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn load(&mut self, request: &LoadRequest) -> Result<LoadedRows, StoreError> {
        let (statements, readers): (Vec<_>, Vec<_>) = build_loads(request).into_iter().unzip();
        let prelude = self.begin_if(request.locks_states || !request.shared.is_empty());
        let results = self.connection.run_pipeline(prelude, statements).await?;
        let mut loaded = LoadedRows::default();
        for (rows, read_row) in results.iter().zip(readers) {
            for row in rows {
                read_row(row, &mut loaded);
            }
        }
        Ok(loaded)
    }

    async fn commit(mut self: Box<Self>, changes: &ChangeSet) -> Result<Option<i64>, StoreError> {
        let mut statements = build_statements(changes)?;
        let prelude = self.begin_if(statements.len() > 1);
        if self.has_begun {
            statements.push(Statement::new("COMMIT"));
        }
        let results = self.connection.run_pipeline(prelude, statements).await?;
        self.connection.mark_reusable();
        if changes.events.is_empty() {
            return Ok(None);
        }
        Ok(results[0][0].get(0))
    }
}

fn build_loads(request: &LoadRequest) -> Vec<(Statement<'_>, RowReader)> {
    let mut loads: Vec<(Statement, RowReader)> = Vec::new();
    if !request.states.is_empty() {
        let statement = if request.locks_states {
            Statement::new(format!("{LOAD_STATES} ORDER BY key FOR UPDATE"))
        } else {
            Statement::new(LOAD_STATES)
        };
        let statement = statement.bind_column(&request.states, RowKey::as_str);
        loads.push((statement, |row, loaded| loaded.states.push(read_state(row))));
    }
    if !request.shared.is_empty() {
        let statement = Statement::new(LOCK_SHARED).bind_column(&request.shared, RowKey::as_str);
        loads.push((statement, |row, loaded| {
            loaded.shared.push((read_key(row, 0), row.get(1)))
        }));
    }
    if !request.replicas.is_empty() {
        let statement =
            Statement::new(LOAD_REPLICAS).bind_column(&request.replicas, String::as_str);
        loads.push((statement, |row, loaded| {
            loaded.replicas.push((row.get(0), read_replica(row)))
        }));
    }
    if !request.idempotency_ids.is_empty() {
        let statement = Statement::new(LOAD_IDEMPOTENCY_RECORDS)
            .bind_column(&request.idempotency_ids, String::as_str);
        loads.push((statement, |row, loaded| {
            loaded
                .idempotency_records
                .push(read_idempotency_record(row))
        }));
    }
    if !request.queues.is_empty() {
        let statement = Statement::new(include_str!("sql/load_blocked_messages.sql"))
            .bind_column(&request.queues, RowKey::as_str)
            .bind(BLOCKED_MESSAGES_PER_KEY as i64);
        loads.push((statement, |row, loaded| {
            loaded
                .blocked_messages
                .push((read_key(row, 0), read_blocked_message(row)));
        }));
    }
    loads
}

pub(super) fn read_key(row: &Row, column: usize) -> RowKey {
    RowKey::from_stored(row.get(column))
}

pub(super) fn read_state(row: &Row) -> StateRow {
    StateRow {
        key: read_key(row, 0),
        version: row.get(1),
        state: row.get(2),
        work: row.get(3),
        owner: row.get(4),
        status: row.get(5),
        blocked_count: row.get(6),
        last_error: row.get(7),
    }
}

fn read_replica(row: &Row) -> ReplicaRow {
    ReplicaRow {
        version: row.get::<_, i64>(1) as u64,
        value: row.get(2),
        is_erased: row.get(3),
    }
}

fn read_idempotency_record(row: &Row) -> IdempotencyRecord {
    IdempotencyRecord {
        id: row.get(0),
        request_hash: row.get(1),
        key: read_key(row, 2),
        result: row.get(3),
    }
}

/// Corrupt metadata loses only the message's trace.
fn read_blocked_message(row: &Row) -> BlockedMessage {
    BlockedMessage {
        position: row.get(1),
        message: Message {
            topic: row.get(2),
            key: row.get(3),
            id: row.get(4),
            time: row.try_get(5).unwrap_or_default(),
            metadata: serde_json::from_str(row.get(6)).unwrap_or_default(),
            value: row.get(11),
        },
        is_parked: row.get(7),
        dead_letter: DeadLetterRef::from_columns(row.get(8), row.get(9)),
        cause: row.get(10),
    }
}
