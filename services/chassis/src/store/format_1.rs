//! Converts the binary columns of storage format 1. The structs repeat that format's fields, in its order.

use super::{
    binary_message::{BinaryMessage, BinaryMetadata, convert_millis},
    rows::{BlockedMessage, ChangeSet, StateRow, StateWrite, serialize_work},
    work::{Blocker, CallStatus, DeadLetterRef, PendingCall, Schedule, StoredTimer, Work},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chassis_core::{Message, REFUSED_CALL};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::sync::Arc;
use uuid::Uuid;

#[derive(Deserialize)]
struct OldWork<'a> {
    #[serde(borrow)]
    deadline: Option<OldDeadline<'a>>,
    calls: Vec<OldCall<'a>>,
    queue: Option<OldQueue>,
}

#[derive(Deserialize)]
struct OldDeadline<'a> {
    due: i64,
    since: i64,
    #[serde(borrow)]
    metadata: BinaryMetadata<'a>,
}

#[derive(Deserialize)]
struct OldCall<'a> {
    idempotency_key: &'a str,
    body: &'a str,
    metadata: BinaryMetadata<'a>,
    _due: i64,
    failure_count: u32,
    dead_letter: Option<DeadLetterRef>,
}

#[derive(Deserialize)]
struct OldQueue {
    head: i64,
    _tail: i64,
    _dequeue_count: u64,
    blocker: Option<OldBlocker>,
    parked_hashes: Vec<Uuid>,
}

#[derive(Deserialize)]
enum OldBlocker {
    Parked(DeadLetterRef),
    Waiting { _due: i64, _waited: i64 },
}

/// A row of the table `held`, which also had the parked calls.
#[derive(Deserialize)]
struct OldEnvelope<'a> {
    #[serde(borrow)]
    message: BinaryMessage<'a>,
    dead_letter: Option<DeadLetterRef>,
    refusal: Option<String>,
}

/// One key's rows in format 1.
pub(super) struct OldKey {
    /// Without its work.
    pub row: StateRow,
    pub work: Vec<u8>,
    /// By position.
    pub held: Vec<(i64, Vec<u8>)>,
}

/// Adds the key's rows in format 2 to `changes`.
///
/// Corrupt work is kept in base64, so its key is reported as unreadable and the rest still migrate.
pub(super) fn convert_key(old: OldKey, changes: &mut ChangeSet) {
    let mut row = old.row;
    row.version += 1;
    let now = changes.now;
    let schedule = match convert_work(&row, &old.work, &old.held, now) {
        Ok((work, blocked_messages)) => {
            row.work = serialize_work(&work);
            row.blocked_count = blocked_messages.len() as i32;
            for blocked in blocked_messages {
                changes
                    .blocked_messages
                    .insert((row.key.clone(), blocked.position), Some(blocked));
            }
            work.compute_schedule(row.blocked_count, now, now)
        }
        Err(error) => {
            let blobs = [&old.work]
                .into_iter()
                .chain(old.held.iter().map(|(_, envelope)| envelope));
            row.work = Some(
                blobs
                    .map(|blob| describe_corrupt_blob(blob) + "\n")
                    .collect(),
            );
            row.last_error = Some(format!(
                "the work of {} in format 1 is corrupt: {error}",
                row.key
            ));
            Schedule {
                next_run_at: Some(now),
                ..Schedule::default()
            }
        }
    };
    changes.updated_states.push(StateWrite { row, schedule });
}

pub(super) fn describe_corrupt_blob(blob: &[u8]) -> String {
    format!("format 1: {}", BASE64_STANDARD.encode(blob))
}

