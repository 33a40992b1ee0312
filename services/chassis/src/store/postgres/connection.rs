//! Sends several statements in one round trip, and classifies their errors.

use crate::store::StoreError;
use anyhow::Context;
use deadpool_postgres::Object;
use futures_util::future::{OptionFuture, try_join_all};
use std::{borrow::Cow, time::Duration};
use tokio_postgres::{Row, error::SqlState, types::ToSql};

/// Slightly longer than the server's own transaction timeout.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

/// SQL with its parameters.
pub(super) struct Statement<'a> {
    sql: Cow<'static, str>,
    parameters: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self {
            sql: sql.into(),
            parameters: Vec::new(),
        }
    }

    /// Binds the next parameter.
    pub fn bind(mut self, value: impl ToSql + Send + Sync + 'a) -> Self {
        self.parameters.push(Box::new(value));
        self
    }

    /// Binds the next parameter to an array with one field of every row.
    pub fn bind_column<R, V: ToSql + Send + Sync + 'a>(
        self,
        rows: impl IntoIterator<Item = R>,
        get_field: impl Fn(R) -> V,
    ) -> Self {
        self.bind(rows.into_iter().map(get_field).collect::<Vec<_>>())
    }
}

/// Returns to the pool only if it is marked reusable. Otherwise it is closed, which rolls back its transaction.
pub(super) struct Connection {
    client: Option<Object>,
    is_reusable: bool,
}

impl Connection {
    pub fn new(client: Object) -> Self {
        Self {
            client: Some(client),
            is_reusable: false,
        }
    }

    pub fn mark_reusable(&mut self) {
        self.is_reusable = true;
    }

    pub fn client(&self) -> &Object {
        self.client
            .as_ref()
            .expect("the client is taken only on drop")
    }

    /// Sends the script `prelude` and then `statements`, and returns each statement's rows.
    pub async fn run_pipeline(
        &self,
        prelude: Option<&str>,
        statements: Vec<Statement<'_>>,
    ) -> Result<Vec<Vec<Row>>, StoreError> {
        let result =
            tokio::time::timeout(TIMEOUT, self.run_without_timeout(prelude, statements)).await;
        result.context("timed out waiting for a response")?
    }

    /// Any error fails the whole pipeline, because a `COMMIT` after one rolls back without an error.
    pub async fn run_without_timeout(
        &self,
        prelude: Option<&str>,
        statements: Vec<Statement<'_>>,
    ) -> Result<Vec<Vec<Row>>, StoreError> {
        let client = self.client();
        // Preparing during the pipeline would let a later statement overtake an earlier one.
        let mut prepared = Vec::with_capacity(statements.len());
        for statement in &statements {
            let parameters = statement.parameters.iter();
            let parameters: Vec<&(dyn ToSql + Sync)> =
                parameters.map(|value| &**value as _).collect();
            prepared.push((client.prepare_cached(&statement.sql).await?, parameters));
        }
        let prelude = OptionFuture::from(prelude.map(|script| client.batch_execute(script)));
        let queries = prepared
            .iter()
            .map(|(statement, parameters)| client.query(statement, parameters));
        // Requests are sent in the order in which their futures are first polled.
        let (_, results) =
            tokio::try_join!(biased; async { prelude.await.transpose() }, try_join_all(queries))?;
        Ok(results)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.is_reusable {
            drop(self.client.take().map(Object::take));
        }
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(server_error) = error.as_db_error() else {
            return Self::Unavailable(error.into());
        };
        let code = server_error.code();
        let conflicts = [
            SqlState::UNIQUE_VIOLATION,
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::T_R_DEADLOCK_DETECTED,
        ];
        // Data exceptions, constraint violations and exceeded program limits.
        let rejected_classes = ["22", "23", "54"];
        if conflicts.contains(code) {
            Self::Conflict
        } else if rejected_classes
            .iter()
            .any(|class| code.code().starts_with(class))
        {
            // The error's detail is omitted, because it may quote the row.
            Self::Rejected(server_error.message().into())
        } else {
            Self::Unavailable(error.into())
        }
    }
}
