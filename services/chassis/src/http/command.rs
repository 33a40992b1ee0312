//! The extractor for a request that changes something. It is validated before it reaches a batch.

use super::{body::parse_request_json, idempotency::read_idempotency_key, problem::Problem};
use crate::{
    engine::IdempotencyKey,
    observability::{Span, SpanKind, join_trace, start_span},
};
use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, MatchedPath},
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use chassis_core::{Trace, json};
use http_body_util::LengthLimitError;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use std::{error::Error, time::Duration};

const MAX_WAIT_SECONDS: u64 = 30;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Extracts a JSON body of at most `LIMIT` bytes, whatever its content type says, and the [`Request`].
///
/// An empty body is `{}`. An unknown field gets 422.
pub struct Command<T, const LIMIT: usize = 65_536>(pub T, pub Request);

/// The body of a [`Command`] that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct NoBody {}

/// What a [`Command`] has besides its body. Pass it to [`Handle::submit`](crate::Handle::submit).
pub struct Request {
    /// The request's span.
    pub trace: Trace,
    /// How long the client prefers to wait for the outcome, from `Prefer: wait=N`.
    pub wait: Duration,
    /// From `Idempotency-Key`.
    pub idempotency: Option<IdempotencyKey>,
    /// The version in `If-Match`, with or without quotes. `None` for `*`.
    pub if_match: Option<u64>,
    _span: Span,
}

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Command<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: axum::extract::Request, _: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let bytes = read_body(&parts.headers, body, LIMIT).await?;
        let json = if bytes.is_empty() {
            b"{}"
        } else {
            json::strip_prefix(&bytes)
        };
        Ok(Self(parse_request_json(json)?, Request::new(&parts, json)?))
    }
}

impl Request {
    /// For a command that the service submits to itself, outside any HTTP request.
    pub fn for_background_task() -> Self {
        let mut trace = Trace::default();
        let span = start_span(&mut trace, SpanKind::Request, "", "", "");
        Self {
            trace,
            wait: Duration::ZERO,
            idempotency: None,
            if_match: None,
            _span: span,
        }
    }

    fn new(parts: &Parts, json: &[u8]) -> Result<Self, Problem> {
        let idempotency = read_idempotency_key(parts, json)?;
        let if_match = read_if_match(&parts.headers)?;
        let parent = parts
            .headers
            .get("traceparent")
            .and_then(|value| Trace::parse(value.as_bytes()));
        let mut trace = join_trace(parent);
        let route = parts.extensions.get().map_or("", MatchedPath::as_str);
        let name = if trace.sampled {
            format!("{} {route}", parts.method)
        } else {
            String::new()
        };
        let span = start_span(&mut trace, SpanKind::Request, &name, "", "");
        Ok(Self {
            trace,
            wait: read_wait_preference(&parts.headers),
            idempotency,
            if_match,
            _span: span,
        })
    }
}

async fn read_body(headers: &HeaderMap, body: Body, limit: usize) -> Result<Bytes, Problem> {
    let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
    if encodings.any(|encoding| !encoding.as_bytes().eq_ignore_ascii_case(b"identity")) {
        let detail = "Content-Encoding is not supported: send the body uncompressed";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(error))
            if error
                .source()
                .is_some_and(|source| source.is::<LengthLimitError>()) =>
        {
            Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body may have at most {limit} bytes"),
            ))
        }
        Ok(Err(error)) => Err(Problem::new(
            StatusCode::BAD_REQUEST,
            format!("the body cannot be read: {error}"),
        )),
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body came too slowly",
        )),
    }
}

fn read_if_match(headers: &HeaderMap) -> Result<Option<u64>, Problem> {
    let Some(value) = headers.get(header::IF_MATCH).filter(|value| *value != "*") else {
        return Ok(None);
    };
    let version = value
        .to_str()
        .unwrap_or_default()
        .trim()
        .trim_matches('"')
        .parse();
    version
        .map(Some)
        .map_err(|_| Problem::invalid("If-Match", "must be one version number, such as \"3\""))
}

/// RFC 7240: a preference that is not understood is ignored.
fn read_wait_preference(headers: &HeaderMap) -> Duration {
    let values = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut preferences = values
        .flat_map(|value| value.split([',', ';']))
        .filter_map(|preference| preference.split_once('='));
    let wait = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    let seconds = wait.and_then(|(_, seconds)| seconds.trim().trim_matches('"').parse().ok());
    Duration::from_secs(seconds.unwrap_or(0).min(MAX_WAIT_SECONDS))
}
