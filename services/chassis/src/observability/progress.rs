//! How far the service's consumer group has got, and what follows from that for timers and replicas.

use jiff::Timestamp;
use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// How long a due timer waits for the service to consume the events from before its time.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// The group counts as caught up for this long, which is longer than an idle poll interval.
const CAUGHT_UP_VALIDITY: Duration = Duration::from_secs(3);
/// A longer gap between two batches or polls means that the process was frozen.
const MAX_GAP: Duration = Duration::from_secs(10);

pub(crate) struct ConsumerProgress(Mutex<Progress>);

struct Progress {
    lag: i64,
    is_only_member: bool,
    /// The group has committed everything that was in the log at this moment.
    caught_up_to: Option<Instant>,
    /// Since when nothing has kept the service from consuming.
    uninterrupted_since: Instant,
    last_checked: Instant,
}

impl Default for ConsumerProgress {
    fn default() -> Self {
        Self(Mutex::new(Progress {
            lag: 0,
            is_only_member: false,
            caught_up_to: None,
            uninterrupted_since: Instant::now(),
            last_checked: Instant::now(),
        }))
    }
}

impl ConsumerProgress {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record_lag(&self, lag: i64, is_only_member: bool) {
        let mut progress = self.lock();
        progress.lag = lag;
        progress.is_only_member = is_only_member;
    }

    pub fn record_caught_up_to(&self, moment: Instant) {
        self.lock().caught_up_to = Some(moment);
    }

    /// Restarts the time that timers wait for the service to catch up.
    pub fn record_interruption(&self) {
        self.lock().uninterrupted_since = Instant::now();
    }

    pub fn get_lag(&self) -> i64 {
        self.lock().lag
    }

    /// Whether no other instance has any of the group's partitions.
    pub fn is_only_member(&self) -> bool {
        self.lock().is_only_member
    }

    pub fn is_caught_up(&self) -> bool {
        self.lock()
            .caught_up_to
            .is_some_and(|moment| moment.elapsed() < CAUGHT_UP_VALIDITY)
    }

    /// The latest due time of a timer that may fire. A response that came in time must not lose to a
    /// deadline only because it is still unread.
    pub fn get_timer_horizon(&self, now: Timestamp) -> Timestamp {
        let mut progress = self.lock();
        if std::mem::replace(&mut progress.last_checked, Instant::now()).elapsed() > MAX_GAP {
            progress.uninterrupted_since = Instant::now();
        }
        let caught_up = progress
            .caught_up_to
            .map_or(Timestamp::MIN, |moment| now - moment.elapsed());
        if progress.uninterrupted_since.elapsed() > CATCH_UP_TIMEOUT {
            caught_up.max(now - CATCH_UP_TIMEOUT)
        } else {
            caught_up
        }
    }
}
