//! What a batch consists of. Each input is decoded once, however often the batch runs.

use crate::descriptor::ReplicaUpdate;
use crate::{calls::CallError, key::RowKey, store::DeadLetterRef, wiring::AnyInput};
use chassis_core::{CallOutcome, Message, Metadata};
use serde_json::value::RawValue;
use std::{borrow::Cow, sync::Arc};

pub(crate) enum BatchInput {
    Message(Delivery),
    ReplicaUpdate(ReplicaUpdate),
    Resolution(Resolution),
    Command(Command),
    CallResult(CallResult),
    /// A key with a timer, a blocked message or a call that needs attention.
    Due(RowKey),
}

impl BatchInput {
    /// The key whose state it needs.
    pub fn key(&self) -> Option<&RowKey> {
        match self {
            Self::Message(delivery) => Some(&delivery.key),
            Self::Resolution(resolution) => Some(&resolution.key),
            Self::Command(command) => Some(&command.key),
            Self::CallResult(result) => Some(&result.attempt.key),
            Self::Due(key) => Some(key),
            Self::ReplicaUpdate(_) => None,
        }
    }

    /// What it passes to the rules, where that is known before its rows are loaded.
    pub fn get_rule_input(&self) -> Option<&AnyInput> {
        match self {
            Self::Message(Delivery {
                content: Content::Input(input),
                ..
            }) => Some(input),
            Self::Command(command) => Some(&command.input),
            Self::CallResult(result) => result.result.as_ref().ok(),
            Self::Message(_) | Self::ReplicaUpdate(_) | Self::Resolution(_) | Self::Due(_) => None,
        }
    }
}

/// A message for one key.
pub(crate) struct Delivery {
    pub key: RowKey,
    pub message: Arc<Message>,
    pub content: Content,
    /// The metadata of whatever this message causes.
    pub outgoing_metadata: Arc<Metadata>,
    /// Set if the message is the retry of a dead letter.
    pub dead_letter: Option<DeadLetterRef>,
}

impl Delivery {
    pub fn new(key: RowKey, message: Arc<Message>, content: Content) -> Self {
        let correlation_id = match message.metadata.correlation_id.as_str() {
            "" => key.id(),
            correlation_id => correlation_id,
        };
        let outgoing_metadata = Arc::new(Metadata {
            trace: message.metadata.trace,
            correlation_id: correlation_id.into(),
            causation_id: message.id.clone(),
        });
        Self {
            key,
            message,
            content,
            outgoing_metadata,
            dead_letter: None,
        }
    }
}

pub(crate) enum Content {
    Input(AnyInput),
    /// The name of a timer whose rule halted when it fired.
    Timer(String),
    /// No rule needs it.
    Ignored,
    /// Why it cannot be decoded.
    Invalid(String),
}

/// An operator's decision about one of this service's dead letters.
pub(crate) struct Resolution {
    pub key: RowKey,
    pub dead_letter: DeadLetterRef,
    pub action: ResolutionAction,
    pub metadata: Arc<Metadata>,
}

pub(crate) enum ResolutionAction {
    /// An empty `value` retries the stored message.
    Retry {
        topic: String,
        value: Vec<u8>,
    },
    RecordOutcome(CallOutcome),
    Discard,
}

pub(crate) struct Command {
    pub key: RowKey,
    /// The key was just generated, so it is not looked up. If it does exist, the commit conflicts.
    pub is_new_key: bool,
    pub input: AnyInput,
    pub metadata: Arc<Metadata>,
    pub idempotency: Option<IdempotencyKey>,
}

/// A request's `Idempotency-Key`, hashed.
#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    /// A hash of the header and the request's path.
    pub id: String,
    /// The `id` under which storage format 1 has a header in quotes.
    pub(crate) quoted_id: Option<String>,
    /// A hash of the request's body.
    pub request_hash: String,
}

impl IdempotencyKey {
    pub(crate) fn list_ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.quoted_id)
    }
}

/// One attempt of a call, whose lease is committed.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub key: RowKey,
    pub executor_index: usize,
    pub call_id: String,
    pub name: Cow<'static, str>,
    pub idempotency_key: String,
    pub key_generation: u32,
    /// 1 for the first attempt.
    pub number: u32,
    pub body: Arc<RawValue>,
    pub metadata: Arc<Metadata>,
}

pub(crate) struct CallResult {
    pub attempt: Attempt,
    pub result: Result<AnyInput, CallError>,
    /// The circuit breaker was open, so a failure says nothing about this call in particular.
    pub is_during_outage: bool,
}
