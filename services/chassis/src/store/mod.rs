//! A service's own database: PostgreSQL, SQLite, or memory in tests. One conformance suite checks all three.
//!
//! Services read it through a [`StoreReader`]. Only the engine writes to it.

mod binary_message;
mod conformance;
mod format_1;
mod interface;
mod memory;
mod postgres;
mod reader;
mod rows;
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod work;

pub use conformance::check_conformance;
pub(crate) use interface::{
    BLOCKED_MESSAGES_PER_KEY, ListedRow, RowQuery, Store, Table, Transaction,
};
pub use interface::{Backlog, FailureCounts, Order, StoreError};
pub(crate) use memory::MemoryStore;
pub(crate) use postgres::{FailedEvent, OutboxBatch};
pub use postgres::{PostgresStore, ReplicaRefill};
pub use reader::{CallSummary, ListQuery, Page, StoreReader};
pub(crate) use rows::*;
#[cfg(feature = "sqlite")]
pub(crate) use sqlite::SqliteLog;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use work::CallStatus;
pub(crate) use work::{Blocker, DeadLetterRef, PendingCall, Schedule, StoredTimer, Work};
