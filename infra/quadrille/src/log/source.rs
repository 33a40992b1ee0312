//! The interface between a reader and the storage of the log.

use chassis::{Message, transport::Offsets};
use std::time::Duration;

pub trait Source: Send {
    /// Returns `None` if no message arrives within `timeout`.
    fn poll_message(&mut self, timeout: Duration) -> Option<Message>;

    /// For each partition, an offset before which all messages have been returned.
    fn get_positions(&self) -> anyhow::Result<Offsets>;
}
