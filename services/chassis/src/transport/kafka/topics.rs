//! Topics are created explicitly, by whichever service needs them first. One that exists is left unchanged.

use super::cluster::{Cluster, TIMEOUT};
use anyhow::{Context, anyhow, bail};
use chassis_core::{Topic, TopicKind};
use rdkafka::{
    ClientContext,
    admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication},
    client::DefaultClientContext,
    error::KafkaError,
    producer::{BaseProducer, DeliveryResult, Producer, ProducerContext},
    types::RDKafkaErrorCode,
};
use std::{sync::OnceLock, time::Duration};
use tokio::task::spawn_blocking;

/// Without `TOPIC_REPLICAS`, a topic gets a replica on each broker up to this many.
const PREFERRED_REPLICA_COUNT: usize = 3;
const TWO_WEEKS_MILLIS: &str = "1209600000";

/// Creates those of `topics` that do not exist. If all exist, it needs no permission to create any.
pub async fn create_topics(cluster: &Cluster, topics: &[Topic]) -> anyhow::Result<()> {
    let metadata_cluster = cluster.clone();
    let metadata = spawn_blocking(move || fetch_metadata(&metadata_cluster)).await??;
    let mut missing = topics.to_vec();
    missing.retain(|topic| !metadata.topics.iter().any(|name| name == topic.name));
    if missing.is_empty() {
        return Ok(());
    }
    let admin: AdminClient<DefaultClientContext> = cluster.build_config(&[]).create()?;
    let result = create_missing_topics(&admin, cluster, &metadata.broker_ids, &missing).await;
    // Closing the client joins its threads.
    spawn_blocking(move || drop(admin));
    result
}

async fn create_missing_topics(
    admin: &AdminClient<DefaultClientContext>,
    cluster: &Cluster,
    broker_ids: &[i32],
    topics: &[Topic],
) -> anyhow::Result<()> {
    let options = AdminOptions::new()
        .request_timeout(Some(TIMEOUT))
        .operation_timeout(Some(TIMEOUT));
    let broker = ResourceSpecifier::Broker(*broker_ids.first().context("no broker is up")?);
    let broker_config = admin
        .describe_configs(&[broker], &options)
        .await?
        .remove(0)?;
    let get_default = |name| {
        broker_config
            .get(name)
            .and_then(|entry| entry.value.as_ref()?.parse().ok())
            .unwrap_or(1)
    };
    let preferred_count = broker_ids.len().min(PREFERRED_REPLICA_COUNT) as i32;
    let replica_count = cluster
        .config
        .topic_replicas
        .unwrap_or(get_default("default.replication.factor").max(preferred_count));
    // Kafka's default would acknowledge a record that only its leader has.
    let needs_min_replicas = replica_count >= 3 && get_default("min.insync.replicas") < 2;
    let compaction_millis = cluster.get_compaction_interval().as_millis().to_string();

    let mut new_topics = Vec::new();
    for topic in topics {
        let mut new_topic = NewTopic::new(
            topic.name,
            cluster.config.topic_partitions,
            TopicReplication::Fixed(replica_count),
        );
        new_topic.config = list_topic_properties(topic.kind, &compaction_millis);
        if needs_min_replicas {
            new_topic = new_topic.set("min.insync.replicas", "2");
        }
        new_topics.push(new_topic);
    }
    for result in admin.create_topics(&new_topics, &options).await? {
        match result {
            Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((topic, code)) => bail!(
                "cannot create the topic {topic} with {} partitions and {replica_count} replicas on {} brokers: {code}",
                cluster.config.topic_partitions,
                broker_ids.len()
            ),
        }
    }
    Ok(())
}

fn list_topic_properties(kind: TopicKind, compaction_millis: &str) -> Vec<(&str, &str)> {
    match kind {
        TopicKind::History => vec![("retention.ms", "-1")],
        TopicKind::Envelope => vec![("retention.ms", "-1"), ("max.message.bytes", "2097152")],
        TopicKind::Private => vec![("retention.ms", TWO_WEEKS_MILLIS)],
        // These bound how long the records of an erased entity stay.
        TopicKind::Compacted => vec![
            ("cleanup.policy", "compact"),
            ("segment.ms", compaction_millis),
            ("max.compaction.lag.ms", compaction_millis),
        ],
    }
}

struct ClusterMetadata {
    broker_ids: Vec<i32>,
    topics: Vec<String>,
}

fn fetch_metadata(cluster: &Cluster) -> anyhow::Result<ClusterMetadata> {
    let client: BaseProducer<ErrorRecorder> = cluster
        .build_config(&[])
        .create_with_context(ErrorRecorder::default())?;
    let metadata = client
        .client()
        .fetch_metadata(None, TIMEOUT)
        .map_err(|error| {
            client.poll(Duration::from_millis(100));
            client
                .context()
                .0
                .get()
                .map_or(error.into(), |reason| anyhow!("{reason}"))
        })?;
    Ok(ClusterMetadata {
        broker_ids: metadata
            .brokers()
            .iter()
            .map(|broker| broker.id())
            .collect(),
        topics: metadata
            .topics()
            .iter()
            .map(|topic| topic.name().to_owned())
            .collect(),
    })
}

/// A request only times out. Its reason, such as a wrong password or certificate, comes through this callback.
#[derive(Default)]
struct ErrorRecorder(OnceLock<String>);

impl ClientContext for ErrorRecorder {
    fn error(&self, _: KafkaError, reason: &str) {
        self.0.get_or_init(|| reason.into());
    }
}

impl ProducerContext for ErrorRecorder {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}
