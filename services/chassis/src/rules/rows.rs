//! The two kinds of row that a rule can read besides its own state: replicas and shared rows.

use super::halt::Halt;
use chassis_core::{Entity, json};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    any::Any,
    fmt::Debug,
    sync::{Arc, OnceLock},
};

/// The part of another service's entity that this service keeps a local copy of.
///
/// Register it with [`Service::replicates`](crate::Service::replicates), and read it with
/// [`Facts::replica`](crate::Facts::replica).
pub trait Replica: Serialize + DeserializeOwned {
    /// The event that carries the entity.
    type Of: Entity;

    /// Selects what to store. It must keep no personal data from an erasure.
    fn keep(entity: Self::Of) -> Self;

    /// The stored key of the replica of entity `id`.
    fn of(id: impl AsRef<str>) -> String {
        [Self::Of::NOUN, id.as_ref()].join("/")
    }
}

/// A replica with the version of the entity from which it was made.
#[derive(Clone, Debug, PartialEq)]
pub struct Versioned<T> {
    /// The entity's version.
    pub version: u64,
    /// The replica.
    pub value: T,
}

/// A replica in its stored form.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplicaRow {
    /// The entity's version.
    pub version: u64,
    /// The replica as JSON.
    pub value: String,
    /// Whether this version erased the entity's personal data.
    pub is_erased: bool,
}

/// A row that the decisions of many keys change, such as a stock level or a balance.
///
/// Reading it with [`Facts::shared`](crate::Facts::shared) locks it until the batch commits.
/// Write it with [`Decision::share`](crate::Decision::share).
pub trait SharedRow: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Separates this type's ids from those of the service's other shared rows. It has no `/`.
    const NAMESPACE: &'static str;
}

/// A [`SharedRow`] of any type.
pub(crate) trait AnySharedRow: Any + Debug + Send + Sync {
    fn to_json(&self) -> String;
}

impl<T: SharedRow> AnySharedRow for T {
    fn to_json(&self) -> String {
        json::to_string(self)
    }
}

/// A shared row as it was loaded. It is parsed at most once in a batch.
pub(crate) struct LoadedSharedRow {
    json: String,
    parsed: OnceLock<Result<Arc<dyn AnySharedRow>, Halt>>,
}

impl LoadedSharedRow {
    pub fn new(json: String) -> Self {
        Self {
            json,
            parsed: OnceLock::new(),
        }
    }

    pub fn parse<T: SharedRow>(&self, key: &str) -> Result<&dyn AnySharedRow, Halt> {
        let parsed = self
            .parsed
            .get_or_init(|| Ok(Arc::new(parse_stored::<T>(key, &self.json)?)));
        parsed.as_deref().map_err(Halt::clone)
    }
}

/// Parses a stored row. The error is logged, so it quotes no value.
pub(crate) fn parse_stored<T: DeserializeOwned>(key: &str, text: &str) -> Result<T, Halt> {
    serde_json::from_str(text).map_err(|error| {
        let cause = json::strip_position(&error);
        let cause = json::redact_error(&cause);
        Halt::Unreadable(format!("the stored row {key} cannot be read: {cause}"))
    })
}
