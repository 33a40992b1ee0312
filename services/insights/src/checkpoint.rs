//! The state that is stored in the metadata of committed offsets, as JSON with times in milliseconds.

use crate::record::PerSource;
use jiff::{Timestamp, fmt::serde::timestamp::millisecond};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Serialize, Deserialize)]
struct Milliseconds(#[serde(with = "millisecond::required")] Timestamp);

/// Returns the metadata for a partition of a source.
pub fn encode_watermark(watermark: Timestamp) -> serde_json::Result<String> {
    serde_json::to_string(&Milliseconds(watermark))
}

pub fn decode_watermark(metadata: &str) -> Option<Timestamp> {
    decode_metadata(metadata).map(clamp_to_epoch)
}

/// Returns the metadata for a partition of the private topic.
pub fn encode_closed_until(times: PerSource<Timestamp>) -> serde_json::Result<String> {
    serde_json::to_string(&[times.emails, times.denials].map(Milliseconds))
}

pub fn decode_closed_until(metadata: &str) -> Option<PerSource<Timestamp>> {
    let [emails, denials] = decode_metadata::<[Milliseconds; 2]>(metadata)?.map(clamp_to_epoch);
    Some(PerSource { emails, denials })
}

fn clamp_to_epoch(Milliseconds(time): Milliseconds) -> Timestamp {
    time.max(Timestamp::UNIX_EPOCH)
}

/// Returns `None` if insights has not committed the offset, or another program has since.
fn decode_metadata<T: DeserializeOwned>(metadata: &str) -> Option<T> {
    if metadata.is_empty() {
        return None;
    }
    serde_json::from_str(metadata)
        .inspect_err(|error| tracing::warn!("ignoring a committed offset's metadata: {error}"))
        .ok()
}

#[test]
fn the_released_format_is_read_and_written() {
    let watermark = decode_watermark("1500").unwrap();
    assert_eq!(watermark.as_millisecond(), 1500);
    assert_eq!(encode_watermark(watermark).unwrap(), "1500");

    let closed_until = decode_closed_until("[1,2]").unwrap();
    assert_eq!(closed_until.denials.as_millisecond(), 2);
    assert_eq!(encode_closed_until(closed_until).unwrap(), "[1,2]");

    assert_eq!(decode_closed_until("written by another program"), None);
}
