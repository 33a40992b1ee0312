//! The store of [`Model`](crate::testing::Model). Its futures are always ready, and it has no outbox.

use super::{
    interface::{
        BLOCKED_MESSAGES_PER_KEY, Backlog, DUE_SOON, FailureCounts, IDEMPOTENCY_RETENTION,
        ListedRow, Order, RowQuery, Store, StoreError, Table, Transaction,
    },
    rows::{
        BlockedMessage, ChangeSet, IdempotencyRecord, LoadRequest, LoadedRows, StateRow, StateWrite,
    },
    work::{CallStatus, Work},
};
use crate::{key::RowKey, rules::ReplicaRow};
use async_trait::async_trait;
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

#[derive(Clone, Default)]
pub(crate) struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
pub(crate) struct Tables {
    pub states: BTreeMap<RowKey, StateWrite>,
    pub shared: BTreeMap<RowKey, String>,
    pub replicas: BTreeMap<String, ReplicaRow>,
    pub blocked_messages: BTreeMap<(RowKey, i64), BlockedMessage>,
    idempotency_records: HashMap<String, (IdempotencyRecord, Timestamp)>,
    start_times: HashMap<String, Timestamp>,
}

impl MemoryStore {
    pub fn lock_tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_oldest(
        &self,
        get_time: impl Fn(&StateWrite) -> Option<Timestamp>,
        now: Timestamp,
        limit: usize,
    ) -> Vec<RowKey> {
        let tables = self.lock_tables();
        let timed = tables
            .states
            .iter()
            .filter_map(|(key, write)| Some((get_time(write)?, key)));
        let mut due: Vec<_> = timed.filter(|(time, _)| *time <= now).collect();
        due.sort();
        due.into_iter()
            .take(limit)
            .map(|(_, key)| key.clone())
            .collect()
    }
}

impl Tables {
    fn has_conflict(&self, changes: &ChangeSet) -> bool {
        let get_version = |key| self.states.get(key).map(|write| write.row.version);
        let mut inserted = changes.inserted_states.iter();
        let mut updated = changes.updated_states.iter();
        let mut deleted = changes.deleted_states.iter();
        let mut shared = changes.shared.iter();
        inserted.any(|write| get_version(&write.row.key).is_some())
            || updated.any(|write| get_version(&write.row.key) != Some(write.row.version - 1))
            || deleted.any(|(key, version)| get_version(key) != Some(*version))
            || shared.any(|(key, change)| {
                !change.is_stored && change.value.is_some() && self.shared.contains_key(key)
            })
            || changes
                .idempotency_records
                .keys()
                .any(|id| self.idempotency_records.contains_key(id))
    }

