//! Turns what a batch did into spans, log lines and metrics.

use super::{
    effects::{Effects, Notice},
    metrics::EngineMetrics,
};
use crate::{
    descriptor::{ServiceDescriptor, StorageKind},
    observability::{RateLimiter, Span, SpanKind, start_span},
};
use chassis_core::Message;
use std::sync::Arc;
use tracing::Level;

/// Warnings about traced messages, and errors, are always logged.
const MAX_WARNINGS_PER_SECOND: u32 = 100;

pub(crate) struct Reporter {
    pub(super) metrics: Arc<EngineMetrics>,
    /// The topics whose messages appear in traces. A view and the resolutions take no part in a flow.
    traced_topics: Vec<&'static str>,
    received: Vec<ReceivedMessage>,
    warning_limiter: RateLimiter,
}

struct ReceivedMessage {
    topic: String,
    id: String,
    correlation_id: String,
    is_traced: bool,
    span: Span,
}

impl Reporter {
    pub fn new(descriptor: &ServiceDescriptor, metrics: Arc<EngineMetrics>) -> Self {
        let topics = descriptor.reacts_to.iter().chain(&descriptor.replicates);
        let traced_topics = topics.filter(|_| descriptor.storage == StorageKind::State);
        Self {
            metrics,
            traced_topics: traced_topics.map(|topic| topic.name).collect(),
            received: Vec::new(),
            warning_limiter: RateLimiter::new(MAX_WARNINGS_PER_SECOND),
        }
    }

    /// Starts the message's span, and makes it the parent of whatever the message causes.
    pub(super) fn start_message(&mut self, message: &mut Message) {
        let trace = &mut message.metadata.trace;
        trace.sampled = trace.sampled && self.traced_topics.contains(&message.topic.as_str());
        if !trace.sampled && !tracing::enabled!(Level::DEBUG) {
            return;
        }
        let is_traced = trace.sampled;
        let span = start_span(
            trace,
            SpanKind::Process,
            &message.topic,
            &message.key,
            &message.id,
        );
        let correlation_id = match message.metadata.correlation_id.as_str() {
            "" => &message.key,
            correlation_id => correlation_id,
        };
        self.received.push(ReceivedMessage {
            topic: message.topic.clone(),
            id: message.id.clone(),
            correlation_id: correlation_id.into(),
            is_traced,
            span,
        });
    }

    /// Ends the spans of all started messages. Call it once they are committed.
    pub(super) fn finish_messages(&mut self) {
        for ReceivedMessage {
            topic,
            id,
            correlation_id,
            is_traced,
            ..
        } in self.received.drain(..)
        {
            if is_traced {
                tracing::info!(%correlation_id, event_id = %id, "took {topic}");
            } else {
                tracing::debug!(%correlation_id, event_id = %id, "took {topic}");
            }
        }
    }

    pub(super) fn report_batch(&mut self, input_count: usize, effects: &Effects) {
        self.metrics.batch_size.observe(input_count as f64);
        for settled in &effects.settled {
            self.metrics
                .settle_seconds
                .observe(settled.duration.as_secs_f64());
        }
        for counter in &effects.counters {
            self.metrics.increment(*counter);
        }
        for timer in &effects.fired_timers {
            let mut trace = timer.metadata.trace;
            start_span(
                &mut trace,
                SpanKind::Internal,
                timer.name,
                timer.key.as_str(),
                "",
            );
        }
        for notice in &effects.notices {
            self.log_notice(notice);
        }
    }

    fn log_notice(
        &mut self,
        Notice {
            is_error,
            text,
            metadata,
        }: &Notice,
    ) {
        let correlation_id = &metadata.correlation_id;
        let event_id = &metadata.causation_id;
        if *is_error {
            tracing::error!(%correlation_id, "{text}");
        } else if metadata.trace.sampled || self.warning_limiter.try_acquire() {
            tracing::warn!(%correlation_id, %event_id, "{text}");
        }
        if metadata.trace.sampled
            && let Some(message) = self.received.iter().find(|message| message.id == *event_id)
        {
            message.span.record_error(text);
        }
    }
}
