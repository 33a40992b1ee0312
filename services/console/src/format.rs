//! Values as text for the pages.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const MAX_INDENTED_BYTES: usize = 4096;

/// Indents a short JSON payload, unless that would change anything but its whitespace.
pub fn indent_json(payload: &str) -> String {
    if payload.len() < MAX_INDENTED_BYTES
        && let Ok(json) = payload.parse::<Value>()
        && format!("{json}") == payload
    {
        return format!("{json:#}");
    }
    payload.to_owned()
}

pub fn format_duration(duration: SignedDuration) -> String {
    if duration.as_secs() == 0 {
        format!("{} ms", duration.as_millis())
    } else {
        format!("{:.1} s", duration.as_secs_f64())
    }
}

pub fn format_time(time: &Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}

/// Such as "1 message" or "2 messages".
pub fn format_count(count: &usize, noun: &str) -> String {
    let suffix = if *count == 1 { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}
