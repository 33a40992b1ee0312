//! Spans for a [`Trace`]. An unsampled trace passes its context on and has no spans, so tracing costs the same under any load.

use super::rate_limiter::RateLimiter;
use chassis_core::Trace;
use opentelemetry::trace::{SpanContext, Status, TraceContextExt, TraceFlags};
use std::{
    fmt::Display,
    sync::{Mutex, OnceLock, PoisonError},
};
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The target of the spans that are exported.
pub(super) const SPAN_TARGET: &str = "span";

static SAMPLER: Mutex<RateLimiter> = Mutex::new(RateLimiter::new(0));
static MESSAGING_SYSTEM: OnceLock<&'static str> = OnceLock::new();

pub(super) fn configure_spans(traces_per_second: u32, messaging_system: &'static str) {
    *SAMPLER.lock().unwrap_or_else(PoisonError::into_inner) = RateLimiter::new(traces_per_second);
    MESSAGING_SYSTEM.get_or_init(|| messaging_system);
}

fn should_sample() -> bool {
    SAMPLER
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .try_acquire()
}

/// Starts a trace, which is sampled unless `TRACES_PER_SECOND` is used up.
pub fn start_trace() -> Trace {
    if !should_sample() {
        return Trace::random(false);
    }
    Trace {
        sampled: true,
        ..Trace::default()
    }
}

/// Continues a client's trace, or starts one. A client can ask for sampling, but cannot prevent it.
pub fn join_trace(parent: Option<Trace>) -> Trace {
    let Some(parent) = parent else {
        return start_trace();
    };
    Trace {
        sampled: parent.sampled || should_sample(),
        ..parent
    }
}

/// What a span stands for.
#[derive(Clone, Copy, Debug)]
pub enum SpanKind {
    /// Serving an HTTP request.
    Request,
    /// Processing a message.
    Process,
    /// Publishing a message.
    Send,
    /// An attempt of an external call.
    Call,
    /// Anything else, such as a timer.
    Internal,
}

/// Ends when it is dropped.
pub struct Span(tracing::Span);

impl Span {
    /// Marks the span as failed. `cause` must have no personal data.
    pub fn record_error(&self, cause: &impl Display) {
        if !self.0.is_disabled() {
            self.0.set_status(Status::error(cause.to_string()));
        }
    }
}

/// Starts a child span of `trace`, and makes it the parent of whatever `trace` is passed to next.
///
/// For a message, `name` is its topic. `key` and `message_id` may be empty.
pub fn start_span(
    trace: &mut Trace,
    kind: SpanKind,
    name: &str,
    key: &str,
    message_id: &str,
) -> Span {
    if !trace.sampled {
        return Span(tracing::Span::none());
    }
    let (otel_kind, title, operation) = match kind {
        SpanKind::Request => ("server", name.to_owned(), None),
        SpanKind::Process => ("consumer", format!("process {name}"), Some("process")),
        SpanKind::Send => ("producer", format!("send {name}"), Some("send")),
        SpanKind::Call => ("client", format!("call {name}"), None),
        SpanKind::Internal => ("internal", name.to_owned(), None),
    };
    let span = tracing::info_span!(
        target: SPAN_TARGET, parent: None, "span",
        otel.name = title,
        otel.kind = otel_kind,
        key = (!key.is_empty()).then_some(key),
        messaging.system = operation.and(MESSAGING_SYSTEM.get().copied()),
        messaging.operation.name = operation,
        messaging.destination.name = operation.and(Some(name)),
        messaging.message.id = operation.and(Some(message_id)),
    );
    if trace.span_id != 0 {
        let parent = SpanContext::new(
            trace.trace_id.into(),
            trace.span_id.into(),
            TraceFlags::SAMPLED,
            true,
            Default::default(),
        );
        // It fails only without a subscriber, and the context below is then invalid.
        span.set_parent(opentelemetry::Context::new().with_remote_span_context(parent))
            .ok();
    }
    *trace = get_context(&span).unwrap_or_else(|| Trace::random(false));
    Span(span)
}

fn get_context(span: &tracing::Span) -> Option<Trace> {
    let context = span.context().span().span_context().clone();
    context.is_valid().then(|| Trace {
        trace_id: u128::from_be_bytes(context.trace_id().to_bytes()),
        span_id: u64::from_be_bytes(context.span_id().to_bytes()),
        sampled: context.is_sampled(),
    })
}
