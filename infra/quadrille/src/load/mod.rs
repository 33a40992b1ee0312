//! The load generator: many clients, each with one order in flight.
//!
//! Latency is measured from the time at which an order was scheduled, which avoids coordinated omission.

mod connection;
mod generator;
mod options;
mod report;
mod workload;

pub use options::Load;
pub use report::Report;
