//! Reads JSON as other programs write it, and names the cause when it cannot.

mod schema_semantics;
#[cfg(test)]
mod tests;

pub use schema_semantics::SchemaSemantics;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Serializes `value`.
///
/// # Panics
///
/// If the type has no JSON form, such as a map whose keys are not strings.
pub fn to_string(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the type must be serializable as JSON")
}

/// Removes a leading schema id of 4 bytes (Confluent) or 8 bytes (Apicurio), or a byte order mark.
pub fn strip_prefix(value: &[u8]) -> &[u8] {
    match value {
        // JSON never begins with a zero byte, so this is not a 4-byte id.
        [0, 0, 0, 0, 0, 0, _, _, _, json @ ..] => json,
        [0, _, _, _, _, json @ ..] => json,
        [0xEF, 0xBB, 0xBF, json @ ..] => json,
        json => json,
    }
}

/// Parses a record's value, which may be framed, or wrapped as a structured CloudEvent or by Kafka Connect.
///
/// # Errors
///
/// Names the invalid field, or the position of a syntax error.
pub fn parse<T: DeserializeOwned>(value: &[u8]) -> Result<T, String> {
    let json = strip_prefix(value);
    if json.trim_ascii().is_empty() {
        return Err("the value is empty".into());
    }
    parse_bare(json).or_else(|cause| match unwrap_envelope(json) {
        Some(inner) => parse_bare(&inner),
        None => Err(cause),
    })
}

/// Parses JSON that has no prefix and no envelope. Errors are as for [`parse`].
pub fn parse_bare<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let parsed = T::deserialize(SchemaSemantics(&mut deserializer));
    match parsed.and_then(|value| deserializer.end().map(|()| value)) {
        Ok(value) => Ok(value),
        Err(error) if !error.is_data() => Err(format!("not JSON: {error}")),
        Err(error) => match find_invalid_field::<T>(json) {
            Some(field) => Err(format!("{field}: {}", strip_position(&error))),
            None => Err(strip_position(&error)),
        },
    }
}

/// The path of the field at which `json` fails to parse as `T`, or `None` for the root.
///
/// Tracking the path is slow, so it is done only after a failure.
pub fn find_invalid_field<T: DeserializeOwned>(json: &[u8]) -> Option<String> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let result = serde_path_to_error::deserialize::<_, T>(SchemaSemantics(&mut deserializer));
    let path = result.err()?.path().to_string();
    (path != ".").then_some(path)
}

/// The message of `error` without its line and column, which refer to text that nobody may have typed.
pub fn strip_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.trim_end_matches(&position).to_owned()
}

/// Truncates a parse error where it would quote a value, which may be personal data.
pub fn redact_error(cause: &str) -> &str {
    let quote_starts = [" \"", " variant `", " integer `", " floating point `"];
    let positions = quote_starts.iter().filter_map(|start| cause.find(start));
    &cause[..positions.min().unwrap_or(cause.len())]
}

/// The event inside a structured-mode CloudEvent or a Kafka Connect envelope.
pub fn unwrap_envelope(json: &[u8]) -> Option<Vec<u8>> {
    let Value::Object(mut fields) = serde_json::from_slice(json).ok()? else {
        return None;
    };
    let inner = if fields.contains_key("specversion") {
        if let Some(Value::String(encoded)) = fields.get("data_base64") {
            return BASE64_STANDARD.decode(encoded).ok();
        }
        fields.remove("data")?
    } else if fields.len() == 2 && fields.contains_key("schema") {
        fields.remove("payload")?
    } else {
        return None;
    };
    match inner {
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}
