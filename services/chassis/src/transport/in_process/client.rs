//! One service's connection to the bus.

use super::bus::Bus;
use crate::{
    descriptor::ServiceDescriptor,
    observability::Readiness,
    store::SqliteLog,
    transport::{
        interface::{CommittedEvents, Consumer, GroupMonitor, GroupStatus, Publisher},
        offsets::{OffsetReader, Offsets, Partition},
    },
};
use chassis_core::{Message, Topic, TopicKind};
use futures_util::future::BoxFuture;
use std::sync::Arc;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

/// How many pages wait for one subscriber.
pub(super) const QUEUED_PAGES: usize = 4;

/// Part of a partition, with the position that follows it.
struct Page {
    partition: Partition,
    next_position: i64,
    messages: std::vec::IntoIter<Message>,
}

impl Bus {
    /// Starts the dispatchers of `service`, which stop when the consumer is dropped. Its offsets go to `log`.
    pub(crate) fn create_consumer(
        self: &Arc<Self>,
        service: &ServiceDescriptor,
        log: SqliteLog,
        readiness: Arc<Readiness>,
    ) -> anyhow::Result<Box<dyn Consumer>> {
        let (sender, pages) = mpsc::channel(QUEUED_PAGES);
        let paused_topics = watch::Sender::new(Vec::new());
        let mut dispatchers = JoinSet::new();
        for (partition, position) in self
            .create_monitor(service)
            .fetch_status()?
            .offsets
            .committed
        {
            let dispatcher = Dispatcher {
                bus: self.clone(),
                partition,
                pages: sender.clone(),
                paused_topics: paused_topics.subscribe(),
                readiness: readiness.clone(),
            };
            dispatchers.spawn(dispatcher.run(position));
        }
        Ok(Box::new(BusConsumer {
            pages,
            current_page: None,
            uncommitted: Offsets::new(),
            paused_topics,
            log,
            readiness,
            _dispatchers: dispatchers,
        }))
    }

    pub(crate) fn create_publisher(
        self: &Arc<Self>,
        service: &ServiceDescriptor,
    ) -> Box<dyn Publisher> {
        let topics = service.list_produced_topics();
        // A service that starts again may have failed between a commit and its notification.
        for topic in &topics {
            self.notifiers[topic.name].send_replace(());
        }
        Box::new(BusPublisher {
            bus: self.clone(),
            topics,
        })
    }

    pub(crate) fn create_monitor(
        self: &Arc<Self>,
        service: &ServiceDescriptor,
    ) -> Box<dyn GroupMonitor> {
        Box::new(BusMonitor {
            bus: self.clone(),
            group: service.name,
            topics: service
                .list_consumed_topics()
                .iter()
                .map(|topic| topic.name)
                .collect(),
        })
    }
}

struct Dispatcher {
    bus: Arc<Bus>,
    partition: Partition,
    pages: mpsc::Sender<Page>,
    paused_topics: watch::Receiver<Vec<&'static str>>,
    readiness: Arc<Readiness>,
}

impl Dispatcher {
    /// Returns `None` once the consumer is dropped.
    async fn run(mut self, mut position: i64) -> Option<()> {
        let topic = self.partition.0.as_str();
        let mut notifications = self.bus.notifiers[topic].subscribe();
        loop {
            self.paused_topics
                .wait_for(|paused| !paused.contains(&topic))
                .await
                .ok()?;
            let read_page = || std::future::ready(self.bus.read_page(&self.partition, position));
            let (messages, next_position) = self
                .readiness
                .retry_until_ok("another service's log", read_page)
                .await;
            position = next_position;
            if messages.is_empty() {
                notifications.changed().await.ok()?;
                continue;
            }
            let page = Page {
                partition: self.partition.clone(),
                next_position,
                messages: messages.into_iter(),
            };
            self.pages.send(page).await.ok()?;
        }
    }
}

struct BusConsumer {
    pages: mpsc::Receiver<Page>,
    current_page: Option<Page>,
    /// The positions after the pages that have been received completely.
    uncommitted: Offsets,
    paused_topics: watch::Sender<Vec<&'static str>>,
    log: SqliteLog,
    readiness: Arc<Readiness>,
    _dispatchers: JoinSet<Option<()>>,
}

impl Consumer for BusConsumer {
    fn recv(&mut self) -> BoxFuture<'_, Message> {
        Box::pin(async {
            loop {
                if let Some(message) = self.try_recv() {
                    return message;
                }
                // A service with no subscriptions has no dispatcher, and so no sender.
                let Some(page) = self.pages.recv().await else {
                    return std::future::pending().await;
                };
                self.current_page = Some(page);
            }
        })
    }

    fn try_recv(&mut self) -> Option<Message> {
        let mut page = self
            .current_page
            .take()
            .or_else(|| self.pages.try_recv().ok())?;
        let message = page.messages.next();
        if page.messages.len() == 0 {
            self.uncommitted.insert(page.partition, page.next_position);
        } else {
            self.current_page = Some(page);
        }
        message
    }

    fn set_paused_topics(&mut self, topics: &[&'static str]) {
        if *self.paused_topics.borrow() != topics {
            self.paused_topics.send_replace(topics.to_vec());
        }
    }

    fn commit_offsets(&mut self) {
        if self.uncommitted.is_empty() {
            return;
        }
        let result = self.log.commit_offsets(&self.uncommitted);
        if result.is_ok() {
            self.uncommitted.clear();
        }
        self.readiness.report("a commit of offsets", result);
    }
}

struct BusPublisher {
    bus: Arc<Bus>,
    topics: Vec<Topic>,
}

impl Publisher for BusPublisher {
    fn publish(&self, committed: CommittedEvents) {
        for topic in &self.topics {
            let may_have_grown = match topic.kind {
                TopicKind::Compacted => committed.has_compacted_events,
                _ => committed
                    .events
                    .iter()
                    .any(|event| event.topic == topic.name),
            };
            if may_have_grown {
                self.bus.notifiers[topic.name].send_replace(());
            }
        }
    }
}

struct BusMonitor {
    bus: Arc<Bus>,
    group: &'static str,
    topics: Vec<&'static str>,
}

impl GroupMonitor for BusMonitor {
    fn fetch_status(&mut self) -> anyhow::Result<GroupStatus> {
        Ok(GroupStatus {
            offsets: self.bus.fetch_group_offsets(self.group, &self.topics)?,
            is_member: true,
            is_only_member: true,
        })
    }
}
