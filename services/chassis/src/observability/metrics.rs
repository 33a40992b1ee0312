//! The one place that writes the Prometheus text format.

use crate::config::Settings;
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::gauge::ConstGauge,
    registry::{Metric, Registry},
};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::{Mutex, PoisonError};

#[derive(Deserialize, JsonSchema)]
struct MetricsConfig {
    metric_prefix: Option<String>,
}

/// A process's metrics.
pub struct Metrics {
    prefix: Option<String>,
    registry: Mutex<Registry>,
}

/// A gauge that is read when the metrics are requested.
pub struct GaugeReading {
    /// The name, without the prefix.
    pub name: &'static str,
    /// The description.
    pub help: &'static str,
    /// The current value.
    pub value: f64,
}

impl GaugeReading {
    /// Builds a reading from its fields.
    pub fn new(name: &'static str, help: &'static str, value: f64) -> Self {
        Self { name, help, value }
    }
}

impl Metrics {
    /// The content type of [`encode`](Self::encode)'s result.
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// Every name begins with the setting `METRIC_PREFIX`, or else with `default_prefix`.
    ///
    /// # Errors
    ///
    /// If the prefix is not a valid metric name.
    pub fn new(settings: &Settings, default_prefix: Option<&str>) -> anyhow::Result<Self> {
        let config: MetricsConfig = settings.parse()?;
        let prefix = config.metric_prefix.or(default_prefix.map(String::from));
        if let Some(prefix) = &prefix {
            let is_valid = prefix.starts_with(|first: char| first.is_ascii_alphabetic())
                && prefix
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            anyhow::ensure!(
                is_valid,
                "METRIC_PREFIX must be a letter followed by letters, digits and '_'"
            );
        }
        let registry = Mutex::new(create_registry(prefix.as_deref()));
        Ok(Self { prefix, registry })
    }

    pub(crate) fn get_config_schema() -> schemars::Schema {
        schemars::schema_for!(MetricsConfig)
    }

    /// Registers a metric of the `prometheus_client` crate, and returns it for updating.
    pub fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        let mut registry = self.registry.lock().unwrap_or_else(PoisonError::into_inner);
        registry.register(name, help, metric.clone());
        metric
    }

    /// The registered metrics, followed by `readings`.
    pub fn encode(&self, readings: &[GaugeReading]) -> String {
        let mut gauges = create_registry(self.prefix.as_deref());
        for reading in readings {
            gauges.register(reading.name, reading.help, ConstGauge::new(reading.value));
        }
        let registry = self.registry.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = String::new();
        encode_registry(&mut text, &registry)
            .and_then(|()| encode_registry(&mut text, &gauges))
            .and_then(|()| encode_eof(&mut text))
            .expect("writing to a string cannot fail");
        text
    }
}

fn create_registry(prefix: Option<&str>) -> Registry {
    prefix.map_or_else(Registry::default, Registry::with_prefix)
}
