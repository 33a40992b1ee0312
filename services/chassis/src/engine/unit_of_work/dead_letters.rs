//! Dead-letters a message, and applies an operator's resolution. Each attempt takes one resolution.

use super::{
    context::{Entry, UnitOfWork},
    messages::{build_blocked_message, hash_message},
};
use crate::{
    engine::input::{Content, Delivery, Resolution, ResolutionAction},
    store::{BlockedMessage, Blocker, DeadLetterRef},
};
use chassis_core::{
    Announcement, FAILED_TIMER, Message, MessageParked, Metadata, Payload, Resolutions, json,
};
use std::sync::Arc;

/// What [`UnitOfWork::publish_dead_letter`] says about a message or a call.
pub(super) struct DeadLetter<'a> {
    pub reference: DeadLetterRef,
    pub topic: &'a str,
    pub cause: &'a str,
    pub payload: &'a [u8],
    pub resolutions: Resolutions,
}

impl UnitOfWork<'_> {
    pub(super) fn park_message(
        &mut self,
        entry: &mut Entry,
        delivery: &Delivery,
        position: i64,
        cause: &str,
    ) {
        let message = &delivery.message;
        if !self.wiring.descriptor.has_dead_letters() {
            let cause = json::redact_error(cause);
            let text = format!(
                "skipped a message, which stays in {}: {cause}",
                message.topic
            );
            return self.warn(&delivery.outgoing_metadata, text);
        }
        if delivery.dead_letter.is_none() {
            entry.row.work.parked_hashes.push(hash_message(message));
        }
        let reference = DeadLetterRef::following(delivery.dead_letter);
        let mut blocked = build_blocked_message(delivery, position);

        // An erasure reaches neither the dead letter topic nor a malformed message's copy, so personal data goes into neither.
        let has_personal_data = self.wiring.has_personal_data(&message.topic);
        let cause = if has_personal_data {
            json::redact_error(cause)
        } else {
            cause
        };
        let is_value_dropped = has_personal_data && matches!(delivery.content, Content::Invalid(_));
        if is_value_dropped {
            blocked.message.value.clear();
        }
        let dead_letter = DeadLetter {
            reference,
            topic: &message.topic,
            cause,
            payload: if has_personal_data {
                &[]
            } else {
                &message.value
            },
            resolutions: Resolutions {
                retry: !is_value_dropped,
                edit: !has_personal_data && message.topic != FAILED_TIMER,
                discard: true,
                record_outcome: false,
            },
        };
        self.publish_dead_letter(entry, dead_letter, &delivery.outgoing_metadata);

        entry.row.work.blocker = Some(Blocker::Parked {
            dead_letter: reference,
            position,
            message_id: message.id.clone(),
            event_time: message.time,
            metadata: message.metadata.clone(),
        });
        blocked.dead_letter = Some(reference);
        blocked.is_parked = true;
        blocked.cause = Some(cause.into());
        self.insert_into_queue(entry, blocked);
    }

    pub(super) fn publish_dead_letter(
        &mut self,
        entry: &Entry,
        dead_letter: DeadLetter,
        metadata: &Arc<Metadata>,
    ) {
        let DeadLetter {
            reference,
            topic,
            cause,
            payload,
            resolutions,
        } = dead_letter;
        let parked = MessageParked {
            id: reference.id,
            attempt: reference.attempt,
            service: self.wiring.descriptor.name.into(),
            topic: topic.into(),
            key: entry.key.to_string(),
            cause: MessageParked::sanitize_cause(cause),
            // Only a compressed record can be larger, and the broker would reject its envelope.
            payload: Payload(payload[..payload.len().min(Payload::MAX)].to_vec()),
            resolutions: Some(resolutions),
        };
        self.publish(Announcement::of(&parked), false, metadata);
        let cause = json::redact_error(&parked.cause);
        self.warn(
            metadata,
            format!("parked {topic} as {}: {cause}", reference.id),
        );
    }

    /// A resolution that matches no current dead letter is a duplicate.
    pub(super) fn apply_resolution(&mut self, entry: &mut Entry, resolution: &Resolution) {
        if let Some(unreadable) = entry
            .row
            .unreadable
            .clone()
            .filter(|row| !row.is_work_readable)
        {
            return self.return_resolution(entry, resolution, &unreadable.cause);
        }
        match entry.row.work.blocker.clone() {
            Some(Blocker::Parked {
                dead_letter,
                position,
                message_id,
                event_time,
                metadata,
            }) if resolution.dead_letter.resolves(dead_letter) => {
                let original = Message {
                    topic: String::new(),
                    key: entry.key.id().into(),
                    value: Vec::new(),
                    id: message_id,
                    time: event_time,
                    metadata,
                };
                self.resolve_message(entry, resolution, position, original);
            }
            _ => self.resolve_call(entry, resolution),
        }
    }

    /// Unblocks the queue. Its messages are processed when the key is next polled, which is at once.
    fn resolve_message(
        &mut self,
        entry: &mut Entry,
        resolution: &Resolution,
        position: i64,
        original: Message,
    ) {
        match &resolution.action {
            ResolutionAction::Discard => self.remove_head(entry, position),
            ResolutionAction::Retry { topic, value } if !value.is_empty() => {
                self.remove_head(entry, position);
                let replacement = BlockedMessage {
                    position,
                    message: Message {
                        topic: topic.clone(),
                        value: value.clone(),
                        ..original
                    },
                    dead_letter: Some(resolution.dead_letter),
                    is_parked: false,
                    cause: None,
                };
                self.insert_into_queue(entry, replacement);
            }
            ResolutionAction::Retry { .. } | ResolutionAction::RecordOutcome(_) => {
                entry.row.work.blocker = None;
                entry.is_changed = true;
            }
        }
    }

    /// Publishes the dead letter again, so that the operator can repeat a resolution that could not be applied.
    fn return_resolution(&mut self, entry: &mut Entry, resolution: &Resolution, cause: &str) {
        let (topic, payload) = match &resolution.action {
            ResolutionAction::Retry { topic, value } => (topic.as_str(), value.as_slice()),
            ResolutionAction::RecordOutcome(_) | ResolutionAction::Discard => {
                ("unreadable-row", &[][..])
            }
        };
        let dead_letter = DeadLetter {
            reference: DeadLetterRef::following(Some(resolution.dead_letter)),
            topic,
            cause,
            payload,
            resolutions: Resolutions {
                retry: true,
                edit: false,
                discard: true,
                record_outcome: matches!(resolution.action, ResolutionAction::RecordOutcome(_)),
            },
        };
        self.publish_dead_letter(entry, dead_letter, &resolution.metadata);
        entry.is_changed = true;
    }
}
