//! A service's membership of its consumer group. An offset is committed only after its message's effects are.

use super::{
    cluster::Cluster,
    offsets::{fetch_end_offsets, fetch_group_offsets, list_partitions},
    wire::read_record,
};
use crate::{
    crash,
    descriptor::ServiceDescriptor,
    observability::Readiness,
    transport::{
        interface::{Consumer, GroupMonitor, GroupStatus},
        offsets::Partition,
    },
};
use chassis_core::{Message, Topic};
use futures_util::{FutureExt, future::BoxFuture};
use rdkafka::{
    ClientContext, Offset, TopicPartitionList,
    consumer::{
        BaseConsumer, CommitMode, Consumer as _, ConsumerContext, Rebalance, RebalanceProtocol,
        StreamConsumer,
    },
    error::{KafkaError, RDKafkaErrorCode},
};
use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// The name under which readiness reports the consumer's own errors.
pub(crate) const CONSUMER: &str = "permission to consume";
const PARTITION_REFRESH_INTERVAL: Duration = Duration::from_secs(60);

/// Clones share one client, which leaves the group when the last is dropped.
#[derive(Clone)]
pub(crate) struct KafkaConsumer(Arc<StreamConsumer<GroupContext>>);

struct GroupContext {
    membership: Mutex<Membership>,
    readiness: Arc<Readiness>,
    is_unauthorized: AtomicBool,
    last_error: Mutex<Option<KafkaError>>,
}

#[derive(Default)]
struct Membership {
    is_member: bool,
    partition_count: usize,
    has_new_assignment: bool,
    paused_topics: Vec<&'static str>,
    /// A pause outlasts a rebalance, so these must be resumed even if they were revoked meanwhile.
    paused_partitions: TopicPartitionList,
}

impl GroupContext {
    fn lock_membership(&self) -> MutexGuard<'_, Membership> {
        self.membership
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// librdkafka retries by itself, so an error is only reported, once.
    fn report_error(&self, error: KafkaError) {
        use RDKafkaErrorCode::{
            ClusterAuthorizationFailed, GroupAuthorizationFailed, TopicAuthorizationFailed,
        };
        let mut last_error = self
            .last_error
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_repeated = last_error.as_ref() == Some(&error);
        let code = error.rdkafka_error_code();
        if let Some(
            ClusterAuthorizationFailed | GroupAuthorizationFailed | TopicAuthorizationFailed,
        ) = code
        {
            if !self.is_unauthorized.swap(true, Relaxed) {
                tracing::error!("the consumer is not authorized: {error}");
            }
            self.readiness.set_unavailable(CONSUMER, &error);
        } else if !is_repeated {
            tracing::warn!("the consumer reports: {error}");
        }
        *last_error = Some(error);
    }

    fn clear_authorization_error(&self) {
        if self.is_unauthorized.swap(false, Relaxed) {
            self.readiness.set_available(CONSUMER);
        }
    }
}

impl ClientContext for GroupContext {}

impl ConsumerContext for GroupContext {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let is_incremental = matches!(
            consumer.rebalance_protocol(),
            RebalanceProtocol::Cooperative
        );
        let partition_count = consumer
            .assignment()
            .map_or(0, |assignment| assignment.count());
        let mut membership = self.lock_membership();
        membership.is_member = is_incremental || matches!(rebalance, Rebalance::Assign(_));
        membership.partition_count = partition_count;
        membership.has_new_assignment = true;
    }
}

impl KafkaConsumer {
    pub fn new(cluster: &Cluster, readiness: Arc<Readiness>) -> anyhow::Result<Self> {
        let context = GroupContext {
            membership: Mutex::default(),
            readiness,
            is_unauthorized: false.into(),
            last_error: Mutex::default(),
        };
        Ok(Self(Arc::new(
            cluster
                .build_consumer_config(&[])
                .create_with_context(context)?,
        )))
    }

    /// Fails until the broker knows every topic, because one that is still being created would be left out.
    pub async fn subscribe(self, topics: Vec<Topic>) -> anyhow::Result<()> {
        let subscribe = move || {
            let names = list_names(&topics);
            if !list_partitions(&*self.0, &names)?.is_empty() {
                self.0.subscribe(&names)?;
            }
            Ok(())
        };
        tokio::task::spawn_blocking(subscribe).await?
    }

    /// Why the client has stopped for good, such as another member having its `group.instance.id`.
    pub fn get_fatal_error(&self) -> Option<String> {
        let (code, reason) = self.0.client().fatal_error()?;
        Some(format!("{code}: {reason}"))
    }

