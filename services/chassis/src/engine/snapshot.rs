//! The rows that a batch has loaded, parsed once. The unit of work reads them and never changes them.

use super::input::BatchInput;
use crate::{
    key::RowKey,
    rules::{Halt, LoadedSharedRow, ReplicaRow, parse_stored},
    store::{BlockedMessage, IdempotencyRecord, LoadRequest, LoadedRows, StateRow, Work},
    wiring::{AnyState, Wiring},
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// One key's row. The default is a key that is not stored.
#[derive(Clone, Default)]
pub(crate) struct Row {
    /// `None` if the row is not stored.
    pub version: Option<i64>,
    pub state: Option<Arc<dyn AnyState>>,
    pub work: Work,
    pub blocked_count: i32,
    pub last_error: Option<String>,
    /// It comes from the state cache. Only writing it shows whether it is still current.
    pub is_cached: bool,
    pub unreadable: Option<Arc<UnreadableRow>>,
}

/// A row that this release cannot parse. What it cannot parse is written back unchanged.
pub(crate) struct UnreadableRow {
    pub stored: StateRow,
    pub cause: String,
    pub is_work_readable: bool,
}

impl Row {
    fn parse(wiring: &Wiring, stored: StateRow) -> Self {
        let key = stored.key.as_str();
        let work = stored
            .work
            .as_deref()
            .map(|work| parse_stored(key, work))
            .transpose();
        let state = match wiring.find_state_type(stored.key.namespace()) {
            Some(state_type) => stored
                .state
                .as_deref()
                .map(|state| (state_type.parse_state)(key, state))
                .transpose(),
            None => Err(Halt::Unreadable(format!(
                "the service has no state type for the key {key}"
            ))),
        };
        let cause = work
            .as_ref()
            .err()
            .or(state.as_ref().err())
            .map(Halt::to_string);
        let is_work_readable = work.is_ok();
        Self {
            version: Some(stored.version),
            state: state.unwrap_or_default(),
            work: work.unwrap_or_default().unwrap_or_default(),
            blocked_count: stored.blocked_count,
            last_error: stored.last_error.clone(),
            is_cached: false,
            unreadable: cause.map(|cause| {
                Arc::new(UnreadableRow {
                    stored,
                    cause,
                    is_work_readable,
                })
            }),
        }
    }
}

/// A row that was requested and does not exist is `None`, or empty.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub rows: HashMap<RowKey, Row>,
    pub shared: HashMap<RowKey, Option<LoadedSharedRow>>,
    pub replicas: HashMap<String, Option<ReplicaRow>>,
    pub idempotency_records: HashMap<String, IdempotencyRecord>,
    pub queues: HashMap<RowKey, Vec<BlockedMessage>>,
    /// The newest update of each replica among the inputs. Every rule of the batch sees these.
    pub replica_updates: BTreeMap<String, ReplicaRow>,
}

impl Snapshot {
    pub fn new(inputs: &[BatchInput]) -> Self {
        let mut snapshot = Self::default();
        snapshot.rows.reserve(inputs.len());
        for input in inputs {
            if let BatchInput::ReplicaUpdate(update) = input {
                keep_newest(&mut snapshot.replica_updates, &update.key, &update.row);
            }
        }
        snapshot
    }

    pub fn add(&mut self, wiring: &Wiring, request: LoadRequest, loaded: LoadedRows) {
        for key in request.states {
            self.rows.insert(key, Row::default());
        }
        for stored in loaded.states {
            self.rows
                .insert(stored.key.clone(), Row::parse(wiring, stored));
        }
        for key in request.shared {
            self.shared.insert(key, None);
        }
        for (key, json) in loaded.shared {
            self.shared.insert(key, Some(LoadedSharedRow::new(json)));
        }
        for key in request.replicas {
            let update = self.replica_updates.get(&key).cloned();
            self.replicas.insert(key, update);
        }
        for (key, stored) in loaded.replicas {
            let row = self.replicas.entry(key).or_default();
            if row
                .as_ref()
                .is_none_or(|update| update.version <= stored.version)
            {
                *row = Some(stored);
            }
        }
        for record in loaded.idempotency_records {
            self.idempotency_records.insert(record.id.clone(), record);
        }
        for key in request.queues {
            self.queues.insert(key, Vec::new());
        }
        for (key, blocked) in loaded.blocked_messages {
            self.queues.entry(key).or_default().push(blocked);
        }
    }
}

pub(super) fn keep_newest(
    replicas: &mut BTreeMap<String, ReplicaRow>,
    key: &str,
    row: &ReplicaRow,
) {
    if replicas
        .get(key)
        .is_none_or(|kept| kept.version < row.version)
    {
        replicas.insert(key.into(), row.clone());
    }
}
