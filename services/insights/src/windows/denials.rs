//! Detects a customer's third denied payment within a sliding window of one minute.
//!
//! Further denials belong to the same burst, and cause no alert, until a minute passes with no new third.

use super::TimedEvent;
use crate::record::Denial;
use chassis::Announcement;
use contracts::SuspiciousActivityDetected;
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;
use uuid::Uuid;

const WINDOW_SIZE: SignedDuration = SignedDuration::from_mins(1);
const DENIALS_PER_ALERT: usize = 3;
/// Whether a denial starts a burst depends on the thirds in the minute before it, and they on the minute before that.
const RETENTION: SignedDuration = SignedDuration::from_mins(2);

#[derive(Default)]
pub struct DenialWindows {
    pub closed_until: Timestamp,
    /// By event id, so that a duplicate counts once.
    denials: HashMap<Uuid, StoredDenial>,
}

struct StoredDenial {
    offset: i64,
    denial: Denial,
}

impl DenialWindows {
    pub fn add_denial(&mut self, offset: i64, denial: Denial) {
        if denial.time >= self.closed_until - RETENTION {
            self.denials
                .entry(denial.id)
                .or_insert(StoredDenial { offset, denial });
        }
    }

    pub fn list_offsets(&self) -> impl Iterator<Item = i64> {
        self.denials.values().map(|stored| stored.offset)
    }

    /// Returns the alerts from `closed_until` up to `watermark`, and drops the denials that no later one depends on.
    pub fn close_windows(&mut self, watermark: Timestamp) -> Vec<TimedEvent> {
        let until = self.closed_until.max(watermark);
        let mut denials: Vec<&Denial> =
            self.denials.values().map(|stored| &stored.denial).collect();
        denials.retain(|denial| denial.time < until);
        denials.sort_unstable_by_key(|denial| (&denial.customer, denial.time, denial.order));
        let alerts = denials
            .chunk_by(|left, right| left.customer == right.customer)
            .flat_map(find_bursts)
            .filter(|alert| alert.detected_at >= self.closed_until)
            .map(|alert| TimedEvent {
                time: alert.detected_at,
                event: Announcement::of(&alert),
            })
            .collect();
        self.denials
            .retain(|_, stored| stored.denial.time >= until - RETENTION);
        self.closed_until = until;
        alerts
    }
}

/// `denials` are one customer's, in order of time.
fn find_bursts(denials: &[&Denial]) -> Vec<SuspiciousActivityDetected> {
    let mut alerts = Vec::new();
    let mut previous_third: Option<Timestamp> = None;
    for group @ [first, .., third] in denials.array_windows::<DENIALS_PER_ALERT>() {
        if third.time.duration_since(first.time) > WINDOW_SIZE {
            continue;
        }
        if previous_third.is_none_or(|previous| third.time.duration_since(previous) > WINDOW_SIZE) {
            alerts.push(SuspiciousActivityDetected {
                customer_id: third.customer.clone(),
                order_ids: group.iter().map(|denial| denial.order).collect(),
                detected_at: third.time,
            });
        }
        previous_third = Some(third.time);
    }
    alerts
}
