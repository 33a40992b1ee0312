//! A parked call stays in its key's row, and its dead letter has only a summary, which has no personal data.
//!
//! While its outcome is unknown, no resolution can drop it or change its idempotency key.

use super::{
    context::{Entry, UnitOfWork},
    dead_letters::DeadLetter,
    decisions::{Failure, Source},
};
use crate::{
    engine::input::{Resolution, ResolutionAction},
    store::{CallStatus, DeadLetterRef, PendingCall},
};
use chassis_core::{CallOutcome, MessageParked, REFUSED_CALL, Resolutions};
use serde_json::json;

impl UnitOfWork<'_> {
    pub(super) fn park_call(&mut self, entry: &Entry, call: &mut PendingCall, cause: &str) {
        let idempotency_key = call.get_idempotency_key(&entry.key);
        self.park_call_under_key(entry, call, cause, &idempotency_key);
    }

    /// Parks a call that definitely had no effect. Its key is used up, so a retry gets the next one.
    pub(super) fn park_call_without_effect(
        &mut self,
        entry: &Entry,
        call: &mut PendingCall,
        cause: &str,
    ) {
        let used_key = call.get_idempotency_key(&entry.key);
        call.is_outcome_unknown = false;
        call.key_generation += 1;
        self.park_call_under_key(entry, call, cause, &used_key);
    }

    fn park_call_under_key(
        &mut self,
        entry: &Entry,
        call: &mut PendingCall,
        cause: &str,
        idempotency_key: &str,
    ) {
        let reference = DeadLetterRef::following(call.dead_letter);
        call.status = CallStatus::Parked;
        call.dead_letter = Some(reference);
        call.last_error = Some(MessageParked::sanitize_cause(cause));
        let resolutions = self.list_resolutions(entry, call);
        let summary = json!({
            "call": call.name,
            "idempotency_key": idempotency_key,
            "first_attempt_at": call.first_attempt_at,
            "attempt_count": call.attempt_count,
            "is_outcome_unknown": call.is_outcome_unknown,
        });
        let cause = if resolutions.record_outcome {
            &format!("outcome unknown: {cause}")
        } else {
            cause
        };
        let summary = summary.to_string();
        let dead_letter = DeadLetter {
            reference,
            topic: REFUSED_CALL,
            cause,
            payload: summary.as_bytes(),
            resolutions,
        };
        self.publish_dead_letter(entry, dead_letter, &call.metadata);
    }

    fn list_resolutions(&self, entry: &Entry, call: &PendingCall) -> Resolutions {
        let needs_outcome = call.is_outcome_unknown && !self.get_policy(entry).is_discardable;
        // The provider may have forgotten the key, and would then take a retry for a new call.
        let could_repeat_effect = needs_outcome && self.is_too_old(entry, call);
        Resolutions {
            retry: call.body.is_some() && !could_repeat_effect,
            edit: false,
            discard: !needs_outcome,
            record_outcome: needs_outcome,
        }
    }

    /// Removes the personal data of a call, which can then never be attempted again.
    pub(super) fn erase_call(&mut self, entry: &mut Entry, mut call: PendingCall) {
        self.changes.has_erased_calls = true;
        if self.get_policy(entry).is_discardable && call.status != CallStatus::Parked {
            let text = format!(
                "dropped the call {}: its data subject was erased",
                call.get_idempotency_key(&entry.key)
            );
            return self.warn(&call.metadata, text);
        }
        call.body = None;
        call.data_subjects.clear();
        self.park_call(
            entry,
            &mut call,
            "its data subject was erased, so it cannot be retried",
        );
        entry.row.work.calls.push(call);
    }

    pub(super) fn resolve_call(&mut self, entry: &mut Entry, resolution: &Resolution) {
        let is_resolved = |call: &PendingCall| {
            call.status == CallStatus::Parked
                && call
                    .dead_letter
                    .is_some_and(|parked| resolution.dead_letter.resolves(parked))
        };
        let Some(index) = entry.row.work.calls.iter().position(is_resolved) else {
            return;
        };
        let mut call = entry.row.work.calls.remove(index);
        call.dead_letter = Some(resolution.dead_letter);
        entry.is_changed = true;
        let allowed = self.list_resolutions(entry, &call);
        let idempotency_key = call.get_idempotency_key(&entry.key);
        match &resolution.action {
            ResolutionAction::Discard if allowed.discard => {
                return self.warn(
                    &call.metadata,
                    format!("an operator discarded the call {idempotency_key}"),
                );
            }
            ResolutionAction::Retry { .. } if allowed.retry => {
                call.status = CallStatus::Scheduled;
                call.next_attempt_at = self.now;
                call.failure_count = 0;
                if !allowed.record_outcome {
                    call.first_attempt_at = None;
                }
            }
            ResolutionAction::RecordOutcome(outcome) if allowed.record_outcome => {
                match self.apply_outcome(entry, &call, outcome) {
                    Ok(true) => {
                        return self.warn(
                            &call.metadata,
                            format!("an operator recorded the outcome of {idempotency_key}"),
                        );
                    }
                    Ok(false) => self.park_call_without_effect(
                        entry,
                        &mut call,
                        "an operator recorded that it had no effect",
                    ),
                    Err(cause) => self.park_call(entry, &mut call, &cause),
                }
            }
            _ => self.park_call(entry, &mut call, "the call does not accept that resolution"),
        }
        entry.row.work.calls.push(call);
    }

    /// Returns whether the outcome became an input for the rules, which ends the call.
    fn apply_outcome(
        &mut self,
        entry: &mut Entry,
        call: &PendingCall,
        outcome: &CallOutcome,
    ) -> Result<bool, String> {
        let index = self
            .wiring
            .find_executor(entry.key.namespace())
            .ok_or("the service has no executor for it")?;
        let Some(input) = (self.wiring.executors[index].convert_outcome)(&call.name, outcome)?
        else {
            return Ok(false);
        };
        let source = Source {
            event_time: self.now,
            message_id: "",
            metadata: &call.metadata,
        };
        match self.run_rule(entry, &input, &source) {
            Ok(_) | Err(Failure::RowsMissing) => Ok(true),
            Err(Failure::Halted(halt)) => Err(halt.to_string()),
        }
    }
}
