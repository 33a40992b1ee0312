use super::{Bus, client::QUEUED_PAGES};
use crate::{
    descriptor::{ServiceDescriptor, StorageKind},
    store::{ChangeSet, CompactedEvent, SqliteStore, Store},
    transport::interface::{CommittedEvents, Consumer, Publisher},
};
use chassis_core::{Message, Metadata, Topic, TopicKind};
use std::{sync::Arc, time::Duration};
use tempfile::TempDir;

const MEBIBYTE: usize = 1 << 20;

/// `a` and `b` subscribe to each other, `c` subscribes to `a`, and the topics of `c` have no subscriber.
struct System {
    directory: TempDir,
    services: [ServiceDescriptor; 3],
    bus: Arc<Bus>,
}

struct Module {
    store: SqliteStore,
    consumer: Box<dyn Consumer>,
    publisher: Box<dyn Publisher>,
}

impl System {
    fn new() -> Self {
        let build_service = |name, port, consumed, produced: &[Topic]| {
            let mut service = ServiceDescriptor::new(name, port, StorageKind::View);
            service.reacts_to = vec![Topic::private(consumed)];
            service.announces = produced.to_vec();
            service
        };
        let compacted = Topic {
            kind: TopicKind::Compacted,
            ..Topic::private("compacted")
        };
        let services = [
            build_service("a", 1, "from-b", &[Topic::private("from-a")]),
            build_service("b", 2, "from-a", &[Topic::private("from-b")]),
            build_service("c", 3, "from-a", &[Topic::private("from-c"), compacted]),
        ];
        let directory = tempfile::tempdir().unwrap();
        for service in &services {
            SqliteStore::open(&Bus::get_path(directory.path(), service.name)).unwrap();
        }
        let bus = Arc::new(Bus::open(directory.path(), &services).unwrap());
        Self {
            directory,
            services,
            bus,
        }
    }

    fn start_module(&self, name: &str) -> Module {
        let service = self
            .services
            .iter()
            .find(|service| service.name == name)
            .unwrap();
        let store = SqliteStore::open(&Bus::get_path(self.directory.path(), name)).unwrap();
        let consumer = self
            .bus
            .create_consumer(service, store.get_log(), Arc::default())
            .unwrap();
        Module {
            store,
            consumer,
            publisher: self.bus.create_publisher(service),
        }
    }
}

impl Module {
    async fn commit(&self, changes: ChangeSet) {
        let outbox_id = self
            .store
            .begin()
            .await
            .unwrap()
            .commit(&changes)
            .await
            .unwrap();
        let has_compacted_events = !changes.compacted_events.is_empty();
        self.publisher.publish(CommittedEvents {
            outbox_id,
            events: changes.events,
            has_compacted_events,
        });
    }

    async fn publish(&self, topic: &str, id: usize, byte_count: usize) {
        let events = vec![build_message(topic, id, byte_count)];
        self.commit(ChangeSet {
            events,
            ..ChangeSet::default()
        })
        .await;
    }

    async fn receive_id(&mut self) -> usize {
        let message = tokio::time::timeout(Duration::from_mins(1), self.consumer.recv()).await;
        message.unwrap().id.parse().unwrap()
    }
}

fn build_message(topic: &str, id: usize, byte_count: usize) -> Message {
    Message {
        topic: topic.into(),
        key: "key".into(),
        value: vec![0; byte_count],
        id: id.to_string(),
        time: jiff::Timestamp::UNIX_EPOCH,
        metadata: Metadata::default(),
    }
}

#[tokio::test]
async fn an_event_reaches_exactly_the_subscribers_of_its_topic() {
    let system = System::new();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|name| system.start_module(name));
    a.publish("from-a", 1, 0).await;
    b.publish("from-b", 2, 0).await;
    assert_eq!(
        [
            a.receive_id().await,
            b.receive_id().await,
            c.receive_id().await
        ],
        [2, 1, 1]
    );
    for mut module in [a, b, c] {
        assert_eq!(module.consumer.try_recv(), None);
    }
}

#[tokio::test]
async fn full_queues_in_a_cycle_block_no_publisher_and_lose_nothing() {
    let system = System::new();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|name| system.start_module(name));
    for id in 0..3 * QUEUED_PAGES {
        a.publish("from-a", id, MEBIBYTE).await;
        b.publish("from-b", id, MEBIBYTE).await;
        assert_eq!(c.receive_id().await, id);
    }
    assert_eq!(
        std::iter::from_fn(|| a.consumer.try_recv()).count(),
        QUEUED_PAGES
    );
    for id in 0..3 * QUEUED_PAGES {
        assert_eq!(b.receive_id().await, id);
    }
}

#[tokio::test]
async fn a_restarted_subscriber_continues_from_its_committed_offset() {
    let system = System::new();
    let [a, mut b] = ["a", "b"].map(|name| system.start_module(name));
    a.publish("from-a", 1, 0).await;
    assert_eq!(b.receive_id().await, 1);
    b.consumer.commit_offsets();
    a.publish("from-a", 2, 0).await;
    assert_eq!(b.receive_id().await, 2);
    drop(b);
    assert_eq!(system.start_module("b").receive_id().await, 2);
}

#[tokio::test]
async fn an_event_with_no_subscriber_is_kept_and_counted() {
    let system = System::new();
    system.start_module("a").publish("from-a", 1, 0).await;
    system.start_module("c").publish("from-c", 2, 0).await;
    assert_eq!(system.bus.count_unconsumed_events().unwrap(), 1);
    let (messages, _) = system.bus.read_page(&("from-c".into(), 3), 0).unwrap();
    assert_eq!(messages, [build_message("from-c", 2, 0)]);
}

#[tokio::test]
async fn a_compacted_topic_keeps_only_the_newest_event_of_a_key() {
    let system = System::new();
    for id in 1..=2 {
        let event = CompactedEvent {
            message: build_message("compacted", id, 0),
            is_erasure: false,
        };
        let compacted_events = [(("compacted".into(), "key".into()), event)].into();
        let changes = ChangeSet {
            compacted_events,
            ..ChangeSet::default()
        };
        system.start_module("c").commit(changes).await;
    }
    let page = system.bus.read_page(&("compacted".into(), 3), 0).unwrap();
    assert_eq!(page, (vec![build_message("compacted", 2, 0)], 2));
}
