//! Turns `DATABASE_URL` into a pool of configured connections.

use super::{
    connection::{Connection, Statement, TIMEOUT},
    url::parse_database_url,
};
use crate::store::StoreError;
use anyhow::Context;
use deadpool_postgres::{Hook, HookError, Manager, Pool, QueueMode};
use tokio_postgres::Row;
use tokio_postgres_rustls::MakeRustlsConnect;

/// A service has two pools, and PgBouncer gives a database 20 connections by default.
const POOL_SIZE: usize = 3;

/// A service's own PostgreSQL database.
#[derive(Clone)]
pub struct PostgresStore {
    pool: Pool,
}

impl PostgresStore {
    /// Parses `url`. It connects when it is first used.
    ///
    /// # Errors
    ///
    /// If `url` is not a valid `DATABASE_URL`.
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let settings = parse_database_url(url).context("DATABASE_URL is not valid")?;
        let manager = Manager::new(settings.driver, MakeRustlsConnect::new(settings.tls));
        let configure_session =
            Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
                Box::pin(async move {
                    let statements = include_str!("sql/configure_session.sql");
                    client
                        .batch_execute(statements)
                        .await
                        .map_err(HookError::Backend)
                })
            });
        // The server process of the connection that was used last is still in the CPU's cache.
        let pool = Pool::builder(manager)
            .max_size(POOL_SIZE)
            .queue_mode(QueueMode::Lifo)
            .post_create(configure_session)
            .build()?;
        Ok(Self { pool })
    }

    pub(super) async fn connect(&self) -> Result<Connection, StoreError> {
        let client = tokio::time::timeout(TIMEOUT, self.pool.get()).await;
        let client = client.context("timed out waiting for a connection")?;
        Ok(Connection::new(client.map_err(anyhow::Error::from)?))
    }

    /// Runs one statement in its own transaction.
    pub(super) async fn query(&self, statement: Statement<'_>) -> Result<Vec<Row>, StoreError> {
        let mut connection = self.connect().await?;
        let mut results = connection.run_pipeline(None, vec![statement]).await?;
        connection.mark_reusable();
        Ok(results.remove(0))
    }
}
