//! Requests that wait for a key's deadline to end.

use crate::{key::RowKey, wiring::AnyState};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

#[derive(Default)]
pub(crate) struct Waiters(Mutex<HashMap<RowKey, KeyWaiters>>);

struct KeyWaiters {
    since: Instant,
    senders: Vec<oneshot::Sender<Arc<dyn AnyState>>>,
}

impl Waiters {
    fn lock(&self) -> MutexGuard<'_, HashMap<RowKey, KeyWaiters>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_keys(&self) -> usize {
        self.lock().len()
    }

    pub fn register(&self, key: RowKey) -> oneshot::Receiver<Arc<dyn AnyState>> {
        let (sender, receiver) = oneshot::channel();
        let mut waiters = self.lock();
        let key_waiters = waiters.entry(key).or_insert_with(|| KeyWaiters {
            since: Instant::now(),
            senders: Vec::with_capacity(1),
        });
        key_waiters.senders.push(sender);
        receiver
    }

    pub fn wake(&self, key: &RowKey, state: &Arc<dyn AnyState>) {
        for sender in self
            .lock()
            .remove(key)
            .into_iter()
            .flat_map(|waiters| waiters.senders)
        {
            // The request may have timed out.
            sender.send(state.clone()).ok();
        }
    }

    /// Forgets the requests that have ended, and lists the keys that have been waited for since `min_age`.
    pub fn list_keys(&self, min_age: Duration) -> Vec<RowKey> {
        let mut waiters = self.lock();
        waiters.retain(|_, key_waiters| {
            key_waiters.senders.retain(|sender| !sender.is_closed());
            !key_waiters.senders.is_empty()
        });
        let old = waiters
            .iter()
            .filter(|(_, key_waiters)| key_waiters.since.elapsed() >= min_age);
        old.map(|(key, _)| key.clone()).collect()
    }

    /// Ends every wait. Each request then responds with its key's current state.
    pub fn clear(&self) {
        self.lock().clear();
    }
}
