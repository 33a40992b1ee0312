//! The poll loop. After a rebalance it drops all uncommitted work, and resumes from the last commit.

use crate::{
    assignment::{Assignment, list_input_topics},
    metrics::StreamMetrics,
    processor::{Processor, RecordPosition},
    record::REKEYED_TOPIC,
    transaction::TransactionWriter,
};
use anyhow::bail;
use chassis::{
    observability::Readiness,
    transport::{
        Offsets,
        kafka::{self, Cluster, KAFKA, Wire},
    },
};
use jiff::Timestamp;
use rdkafka::{
    ClientContext, Message,
    consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance},
    error::KafkaResult,
    message::BorrowedMessage,
};
use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};
use tokio_util::sync::CancellationToken;

/// The name under which readiness reports that the instance has no assignment.
pub const CONSUMER_GROUP: &str = "the consumer group";

const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(3);
const COMMIT_INTERVAL: Duration = Duration::from_millis(200);
const IDLE_POLL_TIMEOUT: Duration = Duration::from_millis(500);
const BUSY_POLL_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_RECORDS_PER_TRANSACTION: usize = 20_000;

enum AssignmentChange {
    Assigned,
    Revoked,
}

/// Holds the last rebalance until the loop takes it.
#[derive(Default)]
struct RebalanceListener(Mutex<Option<AssignmentChange>>);

impl RebalanceListener {
    fn replace_change(&self, change: Option<AssignmentChange>) -> Option<AssignmentChange> {
        let mut last_change = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut last_change, change)
    }
}

impl ClientContext for RebalanceListener {}

impl ConsumerContext for RebalanceListener {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.replace_change(Some(match rebalance {
            Rebalance::Assign(_) => AssignmentChange::Assigned,
            Rebalance::Revoke(_) | Rebalance::Error(_) => AssignmentChange::Revoked,
        }));
    }
}

type GroupConsumer = BaseConsumer<RebalanceListener>;

/// Blocks until `stop` is cancelled or anything fails.
pub fn run_stream(
    wire: Wire,
    metrics: &StreamMetrics,
    readiness: &Readiness,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let cluster = wire.cluster.clone();
    let consumer = create_consumer(&cluster)?;
    let writer = TransactionWriter::connect(wire)?;
    consumer.subscribe(&list_input_topics())?;

    let mut current: Option<Assignment> = None;
    let mut next_idle_check = Instant::now();
    let mut next_commit = Instant::now();
    while !stop.is_cancelled() {
        let is_busy = current
            .as_ref()
            .is_some_and(|assignment| assignment.processor.output.needs_commit());
        let polled = consumer.poll(if is_busy {
            BUSY_POLL_TIMEOUT
        } else {
            IDLE_POLL_TIMEOUT
        });
        let record = check_poll_result(&consumer, polled)?;
        match consumer.context().replace_change(None) {
            Some(AssignmentChange::Assigned) => {
                current = Some(Assignment::restore(&consumer, &cluster)?)
            }
            Some(AssignmentChange::Revoked) => {
                current = None;
                readiness.require(CONSUMER_GROUP);
            }
            None => {}
        }
        let Some(assignment) = &mut current else {
            continue;
        };
        if let Some(record) = record {
            process_record(&mut assignment.processor, &record, metrics);
        }
        if Instant::now() >= next_idle_check {
            check_idle_partitions(&consumer, &mut assignment.processor, metrics)?;
            readiness.set_available(KAFKA);
            readiness.set_available(CONSUMER_GROUP);
            next_idle_check = Instant::now() + IDLE_CHECK_INTERVAL;
        }
        let output = &assignment.processor.output;
        let is_full = output.count_records() >= MAX_RECORDS_PER_TRANSACTION;
        if is_full || output.needs_commit() && Instant::now() >= next_commit {
            writer.commit(assignment, consumer.position()?)?;
            next_commit = Instant::now() + COMMIT_INTERVAL;
        }
    }
    Ok(())
}

fn create_consumer(cluster: &Cluster) -> KafkaResult<GroupConsumer> {
    let mut config = cluster.build_consumer_config(&[("enable.auto.commit", "false")]);
    // Every rebalance must revoke all partitions, so that each resumes from its last commit.
    config.set("partition.assignment.strategy", "range");
    config.set("group.protocol", "classic");
    config.create_with_context(RebalanceListener::default())
}

/// Logs an error from which the consumer recovers by itself, and fails on a fatal one.
fn check_poll_result<'a>(
    consumer: &GroupConsumer,
    polled: Option<KafkaResult<BorrowedMessage<'a>>>,
) -> anyhow::Result<Option<BorrowedMessage<'a>>> {
    polled.transpose().or_else(|error| {
        if let Some((_, reason)) = consumer.client().fatal_error() {
            bail!("the consumer failed: {reason}");
        }
        tracing::error!("cannot consume: {error}");
        Ok(None)
    })
}

fn process_record(
    processor: &mut Processor,
    record: &BorrowedMessage<'_>,
    metrics: &StreamMetrics,
) {
    let milliseconds = record.timestamp().to_millis().unwrap_or_default();
    let position = RecordPosition {
        partition: record.partition(),
        offset: record.offset(),
        written_at: Timestamp::from_millisecond(milliseconds).unwrap_or_default(),
    };
    if record.topic() == REKEYED_TOPIC {
        processor.process_rekeyed_record(record.payload().unwrap_or_default(), position, metrics);
    } else {
        processor.process_source_event(&kafka::read_record(record), position, metrics);
    }
}

fn check_idle_partitions(
    consumer: &GroupConsumer,
    processor: &mut Processor,
    metrics: &StreamMetrics,
) -> anyhow::Result<()> {
    // Taken before the end offsets, so that every record written by this time is below them.
    let time = Timestamp::now();
    let partitions: Vec<_> = processor.sources.keys().cloned().collect();
    let end_offsets = kafka::fetch_end_offsets(consumer, &partitions)?;
    let positions: Offsets = (consumer.position()?.to_topic_map().into_iter())
        .map(|(partition, offset)| (partition, offset.to_raw().unwrap_or_default()))
        .collect();
    metrics
        .consumer_lag
        .set(processor.advance_idle_partitions(&positions, &end_offsets, time));
    Ok(())
}
