//! Each pair of a timer's name and time fires once. Timers fire even if their key has blocked messages.

use super::{
    context::{Entry, UnitOfWork},
    decisions::{Failure, Source},
};
use crate::{
    engine::{
        decoder::{FailedTimer, catch_panic},
        effects::FiredTimer,
        input::{Content, Delivery},
    },
    rules::{Halt, Timer},
    store::StoredTimer,
    wiring::AnyInput,
};
use chassis_core::{FAILED_TIMER, Message, Metadata, json};
use std::sync::Arc;

/// A key that has more due timers, such as after a long stop, continues in a later batch.
const MAX_FIRINGS_PER_INPUT: usize = 100;

impl UnitOfWork<'_> {
    /// Makes the stored timers match those that the state lists.
    pub(super) fn update_timers(
        &self,
        entry: &mut Entry,
        timers: &[Timer<AnyInput>],
        metadata: &Arc<Metadata>,
    ) {
        let stored_timers = &mut entry.row.work.timers;
        stored_timers.retain(|stored| timers.iter().any(|timer| timer.name == stored.name));
        for timer in timers {
            let started = StoredTimer {
                name: timer.name.into(),
                due_at: timer.due_at,
                started_at: self.now,
                is_deadline: timer.is_deadline,
                has_fired: false,
                metadata: metadata.clone(),
            };
            match stored_timers
                .iter_mut()
                .find(|stored| stored.name == timer.name)
            {
                Some(stored) if stored.due_at == timer.due_at => {}
                Some(stored) => *stored = started,
                None => stored_timers.push(started),
            }
        }
    }

    /// Fires the due timers in the order of their times.
    pub(super) fn fire_due_timers(&mut self, entry: &mut Entry) {
        let horizon = self.conditions.timer_horizon.min(self.now);
        for _ in 0..MAX_FIRINGS_PER_INPUT {
            let timers = entry.row.work.timers.iter_mut();
            let due_timers = timers.filter(|timer| !timer.has_fired && timer.due_at <= horizon);
            let Some(earliest) = due_timers.min_by_key(|timer| timer.due_at) else {
                return;
            };
            earliest.has_fired = true;
            let timer = earliest.clone();
            let source = Source {
                event_time: timer.due_at,
                message_id: "",
                metadata: &timer.metadata,
            };
            match self.run_timer(entry, &timer.name, &source) {
                Ok(()) => {}
                Err(Failure::Halted(halt)) => self.enqueue_failed_timer(entry, &timer, halt),
                Err(Failure::RowsMissing) => return,
            }
        }
    }

    /// Runs the input of the timer `name`, if the state still lists it as due at the source's time.
    pub(super) fn run_timer(
        &mut self,
        entry: &mut Entry,
        name: &str,
        source: &Source,
    ) -> Result<(), Failure> {
        let state = self.get_state(entry);
        let timers = catch_panic(|| state.list_timers())?;
        let is_due = |timer: &&Timer<AnyInput>| {
            timer.name == name
                && timer.due_at.as_millisecond() <= source.event_time.as_millisecond()
        };
        let Some(timer) = timers.iter().find(is_due) else {
            // A later decision, or a new release, has moved or removed it.
            self.update_timers(entry, &timers, source.metadata);
            return Ok(());
        };
        self.run_rule(entry, &timer.input, source)?;
        self.effects.fired_timers.push(FiredTimer {
            key: entry.key.clone(),
            name: timer.name,
            metadata: source.metadata.clone(),
        });
        Ok(())
    }

    /// A timer whose rule halts becomes a message, so it waits and is dead-lettered as one.
    fn enqueue_failed_timer(&mut self, entry: &mut Entry, timer: &StoredTimer, halt: Halt) {
        let failed = FailedTimer {
            name: timer.name.to_string(),
            due_at: timer.due_at,
        };
        let message = Message {
            topic: FAILED_TIMER.into(),
            key: entry.key.id().into(),
            value: json::to_string(&failed).into(),
            id: uuid::Uuid::now_v7().to_string(),
            time: timer.due_at,
            metadata: Metadata::clone(&timer.metadata),
        };
        let delivery = Delivery::new(
            entry.key.clone(),
            Arc::new(message),
            Content::Timer(failed.name),
        );
        if entry.row.blocked_count > 0 {
            self.append_to_queue(entry, &delivery);
        } else {
            self.block(entry, &delivery, halt, None);
        }
    }
}
