//! The second stage: event-time windows, which close when every source partition's watermark has passed them. No I/O.

mod denials;
mod email_volume;

use crate::record::{PerSource, RekeyedRecord, Watermark};
use chassis::Announcement;
use denials::DenialWindows;
use email_volume::EmailWindows;
use jiff::Timestamp;

pub use email_volume::{EMAIL_WINDOW_SIZE, truncate_to_minute};

/// An event to publish, with its event time.
#[derive(Clone)]
pub struct TimedEvent {
    pub time: Timestamp,
    pub event: Announcement,
}

/// The open windows of one partition of the private topic.
#[derive(Default)]
pub struct Windows {
    /// The watermark of each source partition, by its index.
    watermarks: PerSource<Vec<Timestamp>>,
    emails: EmailWindows,
    denials: DenialWindows,
}

impl Windows {
    /// Applying the records from [`Self::find_oldest_offset`] on then rebuilds every open window, and repeats no result.
    pub fn resume(closed_until: PerSource<Timestamp>) -> Self {
        let mut windows = Self::default();
        windows.emails.closed_until = closed_until.emails;
        windows.denials.closed_until = closed_until.denials;
        windows
    }

    /// Returns the times before which every result has been produced.
    pub fn closed_until(&self) -> PerSource<Timestamp> {
        PerSource {
            emails: self.emails.closed_until,
            denials: self.denials.closed_until,
        }
    }

    /// Returns the offset of the first record that an open window depends on.
    pub fn find_oldest_offset(&self) -> Option<i64> {
        self.emails
            .list_offsets()
            .chain(self.denials.list_offsets())
            .min()
    }

    /// Returns the results of the windows that `record` closes.
    pub fn apply_record(&mut self, offset: i64, record: RekeyedRecord) -> Vec<TimedEvent> {
        match record {
            RekeyedRecord::Email(email) => self.emails.add_email(offset, email),
            RekeyedRecord::Denial(denial) => self.denials.add_denial(offset, denial),
            RekeyedRecord::Watermarks(watermarks) => return self.advance_watermarks(watermarks),
        }
        Vec::new()
    }

    fn advance_watermarks(&mut self, watermarks: Vec<Watermark>) -> Vec<TimedEvent> {
        for watermark in watermarks {
            let times = self.watermarks.get_mut(watermark.source);
            if times.len() < watermark.partition_count {
                times.resize(watermark.partition_count, Timestamp::UNIX_EPOCH);
            }
            if let Some(time) = times.get_mut(watermark.partition) {
                *time = watermark.time.max(*time);
            }
        }
        let find_minimum = |times: &[Timestamp]| times.iter().min().copied().unwrap_or_default();
        let mut results = self
            .emails
            .close_windows(find_minimum(&self.watermarks.emails));
        results.extend(
            self.denials
                .close_windows(find_minimum(&self.watermarks.denials)),
        );
        results
    }
}

#[cfg(test)]
mod tests;