    pub fn create_monitor(&self, descriptor: &ServiceDescriptor) -> Box<dyn GroupMonitor> {
        Box::new(KafkaGroupMonitor {
            consumer: self.clone(),
            consumed_topics: list_names(&descriptor.list_consumed_topics()),
            produced_topics: list_names(&descriptor.list_produced_topics()),
            partitions: Vec::new(),
            partitions_listed_at: None,
        })
    }

    /// Waits for the other clones to be dropped. Closing commits the offsets and hands the partitions over at once.
    pub async fn close(self) -> anyhow::Result<()> {
        while Arc::strong_count(&self.0) > 1 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(tokio::task::spawn_blocking(move || drop(self)).await?)
    }

    async fn receive(&self) -> Message {
        loop {
            match self.0.recv().await {
                Ok(record) => return read_record(&record),
                Err(error) => self.0.context().report_error(error),
            }
        }
    }

    fn change_pause(
        &self,
        membership: &mut Membership,
        topics: &[&'static str],
    ) -> Result<(), KafkaError> {
        let mut partitions = TopicPartitionList::new();
        for assigned in self.0.assignment()?.elements() {
            if topics.contains(&assigned.topic()) {
                partitions.add_partition(assigned.topic(), assigned.partition());
            }
        }
        self.0.resume(&membership.paused_partitions)?;
        self.0.pause(&partitions)?;
        membership.paused_partitions = partitions;
        membership.paused_topics = topics.to_vec();
        membership.has_new_assignment = false;
        Ok(())
    }
}

fn list_names(topics: &[Topic]) -> Vec<&'static str> {
    topics.iter().map(|topic| topic.name).collect()
}

impl Consumer for KafkaConsumer {
    fn recv(&mut self) -> BoxFuture<'_, Message> {
        Box::pin(self.receive())
    }

    fn try_recv(&mut self) -> Option<Message> {
        self.receive().now_or_never()
    }

    fn set_paused_topics(&mut self, topics: &[&'static str]) {
        let mut membership = self.0.context().lock_membership();
        let needs_new_pause = membership.has_new_assignment && !topics.is_empty();
        if (needs_new_pause || membership.paused_topics != topics)
            && let Err(error) = self.change_pause(&mut membership, topics)
        {
            self.0.context().report_error(error);
        }
    }

    /// The position, unlike the last message's offset, is past any transaction marker, so lag can reach zero.
    fn commit_offsets(&mut self) {
        let Ok(position) = self.0.position() else {
            return;
        };
        if position
            .elements()
            .iter()
            .any(|partition| matches!(partition.offset(), Offset::Offset(_)))
        {
            // It fails for a partition that was just revoked, whose new owner then sees harmless duplicates.
            self.0.store_offsets(&position).ok();
            crash::reach_point("stored-offsets");
            // It fails if nothing is new. The automatic commit would take five seconds, and lag depends on this.
            self.0.commit_consumer_state(CommitMode::Async).ok();
        }
    }
}

/// Reads the whole group's offsets, because any instance's partition may hold an awaited response or replica.
struct KafkaGroupMonitor {
    consumer: KafkaConsumer,
    consumed_topics: Vec<&'static str>,
    produced_topics: Vec<&'static str>,
    partitions: Vec<Partition>,
    partitions_listed_at: Option<Instant>,
}

impl GroupMonitor for KafkaGroupMonitor {
    fn fetch_status(&mut self) -> anyhow::Result<GroupStatus> {
        let client = &*self.consumer.0;
        // A service that only produces reads the ends of its own topics, to learn whether Kafka responds.
        let is_consumer = !self.consumed_topics.is_empty();
        if self
            .partitions_listed_at
            .is_none_or(|time| time.elapsed() > PARTITION_REFRESH_INTERVAL)
        {
            let topics = if is_consumer {
                &self.consumed_topics
            } else {
                &self.produced_topics
            };
            self.partitions = list_partitions(client, topics)?;
            self.partitions_listed_at = Some(Instant::now());
        }
        if !is_consumer {
            fetch_end_offsets(client, &self.partitions)?;
            return Ok(GroupStatus {
                offsets: Default::default(),
                is_member: true,
                is_only_member: false,
            });
        }
        let offsets = fetch_group_offsets(client, &self.partitions)?;
        if offsets.compute_lag() == 0 {
            client.context().clear_authorization_error();
        }
        let membership = client.context().lock_membership();
        Ok(GroupStatus {
            offsets,
            is_member: membership.is_member,
            is_only_member: membership.partition_count == self.partitions.len(),
        })
    }
}
