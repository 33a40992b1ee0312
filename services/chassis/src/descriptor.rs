//! The part of a service's wiring that other programs may know: its name, its port and its topics.

use crate::rules::{Replica, ReplicaRow};
use chassis_core::{Entity, Event, MessageDiscarded, MessageParked, MessageRepaired, Topic, json};
use schemars::Schema;

/// Parses a record of a replicated topic, or returns why it is invalid.
type ReplicaDecoder = fn(&[u8]) -> Result<ReplicaUpdate, String>;

/// A service's name, port and topics.
#[derive(Clone, Debug)]
pub struct ServiceDescriptor {
    /// Also the name of its consumer group.
    pub name: &'static str,
    /// The default of the setting `PORT`.
    pub port: u16,
    /// What its database holds.
    pub storage: StorageKind,
    /// The topics that its rules subscribe to.
    pub reacts_to: Vec<Topic>,
    /// The topics from which it keeps replicas.
    pub replicates: Vec<Topic>,
    /// The topics that its rules publish to.
    pub announces: Vec<Topic>,
    /// Whether it makes external calls.
    pub has_calls: bool,
    /// The JSON Schemas of its own [`Config`](crate::Config) types.
    pub config_schemas: Vec<fn() -> Schema>,
    /// One for each of `replicates`.
    replica_decoders: Vec<ReplicaDecoder>,
}

/// What a service's database holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StorageKind {
    /// State that the service owns.
    State,
    /// Only a read model, which can be rebuilt from the topics.
    View,
    /// The service has no database.
    None,
}

/// A new version of one replica.
#[derive(Clone, Debug)]
pub struct ReplicaUpdate {
    /// See [`Replica::of`].
    pub key: String,
    /// The new row.
    pub row: ReplicaRow,
}

impl ServiceDescriptor {
    /// A service with no topics.
    pub fn new(name: &'static str, port: u16, storage: StorageKind) -> Self {
        Self {
            name,
            port,
            storage,
            reacts_to: Vec::new(),
            replicates: Vec::new(),
            announces: Vec::new(),
            has_calls: false,
            config_schemas: Vec::new(),
            replica_decoders: Vec::new(),
        }
    }

    pub(crate) fn add_replica<T: Replica>(&mut self) {
        self.replicates.push(Topic::of::<T::Of>());
        self.replica_decoders.push(decode_replica::<T>);
    }

    /// Converts a record to a replica's row. Returns `None` if the service does not replicate `topic`.
    pub fn decode_replica(
        &self,
        topic: &str,
        value: &[u8],
    ) -> Option<Result<ReplicaUpdate, String>> {
        let index = self
            .replicates
            .iter()
            .position(|replicated| replicated.name == topic)?;
        Some(self.replica_decoders[index](value))
    }

    /// Every topic that the service consumes, including the resolutions of its dead letters.
    pub fn list_consumed_topics(&self) -> Vec<Topic> {
        let mut topics = self.reacts_to.clone();
        for replicated in &self.replicates {
            if topics.iter().all(|topic| topic.name != replicated.name) {
                topics.push(*replicated);
            }
        }
        if self.has_dead_letters() && self.storage == StorageKind::State {
            topics.push(Topic::of::<MessageRepaired>());
            topics.push(Topic::of::<MessageDiscarded>());
        }
        topics
    }

    /// Every topic that the service produces, including its dead letters.
    pub fn list_produced_topics(&self) -> Vec<Topic> {
        let mut topics = self.announces.clone();
        if self.has_dead_letters() {
            topics.push(Topic::of::<MessageParked>());
        }
        topics
    }

    /// Whether the service publishes dead letters.
    ///
    /// A view does not, and neither does a consumer of dead letters, which would loop.
    pub fn has_dead_letters(&self) -> bool {
        let can_fail = !self.reacts_to.is_empty() || !self.replicates.is_empty() || self.has_calls;
        let consumes_dead_letters = self
            .reacts_to
            .iter()
            .any(|topic| topic.name == MessageParked::TOPIC);
        can_fail && self.storage != StorageKind::View && !consumes_dead_letters
    }
}

fn decode_replica<T: Replica>(value: &[u8]) -> Result<ReplicaUpdate, String> {
    let entity: T::Of = json::parse(value)?;
    let version = entity.version();
    if i64::try_from(version).is_err() {
        return Err("version: too large".into());
    }
    let key = T::of(entity.key());
    let is_erased = entity.is_erasure();
    let value = json::to_string(&T::keep(entity));
    let row = ReplicaRow {
        version,
        value,
        is_erased,
    };
    Ok(ReplicaUpdate { key, row })
}
