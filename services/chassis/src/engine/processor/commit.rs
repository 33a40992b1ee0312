//! Commits the collected inputs, however long that takes, and then acts on them.
//!
//! Each failure halves the batch. That isolates an input that the database rejects, and ends a series of timeouts.

use super::state::BatchProcessor;
use crate::{
    calls::CallError,
    crash,
    engine::{
        batch::{Committed, run_batch},
        effects::Reply,
        input::{BatchInput, Content},
        unit_of_work::Conditions,
    },
    retry::compute_outage_backoff,
    rules::Halt,
    store::StoreError,
    transport::CommittedEvents,
};
use jiff::Timestamp;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// A batch that conflicts this many times in a row backs off, as in an outage.
const MAX_CONFLICTS: u32 = 100;
/// The name under which readiness reports a failing commit.
pub(crate) const COMMIT: &str = "a commit to the database";

impl BatchProcessor {
    /// Returns `false` if `stop` came during an outage.
    pub(super) async fn commit_inputs(&mut self, stop: &CancellationToken) -> bool {
        let mut failure_count = 0;
        let mut conflict_count = 0;
        // Reading the conditions also tells the consumer's progress that this process is not frozen.
        let mut conditions = self.get_conditions();
        while !self.inputs.is_empty() {
            crash::reach_point("received");
            let input_count = self.inputs.len().min(self.batch_limit);
            let inputs = &self.inputs[..input_count];
            let parts = &self.parts;
            let batch = run_batch(
                &parts.program,
                &conditions,
                &*parts.store,
                &mut self.state_cache,
                inputs,
                conflict_count > 0,
            );
            match batch.await {
                Ok(committed) => {
                    self.batch_limit = self
                        .batch_limit
                        .saturating_add(self.batch_limit.div_ceil(4));
                    self.dispatch_effects(input_count, committed);
                    failure_count = 0;
                    conflict_count = 0;
                }
                Err(StoreError::Conflict) if conflict_count < MAX_CONFLICTS => {
                    self.parts.reporter.metrics.conflicts.inc();
                    conflict_count += 1;
                }
                Err(StoreError::Rejected(cause))
                    if input_count == 1 && self.reject_first_input(&cause) => {}
                Err(StoreError::Rejected(_)) if input_count > 1 => {
                    self.batch_limit = input_count / 2
                }
                Err(error) => {
                    self.batch_limit = input_count.div_ceil(2);
                    failure_count += 1;
                    self.handle_outage(&error);
                    let backoff = self.poll_while_paused(compute_outage_backoff(failure_count));
                    if stop.run_until_cancelled(backoff).await.is_none() {
                        return false;
                    }
                }
            }
            conditions = self.get_conditions();
        }
        self.parts.readiness.set_available(COMMIT);
        self.parts.reporter.finish_messages();
        true
    }

    fn get_conditions(&self) -> Conditions {
        let now = self.parts.clock.now();
        let instant = Instant::now();
        let runners = self.parts.call_runners.iter();
        Conditions {
            now,
            timer_horizon: self.parts.progress.get_timer_horizon(now),
            is_caught_up: self.parts.progress.is_caught_up(),
            call_capacity: runners.map(|runner| runner.get_capacity(instant)).collect(),
        }
    }

    /// Turns the first input into a failure of its own. Returns `false` if it has no such form.
    fn reject_first_input(&mut self, cause: &str) -> bool {
        match &mut self.inputs[0] {
            BatchInput::Message(delivery) if !matches!(delivery.content, Content::Invalid(_)) => {
                delivery.content = Content::Invalid(cause.into());
                return true;
            }
            BatchInput::CallResult(result) if result.result.is_ok() => {
                result.result = Err(CallError::Transient(anyhow::anyhow!(
                    "its result cannot be stored: {cause}"
                )));
                return true;
            }
            BatchInput::Command(_) => self.send_reply(Reply::Halted(Halt::Bug(cause.into()))),
            // The key is still due, so it is polled again.
            BatchInput::Due(key) => {
                tracing::error!("the due work of {key} cannot be stored: {cause}")
            }
            BatchInput::ReplicaUpdate(update) => {
                tracing::error!("the replica {} cannot be stored: {cause}", update.key)
            }
            // Dropping these would lose them.
            BatchInput::Message(_) | BatchInput::CallResult(_) | BatchInput::Resolution(_) => {
                return false;
            }
        }
        self.inputs.remove(0);
        true
    }

    /// The commit may have happened. A message can safely run again, but a command may not be idempotent.
    /// So commands are dropped, which responds to them with 503.
    fn handle_outage(&mut self, error: &StoreError) {
        self.parts.readiness.set_unavailable(COMMIT, error);
        self.parts.progress.record_interruption();
        self.inputs
            .retain(|input| !matches!(input, BatchInput::Command(_)));
        self.reply_senders.clear();
        while self.parts.commands.try_recv().is_ok() {}
    }

    /// Keeps polling during a backoff, so that this instance takes part in its group's rebalances.
    async fn poll_while_paused(&mut self, duration: Duration) {
        let consumed = self.parts.program.wiring.descriptor.list_consumed_topics();
        let topics: Vec<&'static str> = consumed.iter().map(|topic| topic.name).collect();
        let deadline = tokio::time::Instant::now() + duration;
        loop {
            // A rebalance assigns partitions that are not paused yet, so a few messages may come.
            self.parts.consumer.set_paused_topics(&topics);
            let Ok(message) = tokio::time::timeout_at(deadline, self.parts.consumer.recv()).await
            else {
                return;
            };
            self.add_message(message);
        }
    }

    fn dispatch_effects(&mut self, input_count: usize, committed: Committed) {
        let Committed {
            changes,
            effects,
            outbox_id,
        } = committed;
        self.parts.publisher.publish(CommittedEvents {
            outbox_id,
            has_compacted_events: !changes.compacted_events.is_empty(),
            events: changes.events,
        });
        self.parts.readiness.set_available(COMMIT);
        self.parts.activity.record_activity();
        self.parts.reporter.report_batch(input_count, &effects);
        self.inputs.drain(..input_count);
        for attempt in effects.attempts {
            let runner = &mut self.parts.call_runners[attempt.executor_index];
            runner.start(attempt, self.call_result_sender.clone());
        }
        for reply in effects.replies {
            self.send_reply(reply);
        }
        for settled in &effects.settled {
            self.parts.waiters.wake(&settled.key, &settled.state);
        }
        if let Some(next_run_at) = effects.next_run_at {
            self.next_due_poll = self
                .next_due_poll
                .min(convert_to_instant(next_run_at, changes.now));
        }
        if let Some(next_call_at) = effects.next_call_at {
            for runner in &mut self.parts.call_runners {
                runner.next_poll = runner
                    .next_poll
                    .min(convert_to_instant(next_call_at, changes.now));
            }
        }
        if effects.has_erasure {
            self.next_erasure_poll = Instant::now();
            self.last_erasure = Some(Instant::now());
        }
    }

    fn send_reply(&mut self, reply: Reply) {
        let sender = self
            .reply_senders
            .pop_front()
            .expect("each command has a sender");
        // The client may have disconnected.
        sender.send(reply).ok();
    }
}

fn convert_to_instant(time: Timestamp, now: Timestamp) -> Instant {
    Instant::now() + Duration::try_from(time.duration_since(now)).unwrap_or_default()
}
