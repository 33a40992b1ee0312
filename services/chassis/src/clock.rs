//! Stored times follow the database's clock, so instances agree on leases even if one's clock is wrong.
//!
//! Intervals within a process use [`std::time::Instant`], which never steps.

use jiff::{SignedDuration, Timestamp};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// A smaller difference is within the error of measuring it.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// The local wall clock, corrected by its difference from the database's.
#[derive(Default)]
pub(crate) struct Clock {
    offset_millis: AtomicI64,
}

impl Clock {
    /// The current time, in whole milliseconds, which every store keeps exactly.
    pub fn now(&self) -> Timestamp {
        let millis = Timestamp::now().as_millisecond() + self.offset_millis.load(Relaxed);
        Timestamp::from_millisecond(millis).unwrap_or_default()
    }

    /// Takes a reading of the database's clock that was made between the local times `before` and `after`.
    pub fn synchronize(&self, before: Timestamp, database_time: Timestamp, after: Timestamp) {
        let nearest_local_time = database_time.max(before).min(after);
        let offset = database_time.duration_since(nearest_local_time);
        if offset.abs() <= TOLERANCE {
            self.offset_millis.store(0, Relaxed);
        } else if self.offset_millis.swap(offset.as_millis() as i64, Relaxed) == 0 {
            tracing::warn!(
                "the database's clock differs from the local clock by {offset:#}: using the database's"
            );
        }
    }
}

#[test]
fn a_wrong_local_clock_is_corrected_and_a_slow_response_is_not_taken_for_one() {
    let clock = Clock::default();
    let local = Timestamp::now();
    let minutes = SignedDuration::from_mins;
    clock.synchronize(local, local - minutes(3), local);
    assert_eq!(clock.offset_millis.load(Relaxed), -180_000);
    clock.synchronize(local - minutes(4), local - minutes(3), local);
    assert_eq!(clock.offset_millis.load(Relaxed), 0);
}
