//! The settings of every Kafka client of one service.

use crate::config::Settings;
use anyhow::{bail, ensure};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel, error::KafkaError, types::RDKafkaConfRes};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;

/// The time limit of a request to Kafka or the registry.
pub const TIMEOUT: Duration = Duration::from_secs(5);

/// The librdkafka properties on which the delivery guarantees depend.
const FIXED_PROPERTIES: [&str; 6] = [
    "auto.offset.reset",
    "enable.auto.offset.store",
    "enable.idempotence",
    "group.id",
    "isolation.level",
    "transactional.id",
];

const CONSUMER_PROPERTIES: [(&str, &str); 5] = [
    ("auto.offset.reset", "earliest"),
    ("enable.auto.offset.store", "false"),
    // How soon a new partition is noticed. The default is five minutes.
    ("topic.metadata.refresh.interval.ms", "10000"),
    // A backlog stays in the broker, not in memory.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "5"),
];

/// With `group.protocol=consumer` the broker decides these, and librdkafka refuses them.
const CLASSIC_GROUP_PROPERTIES: [(&str, &str); 3] = [
    // One instance gets the same partition of every topic, so instances seldom need the same key.
    ("partition.assignment.strategy", "range"),
    // How soon a dead instance's partitions move. By default brokers allow no less.
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "1000"),
];

#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct KafkaConfig {
    #[expect(
        dead_code,
        reason = "it is required here, and passed on with the other KAFKA_* variables"
    )]
    kafka_bootstrap_servers: String,
    #[serde(default = "get_default_partition_count")]
    pub topic_partitions: i32,
    pub topic_replicas: Option<i32>,
    #[serde(default = "get_default_compaction_seconds")]
    pub compaction_seconds: u32,
}

fn get_default_partition_count() -> i32 {
    3
}

fn get_default_compaction_seconds() -> u32 {
    600
}

/// What every client of one service starts from.
#[derive(Clone)]
pub struct Cluster {
    /// The service's name, which is also its consumer group's.
    pub client_id: &'static str,
    /// The user's librdkafka properties, which override ours.
    overrides: Vec<(String, String)>,
    pub(crate) config: KafkaConfig,
}

impl Cluster {
    /// `KAFKA_BOOTSTRAP_SERVERS` sets `bootstrap.servers`, and so on for every property of librdkafka.
    ///
    /// # Errors
    ///
    /// If a variable is invalid, or overrides a property on which the guarantees depend.
    pub fn new(client_id: &'static str, settings: &Settings) -> anyhow::Result<Self> {
        let config = settings.parse()?;
        let mut overrides = Vec::new();
        for (variable, value) in settings.iter() {
            let Some(suffix) = variable.strip_prefix("KAFKA_") else {
                continue;
            };
            let name = suffix.to_lowercase().replace('_', ".");
            ensure!(
                !FIXED_PROPERTIES.contains(&name.as_str()),
                "{variable} cannot be overridden: the delivery guarantees depend on the librdkafka property `{name}`. Unset it."
            );
            match ClientConfig::new().set(&name, value).create_native_config() {
                Ok(_) => overrides.push((name, value.to_owned())),
                // Such as KAFKA_HOME, or what Kubernetes sets for a service named kafka.
                Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
                    tracing::warn!("ignoring {variable}: librdkafka has no property {name}");
                }
                Err(KafkaError::ClientConfig(_, cause, ..)) => {
                    bail!("{variable} is not valid: {cause}")
                }
                Err(error) => bail!("{variable} is not valid: {error}"),
            }
        }
        Ok(Self {
            client_id,
            overrides,
            config,
        })
    }

    /// The configuration of a client with the given librdkafka `properties`.
    pub fn build_config(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("client.id", self.client_id);
        config.set("reconnect.backoff.max.ms", "1000");
        config.set("enable.metrics.push", "false");
        for (name, value) in properties {
            config.set(*name, *value);
        }
        config.extend(self.overrides.iter().cloned());
        let has_debug = config.get("debug").is_some();
        config.set_log_level(if has_debug {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Warning
        });
        config
    }

    /// As [`build_config`](Self::build_config), for a member of the service's consumer group.
    pub fn build_consumer_config(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let mut all = vec![("group.id", self.client_id)];
        all.extend(CONSUMER_PROPERTIES);
        let mut overrides = self.overrides.iter();
        if !overrides
            .any(|(name, value)| name == "group.protocol" && value.eq_ignore_ascii_case("consumer"))
        {
            all.extend(CLASSIC_GROUP_PROPERTIES);
        }
        all.extend(properties);
        self.build_config(&all)
    }

    /// How long a compacted topic keeps a replaced record.
    pub(crate) fn get_compaction_interval(&self) -> Duration {
        Duration::from_secs(self.config.compaction_seconds.into())
    }
}
