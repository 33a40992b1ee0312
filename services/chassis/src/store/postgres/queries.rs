//! PostgreSQL's implementation of [`Store`].

use super::{
    connection::Statement,
    migration,
    pool::PostgresStore,
    transaction::{LOAD_STATES, PostgresTransaction, read_key, read_state},
};
use crate::{
    key::RowKey,
    store::{
        BLOCKED_MESSAGES_PER_KEY, Backlog, FailureCounts, ListedRow, RowQuery, StateRow, Store,
        StoreError, StoreReader, Transaction,
        interface::{DUE_SOON, IDEMPOTENCY_RETENTION, MAX_DUE_BYTES},
        sql,
    },
};
use async_trait::async_trait;
use jiff::Timestamp;
use std::sync::Arc;

impl PostgresStore {
    /// Whether a service has ever started on this database.
    pub async fn is_migrated(&self) -> Result<bool, StoreError> {
        let rows = self
            .query(Statement::new("SELECT to_regclass('state') IS NOT NULL"))
            .await?;
        Ok(rows[0].get(0))
    }

    /// A reader of this database, for a program other than its service.
    pub fn into_reader(self) -> StoreReader {
        StoreReader::new(Arc::new(self))
    }

    async fn query_keys(&self, statement: Statement<'_>) -> Result<Vec<RowKey>, StoreError> {
        let rows = self.query(statement).await?;
        Ok(rows.iter().map(|row| read_key(row, 0)).collect())
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn migrate(&self) -> Result<(), StoreError> {
        migration::migrate(self.connect().await?).await
    }

    async fn begin(&self) -> Result<Box<dyn Transaction>, StoreError> {
        Ok(Box::new(PostgresTransaction::new(self.connect().await?)))
    }

    async fn find_due_keys(&self, now: Timestamp, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        let statement = Statement::new(sql::FIND_DUE_KEYS)
            .bind(now)
            .bind(limit as i64)
            .bind(BLOCKED_MESSAGES_PER_KEY as i64)
            .bind(MAX_DUE_BYTES);
        self.query_keys(statement).await
    }

    async fn find_due_calls(
        &self,
        namespace: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<RowKey>, StoreError> {
        let statement = Statement::new(sql::FIND_DUE_CALLS)
            .bind(namespace)
            .bind(now)
            .bind(limit as i64);
        self.query_keys(statement).await
    }

    async fn find_calls_to_erase(&self, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        let statement =
            Statement::new(include_str!("sql/find_calls_to_erase.sql")).bind(limit as i64);
        self.query_keys(statement).await
    }

    async fn get_state(&self, key: &RowKey) -> Result<Option<StateRow>, StoreError> {
        let rows = self
            .query(Statement::new(LOAD_STATES).bind(vec![key.as_str()]))
            .await?;
        Ok(rows.first().map(read_state))
    }

    async fn get_settled_states(&self, keys: &[RowKey]) -> Result<Vec<StateRow>, StoreError> {
        let statement = Statement::new(format!("{LOAD_STATES} AND NOT is_pending"))
            .bind_column(keys, RowKey::as_str);
        Ok(self
            .query(statement)
            .await?
            .iter()
            .map(read_state)
            .collect())
    }

    async fn get_shared(&self, key: &RowKey) -> Result<Option<String>, StoreError> {
        let rows = self
            .query(Statement::new(sql::GET_SHARED).bind(key.as_str()))
            .await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    async fn list_rows(&self, query: &RowQuery<'_>) -> Result<Vec<ListedRow>, StoreError> {
        let statement = Statement::new(sql::select_list_statement(query))
            .bind(query.after)
            .bind(query.before)
            .bind(query.namespace)
            .bind(query.owner)
            .bind(query.status)
            .bind(query.max_rows)
            .bind(query.max_bytes);
        let rows = self.query(statement).await?;
        let listed = rows.iter().map(|row| ListedRow {
            key: row.get(0),
            version: row.get(1),
            value: row.get(2),
        });
        Ok(listed.collect())
    }

    async fn count_backlog(&self, now: Timestamp) -> Result<Backlog, StoreError> {
        let statements = vec![
            Statement::new(sql::COUNT_BACKLOG).bind(now + DUE_SOON),
            Statement::new(include_str!("sql/count_unpublished_events.sql")),
        ];
        let mut connection = self.connect().await?;
        let results = connection.run_pipeline(None, statements).await?;
        connection.mark_reusable();
        let keys = &results[0][0];
        let events = &results[1][0];
        Ok(Backlog {
            pending_keys: keys.get(0),
            due_keys: keys.get(1),
            calling_keys: keys.get(2),
            retrying_keys: keys.get(3),
            unpublished_events: events.get(0),
            oldest_unpublished: events.get(1),
            failed_events: events.get(2),
            database_time: events.get(3),
        })
    }

    async fn count_failures(&self) -> Result<FailureCounts, StoreError> {
        let rows = self.query(Statement::new(sql::COUNT_FAILURES)).await?;
        Ok(FailureCounts {
            parked: rows[0].get(0),
            blocked: rows[0].get(1),
            unreadable: rows[0].get(2),
        })
    }

    async fn get_start_time(
        &self,
        subscription: &str,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        let rows = self
            .query(
                Statement::new(sql::GET_START_TIME)
                    .bind(subscription)
                    .bind(now),
            )
            .await?;
        Ok(rows[0].get(0))
    }

    async fn run_maintenance(&self, now: Timestamp) -> Result<(), StoreError> {
        let statement = Statement::new(include_str!("sql/delete_idempotency_records.sql"));
        self.query(statement.bind(now - IDEMPOTENCY_RETENTION))
            .await?;
        Ok(())
    }
}
