//! Everything that knows Kafka and the schema registry.
//!
//! A service on the chassis needs none of this. It is public for programs that use Kafka directly.

mod cluster;
mod consumer;
mod offsets;
mod producer;
mod registry;
mod schema_ids;
mod startup;
mod topics;
mod wire;

pub(crate) use cluster::KafkaConfig;
pub use cluster::{Cluster, TIMEOUT};
pub(crate) use consumer::KafkaConsumer;
pub use offsets::{
    KafkaOffsetReader, fetch_committed_offsets, fetch_end_offsets, fetch_group_offsets,
    fetch_start_offsets, list_existing_partitions, list_partitions,
};
pub(crate) use producer::{DeliveryError, FencedProducer, TrackingProducer};
pub use producer::{commit_transaction, open_transactional_producer};
pub use registry::Registry;
pub(crate) use registry::RegistryConfig;
pub use startup::{KAFKA, REGISTRY, Startup};
pub use topics::create_topics;
pub use wire::{Wire, read_record};
