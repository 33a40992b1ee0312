//! A call is committed with a lease before it is made, and is retried under the same idempotency key.
//!
//! Once any attempt's outcome is unknown, only a definite result or an operator's record changes that key.

use super::{
    context::{Entry, UnitOfWork},
    decisions::{Failure, Source},
};
use crate::{
    calls::{CallError, CallPolicy},
    engine::input::{Attempt, CallResult},
    retry::compute_backoff,
    store::{CallStatus, PendingCall},
    wiring::SerializedCall,
};
use chassis_core::{MessageParked, Metadata, hash};
use std::{sync::Arc, time::Duration};

/// How much longer than an attempt's timeout its lease lasts, so that its result can be committed.
const LEASE_MARGIN: Duration = Duration::from_secs(1);
/// A provider's `Retry-After` is capped, so that a wrong one cannot stop all calls.
pub(in crate::engine) const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);

impl UnitOfWork<'_> {
    /// A release that has removed the executor leaves its calls scheduled, until they are too old.
    pub(super) fn get_policy(&self, entry: &Entry) -> CallPolicy {
        let index = self.wiring.find_executor(entry.key.namespace());
        index.map_or(CallPolicy::DEFAULT, |index| {
            self.wiring.executors[index].policy
        })
    }

    pub(super) fn add_call(
        &mut self,
        entry: &mut Entry,
        call: SerializedCall,
        data_subjects: &[String],
        metadata: &Arc<Metadata>,
    ) {
        let mut pending = PendingCall {
            id: call.id,
            name: call.name.into(),
            status: CallStatus::Scheduled,
            next_attempt_at: self.now,
            first_attempt_at: None,
            attempt_count: 0,
            failure_count: 0,
            is_outcome_unknown: false,
            key_generation: 0,
            last_error: None,
            dead_letter: None,
            data_subjects: data_subjects.to_vec(),
            body: Some(call.body),
            metadata: metadata.clone(),
        };
        self.start_attempt(entry, &mut pending);
        entry.row.work.calls.push(pending);
        entry.is_changed = true;
    }

    /// Ends expired leases, erases personal data, enforces the age limit, and starts what is due.
    pub(super) fn run_due_calls(&mut self, entry: &mut Entry) {
        for mut call in std::mem::take(&mut entry.row.work.calls) {
            if call.status == CallStatus::InFlight && call.next_attempt_at <= self.now {
                call.status = CallStatus::Scheduled;
                call.is_outcome_unknown = true;
                call.last_error = Some("the lease of its last attempt expired".into());
            }
            if call.status != CallStatus::InFlight && self.has_erased_subject(&call) {
                self.erase_call(entry, call);
                continue;
            }
            if call.status == CallStatus::Scheduled && call.next_attempt_at <= self.now {
                if self.is_too_old(entry, &call) {
                    let last_error = call.last_error.as_deref().unwrap_or_default();
                    let cause = format!("the call reached its age limit: {last_error}");
                    self.park_call(entry, &mut call, &cause);
                } else {
                    self.start_attempt(entry, &mut call);
                }
            }
            entry.row.work.calls.push(call);
        }
    }

    pub(super) fn is_too_old(&self, entry: &Entry, call: &PendingCall) -> bool {
        let max_age = self.get_policy(entry).max_age;
        call.first_attempt_at.is_some_and(|first| {
            self.now.duration_since(first).unsigned_abs() >= max_age && first < self.now
        })
    }

    fn has_erased_subject(&mut self, call: &PendingCall) -> bool {
        let mut is_erased = false;
        for subject in &call.data_subjects {
            match self.snapshot.replicas.get(subject) {
                Some(replica) => {
                    is_erased |= replica.as_ref().is_some_and(|replica| replica.is_erased)
                }
                None => _ = self.missing.replicas.insert(subject.clone()),
            }
        }
        is_erased
    }

    /// Without capacity the call stays scheduled, and is found when there is some.
    fn start_attempt(&mut self, entry: &Entry, call: &mut PendingCall) {
        let executor_index = self.wiring.find_executor(entry.key.namespace());
        let (Some(executor_index), Some(body)) = (executor_index, &call.body) else {
            return;
        };
        let Some(remaining) = self.call_capacity[executor_index].checked_sub(1) else {
            return;
        };
        self.call_capacity[executor_index] = remaining;
        call.status = CallStatus::InFlight;
        call.next_attempt_at = self.now + self.get_policy(entry).timeout + LEASE_MARGIN;
        call.first_attempt_at.get_or_insert(self.now);
        call.attempt_count += 1;
        self.effects.attempts.push(Attempt {
            key: entry.key.clone(),
            executor_index,
            call_id: call.id.clone(),
            name: call.name.clone(),
            idempotency_key: call.get_idempotency_key(&entry.key),
            key_generation: call.key_generation,
            number: call.attempt_count,
            body: body.clone(),
            metadata: call.metadata.clone(),
        });
    }

    /// A result for a call that is no longer pending was already applied, perhaps by another instance.
    pub(super) fn apply_call_result(&mut self, entry: &mut Entry, result: &CallResult) {
        let attempt = &result.attempt;
        let Some(index) = entry
            .row
            .work
            .calls
            .iter()
            .position(|call| is_result_for(call, result))
        else {
            entry.is_changed |= entry.row.unreadable.is_some();
            return;
        };
        let mut call = entry.row.work.calls.remove(index);
        entry.is_changed = true;
        let source = Source {
            event_time: self.now,
            message_id: "",
            metadata: &attempt.metadata,
        };
        match &result.result {
            Ok(input) => match self.run_rule(entry, input, &source) {
                Ok(_) | Err(Failure::RowsMissing) => return,
                // The call took effect, so its result is fetched again and never dropped.
                Err(Failure::Halted(halt)) => {
                    let error = CallError::Transient(anyhow::anyhow!(
                        "its result cannot be applied: {halt}"
                    ));
                    self.record_failure(entry, &mut call, &error, false);
                    self.effects.halts.push(halt);
                }
            },
            Err(error) => self.record_failure(entry, &mut call, error, result.is_during_outage),
        }
        entry.row.work.calls.insert(index, call);
    }

    fn record_failure(
        &mut self,
        entry: &Entry,
        call: &mut PendingCall,
        error: &CallError,
        is_during_outage: bool,
    ) {
        let cause = MessageParked::sanitize_cause(&error.to_string());
        let retry_after = match error {
            CallError::Permanent(_) => return self.park_call(entry, call, &cause),
            CallError::Rejected(_) => return self.park_call_without_effect(entry, call, &cause),
            CallError::RateLimited { retry_after } => *retry_after,
            CallError::Unavailable { retry_after, .. } => {
                call.is_outcome_unknown = true;
                call.failure_count += u32::from(!is_during_outage);
                *retry_after
            }
            CallError::Transient(_) => {
                call.is_outcome_unknown = true;
                call.failure_count += 1;
                None
            }
        };
        let policy = self.get_policy(entry);
        let idempotency_key = call.get_idempotency_key(&entry.key);
        // Seeded by the call, so that calls spread out and this function stays deterministic.
        let (seed, _) = hash(idempotency_key.as_bytes()).as_u64_pair();
        let backoff = compute_backoff(
            policy.min_backoff,
            policy.max_backoff,
            call.failure_count,
            seed,
        );
        call.status = CallStatus::Scheduled;
        call.next_attempt_at =
            self.now + backoff.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER));
        if call.last_error.as_ref() != Some(&cause) {
            self.warn(
                &call.metadata,
                format!("will call {idempotency_key} again: {cause}"),
            );
        }
        call.last_error = Some(cause);
    }
}

/// A success counts from any attempt under the current key. A failure counts only from the attempt that
/// holds the lease, because a later one may still succeed. A parked call takes only a resolution.
fn is_result_for(call: &PendingCall, result: &CallResult) -> bool {
    let attempt = &result.attempt;
    if call.id != attempt.call_id || call.key_generation != attempt.key_generation {
        return false;
    }
    match call.status {
        CallStatus::InFlight => result.result.is_ok() || call.attempt_count == attempt.number,
        CallStatus::Scheduled => result.result.is_ok(),
        CallStatus::Parked => false,
    }
}
