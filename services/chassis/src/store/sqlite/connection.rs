//! A shared connection, and statements on it.

use crate::store::StoreError;
use rusqlite::{Connection, Row, ToSql, ffi};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone)]
pub(super) struct SharedConnection(Arc<Mutex<Connection>>);

impl SharedConnection {
    pub fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(connection)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Binds `$1`, `$2` and so on by their numbers. SQLite itself numbers them by their first appearance.
fn prepare<'a>(
    connection: &'a Connection,
    sql: &str,
    parameters: &[&dyn ToSql],
) -> rusqlite::Result<rusqlite::CachedStatement<'a>> {
    let mut statement = connection.prepare_cached(sql)?;
    for index in 1..=statement.parameter_count() {
        let name = statement.parameter_name(index).unwrap_or_default();
        let number: usize = name[1..]
            .parse()
            .expect("parameters are named $1, $2 and so on");
        statement.raw_bind_parameter(index, parameters[number - 1])?;
    }
    Ok(statement)
}

pub(super) fn query<T>(
    connection: &Connection,
    sql: &str,
    parameters: &[&dyn ToSql],
    read_row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, StoreError> {
    let mut statement = prepare(connection, sql, parameters)?;
    let rows: rusqlite::Result<_> = statement.raw_query().mapped(read_row).collect();
    Ok(rows?)
}

/// Returns the number of changed rows.
pub(super) fn execute(
    connection: &Connection,
    sql: &str,
    parameters: &[&dyn ToSql],
) -> Result<usize, StoreError> {
    Ok(prepare(connection, sql, parameters)?.raw_execute()?)
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            Some(ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE) => {
                Self::Conflict
            }
            Some(ffi::SQLITE_TOOBIG) => Self::Rejected(error.to_string()),
            _ => Self::Unavailable(anyhow::anyhow!("{error}")),
        }
    }
}
