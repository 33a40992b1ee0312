//! Reads what a [`Model`] has stored.

use super::model::{Model, poll_once};
use crate::{
    engine::StateCache,
    key::RowKey,
    rules::{Rules, SharedRow},
    store::{Backlog, FailureCounts, Store, StoreReader},
};
use std::sync::Arc;

impl<R: Rules> Model<R> {
    /// A reader of the model's store, as a handler gets one. Its futures are always ready.
    pub fn store(&self) -> StoreReader {
        StoreReader::new(Arc::new(self.store.clone()))
    }

    /// The stored state of `id` in any of the service's state types, or the default state.
    #[track_caller]
    pub fn get_state<S: Rules>(&self, id: &str) -> S {
        poll_once(self.store().get_state(id)).expect("the state must be readable")
    }

    /// The shared row `id`.
    #[track_caller]
    pub fn get_shared<T: SharedRow>(&self, id: &str) -> Option<T> {
        poll_once(self.store().get_shared(id)).expect("the row must be readable")
    }

    /// What the service has yet to do at the model's time.
    pub fn count_backlog(&self) -> Backlog {
        poll_once(self.store.count_backlog(self.now)).expect("the memory store cannot fail")
    }

    /// How many dead letters and blocked messages the service has.
    pub fn count_failures(&self) -> FailureCounts {
        poll_once(self.store.count_failures()).expect("the memory store cannot fail")
    }

    /// Every stored row as text, in which a test can search for data that must be erased.
    pub fn dump_store(&self) -> String {
        let tables = self.store.lock_tables();
        let mut dump = format!(
            "{:?} {:?} {:?}",
            tables.states, tables.shared, tables.replicas
        );
        for blocked in tables.blocked_messages.values() {
            dump += &String::from_utf8_lossy(&blocked.message.value);
        }
        dump
    }

    /// Replaces the stored state of `id` with `json`, as another release may have written it.
    /// Returns the JSON that it replaces.
    ///
    /// # Panics
    ///
    /// If `id` has no stored state.
    #[track_caller]
    pub fn replace_stored_state(&mut self, id: &str, json: &str) -> String {
        self.cache = StateCache::default();
        let mut tables = self.store.lock_tables();
        let write = tables.states.get_mut(&RowKey::new(R::NAMESPACE, id));
        let replaced = write.and_then(|write| write.row.state.replace(json.into()));
        replaced.expect("the key must have a stored state")
    }
}