    /// The rows that match the namespace and the labels of `query`, in ascending order.
    fn list_matches(&self, query: &RowQuery<'_>) -> Vec<(&str, i64, &str)> {
        let has_label = |expected: &str, label: &Option<String>| {
            expected.is_empty() || label.as_deref() == Some(expected)
        };
        match query.table {
            Table::State => {
                let rows = self.states.values().map(|write| &write.row);
                rows.filter(|row| row.key.namespace() == query.namespace)
                    .filter(|row| {
                        has_label(query.owner, &row.owner) && has_label(query.status, &row.status)
                    })
                    .filter_map(|row| Some((row.key.as_str(), row.version, row.state.as_deref()?)))
                    .collect()
            }
            Table::Shared => {
                let rows = self
                    .shared
                    .iter()
                    .filter(|(key, _)| key.namespace() == query.namespace);
                rows.map(|(key, value)| (key.as_str(), 0, value.as_str()))
                    .collect()
            }
            Table::Replicas => {
                let rows = self.replicas.iter();
                rows.map(|(key, row)| (key.as_str(), row.version as i64, row.value.as_str()))
                    .collect()
            }
        }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn migrate(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn begin(&self) -> Result<Box<dyn Transaction>, StoreError> {
        Ok(Box::new(self.clone()))
    }

    async fn find_due_keys(&self, now: Timestamp, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        Ok(self.find_oldest(|write| write.schedule.next_run_at, now, limit))
    }

    async fn find_due_calls(
        &self,
        namespace: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<RowKey>, StoreError> {
        let get_time = |write: &StateWrite| {
            write
                .schedule
                .next_call_at
                .filter(|_| write.row.key.namespace() == namespace)
        };
        Ok(self.find_oldest(get_time, now, limit))
    }

    async fn find_calls_to_erase(&self, limit: usize) -> Result<Vec<RowKey>, StoreError> {
        let tables = self.lock_tables();
        let is_erased = |subject: &String| {
            tables
                .replicas
                .get(subject)
                .is_some_and(|replica| replica.is_erased)
        };
        let has_call_to_erase = |write: &&StateWrite| {
            let work = write
                .row
                .work
                .as_deref()
                .and_then(|work| serde_json::from_str::<Work>(work).ok());
            let mut calls = work.into_iter().flat_map(|work| work.calls);
            calls.any(|call| {
                call.status != CallStatus::InFlight && call.data_subjects.iter().any(is_erased)
            })
        };
        let rows = tables.states.values().filter(has_call_to_erase);
        Ok(rows
            .take(limit)
            .map(|write| write.row.key.clone())
            .collect())
    }

    async fn get_state(&self, key: &RowKey) -> Result<Option<StateRow>, StoreError> {
        Ok(self
            .lock_tables()
            .states
            .get(key)
            .map(|write| write.row.clone()))
    }

    async fn get_settled_states(&self, keys: &[RowKey]) -> Result<Vec<StateRow>, StoreError> {
        let tables = self.lock_tables();
        let rows = keys.iter().filter_map(|key| tables.states.get(key));
        Ok(rows
            .filter(|write| !write.schedule.is_pending)
            .map(|write| write.row.clone())
            .collect())
    }

    async fn get_shared(&self, key: &RowKey) -> Result<Option<String>, StoreError> {
        Ok(self.lock_tables().shared.get(key).cloned())
    }

    async fn list_rows(&self, query: &RowQuery<'_>) -> Result<Vec<ListedRow>, StoreError> {
        let tables = self.lock_tables();
        let mut matches = tables.list_matches(query);
        matches.retain(|(key, ..)| *key > query.after && *key < query.before);
        if query.order == Order::Descending {
            matches.reverse();
        }
        let mut rows = Vec::new();
        let mut byte_count = 0;
        for (key, version, value) in matches.into_iter().take(query.max_rows as usize) {
            rows.push(ListedRow {
                key: key.into(),
                version,
                value: (byte_count < query.max_bytes).then(|| value.into()),
            });
            byte_count += value.len() as i64;
        }
        Ok(rows)
    }

    async fn count_backlog(&self, now: Timestamp) -> Result<Backlog, StoreError> {
        let mut backlog = Backlog::default();
        for StateWrite { row, schedule } in self.lock_tables().states.values() {
            let is_due = schedule
                .next_run_at
                .is_some_and(|time| time <= now + DUE_SOON);
            backlog.pending_keys += i64::from(schedule.is_pending);
            backlog.due_keys +=
                i64::from(is_due && !schedule.is_pending && row.last_error.is_none());
            backlog.calling_keys += i64::from(schedule.next_call_at.is_some());
            backlog.retrying_keys +=
                i64::from(schedule.next_call_at.is_some() && schedule.is_retrying);
        }
        Ok(backlog)
    }

    async fn count_failures(&self) -> Result<FailureCounts, StoreError> {
        let tables = self.lock_tables();
        let mut counts = FailureCounts::default();
        for blocked in tables.blocked_messages.values() {
            counts.parked += i64::from(blocked.is_parked);
            counts.blocked += i64::from(!blocked.is_parked);
        }
        for StateWrite { row, schedule } in tables.states.values() {
            counts.parked += i64::from(schedule.parked_call_count);
            counts.unreadable += i64::from(row.last_error.is_some());
        }
        Ok(counts)
    }

    async fn get_start_time(
        &self,
        subscription: &str,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        Ok(*self
            .lock_tables()
            .start_times
            .entry(subscription.into())
            .or_insert(now))
    }

    async fn run_maintenance(&self, now: Timestamp) -> Result<(), StoreError> {
        let records = &mut self.lock_tables().idempotency_records;
        records.retain(|_, (_, created_at)| *created_at >= now - IDEMPOTENCY_RETENTION);
        Ok(())
    }
}

#[async_trait]
impl Transaction for MemoryStore {
    async fn load(&mut self, request: &LoadRequest) -> Result<LoadedRows, StoreError> {
        let tables = self.lock_tables();
        let mut loaded = LoadedRows::default();
        for key in &request.states {
            loaded
                .states
                .extend(tables.states.get(key).map(|write| write.row.clone()));
        }
        for key in &request.shared {
            loaded.shared.extend(
                tables
                    .shared
                    .get(key)
                    .map(|value| (key.clone(), value.clone())),
            );
        }
        for key in &request.replicas {
            loaded.replicas.extend(
                tables
                    .replicas
                    .get(key)
                    .map(|row| (key.clone(), row.clone())),
            );
        }
        for id in &request.idempotency_ids {
            let record = tables.idempotency_records.get(id);
            loaded
                .idempotency_records
                .extend(record.map(|(record, _)| record.clone()));
        }
        for key in &request.queues {
            let queue = tables
                .blocked_messages
                .range((key.clone(), i64::MIN)..=(key.clone(), i64::MAX));
            let head = queue.take(BLOCKED_MESSAGES_PER_KEY);
            loaded
                .blocked_messages
                .extend(head.map(|(_, blocked)| (key.clone(), blocked.clone())));
        }
        Ok(loaded)
    }

    async fn commit(self: Box<Self>, changes: &ChangeSet) -> Result<Option<i64>, StoreError> {
        let mut tables = self.lock_tables();
        if tables.has_conflict(changes) {
            return Err(StoreError::Conflict);
        }
        for write in changes
            .inserted_states
            .iter()
            .chain(&changes.updated_states)
        {
            tables.states.insert(write.row.key.clone(), write.clone());
        }
        for (key, _) in &changes.deleted_states {
            tables.states.remove(key);
        }
        for (key, change) in &changes.shared {
            match &change.value {
                Some(value) => tables.shared.insert(key.clone(), value.clone()),
                None => tables.shared.remove(key),
            };
        }
        for (key, row) in &changes.replicas {
            if tables
                .replicas
                .get(key)
                .is_none_or(|stored| stored.version < row.version)
            {
                tables.replicas.insert(key.clone(), row.clone());
            }
        }
        for (location, blocked) in &changes.blocked_messages {
            match blocked {
                Some(blocked) => tables
                    .blocked_messages
                    .insert(location.clone(), blocked.clone()),
                None => tables.blocked_messages.remove(location),
            };
        }
        for (id, record) in &changes.idempotency_records {
            tables
                .idempotency_records
                .insert(id.clone(), (record.clone(), changes.now));
        }
        Ok(None)
    }
}
