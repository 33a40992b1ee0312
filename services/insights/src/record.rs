//! The records of the private topic, on which all events of one email kind or one customer share a partition.
//!
//! Their JSON is a released format: a new version reads the records that the previous one wrote.

use chassis::{Event, json};
use contracts::{CustomerId, EmailKind, EmailSent, OrderId, PaymentDenied};
use jiff::{SignedDuration, Timestamp, fmt::serde::timestamp::millisecond};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub const REKEYED_TOPIC: &str = "insights-rekeyed";
/// How far an event's time may be ahead of the time at which its record was written.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// An input topic. Each has its own watermarks, so that neither delays the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Source {
    Emails = 0,
    Denials = 1,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RekeyedRecord {
    Email(Email),
    Denial(Denial),
    /// Written to every partition, after the events that it covers.
    #[serde(rename = "Clocks")]
    Watermarks(Vec<Watermark>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Email {
    /// The same on every duplicate of the event.
    pub id: Uuid,
    #[serde(with = "millisecond::required")]
    pub time: Timestamp,
    pub kind: EmailKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    /// The same on every duplicate of the event.
    pub id: Uuid,
    #[serde(with = "millisecond::required")]
    pub time: Timestamp,
    pub customer: CustomerId,
    pub order: OrderId,
}

/// States that every event before `time` in one partition of `source` has been rekeyed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    pub source: Source,
    pub partition: usize,
    #[serde(rename = "partitions")]
    pub partition_count: usize,
    #[serde(with = "millisecond::required")]
    pub time: Timestamp,
}

/// One value for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerSource<T> {
    pub emails: T,
    pub denials: T,
}

impl Source {
    pub const ALL: [Self; 2] = [Self::Emails, Self::Denials];

    pub fn topic(self) -> &'static str {
        match self {
            Self::Emails => EmailSent::TOPIC,
            Self::Denials => PaymentDenied::TOPIC,
        }
    }

    pub fn from_topic(topic: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|source| source.topic() == topic)
    }
}

impl From<Source> for u8 {
    fn from(source: Source) -> Self {
        source as Self
    }
}

impl TryFrom<u8> for Source {
    type Error = &'static str;

    fn try_from(index: u8) -> Result<Self, Self::Error> {
        Self::ALL
            .get(usize::from(index))
            .copied()
            .ok_or("unknown source")
    }
}

impl<T> PerSource<T> {
    pub fn get_mut(&mut self, source: Source) -> &mut T {
        match source {
            Source::Emails => &mut self.emails,
            Source::Denials => &mut self.denials,
        }
    }

    pub fn get(&self, source: Source) -> &T {
        match source {
            Source::Emails => &self.emails,
            Source::Denials => &self.denials,
        }
    }
}

impl RekeyedRecord {
    /// Parses a record that was written at `written_at`, and rejects any that insights cannot have written.
    ///
    /// A time in the future would close every window or keep one open indefinitely, and a partition that
    /// does not exist would never advance its watermark.
    pub fn decode(
        value: &[u8],
        written_at: Timestamp,
        partition_counts: PerSource<usize>,
    ) -> Result<Self, String> {
        let record = json::parse(value)?;
        match &record {
            Self::Email(Email { time, .. }) | Self::Denial(Denial { time, .. }) => {
                check_time(*time, written_at)?
            }
            Self::Watermarks(watermarks) => {
                for watermark in watermarks {
                    check_time(watermark.time, written_at)?;
                    watermark.check_partition(*partition_counts.get(watermark.source))?;
                }
            }
        }
        Ok(record)
    }

    /// Returns `None` for a record that goes to every partition.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Email(email) => Some(email.kind.to_string()),
            Self::Denial(denial) => Some(denial.customer.to_string()),
            Self::Watermarks(_) => None,
        }
    }
}

impl Watermark {
    fn check_partition(&self, actual_count: usize) -> Result<(), String> {
        if self.partition >= self.partition_count || self.partition_count > actual_count {
            return Err(format!(
                "partitions: {} has {actual_count}",
                self.source.topic()
            ));
        }
        Ok(())
    }
}

fn check_time(time: Timestamp, written_at: Timestamp) -> Result<(), String> {
    if time < Timestamp::UNIX_EPOCH || time.duration_since(written_at) > MAX_CLOCK_SKEW {
        return Err("time: is before 1970 or in the future".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn decode(value: &str) -> Result<RekeyedRecord, String> {
        let written_at = Timestamp::from_second(100).unwrap();
        let partition_counts = PerSource {
            emails: 3,
            denials: 3,
        };
        RekeyedRecord::decode(value.as_bytes(), written_at, partition_counts)
    }

    #[test]
    fn the_released_format_is_read_and_written() {
        let id = Uuid::from_u128(1);
        for released in [
            json!({ "Email": { "id": id, "time": 1500, "kind": "confirmed" } }),
            json!({ "Denial": { "id": id, "time": 1500, "customer": "sample", "order": id } }),
            json!({ "Clocks": [{ "source": 1, "partition": 2, "partitions": 3, "time": 0 }] }),
        ] {
            assert_eq!(json!(decode(&released.to_string()).unwrap()), released);
        }
    }

    #[test]
    fn a_record_that_could_stop_the_windows_is_rejected() {
        let build_watermark = |source: u8, partition: usize, partitions: usize, time: i64| json!({ "Clocks": [{ "source": source, "partition": partition, "partitions": partitions, "time": time }] });
        let build_email = |time: i64| json!({ "Email": { "id": Uuid::nil(), "time": time, "kind": "confirmed" } });
        for malformed in [
            json!("text"),
            build_watermark(2, 0, 3, 0),
            build_watermark(0, 3, 3, 0),
            build_watermark(0, 0, 4, 0),
            build_watermark(0, 0, usize::MAX, 0),
            build_watermark(0, 0, 3, 160_001),
            build_email(160_001),
            build_email(-1),
            build_email(i64::MAX),
            build_email(i64::MIN),
        ] {
            assert!(decode(&malformed.to_string()).is_err(), "{malformed}");
        }
    }
}
