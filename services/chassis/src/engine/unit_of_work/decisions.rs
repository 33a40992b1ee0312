//! Runs one rule, and applies all of its decision or none of it.

use super::context::{Entry, UnitOfWork};
use crate::{
    engine::decoder::catch_panic,
    rules::{Counter, Facts, Halt, ReadLog, RowSource},
    store::CompactedEvent,
    wiring::{AnyDecision, AnyInput, StateChange},
};
use chassis_core::{Announcement, Message, Metadata, TopicKind};
use jiff::Timestamp;
use std::sync::Arc;

/// Where an input came from.
pub(super) struct Source<'a> {
    pub event_time: Timestamp,
    pub message_id: &'a str,
    /// The metadata of whatever the input causes.
    pub metadata: &'a Arc<Metadata>,
}

pub(super) enum Failure {
    Halted(Halt),
    /// The rule needs a row that is not loaded, so the whole unit of work will run again.
    RowsMissing,
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halted(halt)
    }
}

impl UnitOfWork<'_> {
    /// Returns the decision's result.
    pub(super) fn run_rule(
        &mut self,
        entry: &mut Entry,
        input: &AnyInput,
        source: &Source,
    ) -> Result<Option<String>, Failure> {
        let (decision, data_subjects) = self.decide(entry, input, source)?;
        self.validate_decision(entry, &decision)?;

        // Writing the row is what proves that a decision with effects was made on the current state.
        let has_effects = !decision.shared.is_empty() || !decision.events.is_empty();
        entry.is_changed |= has_effects && entry.row.version.is_some();
        match decision.state {
            StateChange::Keep => {}
            StateChange::Replace(state, timers) => {
                entry.row.state = Some(state);
                entry.is_changed = true;
                self.update_timers(entry, &timers, source.metadata);
            }
            StateChange::Delete => {
                entry.row.state = None;
                entry.row.work.timers.clear();
                entry.is_changed = true;
            }
        }
        for write in decision.shared {
            self.changed_shared.insert(write.key, write.row);
        }
        for event in decision.events {
            let kind = self
                .wiring
                .find_announced_topic(event.topic)
                .map(|topic| topic.kind);
            self.publish(event, kind == Some(TopicKind::Compacted), source.metadata);
        }
        for call in decision.calls {
            self.add_call(entry, call, &data_subjects, source.metadata);
        }
        for warning in decision.warnings {
            self.warn(source.metadata, warning);
        }
        self.effects.counters.extend(decision.counters);
        Ok(decision.result)
    }

    /// Also returns the replicas with personal data that the rule read.
    fn decide(
        &mut self,
        entry: &Entry,
        input: &AnyInput,
        source: &Source,
    ) -> Result<(AnyDecision, Vec<String>), Failure> {
        if let Some(unreadable) = &entry.row.unreadable {
            return Err(Halt::Unreadable(unreadable.cause.clone()).into());
        }
        let facts = Facts {
            now: self.now,
            event_time: source.event_time,
            message_id: source.message_id,
            key: entry.key.id(),
            configs: &self.program.configs,
            rows: RowSource {
                replicas: &self.snapshot.replicas,
                shared: &self.snapshot.shared,
                changed_shared: &self.changed_shared,
            },
            reads: Default::default(),
        };
        let state = self.get_state(entry);
        let decision = catch_panic(|| state.decide(input, &facts)).flatten();
        let mut reads = facts.reads.into_inner();
        // A row is locked before it is written, even if the rule did not read it.
        for write in decision.iter().flat_map(|decision| &decision.shared) {
            if !self.snapshot.shared.contains_key(&write.key) {
                reads.missing_shared.push(write.key.clone());
            }
        }
        let data_subjects = self.request_missing_rows(reads)?;
        Ok((decision?, data_subjects))
    }

    /// Returns the data subjects if no row is missing.
    fn request_missing_rows(&mut self, reads: ReadLog) -> Result<Vec<String>, Failure> {
        if reads.missing_replicas.is_empty() && reads.missing_shared.is_empty() {
            return Ok(reads.data_subjects);
        }
        if !self.may_load {
            let cause = "the rule reads too many rows one after another: use Rules::replicas or Facts::shared_many";
            return Err(Halt::Bug(cause.into()).into());
        }
        self.missing.replicas.extend(reads.missing_replicas);
        self.missing.shared.extend(reads.missing_shared);
        Err(Failure::RowsMissing)
    }

    fn validate_decision(&self, entry: &Entry, decision: &AnyDecision) -> Result<(), Halt> {
        let reject = |cause: String| Err(Halt::Bug(cause));
        for event in &decision.events {
            if self.wiring.find_announced_topic(event.topic).is_none() {
                return reject(format!(
                    "Service::announces does not declare {}",
                    event.topic
                ));
            }
        }
        for counter in &decision.counters {
            if !self
                .wiring
                .counters
                .iter()
                .any(|declared: &Counter| declared.name == counter.name)
            {
                return reject(format!("Service::counts does not declare {}", counter.name));
            }
        }
        for (index, call) in decision.calls.iter().enumerate() {
            if self.wiring.find_executor(entry.key.namespace()).is_none() {
                return reject(format!(
                    "Service::calls declares no executor for the call {}",
                    call.name
                ));
            }
            let is_pending = entry
                .row
                .work
                .calls
                .iter()
                .any(|pending| pending.id == call.id);
            if is_pending
                || decision.calls[..index]
                    .iter()
                    .any(|earlier| earlier.id == call.id)
            {
                return reject(format!(
                    "the call {} is already pending: give each call its own Call::id",
                    call.id
                ));
            }
        }
        if let StateChange::Replace(_, timers) = &decision.state {
            for (index, timer) in timers.iter().enumerate() {
                if timers[..index]
                    .iter()
                    .any(|earlier| earlier.name == timer.name)
                {
                    return reject(format!("the state has two timers named {}", timer.name));
                }
            }
        }
        Ok(())
    }

    pub(super) fn publish(&mut self, event: Announcement, is_compacted: bool, metadata: &Metadata) {
        let mut is_erasure = event.is_erasure;
        let message = Message::new(event, self.now, metadata.clone());
        if !is_compacted {
            return self.changes.events.push(message);
        }
        let location = (message.topic.clone(), message.key.clone());
        // The records before a replaced erasure must still be compacted.
        is_erasure |= self
            .changes
            .compacted_events
            .get(&location)
            .is_some_and(|replaced| replaced.is_erasure);
        self.changes.compacted_events.insert(
            location,
            CompactedEvent {
                message,
                is_erasure,
            },
        );
    }
}
