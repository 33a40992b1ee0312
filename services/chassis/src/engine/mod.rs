//! The engine: it turns a batch of inputs into one transaction, and acts only after the commit.
//!
//! ```text
//! processor   collects messages, commands, due keys and call results
//!   batch       loads rows, runs the unit of work until no row is missing, commits
//!     unit_of_work   pure: rows + inputs + time -> change set + effects
//! processor   publishes, responds, starts calls, commits offsets
//! ```
//!
//! [`Model`](crate::testing::Model) replaces only the processor and the store.

mod batch;
mod call_runner;
mod circuit_breaker;
mod decoder;
mod effects;
mod input;
mod metrics;
mod processor;
mod reporter;
mod snapshot;
mod state_cache;
#[cfg(test)]
mod tests;
mod unit_of_work;
mod waiters;

pub(crate) use batch::{Committed, run_batch};
pub(crate) use call_runner::CallRunner;
pub(crate) use decoder::Decoder;
pub(crate) use effects::Reply;
pub use input::IdempotencyKey;
pub(crate) use input::{Attempt, BatchInput, CallResult, Command};
pub(crate) use metrics::EngineMetrics;
pub(crate) use processor::{BatchProcessor, COMMIT, ProcessorParts};
pub(crate) use reporter::Reporter;
pub(crate) use state_cache::StateCache;
pub(crate) use unit_of_work::{Conditions, Program};
pub(crate) use waiters::Waiters;
