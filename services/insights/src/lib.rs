//! Counts emails and detects bursts of denied payments, exactly once, with Kafka's transactions.
//!
//! It needs no database and no outbox, because all of its effects are Kafka records.
//!
//! ```text
//! email-sent, payment-denied -> rekey -> insights-rekeyed -> windows -> results
//! ```
//!
//! The state is the private topic's records from the committed offset on, plus the watermarks in the offsets'
//! metadata. A partition's next owner reads a minute or two again, so no changelog topic is needed.

mod assignment;
mod checkpoint;
mod metrics;
mod processor;
mod record;
mod recovery;
mod rekey;
mod stream;
mod transaction;
mod windows;

use chassis::{
    ServiceDescriptor, Settings, StorageKind, Topic,
    http::{Listener, build_metrics_route, build_probe_routes},
    observability::{Metrics, Readiness},
    transport::kafka::{KAFKA, Startup},
};
use contracts::{
    EmailSent, EmailVolumeMeasured, METRIC_PREFIX, PaymentDenied, SuspiciousActivityDetected,
};
use metrics::StreamMetrics;
use record::REKEYED_TOPIC;
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

pub const NAME: &str = "insights";
const PORT: u16 = 8407;
/// Without a broker, closing the Kafka clients may never finish.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns the service's name, port and topics.
pub fn declaration() -> ServiceDescriptor {
    let mut descriptor = ServiceDescriptor::new(NAME, PORT, StorageKind::None);
    descriptor.reacts_to = vec![Topic::of::<EmailSent>(), Topic::of::<PaymentDenied>()];
    descriptor.announces = vec![
        Topic::of::<EmailVolumeMeasured>(),
        Topic::of::<SuspiciousActivityDetected>(),
    ];
    descriptor
}

/// Runs the service until `stop` is cancelled.
pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let readiness = Arc::new(Readiness::default());
    readiness.require(stream::CONSUMER_GROUP);
    let startup = Startup::new(&declaration(), &settings, readiness.clone())?;
    let metrics = Arc::new(Metrics::new(&settings, Some(METRIC_PREFIX))?);
    let stream_metrics = StreamMetrics::register(&metrics);
    let metrics_route = build_metrics_route(metrics, readiness.clone(), async || Vec::new());
    let routes = build_probe_routes(readiness.clone()).merge(metrics_route);
    tokio::spawn(Listener::bind(&settings, PORT)?.serve(routes, stop.clone()));

    let shutdown_timeout = async {
        stop.cancelled().await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    };
    tokio::select! {
        () = supervise_stream(&startup, &stream_metrics, &readiness, &stop) => {}
        () = shutdown_timeout => {}
    }
    Ok(())
}

/// After any failure the stream restarts from its last commit, as it would after a crash.
async fn supervise_stream(
    startup: &Startup,
    metrics: &StreamMetrics,
    readiness: &Arc<Readiness>,
    stop: &CancellationToken,
) {
    startup
        .create_topics(&[Topic::private(REKEYED_TOPIC)])
        .await;
    let wire = startup.register_schemas().await;
    let run_once = || {
        let wire = wire.clone();
        let metrics = metrics.clone();
        let readiness = readiness.clone();
        let stop = stop.clone();
        let run_stream = move || stream::run_stream(wire, &metrics, &readiness, &stop);
        async { tokio::task::spawn_blocking(run_stream).await? }
    };
    readiness.retry_until_ok(KAFKA, run_once).await;
}
