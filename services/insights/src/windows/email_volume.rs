//! Counts the emails of each kind in tumbling windows of one minute. A duplicate counts once.

use super::TimedEvent;
use crate::record::Email;
use chassis::Announcement;
use contracts::{EmailKind, EmailVolumeMeasured};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashSet};
use uuid::Uuid;

pub const EMAIL_WINDOW_SIZE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct EmailWindows {
    pub closed_until: Timestamp,
    /// By the window's start.
    open_windows: BTreeMap<(Timestamp, EmailKind), Window>,
}

struct Window {
    first_offset: i64,
    email_ids: HashSet<Uuid>,
}

/// Returns the start of the window that contains `time`, which must not be before 1970.
pub fn truncate_to_minute(time: Timestamp) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(time.as_duration().as_mins())
}

impl EmailWindows {
    pub fn add_email(&mut self, offset: i64, email: Email) {
        let start = truncate_to_minute(email.time);
        if start < truncate_to_minute(self.closed_until) {
            return;
        }
        let window = self
            .open_windows
            .entry((start, email.kind))
            .or_insert_with(|| Window {
                first_offset: offset,
                email_ids: HashSet::new(),
            });
        window.email_ids.insert(email.id);
    }

    pub fn list_offsets(&self) -> impl Iterator<Item = i64> {
        self.open_windows.values().map(|window| window.first_offset)
    }

    /// Removes the windows that end at or before `watermark`, and returns their counts.
    pub fn close_windows(&mut self, watermark: Timestamp) -> Vec<TimedEvent> {
        self.closed_until = self.closed_until.max(watermark);
        let first_open_start = truncate_to_minute(self.closed_until);
        let closed_windows = self
            .open_windows
            .extract_if(.., |(start, _), _| *start < first_open_start);
        let mut results = Vec::new();
        for ((window_start, kind), window) in closed_windows {
            let measured = EmailVolumeMeasured {
                kind,
                window_start,
                count: window.email_ids.len() as u64,
            };
            results.push(TimedEvent {
                time: window_start + EMAIL_WINDOW_SIZE,
                event: Announcement::of(&measured),
            });
        }
        results
    }
}
