//! Sends a process's logs to standard output, and its spans to an OTLP endpoint.

use super::spans::{SPAN_TARGET, configure_spans};
use crate::{config::Settings, tls};
use anyhow::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider},
};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{io::IsTerminal, time::Duration};
use tracing::Level;
use tracing_subscriber::{
    Layer,
    filter::{Targets, dynamic_filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

/// What a program chooses about its logs and spans. The default suits one service on Kafka.
#[derive(Clone, Copy, Debug)]
pub struct TelemetryOptions {
    /// The log level if `RUST_LOG` is not set.
    pub default_level: Level,
    /// Whether log lines and spans name their thread.
    pub has_thread_names: bool,
    /// The spans' attribute `messaging.system`.
    pub messaging_system: &'static str,
}

impl Default for TelemetryOptions {
    fn default() -> Self {
        Self {
            default_level: Level::INFO,
            has_thread_names: false,
            messaging_system: "kafka",
        }
    }
}

/// The exporter reads the other `OTEL_*` variables itself.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TelemetryConfig {
    rust_log: Option<String>,
    traces_per_second: u32,
    otel_service_name: Option<String>,
    otel_exporter_otlp_endpoint: Option<String>,
    otel_exporter_otlp_traces_endpoint: Option<String>,
    otel_exporter_otlp_timeout: u64,
    otel_bsp_schedule_delay: u64,
}

impl Default for TelemetryConfig {
    fn default() -> Self {
        Self {
            rust_log: None,
            traces_per_second: 20,
            otel_service_name: None,
            otel_exporter_otlp_endpoint: None,
            otel_exporter_otlp_traces_endpoint: None,
            otel_exporter_otlp_timeout: 10_000,
            otel_bsp_schedule_delay: 500,
        }
    }
}

impl TelemetryConfig {
    fn has_endpoint(&self) -> bool {
        self.otel_exporter_otlp_endpoint.is_some()
            || self.otel_exporter_otlp_traces_endpoint.is_some()
    }
}

/// Whether `settings` name an OTLP endpoint.
pub fn is_trace_export_enabled(settings: &Settings) -> bool {
    settings
        .parse()
        .is_ok_and(|config: TelemetryConfig| config.has_endpoint())
}

/// Shut the returned provider down to export the last spans.
pub(crate) fn install_subscriber(
    service: &str,
    options: TelemetryOptions,
    settings: &Settings,
) -> anyhow::Result<SdkTracerProvider> {
    let config: TelemetryConfig = settings.parse()?;
    configure_spans(config.traces_per_second, options.messaging_system);
    let provider = build_provider(service, &config)?;

    // Each layer has its own filter, because a global one would let RUST_LOG=warn break the traces.
    // This one is evaluated for every span. With a cached result, a library's `log_enabled!` would decide the next one.
    let is_exported = dynamic_filter_fn(|metadata, _| metadata.target() == SPAN_TARGET)
        .with_max_level_hint(Level::INFO);
    let spans = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("chassis"))
        .with_location(false)
        .with_threads(options.has_thread_names)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(is_exported);

    let targets = match &config.rust_log {
        Some(directives) => directives.parse().context("RUST_LOG is not valid")?,
        None => Targets::new().with_default(options.default_level),
    };
    let logs = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_thread_names(options.has_thread_names)
        .with_ansi(std::io::stdout().is_terminal())
        // At debug, the database's driver would log every statement's values, including personal data.
        .with_filter(targets.with_target("tokio_postgres", Level::WARN));
    tracing_subscriber::registry()
        .with(spans)
        .with(logs)
        .try_init()?;
    Ok(provider)
}

fn build_provider(service: &str, config: &TelemetryConfig) -> anyhow::Result<SdkTracerProvider> {
    let name = config.otel_service_name.as_deref().unwrap_or(service);
    let resource = Resource::builder()
        .with_service_name(name.to_owned())
        .build();
    let provider = SdkTracerProvider::builder().with_resource(resource);
    if !config.has_endpoint() {
        return Ok(provider.build());
    }
    let client = reqwest::blocking::Client::builder()
        .tls_backend_preconfigured(tls::get_config())
        .timeout(Duration::from_millis(config.otel_exporter_otlp_timeout))
        .build()?;
    let exporter = SpanExporter::builder()
        .with_http()
        .with_http_client(client)
        .build()?;
    let batch_config = BatchConfigBuilder::default()
        .with_scheduled_delay(Duration::from_millis(config.otel_bsp_schedule_delay))
        .build();
    let processor = BatchSpanProcessor::builder(exporter)
        .with_batch_config(batch_config)
        .build();
    Ok(provider.with_span_processor(processor).build())
}

#[test]
fn creating_a_kafka_client_does_not_end_a_trace() {
    use super::spans::{SpanKind, start_span};
    let _provider = install_subscriber(
        "test",
        TelemetryOptions::default(),
        &Settings::from_iter([("RUST_LOG", "off")]),
    )
    .unwrap();
    let mut trace = chassis_core::Trace::random(true);
    for _ in 0..2 {
        rdkafka::ClientConfig::new();
        start_span(&mut trace, SpanKind::Internal, "step", "", "");
        assert!(trace.sampled);
    }
}
