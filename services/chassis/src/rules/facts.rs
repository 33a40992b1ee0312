//! Reads need no declaration: a read of a row that is not loaded makes the engine load it and run the rule again.

use super::{
    halt::Halt,
    rows::{
        AnySharedRow, LoadedSharedRow, Replica, ReplicaRow, SharedRow, Versioned, parse_stored,
    },
};
use crate::key::RowKey;
use chassis_core::{Entity, Event};
use jiff::Timestamp;
use std::{
    any::{Any, type_name},
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Everything that a rule may know besides its state and its input.
pub struct Facts<'a> {
    /// The time of this decision.
    pub now: Timestamp,
    /// When the input happened: an event's own time, however late it is consumed, or a timer's due time.
    /// For a command or a call's result it is [`now`](Self::now).
    pub event_time: Timestamp,
    /// The id of the consumed message, which is the same on a duplicate. Empty for other inputs.
    pub message_id: &'a str,
    /// The key whose state is deciding.
    pub key: &'a str,
    pub(crate) configs: &'a Configs,
    pub(crate) rows: RowSource<'a>,
    pub(crate) reads: RefCell<ReadLog>,
}

/// The rows in memory. A loaded row that does not exist is `None`.
pub(crate) struct RowSource<'a> {
    pub replicas: &'a HashMap<String, Option<ReplicaRow>>,
    pub shared: &'a HashMap<RowKey, Option<LoadedSharedRow>>,
    /// What earlier decisions in the batch wrote.
    pub changed_shared: &'a BTreeMap<RowKey, Option<Arc<dyn AnySharedRow>>>,
}

/// What one run of a rule read. It is checked even if the rule ignores a read's error.
#[derive(Default)]
pub(crate) struct ReadLog {
    pub missing_replicas: Vec<String>,
    pub missing_shared: Vec<RowKey>,
    /// The replicas with personal data that it read. Erasing one erases the decision's calls.
    pub data_subjects: Vec<String>,
}

/// A service's parsed configuration, one value for each registered type.
#[derive(Default)]
pub(crate) struct Configs(pub Vec<Box<dyn Any + Send + Sync>>);

impl Configs {
    pub fn get<T: 'static>(&self) -> &T {
        let config = self.0.iter().find_map(|config| config.downcast_ref());
        config.unwrap_or_else(|| panic!("Service::config::<{}>() is missing", type_name::<T>()))
    }
}

impl Facts<'_> {
    /// The configuration that [`Service::config`](crate::Service::config) registered.
    ///
    /// # Panics
    ///
    /// If `T` is not registered. The engine reports that as a [`Halt::Bug`].
    pub fn config<T: 'static>(&self) -> &T {
        self.configs.get()
    }

    /// Reads the replica of entity `id`, at `min_version` or later.
    ///
    /// # Errors
    ///
    /// [`Halt::Behind`] if the service has no such version yet. Return it, and the input waits.
    pub fn replica<T: Replica>(
        &self,
        id: impl AsRef<str>,
        min_version: u64,
    ) -> Result<Versioned<T>, Halt> {
        let id = id.as_ref();
        let key = T::of(id);
        let noun = T::Of::NOUN;
        let behind = |cause| Err(Halt::Behind { field: None, cause });
        let Some(loaded) = self.rows.replicas.get(&key) else {
            self.reads.borrow_mut().missing_replicas.push(key);
            return Err(not_loaded());
        };
        let Some(row) = loaded else {
            return behind(format!("unknown {noun} {id}"));
        };
        if row.version < min_version {
            return behind(format!("{noun} {id} has no version {min_version}"));
        }
        let value = parse_stored(&key, &row.value)?;
        if T::Of::HAS_PERSONAL_DATA && !row.is_erased {
            self.reads.borrow_mut().data_subjects.push(key);
        }
        Ok(Versioned {
            version: row.version,
            value,
        })
    }

    /// Reads and locks the shared row `id`. Returns `None` if it does not exist.
    ///
    /// # Errors
    ///
    /// Return the error unchanged: the engine handles it.
    pub fn shared<T: SharedRow>(&self, id: impl AsRef<str>) -> Result<Option<T>, Halt> {
        let key = RowKey::new(T::NAMESPACE, id.as_ref());
        let row = match (
            self.rows.changed_shared.get(&key),
            self.rows.shared.get(&key),
        ) {
            (Some(changed), _) => changed.as_deref(),
            (None, Some(Some(loaded))) => Some(loaded.parse::<T>(key.as_str())?),
            (None, Some(None)) => None,
            (None, None) => {
                self.reads.borrow_mut().missing_shared.push(key);
                return Err(not_loaded());
            }
        };
        let Some(row) = row else { return Ok(None) };
        match (row as &dyn Any).downcast_ref::<T>() {
            Some(row) => Ok(Some(row.clone())),
            None => Err(Halt::Bug(format!(
                "two SharedRow types have the NAMESPACE {:?}",
                T::NAMESPACE
            ))),
        }
    }

    /// Reads several shared rows in one database round trip, where a loop over
    /// [`shared`](Self::shared) would take one for each. The results are in the order of `ids`.
    pub fn shared_many<T: SharedRow>(
        &self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Option<T>>, Halt> {
        let results: Vec<_> = ids.into_iter().map(|id| self.shared(id)).collect();
        results.into_iter().collect()
    }
}

/// The engine discards the result of a rule that received this, so it needs no text.
fn not_loaded() -> Halt {
    Halt::Behind {
        field: None,
        cause: String::new(),
    }
}
