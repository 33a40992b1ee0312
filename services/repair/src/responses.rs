//! A dead letter as the API shows it.

use crate::case::{Case, Status};
use chassis::json;
use contracts::{CallOutcome, Payload, Resolutions};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

#[derive(Serialize, JsonSchema)]
#[schemars(title = "ParkedMessage")]
pub struct DeadLetterResponse {
    id: Uuid,
    /// For `If-Match`.
    pub version: u64,
    /// More than 1 if it was parked again after a resolution.
    attempt: u32,
    service: String,
    topic: String,
    key: String,
    cause: String,
    /// The id of its group in `/parked/groups`.
    group: String,
    /// The name of the call, if `topic` is `refused-call`.
    call: Option<String>,
    /// As text, without a schema id. `message-parked` has the exact bytes.
    payload: String,
    resolutions: Resolutions,
    #[schemars(extend("enum" = Status::NAMES))]
    status: &'static str,
    #[schemars(with = "Option<String>")]
    resolved_at: Option<Timestamp>,
    /// What was corrected, if `status` is `mended`.
    changes: Vec<String>,
    /// The replacement, if `status` is `resubmitted` and the message was edited.
    resubmitted_payload: Option<String>,
    /// What an operator recorded, if `status` is `recorded`.
    outcome: Option<CallOutcome>,
}

impl DeadLetterResponse {
    pub fn count_payload_bytes(&self) -> usize {
        self.payload.len() + self.resubmitted_payload.as_ref().map_or(0, String::len)
    }
}

impl From<Case> for DeadLetterResponse {
    fn from(mut case: Case) -> Self {
        case.upgrade();
        let mut response = Self {
            id: case.parked.id,
            version: case.get_version(),
            attempt: case.parked.attempt,
            call: case.get_call_name(),
            payload: decode_text(&case.parked.payload),
            resolutions: case.get_resolutions(),
            status: case.status.name(),
            service: case.parked.service,
            topic: case.parked.topic,
            key: case.parked.key,
            cause: case.parked.cause,
            group: case.group_id,
            resolved_at: case.resolved_at,
            changes: Vec::new(),
            resubmitted_payload: None,
            outcome: None,
        };
        match case.status {
            Status::Mended { changes } => response.changes = changes,
            Status::Resubmitted(payload)
                if !payload.0.is_empty() && payload != case.parked.payload =>
            {
                response.resubmitted_payload = Some(decode_text(&payload));
            }
            Status::Recorded(outcome) => response.outcome = Some(outcome),
            Status::Waiting | Status::Resubmitted(_) | Status::Discarded => {}
        }
        response
    }
}

fn decode_text(payload: &Payload) -> String {
    String::from_utf8_lossy(json::strip_prefix(&payload.0)).into_owned()
}
