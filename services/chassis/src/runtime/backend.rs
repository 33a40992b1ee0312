//! Pairs a store with a transport. Neither knows the other.

use crate::{
    config::Settings,
    descriptor::ServiceDescriptor,
    observability::{Activity, Readiness},
    outbox::{Relay, RelayNotifier, run_compacted_relay},
    store::{OutboxBatch, PostgresStore, Store, StoreReader},
    transport::{
        Consumer, GroupMonitor, OffsetReader, Publisher,
        kafka::{KAFKA, KafkaConsumer, KafkaOffsetReader, Startup},
    },
};
use anyhow::bail;
use chassis_core::TopicKind;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::JoinSet,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

/// Batches that may wait for the relay. It finds further ones in the table.
const MAX_WAITING_BATCHES: usize = 256;
/// How long a stopping service continues to publish. What is left over is in the outbox.
const PUBLISH_DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const FATAL_ERROR_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// What a service runs on.
#[derive(Clone)]
pub enum Backend {
    /// Kafka, a schema registry and a PostgreSQL database of its own, as its settings name them.
    Kafka,
    /// A bus that it shares with other services in this process, and a SQLite file of its own.
    #[cfg(feature = "sqlite")]
    InProcess(Arc<crate::transport::Bus>),
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DatabaseConfig {
    database_url: String,
}

pub(super) struct Connections {
    pub store: Arc<dyn Store>,
    /// For requests, so that no number of them can take the engine's connections.
    pub reader: StoreReader,
    pub consumer: Box<dyn Consumer>,
    pub publisher: Box<dyn Publisher>,
    pub offsets: Arc<dyn OffsetReader>,
    /// Is sent once the service's topics exist.
    pub group_monitor: oneshot::Receiver<Box<dyn GroupMonitor>>,
    /// The name under which readiness reports the transport.
    pub transport_name: &'static str,
    /// Drives `consumer` and `publisher`. It completes after `stop`, and earlier completion is a fatal error.
    pub transport_task: BoxFuture<'static, anyhow::Result<()>>,
}

impl Backend {
    pub(super) fn connect(
        self,
        descriptor: &ServiceDescriptor,
        settings: &Settings,
        readiness: &Arc<Readiness>,
        activity: &Arc<Activity>,
        stop: &CancellationToken,
    ) -> anyhow::Result<Connections> {
        match self {
            Self::Kafka => connect_to_kafka(descriptor, settings, readiness, activity, stop),
            #[cfg(feature = "sqlite")]
            Self::InProcess(bus) => connect_to_bus(bus, descriptor, readiness, stop),
        }
    }
}

#[cfg(feature = "sqlite")]
fn connect_to_bus(
    bus: Arc<crate::transport::Bus>,
    descriptor: &ServiceDescriptor,
    readiness: &Arc<Readiness>,
    stop: &CancellationToken,
) -> anyhow::Result<Connections> {
    let Some(store) = bus.open_store(descriptor.name)? else {
        bail!(
            "{} had no SQLite file when the bus was opened",
            descriptor.name
        );
    };
    let (monitor_sender, group_monitor) = oneshot::channel();
    monitor_sender.send(bus.create_monitor(descriptor)).ok();
    let stopped = stop.clone().cancelled_owned();
    Ok(Connections {
        consumer: bus.create_consumer(descriptor, store.get_log(), readiness.clone())?,
        publisher: bus.create_publisher(descriptor),
        store: Arc::new(store.clone()),
        reader: store.into_reader(),
        offsets: bus,
        group_monitor,
        transport_name: "the in-process bus",
        transport_task: Box::pin(async {
            stopped.await;
            Ok(())
        }),
    })
}

fn connect_to_kafka(
    descriptor: &ServiceDescriptor,
    settings: &Settings,
    readiness: &Arc<Readiness>,
    activity: &Arc<Activity>,
    stop: &CancellationToken,
) -> anyhow::Result<Connections> {
    let config: DatabaseConfig = settings.parse()?;
    let store = PostgresStore::new(&config.database_url)?;
    let startup = Startup::new(descriptor, settings, readiness.clone())?;
    let consumer = KafkaConsumer::new(&startup.cluster, readiness.clone())?;
    let offsets = Arc::new(KafkaOffsetReader::new(startup.cluster.clone()));
    let (batch_sender, batches) = mpsc::channel(MAX_WAITING_BATCHES);
    let (monitor_sender, group_monitor) = oneshot::channel();
    let compacted = Arc::new(Notify::new());
    let task = KafkaTask {
        descriptor: descriptor.clone(),
        startup,
        store: store.clone(),
        consumer: consumer.clone(),
        compacted: compacted.clone(),
        readiness: readiness.clone(),
        activity: activity.clone(),
    };
    Ok(Connections {
        store: Arc::new(store),
        reader: PostgresStore::new(&config.database_url)?.into_reader(),
        consumer: Box::new(consumer),
        publisher: Box::new(RelayNotifier {
            batches: batch_sender,
            compacted,
        }),
        offsets,
        group_monitor,
        transport_name: KAFKA,
        transport_task: Box::pin(task.run(batches, monitor_sender, stop.clone())),
    })
}

struct KafkaTask {
    descriptor: ServiceDescriptor,
    startup: Startup,
    store: PostgresStore,
    consumer: KafkaConsumer,
    compacted: Arc<Notify>,
    readiness: Arc<Readiness>,
    activity: Arc<Activity>,
}

impl KafkaTask {
    async fn run(
        self,
        batches: mpsc::Receiver<OutboxBatch>,
        monitor_sender: oneshot::Sender<Box<dyn GroupMonitor>>,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let start = async {
            self.startup.create_topics(&[]).await;
            let subscribe = || {
                self.consumer
                    .clone()
                    .subscribe(self.descriptor.list_consumed_topics())
            };
            self.readiness.retry_until_ok(KAFKA, subscribe).await;
            monitor_sender
                .send(self.consumer.create_monitor(&self.descriptor))
                .ok();
            self.startup.register_schemas().await
        };
        if let Some(wire) = stop.run_until_cancelled(start).await {
            let mut compacted_relay = JoinSet::new();
            if self
                .descriptor
                .announces
                .iter()
                .any(|topic| topic.kind == TopicKind::Compacted)
            {
                let (store, activity) = (self.store.clone(), self.activity.clone());
                compacted_relay.spawn(run_compacted_relay(
                    store,
                    wire.clone(),
                    self.compacted.clone(),
                    activity,
                    self.readiness.clone(),
                ));
            }
            let relay = Relay::new(self.store.clone(), wire, self.readiness.clone())?;
            let drain_timeout = async {
                stop.cancelled().await;
                sleep(PUBLISH_DRAIN_TIMEOUT).await;
            };
            tokio::select! {
                result = relay.run(batches, self.activity.clone()) => result?,
                () = drain_timeout => {}
                error = self.wait_for_fatal_error() => bail!("the consumer failed permanently: {error}"),
                Some(result) = compacted_relay.join_next() => bail!("the relay of compacted topics ended: {result:?}"),
            }
        }
        self.consumer.close().await
    }

    async fn wait_for_fatal_error(&self) -> String {
        loop {
            if let Some(error) = self.consumer.get_fatal_error() {
                tracing::error!("the consumer has a fatal error: {error}");
                return error;
            }
            sleep(FATAL_ERROR_POLL_INTERVAL).await;
        }
    }
}
