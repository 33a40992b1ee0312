//! A transport for several services in one process. Each service's SQLite outbox is its log.
//!
//! ```text
//! commit -> outbox -> a dispatcher for each subscriber and partition -> its bounded queue -> its batch loop
//!    '-- notification --^
//! ```
//!
//! - Publishing is a commit and a notification. It runs no handler and waits for no queue, so no cycle can deadlock.
//! - A dispatcher reads only what is committed, and an offset is committed only after the subscriber's own
//!   commit. So `kill -9` loses nothing, and at worst causes duplicates.
//! - A full queue stops only its own dispatchers, and the backlog stays on disk. So a subscriber that is slow,
//!   fails or panics affects no other.

mod bus;
mod client;
#[cfg(test)]
mod tests;

pub use bus::Bus;
