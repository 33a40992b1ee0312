//! The steps of a [`Model`] that stand for an external system, an operator or a crash.

use super::{
    model::{Model, expect_no_halt},
    outcome::{CallAttempt, Outcome},
};
use crate::{
    calls::CallError,
    engine::{BatchInput, CallResult, StateCache},
    rules::Rules,
    wiring::{AnyInput, parse_call},
};
use chassis_core::{
    Announcement, CallOutcome, MessageDiscarded, MessageParked, MessageRepaired, Payload,
};

impl<R: Rules> Model<R> {
    /// The attempts of `R` that have no result yet, oldest first. They can be finished in any order.
    pub fn list_attempts(&self) -> Vec<CallAttempt<R>> {
        self.list_attempts_of::<R>()
    }

    /// As [`list_attempts`](Self::list_attempts), for another of the service's state types.
    pub fn list_attempts_of<S: Rules>(&self) -> Vec<CallAttempt<S>> {
        let attempts = self
            .attempts
            .iter()
            .filter(|attempt| attempt.key.namespace() == S::NAMESPACE);
        let attempts = attempts.map(|attempt| CallAttempt {
            key: attempt.key.id().into(),
            idempotency_key: attempt.idempotency_key.clone(),
            call: parse_call(&attempt.name, &attempt.body)
                .expect("the engine checked that it reads back"),
            attempt: attempt.clone(),
        });
        attempts.collect()
    }

    /// The only attempt of `R` that has no result yet.
    ///
    /// # Panics
    ///
    /// If there is none, or more than one.
    #[track_caller]
    pub fn get_attempt(&self) -> CallAttempt<R> {
        let mut attempts = self.list_attempts();
        assert_eq!(
            attempts.len(),
            1,
            "expected one attempt in flight: {:?}",
            self.attempts
        );
        attempts.remove(0)
    }

    /// Finishes `attempt` with the `input` that its executor would return. Answering it again is a duplicate.
    ///
    /// # Panics
    ///
    /// If the rule halts.
    #[track_caller]
    pub fn answer<S: Rules>(&mut self, attempt: &CallAttempt<S>, input: S::Input) -> Outcome<R> {
        expect_no_halt(self.finish_attempt(attempt, Ok(Box::new(input))))
    }

    /// Finishes `attempt` with `error`. If the call is retried, [`advance`](Self::advance) starts the next attempt.
    #[track_caller]
    pub fn fail<S: Rules>(&mut self, attempt: &CallAttempt<S>, error: CallError) -> Outcome<R> {
        self.finish_attempt(attempt, Err(error))
    }

    /// Finishes `attempt` with a timeout, after which its outcome is unknown.
    #[track_caller]
    pub fn time_out<S: Rules>(&mut self, attempt: &CallAttempt<S>) -> Outcome<R> {
        self.fail(attempt, anyhow::anyhow!("no response in time").into())
    }

    #[track_caller]
    fn finish_attempt<S: Rules>(
        &mut self,
        attempt: &CallAttempt<S>,
        result: Result<AnyInput, CallError>,
    ) -> Outcome<R> {
        let attempt = attempt.attempt.clone();
        self.attempts.retain(|pending| {
            pending.idempotency_key != attempt.idempotency_key || pending.number != attempt.number
        });
        let result = CallResult {
            attempt,
            result,
            is_during_outage: false,
        };
        self.run_step(vec![BatchInput::CallResult(result)]).0
    }

    /// Loses everything that is not stored, as a crash would. Every state and call is then read from its stored
    /// form. Attempts in flight are retried when [`advance`](Self::advance) passes the end of their leases.
    pub fn restart(&mut self) {
        self.cache = StateCache::default();
        self.attempts.clear();
    }

    /// Retries `dead_letter` as an operator would, with `edited` as its payload or else unchanged.
    #[track_caller]
    pub fn resubmit(&mut self, dead_letter: &MessageParked, edited: Option<&[u8]>) -> Outcome<R> {
        self.deliver(&build_repair(
            dead_letter,
            Payload(edited.unwrap_or_default().into()),
            None,
        ))
    }

    /// Records the `outcome` of the call in `dead_letter`, as an operator would.
    #[track_caller]
    pub fn record_outcome(
        &mut self,
        dead_letter: &MessageParked,
        outcome: CallOutcome,
    ) -> Outcome<R> {
        self.deliver(&build_repair(
            dead_letter,
            Payload::default(),
            Some(outcome),
        ))
    }

    /// Discards `dead_letter` as an operator would.
    #[track_caller]
    pub fn discard(&mut self, dead_letter: &MessageParked) -> Outcome<R> {
        let MessageParked {
            id,
            attempt,
            service,
            key,
            ..
        } = dead_letter.clone();
        self.deliver(&Announcement::of(&MessageDiscarded {
            id,
            attempt,
            service,
            key,
        }))
    }
}

fn build_repair(
    dead_letter: &MessageParked,
    payload: Payload,
    outcome: Option<CallOutcome>,
) -> Announcement {
    let MessageParked {
        id,
        attempt,
        service,
        topic,
        key,
        ..
    } = dead_letter.clone();
    Announcement::of(&MessageRepaired {
        id,
        attempt,
        service,
        topic,
        key,
        payload,
        outcome,
    })
}
