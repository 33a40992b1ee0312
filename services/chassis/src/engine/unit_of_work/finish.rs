//! Serializes each changed row once, at the end of the batch.

use super::{
    context::{Entry, UnitOfWork},
    messages::UNREADABLE_RETRY,
};
use crate::{
    engine::{
        effects::{Effects, Notice, Settled},
        snapshot::UnreadableRow,
    },
    store::{Blocker, ChangeSet, Schedule, SharedChange, StateRow, StateWrite, serialize_work},
};
use chassis_core::{Metadata, sanitize_label};
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;

/// How soon a due timer that could not fire yet is polled again.
const TIMER_RETRY: SignedDuration = SignedDuration::from_millis(500);

impl UnitOfWork<'_> {
    pub(super) fn finish(mut self) -> (ChangeSet, Effects) {
        let entries = std::mem::take(&mut self.entries).into_values();
        let mut changed: Vec<Entry> = entries.filter(|entry| entry.is_changed).collect();
        // Instances write rows in the same order, so they seldom deadlock.
        changed.sort_unstable_by(|one, other| one.key.cmp(&other.key));
        for entry in changed {
            self.finish_entry(entry);
        }
        for (key, row) in self.changed_shared {
            let change = SharedChange {
                is_stored: self.snapshot.shared[&key].is_some(),
                value: row.map(|row| row.to_json()),
            };
            self.changes.shared.insert(key, change);
        }
        self.effects.has_erasure = self
            .changes
            .replicas
            .values()
            .any(|replica| replica.is_erased);
        (self.changes, self.effects)
    }

    fn finish_entry(&mut self, mut entry: Entry) {
        let write = match entry.row.unreadable.clone() {
            Some(unreadable) => self.serialize_unreadable_row(&entry, &unreadable),
            None => self.serialize_row(&entry),
        };
        self.report_changes(&entry, &write);
        let StateWrite { row, schedule } = &write;
        if row.state.is_none() && row.work.is_none() && row.blocked_count == 0 {
            return self
                .changes
                .deleted_states
                .extend(entry.row.version.map(|version| (entry.key, version)));
        }
        self.effects.next_run_at = find_earliest(self.effects.next_run_at, schedule.next_run_at);
        self.effects.next_call_at = find_earliest(self.effects.next_call_at, schedule.next_call_at);
        let was_stored = entry.row.version.is_some();
        if schedule.is_pending || schedule.next_call_at.is_some() {
            entry.row.version = Some(row.version);
            entry.row.last_error.clone_from(&row.last_error);
            entry.row.is_cached = true;
            self.effects.rows_to_cache.push((entry.key, entry.row));
        }
        if was_stored {
            self.changes.updated_states.push(write);
        } else {
            self.changes.inserted_states.push(write);
        }
    }

    fn serialize_row(&self, entry: &Entry) -> StateWrite {
        let row = &entry.row;
        let labels = row.state.as_ref().and_then(|state| state.get_labels());
        let is_waiting = matches!(row.work.blocker, Some(Blocker::Waiting { .. }));
        StateWrite {
            row: StateRow {
                key: entry.key.clone(),
                version: self.get_next_version(entry),
                state: row.state.as_ref().map(|state| state.to_json()),
                work: serialize_work(&row.work),
                owner: labels.map(|labels| sanitize_label(labels.owner.as_bytes())),
                status: labels.map(|labels| labels.status.into()),
                blocked_count: row.blocked_count,
                last_error: row.last_error.clone().filter(|_| is_waiting),
            },
            schedule: row.work.compute_schedule(
                row.blocked_count,
                self.now,
                self.now + TIMER_RETRY,
            ),
        }
    }

    /// Suspends all of the key's work, until an instance that can read the row polls it.
    fn serialize_unreadable_row(&self, entry: &Entry, unreadable: &UnreadableRow) -> StateWrite {
        let mut row = unreadable.stored.clone();
        row.version = self.get_next_version(entry);
        row.blocked_count = entry.row.blocked_count;
        row.last_error = Some(unreadable.cause.clone());
        if unreadable.is_work_readable {
            row.work = serialize_work(&entry.row.work);
        }
        let schedule = Schedule {
            next_run_at: Some(self.now + UNREADABLE_RETRY),
            parked_call_count: entry
                .row
                .work
                .compute_schedule(0, self.now, self.now)
                .parked_call_count,
            ..Schedule::default()
        };
        StateWrite { row, schedule }
    }

    /// Compares the row with how it was loaded, to report a new error and the end of a deadline once.
    fn report_changes(&mut self, entry: &Entry, write: &StateWrite) {
        let loaded = &self.snapshot.rows[&entry.key];
        if let Some(error) = &write.row.last_error
            && loaded.last_error.as_ref() != Some(error)
        {
            self.effects.notices.push(Notice {
                is_error: true,
                text: format!("the key {} waits: {error}", entry.key),
                metadata: Arc::new(Metadata {
                    correlation_id: entry.key.id().into(),
                    ..Metadata::default()
                }),
            });
        }
        if let Some(deadline) = loaded.work.find_deadline()
            && entry.row.work.find_deadline().is_none()
        {
            let settled = Settled {
                key: entry.key.clone(),
                state: self.get_state(entry),
                duration: self.now.duration_since(deadline.started_at),
            };
            self.effects.settled.push(settled);
        }
    }
}

fn find_earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}
