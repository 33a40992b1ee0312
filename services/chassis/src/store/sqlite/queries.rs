//! SQLite's implementation of [`Store`].

use super::{
    connection::{SharedConnection, execute, query},
    log::SqliteLog,
    migration::open_and_migrate,
    transaction::{LOAD_STATE, load_rows, read_key, read_state, write_changes},
};
use crate::{
    key::RowKey,
    store::{
        BLOCKED_MESSAGES_PER_KEY, Backlog, ChangeSet, FailureCounts, ListedRow, LoadRequest,
        LoadedRows, RowQuery, StateRow, Store, StoreError, StoreReader, Transaction,
        binary_message::convert_millis,
        interface::{DUE_SOON, IDEMPOTENCY_RETENTION, MAX_DUE_BYTES},
        sql,
    },
};
use anyhow::Context;
use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{Row, ToSql, params};
use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

const FIND_CALLS_TO_ERASE: &str = "WITH callers AS (
        SELECT key, work FROM state WHERE next_call_at IS NOT NULL
        UNION ALL SELECT key, work FROM state WHERE parked_call_count > 0
    )
    SELECT DISTINCT callers.key
    FROM callers, json_each(iif(json_valid(work), work, '{}'), '$.calls') AS call,
        json_each(call.value, '$.data_subjects') AS subject
    WHERE call.value ->> 'status' <> 'in_flight' AND (SELECT is_erased FROM replicas WHERE key = subject.value)
    LIMIT $1";
const DELETE_IDEMPOTENCY_RECORDS: &str = "DELETE FROM idempotency_records WHERE id IN (SELECT id FROM idempotency_records WHERE created_at < $1 LIMIT 100000)";

/// A service's own SQLite file.
#[derive(Clone)]
pub struct SqliteStore {
    connection: SharedConnection,
    /// Until a checkpoint, the file and its write-ahead log may have old pages with erased data.
    needs_checkpoint: Arc<AtomicBool>,
}

impl SqliteStore {
    /// Creates the file if necessary, and migrates it.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, or was written by a newer release.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection =
            open_and_migrate(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self {
            connection: SharedConnection::new(connection),
            needs_checkpoint: Arc::new(true.into()),
        })
    }

    /// A reader of this file, for a program other than its service.
    pub fn into_reader(self) -> StoreReader {
        StoreReader::new(Arc::new(self))
    }

    /// The file's event log, on the same connection.
    pub(crate) fn get_log(&self) -> SqliteLog {
        SqliteLog::new(self.connection.clone())
    }

    fn query<T>(
        &self,
        sql: &str,
        parameters: &[&dyn ToSql],
        read_row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        query(&self.connection.lock(), sql, parameters, read_row)
    }
}

#[async_trait]
impl Store for SqliteStore {
    /// [`SqliteStore::open`] has done it.
    async fn migrate(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn begin(&self) -> Result<Box<dyn Transaction>, StoreError> {
        // Nothing else here yields, so this is when the previous batch's responses and calls are sent.
        tokio::task::yield_now().await;
        Ok(Box::new(self.clone()))
    }

    async fn find_due_keys(&self, now: Timestamp, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        let parameters = params![
            now.as_millisecond(),
            limit as i64,
            BLOCKED_MESSAGES_PER_KEY as i64,
            MAX_DUE_BYTES
        ];
        self.query(sql::FIND_DUE_KEYS, parameters, |row| read_key(row, 0))
    }

    async fn find_due_calls(
        &self,
        namespace: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<RowKey>, StoreError> {
        let parameters = params![namespace, now.as_millisecond(), limit as i64];
        self.query(sql::FIND_DUE_CALLS, parameters, |row| read_key(row, 0))
    }

    async fn find_calls_to_erase(&self, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        let keys = self.query(FIND_CALLS_TO_ERASE, params![limit as i64], |row| {
            read_key(row, 0)
        })?;
        Ok(keys)
    }

    async fn get_state(&self, key: &RowKey) -> Result<Option<StateRow>, StoreError> {
        Ok(self
            .query(LOAD_STATE, params![key.as_str()], read_state)?
            .pop())
    }

    async fn get_settled_states(&self, keys: &[RowKey]) -> Result<Vec<StateRow>, StoreError> {
        let statement = format!("{LOAD_STATE} AND NOT is_pending");
        let mut rows = Vec::new();
        for key in keys {
            rows.extend(self.query(&statement, params![key.as_str()], read_state)?);
        }
        Ok(rows)
    }

    async fn get_shared(&self, key: &RowKey) -> Result<Option<String>, StoreError> {
        Ok(self
            .query(sql::GET_SHARED, params![key.as_str()], |row| row.get(0))?
            .pop())
    }

    async fn list_rows(&self, query: &RowQuery<'_>) -> Result<Vec<ListedRow>, StoreError> {
        let parameters = params![
            query.after,
            query.before,
            query.namespace,
            query.owner,
            query.status,
            query.max_rows,
            query.max_bytes,
        ];
        self.query(&sql::select_list_statement(query), parameters, |row| {
            Ok(ListedRow {
                key: row.get(0)?,
                version: row.get(1)?,
                value: row.get(2)?,
            })
        })
    }

    /// A committed event is already in the log, so none is unpublished.
    async fn count_backlog(&self, now: Timestamp) -> Result<Backlog, StoreError> {
        let mut rows = self.query(
            sql::COUNT_BACKLOG,
            params![(now + DUE_SOON).as_millisecond()],
            |row| {
                Ok(Backlog {
                    pending_keys: row.get(0)?,
                    due_keys: row.get(1)?,
                    calling_keys: row.get(2)?,
                    retrying_keys: row.get(3)?,
                    ..Backlog::default()
                })
            },
        )?;
        Ok(rows.remove(0))
    }

    async fn count_failures(&self) -> Result<FailureCounts, StoreError> {
        let mut rows = self.query(sql::COUNT_FAILURES, &[], |row| {
            Ok(FailureCounts {
                parked: row.get(0)?,
                blocked: row.get(1)?,
                unreadable: row.get(2)?,
            })
        })?;
        Ok(rows.remove(0))
    }

    async fn get_start_time(
        &self,
        subscription: &str,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        let rows = self.query(
            sql::GET_START_TIME,
            params![subscription, now.as_millisecond()],
            |row| row.get(0),
        )?;
        Ok(convert_millis(rows[0]))
    }

    async fn run_maintenance(&self, now: Timestamp) -> Result<(), StoreError> {
        let expiry = (now - IDEMPOTENCY_RETENTION).as_millisecond();
        execute(
            &self.connection.lock(),
            DELETE_IDEMPOTENCY_RECORDS,
            params![expiry],
        )?;
        if self.needs_checkpoint.load(Relaxed) {
            let is_busy = self.query("PRAGMA wal_checkpoint(truncate)", &[], |row| row.get(0))?[0];
            self.needs_checkpoint.store(is_busy, Relaxed);
        }
        Ok(())
    }
}

/// With one writer, nothing changes between a load and its commit, so nothing is locked.
#[async_trait]
impl Transaction for SqliteStore {
    async fn load(&mut self, request: &LoadRequest) -> Result<LoadedRows, StoreError> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction()?;
        load_rows(&transaction, request)
    }

    async fn commit(self: Box<Self>, changes: &ChangeSet) -> Result<Option<i64>, StoreError> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction()?;
        write_changes(&transaction, changes)?;
        transaction.commit()?;
        if changes.has_erased_calls
            || !changes.replicas.is_empty()
            || !changes.compacted_events.is_empty()
        {
            self.needs_checkpoint.store(true, Relaxed);
        }
        Ok(None)
    }
}
