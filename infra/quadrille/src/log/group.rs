//! Inspects and rewinds a service's consumer group.

use super::{
    kafka_source::{build_partition_list, create_consumer},
    reader::Reader,
};
use crate::topology::{Addresses, SERVICES};
use anyhow::ensure;
use chassis::{
    ServiceDescriptor, StorageKind,
    transport::{GroupOffsets, OffsetReader, Partition, kafka},
};
use contracts::TopicKind;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use std::time::{Duration, Instant};

/// Longer than the group's session timeout.
const REWIND_TIMEOUT: Duration = Duration::from_secs(20);
const REWIND_RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub struct Group {
    consumer: BaseConsumer,
    partitions: Vec<Partition>,
}

impl Group {
    pub fn open(addresses: Addresses, service: &ServiceDescriptor) -> anyhow::Result<Self> {
        let consumer = create_consumer(addresses, service.name)?;

        let partitions = kafka::list_existing_partitions(&consumer, &list_topic_names(service))?;
        Ok(Self {
            consumer,
            partitions,
        })
    }

    pub fn fetch_offsets(&self) -> anyhow::Result<GroupOffsets> {
        kafka::fetch_group_offsets(&self.consumer, &self.partitions)
    }
}

/// Resets the offsets of `service`, which must be stopped, to the start of its topics.
pub fn rewind_group(addresses: Addresses, service: &ServiceDescriptor) -> anyhow::Result<()> {
    let group = Group::open(addresses, service)?;
    let start_offsets = build_partition_list(&kafka::fetch_start_offsets(
        &group.consumer,
        &group.partitions,
    )?)?;
    let started_at = Instant::now();
    // Kafka rejects the commit until the session of any killed instance has expired.
    while let Err(error) = group.consumer.commit(&start_offsets, CommitMode::Sync) {
        ensure!(
            started_at.elapsed() < REWIND_TIMEOUT,
            "the consumer group of {} still has a member: {error}",
            service.name
        );
        std::thread::sleep(REWIND_RETRY_INTERVAL);
    }
    Ok(())
}

/// Returns the number of records after the committed offsets of `service`.
pub fn compute_lag(addresses: Addresses, service: &ServiceDescriptor) -> anyhow::Result<i64> {
    if let Some(info) = addresses.monolith {
        let topics = list_topic_names(service);
        let offsets = info
            .open_bus()?
            .fetch_group_offsets(service.name, &topics)?;
        return Ok(offsets.compute_lag());
    }
    let group = Group::open(addresses, service)?;
    let mut offsets = group.fetch_offsets()?;
    // Transaction markers take up offsets, so in transactional topics the records are read and counted.
    let transactional = offsets
        .committed
        .extract_if(.., |partition, offset| {
            *offset < offsets.ends[partition] && is_transactional(&partition.0)
        })
        .collect();
    let mut lag = offsets.compute_lag();
    Reader::open_range(group.consumer, &transactional, offsets.ends)?.read_history(|_| lag += 1)?;
    Ok(lag)
}

fn list_topic_names(service: &ServiceDescriptor) -> Vec<&'static str> {
    let topics = service.list_consumed_topics();
    topics.iter().map(|topic| topic.name).collect()
}

/// Compacted topics, and those of a service without a database, are written in Kafka transactions.
fn is_transactional(topic_name: &str) -> bool {
    SERVICES.iter().any(|service| {
        service.list_produced_topics().iter().any(|topic| {
            topic.name == topic_name
                && (topic.kind == TopicKind::Compacted || service.storage == StorageKind::None)
        })
    })
}
