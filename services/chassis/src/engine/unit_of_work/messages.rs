//! A message that cannot be processed now is stored, and delays only later messages of its key.
//!
//! Each key has a queue. Only its first message is ever parked or waiting, and the rest keep their order.

use super::{
    context::{Entry, UnitOfWork},
    decisions::{Failure, Source},
};
use crate::{
    engine::{
        decoder::{decode_blocked, decode_replica},
        input::{Content, Delivery},
        snapshot::keep_newest,
    },
    rules::Halt,
    store::{BlockedMessage, Blocker},
};
use chassis_core::{FAILED_TIMER, Message, MessageParked, hash};
use jiff::SignedDuration;
use uuid::Uuid;

/// The usual wait for a replica is a race of milliseconds between two topics.
const FIRST_REPLICA_RETRY: SignedDuration = SignedDuration::from_millis(50);
const REPLICA_RETRY: SignedDuration = SignedDuration::from_millis(500);
/// How often a key that needs an unreadable row is tried again, by any instance.
pub(super) const UNREADABLE_RETRY: SignedDuration = SignedDuration::from_secs(5);
/// A position is the row's version, followed by this many bits that count within the batch.
const POSITION_BITS: u32 = 20;

/// Where a message was before it was taken from the head of its queue.
#[derive(Clone, Copy)]
pub(super) struct QueueHead {
    position: i64,
    /// `None` unless it was waiting.
    waited: Option<SignedDuration>,
}

