//! Reads and writes the event log from outside the services: Kafka's topics, or a monolith's outboxes.
//!
//! Reading joins no consumer group and commits no offset. All functions block.

mod format;
mod group;
mod kafka_source;
mod monolith_source;
mod reader;
mod source;
mod writer;

pub use format::format_event;
pub use group::{Group, compute_lag, rewind_group};
pub use reader::{Reader, StartPosition};
pub use writer::write_record;
