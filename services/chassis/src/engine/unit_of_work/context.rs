//! The arguments and the working memory of a unit of work.

use crate::{
    config::{EngineConfig, Settings},
    engine::{
        effects::{Effects, Notice},
        input::Delivery,
        snapshot::{Row, Snapshot},
    },
    key::RowKey,
    rules::{AnySharedRow, Configs},
    store::{ChangeSet, LoadRequest},
    wiring::{AnyState, Wiring},
};
use chassis_core::Metadata;
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

/// What is the same for every batch of a service.
pub(crate) struct Program {
    pub wiring: Arc<Wiring>,
    pub configs: Configs,
    /// How long a message waits for a replica before it is dead-lettered.
    pub replica_timeout: SignedDuration,
}

impl Program {
    /// Fails if the wiring cannot work, or a setting is invalid.
    pub fn new(wiring: Wiring, settings: &Settings) -> anyhow::Result<Self> {
        wiring.validate()?;
        let config: EngineConfig = settings.parse()?;
        Ok(Self {
            configs: wiring.parse_configs(settings)?,
            wiring: Arc::new(wiring),
            replica_timeout: SignedDuration::from_secs(config.replica_wait_seconds.into()),
        })
    }
}

/// What a batch knows of the world besides its rows.
pub(crate) struct Conditions {
    pub now: Timestamp,
    /// Timers that are due later than this wait, because an event from before their time may be unread.
    pub timer_horizon: Timestamp,
    /// Whether the service has consumed its whole log, so that a missing replica is really missing.
    pub is_caught_up: bool,
    /// For each executor, how many attempts may start.
    pub call_capacity: Vec<usize>,
}

/// One key's row, as this batch has changed it so far.
pub(super) struct Entry {
    pub key: RowKey,
    pub row: Row,
    pub is_changed: bool,
}

pub(super) struct UnitOfWork<'a> {
    pub program: &'a Program,
    pub wiring: &'a Wiring,
    pub conditions: &'a Conditions,
    pub now: Timestamp,
    pub snapshot: &'a Snapshot,
    pub may_load: bool,
    pub entries: HashMap<RowKey, Entry>,
    pub changed_shared: BTreeMap<RowKey, Option<Arc<dyn AnySharedRow>>>,
    pub call_capacity: Vec<usize>,
    /// Blocked messages that turned out to be for another key.
    pub redirected: VecDeque<Delivery>,
    /// How many queue positions this batch has assigned.
    pub position_count: i64,
    /// If this is not empty at the end, everything else is discarded.
    pub missing: LoadRequest,
    pub changes: ChangeSet,
    pub effects: Effects,
}

impl<'a> UnitOfWork<'a> {
    pub fn new(
        program: &'a Program,
        conditions: &'a Conditions,
        snapshot: &'a Snapshot,
        may_load: bool,
    ) -> Self {
        Self {
            program,
            wiring: &program.wiring,
            conditions,
            now: conditions.now,
            snapshot,
            may_load,
            entries: HashMap::with_capacity(snapshot.rows.len()),
            changed_shared: BTreeMap::new(),
            call_capacity: conditions.call_capacity.clone(),
            redirected: VecDeque::new(),
            position_count: 0,
            missing: LoadRequest::default(),
            changes: ChangeSet {
                now: conditions.now,
                replicas: snapshot.replica_updates.clone(),
                ..ChangeSet::default()
            },
            effects: Effects::default(),
        }
    }

    /// Runs `update` on the entry of `key`, or requests its row if that is not loaded.
    pub fn update_entry(&mut self, key: &RowKey, update: impl FnOnce(&mut Self, &mut Entry)) {
        let entry = self.entries.remove(key).or_else(|| {
            let row = self.snapshot.rows.get(key)?;
            Some(Entry {
                key: key.clone(),
                row: row.clone(),
                is_changed: row.is_cached,
            })
        });
        let Some(mut entry) = entry else {
            self.missing.states.insert(key.clone());
            return;
        };
        update(self, &mut entry);
        self.entries.insert(key.clone(), entry);
    }

    /// The state of a readable row, or the default state if it has none.
    pub fn get_state(&self, entry: &Entry) -> Arc<dyn AnyState> {
        entry.row.state.clone().unwrap_or_else(|| {
            let state_type = self.wiring.find_state_type(entry.key.namespace());
            state_type
                .expect("a readable row has a state type")
                .default_state
                .clone()
        })
    }

    /// The version that the entry's row gets when it is written.
    ///
    /// A new row starts from the time and not from 1, so a deleted key's versions are not reused.
    pub fn get_next_version(&self, entry: &Entry) -> i64 {
        match entry.row.version {
            Some(version) => version + 1,
            None => self.now.as_millisecond(),
        }
    }

    pub fn warn(&mut self, metadata: &Arc<Metadata>, text: String) {
        self.effects.notices.push(Notice {
            is_error: false,
            text,
            metadata: metadata.clone(),
        });
    }
}
