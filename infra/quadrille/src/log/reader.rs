//! Reads topics on any runtime.

use super::{
    kafka_source::{build_partition_list, create_consumer},
    monolith_source::MonolithSource,
    source::Source,
};
use crate::topology::{Addresses, MonolithInfo};
use anyhow::{Context, ensure};
use chassis::{
    Message,
    transport::{OffsetReader, Offsets, kafka},
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use std::time::{Duration, Instant};

const POLL_TIMEOUT: Duration = Duration::from_millis(20);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A producer may write as fast as this reads, so the positions are also checked after this many messages.
const MESSAGES_PER_POSITION_CHECK: usize = 10_000;

pub struct Reader {
    source: Box<dyn Source>,
    /// The end offsets at the time of opening, for the partitions that have not been read that far.
    end_offsets: Offsets,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StartPosition {
    Start,
    Now,
}

impl Reader {
    /// Opens those of `topics` that exist.
    pub fn open(
        addresses: Addresses,
        topics: &[&str],
        position: StartPosition,
    ) -> anyhow::Result<Self> {
        if let Some(info) = addresses.monolith {
            return Self::open_monolith(info, topics, position);
        }
        let consumer = create_consumer(addresses, "quadrille")?;
        let partitions = kafka::list_existing_partitions(&consumer, topics)
            .context("Kafka does not respond (try `make up`)")?;
        let end_offsets = kafka::fetch_end_offsets(&consumer, &partitions)?;
        let start_offsets = match position {
            StartPosition::Start => kafka::fetch_start_offsets(&consumer, &partitions)?,
            StartPosition::Now => end_offsets.clone(),
        };
        Self::open_range(consumer, &start_offsets, end_offsets)
    }

    pub fn open_all_topics(addresses: Addresses, position: StartPosition) -> anyhow::Result<Self> {
        let topics = Vec::from_iter(contracts::topics().iter().map(|topic| topic.name));
        Self::open(addresses, &topics, position)
    }

    /// Opens the partitions of `start_offsets`.
    pub(super) fn open_range(
        consumer: BaseConsumer,
        start_offsets: &Offsets,
        end_offsets: Offsets,
    ) -> anyhow::Result<Self> {
        consumer.assign(&build_partition_list(start_offsets)?)?;
        Ok(Self::new(Box::new(consumer), start_offsets, end_offsets))
    }

    fn open_monolith(
        info: &MonolithInfo,
        topics: &[&str],
        position: StartPosition,
    ) -> anyhow::Result<Self> {
        let bus = info.open_bus()?;
        let end_offsets = bus.fetch_end_offsets(topics)?;
        let mut start_offsets = end_offsets.clone();
        if position == StartPosition::Start {
            start_offsets.values_mut().for_each(|offset| *offset = 0);
        }
        let source = MonolithSource::new(bus, start_offsets.clone());
        Ok(Self::new(Box::new(source), &start_offsets, end_offsets))
    }

    fn new(source: Box<dyn Source>, start_offsets: &Offsets, mut end_offsets: Offsets) -> Self {
        end_offsets.retain(|partition, end| {
            start_offsets
                .get(partition)
                .is_some_and(|start| start < end)
        });
        Self {
            source,
            end_offsets,
        }
    }

    /// Returns the end offsets of the partitions that have unread messages.
    pub fn into_end_offsets(self) -> Offsets {
        self.end_offsets
    }

    /// Returns the messages that arrive until there is a gap of `timeout`.
    pub fn poll_messages(&mut self, timeout: Duration) -> impl Iterator<Item = Message> {
        std::iter::from_fn(move || self.source.poll_message(timeout))
    }

    /// Calls `on_message` with every message that was in the log at the time of opening, and possibly later ones.
    pub fn read_history(&mut self, mut on_message: impl FnMut(Message)) -> anyhow::Result<()> {
        let mut received_at = Instant::now();
        while !self.end_offsets.is_empty() {
            for message in self
                .poll_messages(POLL_TIMEOUT)
                .take(MESSAGES_PER_POSITION_CHECK)
            {
                received_at = Instant::now();
                on_message(message);
            }
            ensure!(
                received_at.elapsed() < STALL_TIMEOUT,
                "the log returned no message for {STALL_TIMEOUT:?}, although some are unread"
            );
            let positions = self.source.get_positions()?;
            self.end_offsets
                .retain(|partition, end| positions[partition] < *end);
        }
        Ok(())
    }
}
