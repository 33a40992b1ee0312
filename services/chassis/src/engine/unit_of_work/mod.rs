//! A pure function from loaded rows, inputs and the time to a change set and effects.
//!
//! It does no I/O and changes none of its arguments, so it can run again when a row turns out to be missing.
//! Production, [`Model`](crate::testing::Model) and every simulation run this same code.

mod calls;
mod commands;
mod context;
mod dead_letters;
mod decisions;
mod finish;
mod messages;
mod parked_calls;
mod timers;

use super::{effects::Effects, input::BatchInput, snapshot::Snapshot};
use crate::store::{ChangeSet, LoadRequest};
pub(super) use calls::MAX_RETRY_AFTER;
pub(crate) use context::{Conditions, Program};
use context::{Entry, UnitOfWork};

pub(super) enum Step {
    /// Load these rows, and run again.
    Load(LoadRequest),
    Commit(Box<ChangeSet>, Box<Effects>),
}

/// Applies `inputs` in their order. Unless `may_load`, a rule that reads a missing row halts.
pub(super) fn run_unit_of_work(
    program: &Program,
    conditions: &Conditions,
    snapshot: &Snapshot,
    inputs: &[BatchInput],
    may_load: bool,
) -> Step {
    let mut unit = UnitOfWork::new(program, conditions, snapshot, may_load);
    for input in inputs {
        let Some(key) = input.key() else { continue };
        unit.update_entry(key, |unit, entry| unit.apply_input(entry, input));
        while let Some(delivery) = unit.redirected.pop_front() {
            unit.update_entry(&delivery.key, |unit, entry| unit.deliver(entry, &delivery));
        }
    }
    if !unit.missing.is_empty() {
        return Step::Load(unit.missing);
    }
    let (changes, effects) = unit.finish();
    Step::Commit(Box::new(changes), Box::new(effects))
}

impl UnitOfWork<'_> {
    fn apply_input(&mut self, entry: &mut Entry, input: &BatchInput) {
        match input {
            BatchInput::Message(delivery) => self.deliver(entry, delivery),
            BatchInput::Resolution(resolution) => self.apply_resolution(entry, resolution),
            BatchInput::Command(command) => self.apply_command(entry, command),
            BatchInput::CallResult(result) => self.apply_call_result(entry, result),
            BatchInput::Due(_) => self.run_due_work(entry),
            // The snapshot has already applied it.
            BatchInput::ReplicaUpdate(_) => {}
        }
    }

    fn run_due_work(&mut self, entry: &mut Entry) {
        // Writing the row moves its due time, so that the next poll does not find it again.
        entry.is_changed |= entry.row.version.is_some();
        if entry.row.unreadable.is_none() {
            self.release_blocked_messages(entry);
            self.run_due_calls(entry);
            self.fire_due_timers(entry);
        }
    }
}
