//! Where topics end, and how far a group has got. These functions block.

use super::cluster::{Cluster, TIMEOUT};
use crate::transport::offsets::{GroupOffsets, OffsetReader, Offsets, Partition};
use anyhow::ensure;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::KafkaResult,
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

/// The partitions of `topics`. Fails unless all of them exist.
pub fn list_partitions<C: ConsumerContext>(
    client: &impl Consumer<C>,
    topics: &[&str],
) -> anyhow::Result<Vec<Partition>> {
    let partitions = list_existing_partitions(client, topics)?;
    for name in topics {
        let exists = partitions.iter().any(|(topic, _)| topic == name);
        ensure!(
            exists,
            "the topic {name} does not exist, or this client may not describe it"
        );
    }
    Ok(partitions)
}

/// The partitions of those `topics` that exist. It is one request, because each may wait behind a long poll.
pub fn list_existing_partitions<C: ConsumerContext>(
    client: &impl Consumer<C>,
    topics: &[&str],
) -> anyhow::Result<Vec<Partition>> {
    let metadata = client.fetch_metadata(None, TIMEOUT)?;
    let mut partitions = Vec::new();
    for topic in metadata
        .topics()
        .iter()
        .filter(|topic| topics.contains(&topic.name()))
    {
        partitions.extend(
            topic
                .partitions()
                .iter()
                .map(|partition| (topic.name().into(), partition.id())),
        );
    }
    Ok(partitions)
}

/// The offset of each partition's oldest retained record.
pub fn fetch_start_offsets<C: ConsumerContext>(
    client: &impl Consumer<C>,
    partitions: &[Partition],
) -> anyhow::Result<Offsets> {
    fetch_offsets(partitions, Offset::Beginning, |list| {
        client.offsets_for_times(list, TIMEOUT)
    })
}

/// The offset that each partition's next record will get.
pub fn fetch_end_offsets<C: ConsumerContext>(
    client: &impl Consumer<C>,
    partitions: &[Partition],
) -> anyhow::Result<Offsets> {
    fetch_offsets(partitions, Offset::End, |list| {
        client.offsets_for_times(list, TIMEOUT)
    })
}

/// The offsets that the client's group has committed. A partition with none is at 0.
pub fn fetch_committed_offsets<C: ConsumerContext>(
    client: &impl Consumer<C>,
    partitions: &[Partition],
) -> anyhow::Result<Offsets> {
    fetch_offsets(partitions, Offset::Invalid, |list| {
        client.committed_offsets(list, TIMEOUT)
    })
}

/// How far the client's group has got in `partitions`.
pub fn fetch_group_offsets<C: ConsumerContext>(
    client: &impl Consumer<C>,
    partitions: &[Partition],
) -> anyhow::Result<GroupOffsets> {
    let ends = fetch_end_offsets(client, partitions)?;
    let mut committed = fetch_committed_offsets(client, partitions)?;
    // A partition that retention has emptied has nothing to consume, so nothing is ever committed for it.
    let mut unread = partitions.to_vec();
    unread.retain(|partition| committed[partition] == 0 && ends[partition] > 0);
    committed.extend(fetch_start_offsets(client, &unread)?);
    Ok(GroupOffsets { committed, ends })
}

fn fetch_offsets(
    partitions: &[Partition],
    query: Offset,
    send: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> anyhow::Result<Offsets> {
    let mut offsets = Offsets::new();
    if partitions.is_empty() {
        return Ok(offsets);
    }
    let queries = partitions
        .iter()
        .map(|partition| (partition.clone(), query));
    for element in send(TopicPartitionList::from_topic_map(&queries.collect())?)?.elements() {
        element.error()?;
        let offset = if let Offset::Offset(offset) = element.offset() {
            offset
        } else {
            0
        };
        offsets.insert((element.topic().to_owned(), element.partition()), offset);
    }
    Ok(offsets)
}

/// Kafka's [`OffsetReader`]. It keeps one client for each group that it has read.
pub struct KafkaOffsetReader {
    cluster: Cluster,
    clients: Mutex<HashMap<String, Arc<BaseConsumer>>>,
}

impl KafkaOffsetReader {
    /// It connects when it is first used.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            clients: Mutex::default(),
        }
    }

    /// Runs `read` with the client of `group`. After a failure the client is closed, since nothing polls its errors.
    fn read_with_client<T>(
        &self,
        group: &str,
        read: impl FnOnce(&BaseConsumer) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let lock_clients = || self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let existing = lock_clients().get(group).cloned();
        let client = match existing {
            Some(client) => client,
            None => Arc::new(self.cluster.build_config(&[("group.id", group)]).create()?),
        };
        let result = read(&client);
        match result {
            Ok(_) => lock_clients().insert(group.into(), client.clone()),
            Err(_) => lock_clients().remove(group),
        };
        result
    }
}

impl OffsetReader for KafkaOffsetReader {
    fn fetch_end_offsets(&self, topics: &[&str]) -> anyhow::Result<Offsets> {
        self.read_with_client(self.cluster.client_id, |client| {
            fetch_end_offsets(client, &list_existing_partitions(client, topics)?)
        })
    }

    fn fetch_group_offsets(&self, group: &str, topics: &[&str]) -> anyhow::Result<GroupOffsets> {
        self.read_with_client(group, |client| {
            fetch_group_offsets(client, &list_existing_partitions(client, topics)?)
        })
    }
}
