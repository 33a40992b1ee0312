//! Converts OTLP traces to Zipkin JSON for the native runtime, whose Jaeger predates OTLP.
//!
//! To the services it is an ordinary OTLP collector.

use crate::topology::OTLP_PORT;
use axum::{http::StatusCode, routing::post};
use bytes::Bytes;
use chassis::{
    Settings,
    http::{Listener, Problem, build_probe_routes},
    tls,
};
use opentelemetry_proto::tonic::{
    common::v1::{KeyValue, any_value},
    trace::v1::{Span, TracesData, span::SpanKind, status::StatusCode as SpanStatus},
};
use prost::Message;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const NANOSECONDS_PER_MICROSECOND: u64 = 1000;

#[derive(Deserialize, JsonSchema)]
struct BridgeConfig {
    zipkin_url: String,
}

pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let BridgeConfig { zipkin_url } = settings.parse()?;
    let http = tls::build_http_client().build()?;
    let handler = async move |body| forward_traces(&http, &zipkin_url, body).await;
    let routes = build_probe_routes(Arc::default()).route("/v1/traces", post(handler));
    let listener = Listener::bind(&settings, OTLP_PORT)?;
    listener.serve(routes, stop).await;
    Ok(())
}

async fn forward_traces(
    http: &reqwest::Client,
    zipkin_url: &str,
    body: Bytes,
) -> Result<(), Problem> {
    // An export request has the same fields as `TracesData`.
    let traces = TracesData::decode(body)
        .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error.to_string()))?;
    let mut spans = Vec::new();
    for group in traces.resource_spans {
        let resource_tags = convert_attributes(group.resource.unwrap_or_default().attributes);
        for span in group.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            spans.push(convert_span(span, resource_tags.get("service.name")));
        }
    }
    let response = http.post(zipkin_url).json(&spans).send().await;
    response
        .and_then(reqwest::Response::error_for_status)
        .map_err(|error| Problem::unavailable(error.to_string()))?;
    Ok(())
}

fn convert_span(span: Span, service_name: Option<&Value>) -> Value {
    let kind = match span.kind() {
        SpanKind::Unspecified | SpanKind::Internal => None,
        kind => kind.as_str_name().strip_prefix("SPAN_KIND_"),
    };
    let mut tags = convert_attributes(span.attributes);
    if let Some(status) = span.status
        && status.code() == SpanStatus::Error
    {
        tags.insert("error".into(), status.message.into());
    }
    let duration = span
        .end_time_unix_nano
        .saturating_sub(span.start_time_unix_nano);
    json!({
        "traceId": format_id(&span.trace_id),
        "id": format_id(&span.span_id),
        "parentId": format_id(&span.parent_span_id),
        "name": span.name,
        "kind": kind,
        "timestamp": span.start_time_unix_nano / NANOSECONDS_PER_MICROSECOND,
        "duration": (duration / NANOSECONDS_PER_MICROSECOND).max(1),
        "localEndpoint": { "serviceName": service_name },
        "tags": tags,
    })
}

/// Formats `id` in hexadecimal. OTLP represents a missing id as an empty one.
fn format_id(id: &[u8]) -> Option<String> {
    if id.is_empty() {
        return None;
    }
    Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Zipkin's tags must be strings, which all attributes of the services are.
fn convert_attributes(attributes: Vec<KeyValue>) -> Map<String, Value> {
    let convert = |attribute: KeyValue| match attribute.value?.value? {
        any_value::Value::StringValue(text) => Some((attribute.key, text.into())),
        _ => None,
    };
    attributes.into_iter().filter_map(convert).collect()
}
