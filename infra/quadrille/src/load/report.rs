//! The result of a load run.

use contracts::OrderId;
use serde::Serialize;
use std::fmt;

#[derive(Default, Serialize)]
pub struct Report {
    pub confirmed: u64,
    pub cancelled: u64,
    /// Orders that were accepted, but not settled at the time of the response.
    pub pending: u64,
    /// Orders that got an error response, or none.
    pub refused: u64,
    pub settled_per_s: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// With `--edge-cases`, every order that got a 2xx response.
    #[serde(skip)]
    pub accepted: Vec<OrderId>,
}

impl Report {
    pub fn accepted_count(&self) -> u64 {
        self.confirmed + self.cancelled + self.pending
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} confirmed, {} cancelled, {} pending at the response, {} refused",
            self.confirmed, self.cancelled, self.pending, self.refused
        )?;
        write!(
            f,
            "{} settled per second; latency {} ms (p50), {} ms (p99)",
            self.settled_per_s, self.p50_ms, self.p99_ms
        )
    }
}
