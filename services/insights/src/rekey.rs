//! The first stage: gives each source event its new key, and tracks its partition's watermark. No I/O.

use crate::{
    record::{Denial, Email, MAX_CLOCK_SKEW, RekeyedRecord, Source},
    windows::truncate_to_minute,
};
use chassis::{Message, json};
use contracts::{EmailSent, PaymentDenied};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

/// How far a watermark is behind its partition's newest event, or behind the present at the partition's end.
const ALLOWED_LATENESS: SignedDuration = SignedDuration::from_secs(10);

/// The progress in one partition of a source.
pub struct SourcePartition {
    pub source: Source,
    pub next_offset: i64,
    pub watermark: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum RekeyResult {
    Rekeyed(RekeyedRecord),
    /// Its window may have closed.
    Late,
    Invalid {
        cause: String,
    },
}

impl SourcePartition {
    /// `written_at` is the record's timestamp, and at most the present.
    pub fn rekey_event(&mut self, message: &Message, written_at: Timestamp) -> RekeyResult {
        if message.time.duration_since(written_at) > MAX_CLOCK_SKEW {
            let cause = "ce_time: is in the future".into();
            return RekeyResult::Invalid { cause };
        }
        let record = match convert_event(self.source, message) {
            Ok(record) => record,
            Err(cause) => return RekeyResult::Invalid { cause },
        };
        let earliest_open_time = match self.source {
            Source::Emails => truncate_to_minute(self.watermark),
            Source::Denials => self.watermark,
        };
        if message.time < earliest_open_time {
            return RekeyResult::Late;
        }
        // An event from a fast clock must not close the windows of the events that follow it.
        self.advance_watermark(message.time.min(written_at));
        RekeyResult::Rekeyed(record)
    }

    /// Records that the partition has been read up to the time `newest`.
    pub fn advance_watermark(&mut self, newest: Timestamp) {
        if newest > self.watermark {
            self.watermark = self.watermark.max(newest - ALLOWED_LATENESS);
        }
    }
}

fn convert_event(source: Source, message: &Message) -> Result<RekeyedRecord, String> {
    let id = Uuid::try_parse(&message.id).unwrap_or_else(|_| chassis::hash(message.id.as_bytes()));
    let time = message.time;
    Ok(match source {
        Source::Emails => {
            let EmailSent { kind, .. } = json::parse(&message.value)?;
            RekeyedRecord::Email(Email { id, time, kind })
        }
        Source::Denials => {
            let denied: PaymentDenied = json::parse(&message.value)?;
            RekeyedRecord::Denial(Denial {
                id,
                time,
                customer: denied.customer_id,
                order: denied.order_id,
            })
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use chassis::Announcement;
    use contracts::samples::sample;

    const WATERMARK_SECOND: i64 = 90;
    const WRITTEN_SECOND: i64 = 200;

    fn to_time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Returns the result for an event at `second`, and the watermark's second after it.
    fn rekey_at(source: Source, second: i64) -> (RekeyResult, i64) {
        let event = match source {
            Source::Emails => Announcement::of(&sample::<EmailSent>()),
            Source::Denials => Announcement::of(&sample::<PaymentDenied>()),
        };
        let message = Message::new(event, to_time(second), Default::default());
        let mut partition = SourcePartition {
            source,
            next_offset: 0,
            watermark: to_time(WATERMARK_SECOND),
        };
        let result = partition.rekey_event(&message, to_time(WRITTEN_SECOND));
        (result, partition.watermark.as_second())
    }

    #[test]
    fn an_email_is_late_only_after_its_minute_has_closed() {
        let is_late = |source, second| rekey_at(source, second).0 == RekeyResult::Late;
        assert!(is_late(Source::Emails, 59));
        assert!(!is_late(Source::Emails, 60));
        assert!(is_late(Source::Denials, 89));
        assert!(!is_late(Source::Denials, 90));
    }

    #[test]
    fn a_watermark_never_goes_back_or_passes_the_time_of_writing() {
        assert_eq!(rekey_at(Source::Emails, 95).1, WATERMARK_SECOND);
        assert_eq!(rekey_at(Source::Emails, 150).1, 140);
        assert_eq!(rekey_at(Source::Emails, 260).1, 190);
        let (result, watermark) = rekey_at(Source::Emails, 261);
        assert!(matches!(result, RekeyResult::Invalid { .. }), "{result:?}");
        assert_eq!(watermark, WATERMARK_SECOND);
    }
}
