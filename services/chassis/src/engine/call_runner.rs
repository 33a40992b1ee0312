//! Makes one executor's attempts concurrently, within its capacity and behind its circuit breaker.

use super::{
    circuit_breaker::{BreakerState, CircuitBreaker},
    input::{Attempt, CallResult},
    metrics::EngineMetrics,
    unit_of_work::MAX_RETRY_AFTER,
};
use crate::{
    calls::{CallContext, CallError},
    config::Settings,
    crash,
    observability::{SpanKind, start_span},
    wiring::{AnyInput, ExecuteCall, ExecutorType, Wiring},
};
use anyhow::anyhow;
use futures_util::FutureExt;
use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::mpsc::UnboundedSender;

const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct CallRunner {
    pub(super) namespace: &'static str,
    /// The topics whose messages can lead to its calls.
    pub(super) topics: Vec<&'static str>,
    /// When to look for due calls in the database.
    pub(super) next_poll: Instant,
    executor: Arc<dyn ExecuteCall>,
    timeout: Duration,
    max_in_flight: usize,
    in_flight_count: usize,
    retry_count: usize,
    breaker: CircuitBreaker,
    metrics: Arc<EngineMetrics>,
}

impl CallRunner {
    pub fn new(
        wiring: &Wiring,
        executor_type: &ExecutorType,
        settings: &Settings,
        max_in_flight: Option<usize>,
        metrics: Arc<EngineMetrics>,
    ) -> anyhow::Result<Self> {
        let subscriptions = wiring.subscriptions.iter();
        let subscriptions =
            subscriptions.filter(|subscription| subscription.namespace == executor_type.namespace);
        Ok(Self {
            namespace: executor_type.namespace,
            topics: subscriptions
                .map(|subscription| subscription.topic.name)
                .collect(),
            next_poll: Instant::now(),
            executor: (executor_type.build)(settings)?,
            timeout: executor_type.policy.timeout,
            max_in_flight: max_in_flight.unwrap_or(executor_type.policy.max_in_flight),
            in_flight_count: 0,
            retry_count: 0,
            breaker: CircuitBreaker::default(),
            metrics,
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight_count == 0
    }

    pub(super) fn is_breaker_closed(&self, now: Instant) -> bool {
        self.breaker.get_state(now) == BreakerState::Closed
    }

    /// How many attempts may start now.
    pub(super) fn get_capacity(&self, now: Instant) -> usize {
        let limit = match self.breaker.get_state(now) {
            BreakerState::Closed => self.max_in_flight,
            BreakerState::HalfOpen { .. } => 1,
            BreakerState::Open => 0,
        };
        limit.saturating_sub(self.in_flight_count)
    }

    /// Retries get at most half of the capacity, so calls that hang cannot starve new ones.
    pub(super) fn get_retry_capacity(&self, now: Instant) -> usize {
        if self.breaker.get_state(now)
            == (BreakerState::HalfOpen {
                allows_retry: false,
            })
        {
            return 0;
        }
        let share = self
            .max_in_flight
            .div_ceil(2)
            .saturating_sub(self.retry_count);
        share.min(self.get_capacity(now))
    }

    pub(super) fn start(&mut self, mut attempt: Attempt, results: UnboundedSender<CallResult>) {
        self.in_flight_count += 1;
        self.retry_count += usize::from(attempt.number > 1);
        let executor = self.executor.clone();
        let timeout = self.timeout;
        let call_seconds = self.metrics.call_seconds.clone();
        tokio::spawn(async move {
            let started = Instant::now();
            let result = execute(&*executor, &mut attempt, timeout).await;
            call_seconds.observe(started.elapsed().as_secs_f64());
            crash::reach_point("called");
            // After a stop nobody receives it, and the lease's expiry leads to a retry.
            results
                .send(CallResult {
                    attempt,
                    result,
                    is_during_outage: false,
                })
                .ok();
        });
    }

    pub(super) fn record_result(&mut self, result: &mut CallResult, now: Instant) {
        self.in_flight_count -= 1;
        self.retry_count -= usize::from(result.attempt.number > 1);
        result.is_during_outage = !self.is_breaker_closed(now);
        let label = match &result.result {
            Err(CallError::Unavailable { retry_after, .. }) => {
                self.breaker
                    .record_failure(now, retry_after.map(|delay| delay.min(MAX_RETRY_AFTER)));
                "unavailable"
            }
            Err(CallError::RateLimited { retry_after }) => {
                let delay = retry_after.unwrap_or(DEFAULT_RETRY_AFTER);
                self.breaker
                    .record_rate_limit(now, delay.min(MAX_RETRY_AFTER));
                "rate_limited"
            }
            responded => {
                self.breaker.record_success(now);
                match responded {
                    Ok(_) => "ok",
                    Err(CallError::Transient(_)) => "transient",
                    Err(_) => "refused",
                }
            }
        };
        self.metrics.calls.get_or_create(&[("result", label)]).inc();
    }
}

/// Makes the attempt's span the parent of whatever its result causes.
async fn execute(
    executor: &dyn ExecuteCall,
    attempt: &mut Attempt,
    timeout: Duration,
) -> Result<AnyInput, CallError> {
    let mut trace = attempt.metadata.trace;
    let span = start_span(
        &mut trace,
        SpanKind::Call,
        &attempt.name,
        attempt.key.as_str(),
        &attempt.idempotency_key,
    );
    if trace.sampled {
        Arc::make_mut(&mut attempt.metadata).trace = trace;
    }
    let context = CallContext {
        idempotency_key: &attempt.idempotency_key,
        trace,
    };
    let call =
        AssertUnwindSafe(executor.execute(&attempt.name, &attempt.body, context)).catch_unwind();
    let result = match tokio::time::timeout(timeout, call).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(CallError::Transient(anyhow!("the executor panicked"))),
        Err(_) => Err(anyhow!("no response within {timeout:?}").into()),
    };
    if let Err(error) = &result {
        span.record_error(error);
    }
    result
}
