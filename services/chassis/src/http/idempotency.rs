//! An `Idempotency-Key` applies within its path, and is stored only as a hash.

use super::problem::Problem;
use crate::engine::IdempotencyKey;
use axum::http::{Method, request::Parts};
use chassis_core::{hash, json};
use serde_json::Value;

const MAX_KEY_BYTES: usize = 255;

/// Only `POST` needs a key: the other methods are idempotent anyway.
pub(super) fn read_idempotency_key(
    parts: &Parts,
    body: &[u8],
) -> Result<Option<IdempotencyKey>, Problem> {
    let Some(header) = parts
        .headers
        .get("idempotency-key")
        .filter(|_| parts.method == Method::POST)
    else {
        return Ok(None);
    };
    // The IETF draft defines a quoted string, and most clients send a bare one.
    let header = header.as_bytes();
    let key = header
        .strip_prefix(b"\"")
        .and_then(|rest| rest.strip_suffix(b"\""))
        .unwrap_or(header);
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Problem::invalid(
            "Idempotency-Key",
            format!("must have 1 to {MAX_KEY_BYTES} characters"),
        ));
    }
    let hash_key = |key: &[u8]| hash(&[parts.uri.path().as_bytes(), key].join(&b' ')).to_string();
    // Whitespace and the order of fields do not make it another request.
    let mut canonical: Value = json::parse_bare(body).unwrap_or_default();
    canonical.sort_all_objects();
    Ok(Some(IdempotencyKey {
        id: hash_key(key),
        quoted_id: (key != header).then(|| hash_key(header)),
        request_hash: hash(canonical.to_string().as_bytes()).to_string(),
    }))
}
