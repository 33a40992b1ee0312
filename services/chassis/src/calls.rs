//! External calls are made after their intent is committed, outside any transaction, and retried under one idempotency key.

use crate::{config::Config, rules::Rules};
use chassis_core::{CallOutcome, Trace};
use std::time::Duration;

/// The client of one external system. Register it with [`Service::calls`](crate::Service::calls).
///
/// Each executor has a circuit breaker. While it is open, the service stops consuming the topics
/// that lead to calls, and sends about one probe a second.
#[doc(alias("retry", "circuit breaker", "side effect"))]
pub trait CallExecutor: Sized + Send + Sync + 'static {
    /// The state machine whose calls this executes.
    type Rules: Rules;
    /// The settings that [`new`](Self::new) needs.
    type Config: Config;

    /// The limits and the backoff.
    const POLICY: CallPolicy;

    /// Builds the client at start-up.
    ///
    /// # Errors
    ///
    /// An error stops the process, so return one only for invalid settings.
    fn new(config: Self::Config) -> anyhow::Result<Self>;

    /// Makes one attempt, and returns its result as an input for the rules.
    ///
    /// # Errors
    ///
    /// The variant decides between retrying and dead-lettering. Its text must have no personal data.
    fn call(
        &self,
        call: <Self::Rules as Rules>::Call,
        context: CallContext<'_>,
    ) -> impl Future<Output = Result<<Self::Rules as Rules>::Input, CallError>> + Send;

    /// Converts what an operator found in the provider's records to an input for the rules.
    ///
    /// `None` means that the call had no effect, and may now be retried under a new key or discarded.
    ///
    /// # Errors
    ///
    /// The call stays in the dead letter queue, with the error as its cause.
    fn convert_outcome(
        _call_name: &str,
        outcome: &CallOutcome,
    ) -> Result<Option<<Self::Rules as Rules>::Input>, String> {
        if outcome.took_effect {
            return Err("the service does not implement CallExecutor::convert_outcome".into());
        }
        Ok(None)
    }
}

/// How an executor's calls are limited and retried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallPolicy {
    /// The time limit of one attempt.
    pub timeout: Duration,
    /// With this many attempts in flight, events wait in their topics. Retries use at most half.
    /// The setting `MAX_CALLS_IN_FLIGHT` overrides it.
    pub max_in_flight: usize,
    /// The delay after a call's first failure. It doubles with each further one.
    pub min_backoff: Duration,
    /// The longest delay, before jitter.
    pub max_backoff: Duration,
    /// How long after its first attempt a call is dead-lettered.
    ///
    /// Keep it below the time for which the provider remembers an idempotency key.
    pub max_age: Duration,
    /// Whether the call may be dropped or repeated while its outcome is unknown, as an email may.
    ///
    /// Leave it `false` for anything that moves money: an operator must then record the outcome.
    pub is_discardable: bool,
}

impl CallPolicy {
    /// Suits an HTTP API that remembers idempotency keys for 24 hours.
    pub const DEFAULT: Self = Self {
        timeout: Duration::from_secs(5),
        max_in_flight: 100,
        min_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_mins(5),
        max_age: Duration::from_hours(23),
        is_discardable: false,
    };
}

/// What an attempt sends besides the call itself.
#[derive(Clone, Copy, Debug)]
pub struct CallContext<'a> {
    /// The same on every attempt, until the provider has given a definite result for it.
    pub idempotency_key: &'a str,
    /// The attempt's span, for a `traceparent` header.
    pub trace: Trace,
}

/// Why an attempt has no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The dependency is down. The call is retried, and the failure counts for the circuit breaker.
    #[error("{cause:#}")]
    Unavailable {
        /// What failed.
        cause: anyhow::Error,
        /// The provider's `Retry-After`.
        retry_after: Option<Duration>,
    },
    /// The dependency answered 429. No call is made for `retry_after`.
    #[error("the provider's rate limit is exceeded")]
    RateLimited {
        /// The provider's `Retry-After`. The default is one second.
        retry_after: Option<Duration>,
    },
    /// This call alone fails for now. It is retried with its own growing backoff.
    #[error("{0:#}")]
    Transient(anyhow::Error),
    /// This *attempt* was refused without effect, and a retry would be too. The call is dead-lettered.
    ///
    /// It says nothing about earlier attempts, since a proxy may have sent it, so the key is kept.
    #[error("{0}")]
    Permanent(String),
    /// The provider recorded a refusal under this idempotency key, so *no* attempt had an effect.
    /// The call is dead-lettered, and an operator's retry uses a new key.
    #[error("{0}")]
    Rejected(String),
}

/// An unclassified error is [`CallError::Unavailable`].
impl From<anyhow::Error> for CallError {
    fn from(cause: anyhow::Error) -> Self {
        Self::Unavailable {
            cause,
            retry_after: None,
        }
    }
}
