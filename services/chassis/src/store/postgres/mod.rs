//! The PostgreSQL store. Statements take arrays, so a batch needs the same few at any size.

mod connection;
mod event_json;
mod migration;
mod outbox;
mod pool;
mod queries;
mod replay;
mod transaction;
mod url;
mod writes;

pub(crate) use outbox::{FailedEvent, OutboxBatch};
pub use pool::PostgresStore;
pub use replay::ReplicaRefill;