fn convert_work(
    row: &StateRow,
    bytes: &[u8],
    held: &[(i64, Vec<u8>)],
    now: Timestamp,
) -> anyhow::Result<(Work, Vec<BlockedMessage>)> {
    let old: OldWork = postcard::from_bytes(bytes)?;
    let mut work = Work::default();
    work.timers.extend(old.deadline.map(convert_deadline));
    for call in old.calls {
        let metadata = Arc::new(call.metadata.into());
        let mut converted = convert_call(row, call.idempotency_key, call.body, metadata, now)?;
        converted.attempt_count += call.failure_count;
        converted.dead_letter = call.dead_letter;
        work.calls.push(converted);
    }
    let Some(queue) = old.queue else {
        return Ok((work, Vec::new()));
    };
    work.parked_hashes = queue.parked_hashes;

    let mut blocked_messages = Vec::new();
    for (position, envelope) in held {
        let envelope: OldEnvelope = postcard::from_bytes(envelope)?;
        let message = Message::from(envelope.message);
        let parked = match queue.blocker {
            Some(OldBlocker::Parked(dead_letter)) if *position == queue.head => Some(dead_letter),
            _ => None,
        };
        let dead_letter = parked.or(envelope.dead_letter);
        if message.topic == REFUSED_CALL {
            let mut call = convert_refused_call(row, message, envelope.refusal, parked, now)?;
            call.dead_letter = dead_letter;
            work.calls.push(call);
            continue;
        }
        if let Some(dead_letter) = parked {
            work.blocker = Some(Blocker::Parked {
                dead_letter,
                position: *position,
                message_id: message.id.clone(),
                event_time: message.time,
                metadata: message.metadata.clone(),
            });
        }
        blocked_messages.push(BlockedMessage {
            position: *position,
            message,
            dead_letter,
            is_parked: parked.is_some(),
            cause: None,
        });
    }
    Ok((work, blocked_messages))
}

fn convert_deadline(deadline: OldDeadline<'_>) -> StoredTimer {
    StoredTimer {
        name: "deadline".into(),
        due_at: convert_millis(deadline.due),
        started_at: convert_millis(deadline.since),
        is_deadline: true,
        has_fired: false,
        metadata: Arc::new(deadline.metadata.into()),
    }
}

/// Format 1 recorded neither the first attempt nor whether a response was lost. So the age counts
/// from `now`, and the outcome is unknown. The idempotency key is `<key>.<name>[.retry-<n>]`.
fn convert_call(
    row: &StateRow,
    idempotency_key: &str,
    body: &str,
    metadata: Arc<chassis_core::Metadata>,
    now: Timestamp,
) -> anyhow::Result<PendingCall> {
    let suffix = idempotency_key
        .get(row.key.id().len() + 1..)
        .unwrap_or_default();
    let (name, generation) = suffix.split_once(".retry-").unwrap_or((suffix, "0"));
    Ok(PendingCall {
        id: name.into(),
        name: name.to_owned().into(),
        status: CallStatus::Scheduled,
        next_attempt_at: now,
        first_attempt_at: Some(now),
        attempt_count: 1,
        failure_count: 0,
        is_outcome_unknown: true,
        key_generation: generation.parse()?,
        last_error: None,
        dead_letter: None,
        data_subjects: Vec::new(),
        body: Some(RawValue::from_string(body.into())?.into()),
        metadata,
    })
}

/// A refusal that was queued behind another dead letter has none of its own yet, so it is attempted again.
fn convert_refused_call(
    row: &StateRow,
    message: Message,
    refusal: Option<String>,
    parked: Option<DeadLetterRef>,
    now: Timestamp,
) -> anyhow::Result<PendingCall> {
    let body = str::from_utf8(&message.value)?;
    let mut call = convert_call(row, &message.id, body, Arc::new(message.metadata), now)?;
    if parked.is_some() {
        call.status = CallStatus::Parked;
        // Only HTTP 402 is the provider's own, definite refusal of the key. A proxy may send the others.
        if refusal
            .as_ref()
            .is_some_and(|cause| cause.ends_with("(402)"))
        {
            call.is_outcome_unknown = false;
            call.key_generation += 1;
        }
    }
    call.last_error = refusal;
    Ok(call)
}
