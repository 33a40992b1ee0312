//! What a process reports about itself: readiness, metrics, consumer progress, traces and logs.

mod activity;
mod metrics;
mod progress;
mod rate_limiter;
mod readiness;
mod spans;
mod subscriber;

pub(crate) use activity::Activity;
pub use metrics::{GaugeReading, Metrics};
pub(crate) use progress::ConsumerProgress;
pub(crate) use rate_limiter::RateLimiter;
pub use readiness::Readiness;
pub use spans::{Span, SpanKind, join_trace, start_span, start_trace};
pub(crate) use subscriber::{TelemetryConfig, install_subscriber};
pub use subscriber::{TelemetryOptions, is_trace_export_enabled};
