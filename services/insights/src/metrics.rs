//! The metrics of the stream.

use chassis::observability::Metrics;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};

#[derive(Clone)]
pub struct StreamMetrics {
    pub consumer_lag: Gauge,
    /// A gauge, because a counter would add `_total` to the released name.
    pub late_events: Gauge,
    pub malformed_records: Counter,
}

impl StreamMetrics {
    pub fn register(metrics: &Metrics) -> Self {
        Self {
            consumer_lag: metrics.register(
                "consumer_lag",
                "Unread events in this instance's partitions",
                Gauge::default(),
            ),
            late_events: metrics.register(
                "late_events",
                "Events dropped because their window had closed",
                Gauge::default(),
            ),
            malformed_records: metrics.register(
                "malformed_records",
                "Records skipped on the private topic",
                Counter::default(),
            ),
        }
    }
}
