//! The two producers: an idempotent one for history topics, and a transactional one for compacted topics.

use super::{
    cluster::{Cluster, TIMEOUT},
    wire::Wire,
};
use chassis_core::Message;
use rdkafka::{
    ClientConfig, ClientContext,
    error::{KafkaError, RDKafkaErrorCode},
    producer::{BaseProducer, DeliveryResult, Producer, ProducerContext},
};
use std::{
    sync::mpsc,
    time::{Duration, Instant},
};
use tokio::task::spawn_blocking;

const PRODUCER_PROPERTIES: [(&str, &str); 6] = [
    ("enable.idempotence", "true"),
    // The default would put a key in another partition than Java clients do.
    ("partitioner", "murmur2_random"),
    // A commit hands over its events together, so waiting for more would only add latency.
    ("linger.ms", "0"),
    // While one request is in flight the next one fills, so requests grow with the load.
    ("max.in.flight", "1"),
    ("message.max.bytes", "2097152"),
    ("allow.auto.create.topics", "false"),
];

/// Why a record was not acknowledged.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeliveryError {
    /// Any record would have failed.
    #[error("{0}")]
    Unavailable(String),
    /// The broker or the client rejects this record, or another in the same request.
    #[error("{0}")]
    Rejected(String),
}

impl From<&KafkaError> for DeliveryError {
    fn from(error: &KafkaError) -> Self {
        use RDKafkaErrorCode::*;
        let is_rejection = matches!(
            error.rdkafka_error_code(),
            Some(
                MessageSizeTooLarge
                    | MessageBatchTooLarge
                    | InvalidMessage
                    | InvalidRecord
                    | InvalidTimestamp
                    | InvalidTopic
                    | PolicyViolation
                    | TopicAuthorizationFailed
                    | UnknownTopic
                    | UnknownTopicOrPartition
            )
        );
        if is_rejection {
            Self::Rejected(error.to_string())
        } else {
            Self::Unavailable(error.to_string())
        }
    }
}

impl From<anyhow::Error> for DeliveryError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast_ref().map_or_else(
            || Self::Rejected(format!("{error:#}")),
            |error: &KafkaError| error.into(),
        )
    }
}

/// The result of the record that was sent with `token`.
pub(crate) struct DeliveryReport {
    pub token: usize,
    pub result: Result<(), DeliveryError>,
}

#[derive(Clone)]
struct ReportContext(mpsc::Sender<DeliveryReport>);

impl ClientContext for ReportContext {}

impl ProducerContext for ReportContext {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, token: usize) {
        let result = result.as_ref().map(drop).map_err(|(error, _)| error.into());
        // The receiver is dropped with the producer.
        self.0.send(DeliveryReport { token, result }).ok();
    }
}

/// An idempotent producer that reports on every record. It needs no thread of its own.
pub(crate) struct TrackingProducer {
    wire: Wire,
    config: ClientConfig,
    producer: BaseProducer<ReportContext>,
    reports: mpsc::Receiver<DeliveryReport>,
}

impl TrackingProducer {
    pub fn new(wire: Wire, properties: &[(&str, &str)]) -> anyhow::Result<Self> {
        let config = wire
            .cluster
            .build_config(&[&PRODUCER_PROPERTIES, properties].concat());
        let (sender, reports) = mpsc::channel();
        let producer = config.create_with_context(ReportContext(sender))?;
        Ok(Self {
            wire,
            config,
            producer,
            reports,
        })
    }

    pub fn send(&self, message: &Message, token: usize) {
        if let Err(error) = self.wire.write(&self.producer, message, token) {
            let report = DeliveryReport {
                token,
                result: Err(error.into()),
            };
            self.producer
                .context()
                .0
                .send(report)
                .expect("this producer has the receiver");
        }
    }

    /// The reports since the last call.
    pub fn take_reports(&mut self) -> Vec<DeliveryReport> {
        // Each poll serves one event, and the count includes the events that are not yet served.
        let mut previous_count = i32::MAX;
        while self.producer.in_flight_count() < previous_count {
            previous_count = self.producer.in_flight_count();
            self.producer.poll(Duration::ZERO);
        }
        if let Some((_, reason)) = self.producer.client().fatal_error() {
            tracing::error!("replacing the producer after a fatal error: {reason}");
            match self
                .config
                .create_with_context(ReportContext::clone(self.producer.context()))
            {
                Ok(producer) => self.producer = producer,
                Err(error) => tracing::error!("cannot create a producer: {error}"),
            }
        }
        self.reports.try_iter().collect()
    }
}

/// A producer that Kafka shuts out as soon as a later one is opened for the same service.
pub(crate) struct FencedProducer(TrackingProducer);

impl FencedProducer {
    pub async fn open(wire: Wire) -> anyhow::Result<Self> {
        let open = move || {
            let properties = list_transactional_properties(wire.cluster.client_id);
            let tracking = TrackingProducer::new(wire, &properties)?;
            tracking.producer.init_transactions(TIMEOUT)?;
            Ok(Self(tracking))
        };
        spawn_blocking(open).await?
    }

    /// Publishes all of `messages` or none. After a failure it may have been fenced, so it is not returned.
    pub async fn publish(self, messages: Vec<Message>) -> Result<Self, DeliveryError> {
        let publish = move || {
            let tracking = &self.0;
            tracking
                .producer
                .begin_transaction()
                .map_err(|error| DeliveryError::Unavailable(error.to_string()))?;
            for message in &messages {
                tracking.wire.write(&tracking.producer, message, 0)?;
            }
            let committed = commit_transaction(&tracking.producer);
            let mut errors = tracking
                .reports
                .try_iter()
                .filter_map(|report| report.result.err());
            match (
                errors.find(|error| matches!(error, DeliveryError::Rejected(_))),
                committed,
            ) {
                (_, Ok(())) => Ok(self),
                (Some(rejection), Err(_)) => Err(rejection),
                (None, Err(error)) => Err(DeliveryError::Unavailable(format!("{error:#}"))),
            }
        };
        let result = spawn_blocking(publish).await;
        result.unwrap_or_else(|panic| Err(DeliveryError::Unavailable(panic.to_string())))
    }
}

fn list_transactional_properties(id: &str) -> [(&str, &str); 4] {
    [
        ("transactional.id", id),
        // How long consumers wait for a transaction whose producer has died.
        ("transaction.timeout.ms", "10000"),
        ("retry.backoff.ms", "10"),
        ("linger.ms", "2"),
    ]
}

/// Opens a producer for transactions, which fences every earlier one with this `id`. It blocks.
pub fn open_transactional_producer(cluster: &Cluster, id: &str) -> anyhow::Result<BaseProducer> {
    let properties = [&PRODUCER_PROPERTIES[..], &list_transactional_properties(id)].concat();
    let producer: BaseProducer = cluster.build_config(&properties).create()?;
    producer.init_transactions(TIMEOUT)?;
    Ok(producer)
}

/// Commits the producer's transaction. It blocks.
pub fn commit_transaction<C: ProducerContext>(producer: &BaseProducer<C>) -> anyhow::Result<()> {
    // The commit would wait for these records itself, but in steps of 100 ms.
    let started = Instant::now();
    while producer.in_flight_count() > 0 && started.elapsed() < TIMEOUT {
        producer.poll(Duration::from_millis(2));
    }
    Ok(producer.commit_transaction(TIMEOUT)?)
}
