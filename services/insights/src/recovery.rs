//! Finds from the published results which windows have closed, when Kafka has no committed offset that says so.
//!
//! Kafka deletes an empty group's offsets after a week. Without this, insights would publish its history again.

use crate::{
    record::{PerSource, Source},
    windows::EMAIL_WINDOW_SIZE,
};
use anyhow::Context;
use chassis::{
    Event, json,
    transport::kafka::{self, Cluster, TIMEOUT},
};
use contracts::{EmailVolumeMeasured, SuspiciousActivityDetected};
use jiff::{SignedDuration, Timestamp};
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
};

const RESULT_TOPICS: [&str; 2] = [
    EmailVolumeMeasured::TOPIC,
    SuspiciousActivityDetected::TOPIC,
];

/// The default context logs the expected end of each partition as an error.
struct RecoveryContext;

impl ClientContext for RecoveryContext {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            tracing::error!("cannot read the published results: {error}: {reason}");
        }
    }
}

impl ConsumerContext for RecoveryContext {}

/// Returns `closed_until` for each of the private topic's `partition_count` partitions. It blocks.
///
/// A result has the key of the records that it came from, so it is on the partition with the same index.
pub fn recover_closed_times(
    cluster: &Cluster,
    partition_count: usize,
) -> anyhow::Result<Vec<PerSource<Timestamp>>> {
    let settings = [
        ("enable.auto.commit", "false"),
        ("enable.partition.eof", "true"),
    ];
    let config = cluster.build_consumer_config(&settings);
    let consumer: BaseConsumer<RecoveryContext> = config.create_with_context(RecoveryContext)?;
    let mut remaining_count = assign_result_partitions(&consumer, partition_count)?;
    let mut closed_times = vec![PerSource::<Timestamp>::default(); partition_count];
    while remaining_count > 0 {
        let record = match consumer
            .poll(TIMEOUT)
            .context("reading the published results timed out")?
        {
            Err(KafkaError::PartitionEOF(_)) => {
                remaining_count -= 1;
                continue;
            }
            result => result?,
        };
        let value = record.payload().unwrap_or_default();
        if let Some((source, time)) = derive_closed_time(record.topic(), value, Timestamp::now()) {
            let closed_until = closed_times[record.partition() as usize].get_mut(source);
            *closed_until = time.max(*closed_until);
        }
    }
    Ok(closed_times)
}

/// Returns the number of partitions assigned.
fn assign_result_partitions(
    consumer: &BaseConsumer<RecoveryContext>,
    expected_count: usize,
) -> anyhow::Result<usize> {
    let partitions = kafka::list_partitions(consumer, &RESULT_TOPICS)?;
    let mut assignment = TopicPartitionList::new();
    for topic in RESULT_TOPICS {
        let count = partitions.iter().filter(|(name, _)| name == topic).count();
        if count != expected_count {
            tracing::warn!(
                "{topic} has {count} partitions and not {expected_count}: earlier results may be published again"
            );
            continue;
        }
        for index in 0..count {
            assignment.add_partition_offset(topic, index as i32, Offset::Beginning)?;
        }
    }
    consumer.assign(&assignment)?;
    Ok(assignment.count())
}

/// Returns the earliest watermark that can have produced a result, or `None` if insights cannot have published it.
fn derive_closed_time(topic: &str, value: &[u8], now: Timestamp) -> Option<(Source, Timestamp)> {
    let (source, time) = if topic == EmailVolumeMeasured::TOPIC {
        let measured: EmailVolumeMeasured = json::parse(value).ok()?;
        (
            Source::Emails,
            measured.window_start.checked_add(EMAIL_WINDOW_SIZE),
        )
    } else {
        let alert: SuspiciousActivityDetected = json::parse(value).ok()?;
        (
            Source::Denials,
            alert
                .detected_at
                .checked_add(SignedDuration::from_millis(1)),
        )
    };
    let time = time.ok().filter(|time| *time <= now)?;
    Some((source, time))
}
