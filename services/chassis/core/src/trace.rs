//! A trace context travels as plain data, so it survives the outbox, retries and timers.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// A W3C trace context. It is displayed and serialized as a `traceparent` header.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trace {
    /// Zero until a sampled trace has its first span.
    pub trace_id: u128,
    /// The span that is the parent of the next one. Zero until the trace has its first span.
    pub span_id: u64,
    /// Whether spans are recorded.
    pub sampled: bool,
}

impl Trace {
    /// A context with random ids.
    pub fn random(sampled: bool) -> Self {
        Self {
            trace_id: fastrand::u128(1..),
            span_id: fastrand::u64(1..),
            sampled,
        }
    }

    /// Parses a `traceparent` header. Returns `None` if it is invalid.
    pub fn parse(traceparent: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(traceparent).ok()?.split('-');
        let mut parse_field = |digit_count| {
            let field = fields.next().filter(|field| field.len() == digit_count)?;
            u128::from_str_radix(field, 16).ok()
        };
        let version = parse_field(2)?;
        let trace_id = parse_field(32)?;
        let span_id = parse_field(16)? as u64;
        let flags = parse_field(2)?;
        if version == 0xff || trace_id == 0 || span_id == 0 {
            return None;
        }
        Some(Self {
            trace_id,
            span_id,
            sampled: flags & 1 == 1,
        })
    }

    /// The id under which a tracing backend has the trace, or `None` if it is not sampled.
    pub fn get_sampled_id(&self) -> Option<String> {
        self.sampled.then(|| format!("{:032x}", self.trace_id))
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = u8::from(self.sampled);
        write!(
            formatter,
            "00-{:032x}-{:016x}-0{flags}",
            self.trace_id, self.span_id
        )
    }
}

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let traceparent = String::deserialize(deserializer)?;
        Ok(Self::parse(traceparent.as_bytes()).unwrap_or_default())
    }
}
