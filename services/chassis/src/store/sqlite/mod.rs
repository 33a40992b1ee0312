//! The SQLite store: one file, with one writer. Its calls block the service's own thread.

mod connection;
mod log;
mod migration;
mod queries;
mod transaction;

pub(crate) use log::SqliteLog;
pub use queries::SqliteStore;
