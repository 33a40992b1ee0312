//! Collects a batch from its four sources. A backlog stays in the log or the database, not in memory.

use super::state::BatchProcessor;
use crate::{
    engine::{
        effects::Reply,
        input::{BatchInput, CallResult, Command},
    },
    key::RowKey,
    store::StoreError,
};
use chassis_core::Message;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// The most inputs that a batch takes from each source.
const MAX_INPUTS: usize = 2000;
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_DUE_KEYS: usize = 500;
/// How often to look for due work that another instance left.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const ERASURE_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// For this long after an erasure, a call that was in flight may fail, so the poll is frequent.
const ERASURE_WINDOW: Duration = Duration::from_secs(15);
const RECENT_ERASURE_POLL_INTERVAL: Duration = Duration::from_secs(1);

impl BatchProcessor {
    /// Returns when there is an input, or it is time to poll. It is safe to cancel.
    pub(super) async fn wait_for_input(&mut self) {
        let now = Instant::now();
        self.pause_topics_during_outage(now);
        let may_consume = self.get_message_capacity(now) > 0;
        let runners = self.parts.call_runners.iter();
        let call_polls = runners
            .filter(|runner| runner.get_retry_capacity(now) > 0)
            .map(|runner| runner.next_poll);
        let next_poll = call_polls.fold(self.next_due_poll, Instant::min);
        let activity = self.parts.activity.clone();
        tokio::select! {
            Some(result) = self.call_results.recv() => self.add_call_result(result),
            Some((command, reply_sender)) = self.parts.commands.recv() => self.add_command(command, reply_sender),
            message = self.parts.consumer.recv(), if may_consume => self.add_message(message),
            () = activity.sleep_poll_interval(next_poll.saturating_duration_since(now)) => {}
        }
    }

    /// Replicas and resolutions are still consumed, so an erasure never waits for a dependency.
    fn pause_topics_during_outage(&mut self, now: Instant) {
        let mut paused_topics = Vec::new();
        let mut open_count = 0;
        for runner in self
            .parts
            .call_runners
            .iter()
            .filter(|runner| !runner.is_breaker_closed(now))
        {
            open_count += 1;
            if runner.get_capacity(now) == 0 {
                paused_topics.extend(&runner.topics);
            }
        }
        self.parts
            .reporter
            .metrics
            .open_circuit_breakers
            .set(open_count);
        self.parts.consumer.set_paused_topics(&paused_topics);
    }

    /// How many messages to take, if each leads to a call. A runner whose topics are paused sets no limit.
    fn get_message_capacity(&self, now: Instant) -> usize {
        let runners = self.parts.call_runners.iter();
        let limiting =
            runners.filter(|runner| runner.is_breaker_closed(now) || runner.get_capacity(now) > 0);
        limiting
            .map(|runner| runner.get_capacity(now))
            .fold(MAX_INPUTS, usize::min)
    }

    pub(super) async fn collect_inputs(&mut self) {
        self.collect_call_results();
        let due_count = self.collect_due_work().await;
        let is_message = |input: &&BatchInput| matches!(input, BatchInput::Message(_));
        let reserved = due_count + self.inputs.iter().filter(is_message).count();
        self.collect_messages(
            self.get_message_capacity(Instant::now())
                .saturating_sub(reserved),
        );
        for _ in 0..MAX_INPUTS {
            let Ok((command, reply_sender)) = self.parts.commands.try_recv() else {
                break;
            };
            self.add_command(command, reply_sender);
        }
    }

    pub(super) fn collect_call_results(&mut self) {
        for _ in 0..MAX_INPUTS {
            let Ok(result) = self.call_results.try_recv() else {
                return;
            };
            self.add_call_result(result);
        }
    }

    /// Only messages for the rules use up `capacity`.
    fn collect_messages(&mut self, mut capacity: usize) {
        let mut message_count = 0;
        let mut byte_count = 0;
        while capacity > 0 && message_count < MAX_INPUTS && byte_count < MAX_MESSAGE_BYTES {
            let Some(message) = self.parts.consumer.try_recv() else {
                return;
            };
            message_count += 1;
            byte_count += message.value.len();
            let input_count = self.inputs.len();
            self.add_message(message);
            let mut added = self.inputs[input_count..].iter();
            capacity -= usize::from(added.any(|input| matches!(input, BatchInput::Message(_))));
        }
    }

    /// Returns how many keys with due calls it added.
    async fn collect_due_work(&mut self) -> usize {
        let now = Instant::now();
        let time = self.parts.clock.now();
        let store = self.parts.store.clone();
        if self.next_due_poll <= now {
            let keys = store.find_due_keys(time, MAX_DUE_KEYS).await;
            self.next_due_poll = get_next_poll(self.add_due_keys(keys), MAX_DUE_KEYS);
        }
        if self.next_erasure_poll <= now && !self.parts.call_runners.is_empty() {
            let keys = store.find_calls_to_erase(MAX_DUE_KEYS).await;
            let is_recent = self.add_due_keys(keys) > 0
                || self
                    .last_erasure
                    .is_some_and(|last| now < last + ERASURE_WINDOW);
            self.next_erasure_poll = now
                + if is_recent {
                    RECENT_ERASURE_POLL_INTERVAL
                } else {
                    ERASURE_POLL_INTERVAL
                };
        }
        let mut call_count = 0;
        for index in 0..self.parts.call_runners.len() {
            let runner = &self.parts.call_runners[index];
            let limit = runner.get_retry_capacity(now).min(MAX_DUE_KEYS);
            if limit > 0 && runner.next_poll <= now {
                let keys = store.find_due_calls(runner.namespace, time, limit).await;
                let key_count = self.add_due_keys(keys);
                self.parts.call_runners[index].next_poll = get_next_poll(key_count, limit);
                call_count += key_count;
            }
        }
        call_count
    }

    /// Returns how many keys it added.
    fn add_due_keys(&mut self, keys: Result<Vec<RowKey>, StoreError>) -> usize {
        self.parts
            .readiness
            .report("the poll for due work", keys.as_ref().map(drop));
        let keys = keys.unwrap_or_default();
        let key_count = keys.len();
        self.inputs.extend(keys.into_iter().map(BatchInput::Due));
        key_count
    }

    pub(super) fn add_message(&mut self, mut message: Message) {
        self.parts.reporter.start_message(&mut message);
        self.parts.decoder.decode(message, &mut self.inputs);
    }

    fn add_command(&mut self, command: Command, reply_sender: oneshot::Sender<Reply>) {
        self.inputs.push(BatchInput::Command(command));
        self.reply_senders.push_back(reply_sender);
    }

    pub(super) fn add_call_result(&mut self, mut result: CallResult) {
        let runner = &mut self.parts.call_runners[result.attempt.executor_index];
        runner.record_result(&mut result, Instant::now());
        self.inputs.push(BatchInput::CallResult(result));
    }
}

/// A full page means that more is due.
fn get_next_poll(key_count: usize, limit: usize) -> Instant {
    if key_count == limit {
        Instant::now()
    } else {
        Instant::now() + POLL_INTERVAL
    }
}