impl UnitOfWork<'_> {
    /// Takes a message that has just arrived.
    pub(super) fn deliver(&mut self, entry: &mut Entry, delivery: &Delivery) {
        if was_parked(entry, delivery) {
            return;
        }
        if entry.row.blocked_count > 0 || entry.row.unreadable.is_some() {
            self.append_to_queue(entry, delivery);
        } else {
            self.process_message(entry, delivery, None);
        }
    }

    /// Processes the loaded messages of the key's queue in their order, until one blocks.
    pub(super) fn release_blocked_messages(&mut self, entry: &mut Entry) {
        if !self.is_queue_ready(entry) || self.snapshot.rows[&entry.key].blocked_count == 0 {
            return;
        }
        let Some(loaded) = self.snapshot.queues.get(&entry.key) else {
            self.missing.queues.insert(entry.key.clone());
            return;
        };
        if loaded.is_empty() {
            // Someone deleted its rows by hand. If another instance did, the commit conflicts.
            entry.row.blocked_count = 0;
            entry.row.work.blocker = None;
        }
        for stored in loaded {
            let location = (entry.key.clone(), stored.position);
            let blocked = match self.changes.blocked_messages.get(&location) {
                None => stored.clone(),
                Some(Some(replaced)) => replaced.clone(),
                Some(None) => continue,
            };
            if !self.is_queue_ready(entry) {
                return;
            }
            self.release_head(entry, blocked);
        }
    }

    fn is_queue_ready(&self, entry: &Entry) -> bool {
        match entry.row.work.blocker {
            None => entry.row.blocked_count > 0,
            Some(Blocker::Waiting { retry_at, .. }) => retry_at <= self.now,
            Some(Blocker::Parked { .. }) => false,
        }
    }

    fn release_head(&mut self, entry: &mut Entry, blocked: BlockedMessage) {
        let waited = match entry.row.work.blocker {
            Some(Blocker::Waiting { waited_millis, .. }) => {
                Some(SignedDuration::from_millis(waited_millis))
            }
            Some(Blocker::Parked { .. }) | None => None,
        };
        let head = QueueHead {
            position: blocked.position,
            waited,
        };
        self.remove_head(entry, blocked.position);
        if let Some(Ok(update)) = decode_replica(self.wiring, &blocked.message) {
            keep_newest(&mut self.changes.replicas, &update.key, &update.row);
        }
        let mut delivery = decode_blocked(self.wiring, &entry.key, blocked.message);
        delivery.dead_letter = blocked.dead_letter;
        if delivery.key != entry.key {
            self.redirected.push_back(delivery);
        } else if !was_parked(entry, &delivery) {
            self.process_message(entry, &delivery, Some(head));
        }
    }

    pub(super) fn remove_head(&mut self, entry: &mut Entry, position: i64) {
        self.changes
            .blocked_messages
            .insert((entry.key.clone(), position), None);
        entry.row.blocked_count -= 1;
        entry.row.work.blocker = None;
        entry.row.last_error = None;
        entry.is_changed = true;
    }

    /// Takes a message that has none before it.
    fn process_message(&mut self, entry: &mut Entry, delivery: &Delivery, head: Option<QueueHead>) {
        let source = Source {
            event_time: delivery.message.time,
            message_id: &delivery.message.id,
            metadata: &delivery.outgoing_metadata,
        };
        let result = match &delivery.content {
            Content::Input(input) => self.run_rule(entry, input, &source).map(drop),
            Content::Timer(name) => self.run_timer(
                entry,
                name,
                &Source {
                    message_id: "",
                    ..source
                },
            ),
            Content::Ignored => Ok(()),
            Content::Invalid(cause) => Err(Halt::Bug(cause.clone()).into()),
        };
        if let Err(Failure::Halted(halt)) = result {
            self.block(entry, delivery, halt, head);
        }
    }

    /// Puts a message whose rule halted at the head of the queue, to wait or as a dead letter.
    pub(super) fn block(
        &mut self,
        entry: &mut Entry,
        delivery: &Delivery,
        halt: Halt,
        head: Option<QueueHead>,
    ) {
        let position = head.map_or_else(|| self.assign_position(entry), |head| head.position);
        let (delay, waited) = match head.and_then(|head| head.waited) {
            None => (FIRST_REPLICA_RETRY, SignedDuration::ZERO),
            Some(waited) if self.conditions.is_caught_up => (REPLICA_RETRY, waited + REPLICA_RETRY),
            Some(waited) => (REPLICA_RETRY, waited),
        };
        let cause = MessageParked::sanitize_cause(&halt.to_string());
        // Without a dead letter queue a message stays in its topic, but a timer would be lost.
        let must_wait =
            delivery.message.topic == FAILED_TIMER && !self.wiring.descriptor.has_dead_letters();
        if matches!(halt, Halt::Behind { .. }) && waited <= self.program.replica_timeout {
            self.make_head_wait(entry, delivery, position, cause, delay, waited);
        } else if matches!(halt, Halt::Unreadable(_)) || must_wait {
            entry.row.last_error = Some(cause.clone());
            self.make_head_wait(
                entry,
                delivery,
                position,
                cause,
                UNREADABLE_RETRY,
                SignedDuration::ZERO,
            );
        } else {
            self.park_message(entry, delivery, position, &cause);
        }
        self.effects.halts.push(halt);
    }

    fn make_head_wait(
        &mut self,
        entry: &mut Entry,
        delivery: &Delivery,
        position: i64,
        cause: String,
        delay: SignedDuration,
        waited: SignedDuration,
    ) {
        entry.row.work.blocker = Some(Blocker::Waiting {
            retry_at: self.now + delay,
            waited_millis: waited.as_millis() as i64,
        });
        let mut blocked = build_blocked_message(delivery, position);
        blocked.cause = Some(cause);
        self.insert_into_queue(entry, blocked);
    }

    pub(super) fn append_to_queue(&mut self, entry: &mut Entry, delivery: &Delivery) {
        let position = self.assign_position(entry);
        self.insert_into_queue(entry, build_blocked_message(delivery, position));
    }

    pub(super) fn insert_into_queue(&mut self, entry: &mut Entry, blocked: BlockedMessage) {
        self.changes
            .blocked_messages
            .insert((entry.key.clone(), blocked.position), Some(blocked));
        entry.row.blocked_count += 1;
        entry.is_changed = true;
    }

    /// Higher than any earlier position of the key, and computed without reading the queue or the work.
    fn assign_position(&mut self, entry: &Entry) -> i64 {
        self.position_count += 1;
        (self.get_next_version(entry) << POSITION_BITS) + self.position_count
    }
}

pub(super) fn build_blocked_message(delivery: &Delivery, position: i64) -> BlockedMessage {
    BlockedMessage {
        position,
        message: Message::clone(&delivery.message),
        dead_letter: delivery.dead_letter,
        is_parked: false,
        cause: None,
    }
}

/// Whether this is a duplicate of a message that was dead-lettered, and has perhaps been resolved since.
fn was_parked(entry: &Entry, delivery: &Delivery) -> bool {
    let hashes = &entry.row.work.parked_hashes;
    !hashes.is_empty()
        && delivery.dead_letter.is_none()
        && hashes.contains(&hash_message(&delivery.message))
}

pub(super) fn hash_message(message: &Message) -> Uuid {
    hash(
        &[
            message.topic.as_bytes(),
            message.id.as_bytes(),
            &message.value,
        ]
        .join(&0),
    )
}
