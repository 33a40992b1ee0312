//! The stored record of a dead letter: its latest attempt, and how that was resolved.

use crate::error_kind::classify_error;
use chassis::json;
use contracts::{CallOutcome, MessageParked, Payload, REFUSED_CALL, Resolutions};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub parked: MessageParked,
    pub status: Status,
    /// Empty if release 0.1 stored the case and it has not been indexed since.
    #[serde(default)]
    pub group_id: String,
    /// `None` while it is waiting, or if release 0.1 resolved it.
    #[serde(default)]
    pub resolved_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Waiting,
    /// Corrected automatically.
    Mended {
        changes: Vec<String>,
    },
    /// The payload is empty if the message was retried unchanged.
    Resubmitted(Payload),
    Recorded(CallOutcome),
    Discarded,
}

impl Status {
    pub const NAMES: [&str; 5] = ["waiting", "mended", "resubmitted", "recorded", "discarded"];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Mended { .. } => "mended",
            Self::Resubmitted(_) => "resubmitted",
            Self::Recorded(_) => "recorded",
            Self::Discarded => "discarded",
        }
    }
}

impl Case {
    /// A waiting case for `parked`.
    pub fn new(parked: MessageParked) -> Self {
        let mut case = Self {
            parked,
            status: Status::Waiting,
            group_id: String::new(),
            resolved_at: None,
        };
        case.upgrade();
        case
    }

    /// Brings a case from release 0.1 to the current format. It changes no other.
    pub fn upgrade(&mut self) {
        if self.parked.resolutions.is_none() && self.parked.topic == REFUSED_CALL {
            // The payload was the call itself, with a payment method or an email address.
            let summary = json!({ "call": self.get_call_name() });
            self.parked.payload = Payload(summary.to_string().into());
            if let Status::Resubmitted(payload) = &mut self.status {
                *payload = Payload::default();
            }
        }
        if self.group_id.is_empty() {
            let MessageParked {
                service,
                topic,
                cause,
                ..
            } = &self.parked;
            let identity = (
                service,
                topic,
                self.get_call_name(),
                classify_error(cause),
                self.get_resolutions(),
            );
            self.group_id = chassis::hash(json::to_string(&identity).as_bytes()).to_string();
        }
    }

    /// Increases with each attempt and with each resolution.
    pub fn get_version(&self) -> u64 {
        (2 * u64::from(self.parked.attempt))
            .saturating_sub(u64::from(self.status == Status::Waiting))
    }

    /// Release 0.1 did not publish them. Its insights service consumed no resolutions.
    pub fn get_resolutions(&self) -> Resolutions {
        let can_retry = self.parked.service != "insights";
        self.parked.resolutions.unwrap_or(Resolutions {
            retry: can_retry,
            edit: can_retry && self.parked.topic != REFUSED_CALL,
            discard: true,
            record_outcome: false,
        })
    }

    /// `None` unless the dead letter is an external call.
    pub fn get_call_name(&self) -> Option<String> {
        if self.parked.topic != REFUSED_CALL {
            return None;
        }
        let payload: Value = json::parse(&self.parked.payload.0).unwrap_or_default();
        let name = match payload["call"].as_str() {
            Some(name) => name,
            // Release 0.1 did not name the call.
            None if payload.get("charge_id").is_some() => "refund",
            None if payload.get("payment_method").is_some() => "charge",
            None if self.parked.service == "notification" => "email",
            None => "external",
        };
        Some(name.into())
    }
}
