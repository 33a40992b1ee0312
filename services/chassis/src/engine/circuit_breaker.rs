//! While a dependency is down, it gets about one probe a second and not a retry of every pending call.

use std::time::{Duration, Instant};

/// This many consecutive failures open the breaker.
const FAILURE_THRESHOLD: u32 = 5;
/// But not this soon after a success: failures come back faster than successes, so they cluster.
const RECENT_SUCCESS: Duration = Duration::from_secs(1);
const OPEN_DURATION: Duration = Duration::from_millis(500);
/// How long a new call has to become the probe before a retry does. If only retries were probes,
/// a few calls that always fail would keep the breaker open.
const NEW_CALL_PRIORITY: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BreakerState {
    Closed,
    /// No call may start.
    Open,
    /// One call may be in flight.
    HalfOpen {
        allows_retry: bool,
    },
}

#[derive(Default)]
pub(super) struct CircuitBreaker {
    failure_count: u32,
    last_success: Option<Instant>,
    /// `Some` from opening until a success.
    open_until: Option<Instant>,
    /// The end of a `Retry-After`, which no success of an earlier call shortens.
    rate_limited_until: Option<Instant>,
}

impl CircuitBreaker {
    pub fn get_state(&self, now: Instant) -> BreakerState {
        if self.rate_limited_until.is_some_and(|until| now < until) {
            return BreakerState::Open;
        }
        match self.open_until {
            None => BreakerState::Closed,
            Some(until) if now < until => BreakerState::Open,
            Some(until) => BreakerState::HalfOpen {
                allows_retry: now >= until + NEW_CALL_PRIORITY,
            },
        }
    }

    /// The dependency responded, even if with a refusal.
    pub fn record_success(&mut self, now: Instant) {
        self.failure_count = 0;
        self.last_success = Some(now);
        self.open_until = None;
    }

    pub fn record_failure(&mut self, now: Instant, retry_after: Option<Duration>) {
        self.failure_count = self.failure_count.saturating_add(1);
        let has_recent_success = self
            .last_success
            .is_some_and(|time| now < time + RECENT_SUCCESS);
        if self.failure_count >= FAILURE_THRESHOLD && !has_recent_success {
            self.open_until = Some(now + OPEN_DURATION.max(retry_after.unwrap_or_default()));
        }
    }

    pub fn record_rate_limit(&mut self, now: Instant, retry_after: Duration) {
        self.rate_limited_until = self.rate_limited_until.max(Some(now + retry_after));
    }
}

#[cfg(test)]
mod tests {
    use super::{BreakerState::*, *};

    #[test]
    fn consecutive_failures_open_it_and_a_successful_probe_closes_it() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut breaker = CircuitBreaker::default();
        for _ in 0..FAILURE_THRESHOLD {
            assert_eq!(breaker.get_state(start), Closed);
            breaker.record_failure(start, None);
        }
        assert_eq!(breaker.get_state(at(499)), Open);
        assert_eq!(
            breaker.get_state(at(500)),
            HalfOpen {
                allows_retry: false
            }
        );
        assert_eq!(breaker.get_state(at(1200)), HalfOpen { allows_retry: true });
        breaker.record_failure(at(1200), Some(Duration::from_secs(3)));
        assert_eq!(breaker.get_state(at(4199)), Open);
        breaker.record_success(at(4300));
        assert_eq!(breaker.get_state(at(4300)), Closed);
    }

    #[test]
    fn failures_among_successes_do_not_open_it() {
        let now = Instant::now();
        let mut breaker = CircuitBreaker::default();
        breaker.record_success(now);
        for _ in 0..100 {
            breaker.record_failure(now, None);
        }
        assert_eq!(breaker.get_state(now), Closed);
    }

    #[test]
    fn a_rate_limit_outlasts_the_success_of_an_earlier_call() {
        let now = Instant::now();
        let retry_after = Duration::from_secs(2);
        let mut breaker = CircuitBreaker::default();
        breaker.record_rate_limit(now, retry_after);
        breaker.record_success(now);
        assert_eq!(breaker.get_state(now + retry_after / 2), Open);
        assert_eq!(breaker.get_state(now + retry_after), Closed);
    }
}
