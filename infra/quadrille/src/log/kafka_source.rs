//! Reads the log from Kafka.

use super::source::Source;
use crate::topology::Addresses;
use chassis::{
    Message,
    transport::{Offsets, kafka},
};
use rdkafka::{
    Message as _, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaResult,
};
use std::time::Duration;

/// Creates a consumer that can query the offsets of `group`. It does not join the group.
pub fn create_consumer(addresses: Addresses, group: &str) -> KafkaResult<BaseConsumer> {
    let properties = [
        ("group.id", group),
        ("enable.auto.commit", "false"),
        ("auto.offset.reset", "earliest"),
        ("fetch.wait.max.ms", "50"),
        ("fetch.queue.backoff.ms", "5"),
        ("queued.max.messages.kbytes", "16384"),
    ];
    addresses.kafka_cluster().build_config(&properties).create()
}

pub fn build_partition_list(offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition_offset(topic, *partition, Offset::Offset(*offset))?;
    }
    Ok(list)
}

impl Source for BaseConsumer {
    fn poll_message(&mut self, timeout: Duration) -> Option<Message> {
        loop {
            let record = self.poll(timeout)?.ok()?;
            // A record without a payload is a tombstone.
            if record.payload().is_some() {
                return Some(kafka::read_record(&record));
            }
        }
    }

    fn get_positions(&self) -> anyhow::Result<Offsets> {
        let positions = self.position()?.to_topic_map().into_iter();
        Ok(positions
            .map(|(partition, offset)| (partition, offset.to_raw().unwrap_or(0)))
            .collect())
    }
}
