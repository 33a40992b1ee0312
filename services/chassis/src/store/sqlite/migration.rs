//! Opens a file, and applies each migration once. A released migration never changes.

use super::{
    connection::query,
    transaction::{read_state, write_changes},
};
use crate::store::{
    ChangeSet, StoreError,
    format_1::{OldKey, convert_key},
};
use jiff::Timestamp;
use rusqlite::Connection;
use std::path::Path;

const MIGRATION_COUNT: u32 = 2;
const STATEMENT_CACHE_SIZE: usize = 48;

/// Every commit is synced, and deleted data, such as an erased entity, is overwritten.
const CONFIGURE_SESSION: &str =
    "PRAGMA journal_mode = wal; PRAGMA synchronous = full; PRAGMA secure_delete = on;
    PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000; PRAGMA temp_store = memory";

/// Creates the file if necessary. A file of a newer format is left unchanged.
pub(super) fn open_and_migrate(path: &Path) -> Result<Connection, StoreError> {
    let mut connection = Connection::open(path)?;
    connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_SIZE);
    let applied_count: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if applied_count > MIGRATION_COUNT {
        return Err(StoreError::NewerFormat);
    }
    connection.execute_batch(CONFIGURE_SESSION)?;
    for number in applied_count + 1..=MIGRATION_COUNT {
        let transaction = connection.transaction()?;
        if number == 1 {
            transaction.execute_batch(include_str!("../../../migrations/sqlite/1.sql"))?;
        } else {
            transaction.execute_batch(include_str!("../../../migrations/sqlite/2.sql"))?;
            convert_states(&transaction)?;
            transaction.execute_batch(include_str!("../../../migrations/sqlite/2_finish.sql"))?;
        }
        transaction.pragma_update(None, "user_version", number)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn convert_states(connection: &Connection) -> Result<(), StoreError> {
    const STATES: &str = "SELECT key, version, state, NULL, owner, status, 0, NULL, work FROM format_1_state WHERE work IS NOT NULL";
    const HELD: &str = "SELECT position, letter FROM held WHERE key = $1 ORDER BY position";
    let states = query(connection, STATES, &[], |row| {
        Ok((read_state(row)?, row.get(8)?))
    })?;
    for (row, work) in states {
        let held = query(connection, HELD, &[&row.key.as_str()], |row| row.try_into())?;
        let mut changes = ChangeSet {
            now: Timestamp::now(),
            ..ChangeSet::default()
        };
        convert_key(OldKey { row, work, held }, &mut changes);
        write_changes(connection, &changes)?;
    }
    Ok(())
}
