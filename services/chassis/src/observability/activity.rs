//! An idle service polls seldom, and polls at its usual rate again as soon as it has work.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

/// After this long without activity a service is idle, and this is then its poll interval.
const IDLE_INTERVAL: Duration = Duration::from_millis(2500);

pub(crate) struct Activity {
    last_activity: Mutex<Instant>,
    resumed: Notify,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            last_activity: Mutex::new(Instant::now()),
            resumed: Notify::new(),
        }
    }
}

impl Activity {
    fn lock(&self) -> MutexGuard<'_, Instant> {
        self.last_activity
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record_activity(&self) {
        let previous = std::mem::replace(&mut *self.lock(), Instant::now());
        if previous.elapsed() > IDLE_INTERVAL {
            self.resumed.notify_waiters();
        }
    }

    /// Sleeps for `interval`, or while the service is idle for up to [`IDLE_INTERVAL`].
    pub async fn sleep_poll_interval(&self, interval: Duration) {
        let resumed = self.resumed.notified();
        let is_idle = self.lock().elapsed() > IDLE_INTERVAL;
        if is_idle {
            timeout(IDLE_INTERVAL, resumed).await.ok();
        } else if !interval.is_zero() {
            sleep(interval).await;
        }
    }
}
