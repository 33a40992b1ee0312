//! The routes that every process has for its orchestrator and its scraper.

use super::problem::Problem;
use crate::observability::{GaugeReading, Metrics, Readiness};
use axum::{Router, http::header, routing::get};
use std::sync::Arc;

/// `/healthz`, and `/readyz`, which gets 503 with the causes while the process waits for anything.
pub fn build_probe_routes(readiness: Arc<Readiness>) -> Router {
    let check_readiness = async move || {
        readiness
            .check()
            .map(|()| "ready\n")
            .map_err(Problem::unavailable)
    };
    Router::new()
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(check_readiness))
}

/// `/metrics`, with the gauge `ready` and those that `read_gauges` returns for each request.
pub fn build_metrics_route<F: Future<Output = Vec<GaugeReading>> + Send>(
    metrics: Arc<Metrics>,
    readiness: Arc<Readiness>,
    read_gauges: impl Fn() -> F + Clone + Send + Sync + 'static,
) -> Router {
    let encode = move || async move {
        let mut readings = read_gauges().await;
        let is_ready = readiness.check().is_ok();
        readings.push(GaugeReading::new(
            "ready",
            "1 if the process can do its work",
            is_ready.into(),
        ));
        (
            [(header::CONTENT_TYPE, Metrics::CONTENT_TYPE)],
            metrics.encode(&readings),
        )
    };
    Router::new().route("/metrics", get(encode))
}
