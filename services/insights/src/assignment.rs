//! Restores the state of the assigned partitions from their last commit. These calls block.

use crate::{
    checkpoint,
    processor::{Output, Processor},
    record::{PerSource, REKEYED_TOPIC, Source},
    recovery::recover_closed_times,
    rekey::SourcePartition,
    windows::Windows,
};
use anyhow::{Context, ensure};
use chassis::transport::{
    Partition,
    kafka::{self, Cluster, TIMEOUT},
};
use rdkafka::{
    TopicPartitionList,
    consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata},
};
use std::collections::BTreeMap;

/// What lasts from one rebalance to the next.
pub struct Assignment {
    /// Kafka rejects a commit from an earlier generation of the group, which fences a zombie.
    pub generation: ConsumerGroupMetadata,
    pub rekeyed_partition_count: usize,
    pub processor: Processor,
}

pub fn list_input_topics() -> [&'static str; 3] {
    [
        Source::Emails.topic(),
        Source::Denials.topic(),
        REKEYED_TOPIC,
    ]
}

impl Assignment {
    pub fn restore(
        consumer: &BaseConsumer<impl ConsumerContext>,
        cluster: &Cluster,
    ) -> anyhow::Result<Self> {
        // Read once, and not at each commit: an evicted consumer reports no generation, and Kafka would then
        // treat it as an old client and check nothing.
        let generation = consumer
            .group_metadata()
            .context("the consumer has no group")?;
        ensure!(!consumer.assignment_lost(), "the assignment was lost");

        let mut committed = consumer.assignment()?;
        if committed.count() > 0 {
            committed = consumer.committed_offsets(committed, TIMEOUT)?;
        }
        for element in committed.elements() {
            element.error()?;
        }
        let partitions = kafka::list_partitions(consumer, &list_input_topics())?;
        let count_partitions = |topic| partitions.iter().filter(|(name, _)| name == topic).count();
        let rekeyed_partition_count = count_partitions(REKEYED_TOPIC);
        let processor = Processor {
            sources: restore_sources(consumer, &committed)?,
            windows: restore_windows(cluster, &committed, rekeyed_partition_count)?,
            source_partition_counts: PerSource {
                emails: count_partitions(Source::Emails.topic()),
                denials: count_partitions(Source::Denials.topic()),
            },
            output: Output::default(),
        };
        Ok(Self {
            generation,
            rekeyed_partition_count,
            processor,
        })
    }
}

fn restore_sources(
    consumer: &BaseConsumer<impl ConsumerContext>,
    committed: &TopicPartitionList,
) -> anyhow::Result<BTreeMap<Partition, SourcePartition>> {
    let assigned: Vec<Partition> = committed.to_topic_map().into_keys().collect();
    let start_offsets = kafka::fetch_start_offsets(consumer, &assigned)?;
    let mut sources = BTreeMap::new();
    for element in committed.elements() {
        let Some(source) = Source::from_topic(element.topic()) else {
            continue;
        };
        let key = (element.topic().to_owned(), element.partition());
        let committed_offset = element.offset().to_raw().unwrap_or_default();
        let partition = SourcePartition {
            source,
            next_offset: committed_offset.max(start_offsets[&key]),
            watermark: checkpoint::decode_watermark(element.metadata()).unwrap_or_default(),
        };
        sources.insert(key, partition);
    }
    Ok(sources)
}

fn restore_windows(
    cluster: &Cluster,
    committed: &TopicPartitionList,
    partition_count: usize,
) -> anyhow::Result<BTreeMap<i32, Windows>> {
    let mut checkpoints = BTreeMap::new();
    for element in committed.elements_for_topic(REKEYED_TOPIC) {
        checkpoints.insert(
            element.partition(),
            checkpoint::decode_closed_until(element.metadata()),
        );
    }
    let mut recovered = Vec::new();
    if checkpoints.values().any(Option::is_none) {
        recovered = recover_closed_times(cluster, partition_count)?;
    }
    let mut windows = BTreeMap::new();
    for (partition, checkpoint) in checkpoints {
        let closed_until = checkpoint.or_else(|| recovered.get(partition as usize).copied());
        let closed_until =
            closed_until.context("the broker's metadata lacks an assigned partition")?;
        windows.insert(partition, Windows::resume(closed_until));
    }
    Ok(windows)
}
