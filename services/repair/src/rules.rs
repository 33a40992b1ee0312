//! Each attempt of a dead letter gets one resolution. If that fails, the dead letter returns as its next attempt.

use crate::{
    case::{Case, Status},
    indexes::update_indexes,
    mend::mend_payload,
};
use chassis::{Decision, Facts, Halt, Labels, NoCall, Rules, json};
use contracts::{CallOutcome, MessageDiscarded, MessageParked, MessageRepaired, Payload};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter(pub(crate) Option<Case>);

#[derive(Clone, Debug)]
pub enum Input {
    Parked(MessageParked),
    Resolve {
        resolution: Resolution,
        expected_version: Option<u64>,
    },
    /// Adds a case from release 0.1 to the indexes.
    Index,
}

#[derive(Clone, Debug)]
pub enum Resolution {
    Retry,
    Edit(Payload),
    RecordOutcome(CallOutcome),
    Discard,
}

impl Rules for DeadLetter {
    type Input = Input;
    type Call = NoCall;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        let mut current = self.0.clone();
        if let Some(case) = &mut current {
            case.upgrade();
        }
        let decision = match (current, input) {
            (None, Input::Parked(parked)) => open_case(parked, facts),
            (None, Input::Resolve { .. } | Input::Index) => {
                return Err(Halt::NotFound("there is no such parked message".into()));
            }
            // Only a new case is corrected automatically, so no correction can loop.
            (Some(case), Input::Parked(parked)) if parked.attempt > case.parked.attempt => {
                Decision::to(Self(Some(Case::new(parked.clone()))))
            }
            (Some(_), Input::Parked(_)) => Decision::stay(),
            (Some(case), Input::Index) => Decision::to(Self(Some(case))),
            (
                Some(case),
                Input::Resolve {
                    resolution,
                    expected_version,
                },
            ) => {
                check_version(&case, *expected_version)?;
                resolve_case(case, resolution, facts)?
            }
        };
        match decision.state.clone() {
            Some(Self(Some(next))) => update_indexes(decision, self.0.as_ref(), &next, facts),
            Some(Self(None)) | None => Ok(decision),
        }
    }

    fn labels(&self) -> Option<Labels<'_>> {
        let case = self.0.as_ref()?;
        Some(Labels {
            owner: &case.group_id,
            status: case.status.name(),
        })
    }
}

fn open_case(parked: &MessageParked, facts: &Facts) -> Decision<DeadLetter> {
    let case = Case::new(parked.clone());
    match mend_payload(parked).filter(|_| case.get_resolutions().edit) {
        Some((payload, changes)) => {
            let repaired = build_repaired(&case, payload, None);
            close_case(case, Status::Mended { changes }, facts).announce(repaired)
        }
        None => Decision::to(DeadLetter(Some(case))),
    }
}

fn check_version(case: &Case, expected_version: Option<u64>) -> Result<(), Halt> {
    let version = case.get_version();
    match expected_version {
        Some(expected) if expected != version => Err(Halt::PreconditionFailed(format!(
            "the parked message has version {version}, not {expected}"
        ))),
        Some(_) | None => Ok(()),
    }
}

fn resolve_case(
    case: Case,
    resolution: &Resolution,
    facts: &Facts,
) -> Result<Decision<DeadLetter>, Halt> {
    if case.status != Status::Waiting {
        if is_duplicate(&case, resolution) {
            return Ok(Decision::stay());
        }
        return Err(Halt::Conflict(format!(
            "the message has already been {}",
            case.status.name()
        )));
    }
    let allowed = case.get_resolutions();
    let service = &case.parked.service;
    match resolution {
        Resolution::Edit(payload) if allowed.edit => Ok(resubmit(case, payload.clone(), facts)),
        Resolution::Edit(payload) if is_same_json(payload, &case.parked.payload) => {
            resolve_case(case, &Resolution::Retry, facts)
        }
        Resolution::Edit(_) => Err(Halt::invalid("payload", format!("{service} does not accept an edit of this message"))),
        Resolution::Retry if allowed.retry => {
            // A service on release 0.1 does not take an empty payload to mean its stored message.
            let needs_payload = case.parked.resolutions.is_none() && allowed.edit;
            let payload = if needs_payload { case.parked.payload.clone() } else { Payload::default() };
            Ok(resubmit(case, payload, facts))
        }
        Resolution::Retry => Err(Halt::Conflict(format!("{service} cannot retry this message"))),
        Resolution::RecordOutcome(outcome) if allowed.record_outcome => {
            let repaired = build_repaired(&case, Payload::default(), Some(outcome.clone()));
            Ok(close_case(case, Status::Recorded(outcome.clone()), facts).announce(repaired))
        }
        Resolution::RecordOutcome(_) => Err(Halt::Conflict("this is not a call whose outcome is unknown".into())),
        Resolution::Discard if allowed.discard => Ok(discard(case, facts)),
        Resolution::Discard => Err(Halt::Conflict(
            "the call may have taken effect, so it cannot be discarded: retry it or record its outcome".into(),
        )),
    }
}

/// Whether `resolution` repeats the one that `case` already has.
fn is_duplicate(case: &Case, resolution: &Resolution) -> bool {
    match (resolution, &case.status) {
        (Resolution::Retry, Status::Resubmitted(_) | Status::Mended { .. }) => true,
        (Resolution::Edit(payload), Status::Resubmitted(sent)) if sent.0.is_empty() => {
            is_same_json(payload, &case.parked.payload)
        }
        (Resolution::Edit(payload), Status::Resubmitted(sent)) => is_same_json(payload, sent),
        (Resolution::RecordOutcome(outcome), Status::Recorded(recorded)) => outcome == recorded,
        (Resolution::Discard, Status::Discarded) => true,
        _ => false,
    }
}

fn resubmit(case: Case, payload: Payload, facts: &Facts) -> Decision<DeadLetter> {
    let repaired = build_repaired(&case, payload.clone(), None);
    close_case(case, Status::Resubmitted(payload), facts).announce(repaired)
}

fn discard(case: Case, facts: &Facts) -> Decision<DeadLetter> {
    let discarded = MessageDiscarded {
        id: case.parked.id,
        attempt: case.parked.attempt,
        service: case.parked.service.clone(),
        key: case.parked.key.clone(),
    };
    close_case(case, Status::Discarded, facts).announce(discarded)
}

fn close_case(case: Case, status: Status, facts: &Facts) -> Decision<DeadLetter> {
    Decision::to(DeadLetter(Some(Case {
        status,
        resolved_at: Some(facts.now),
        ..case
    })))
}

fn build_repaired(case: &Case, payload: Payload, outcome: Option<CallOutcome>) -> MessageRepaired {
    MessageRepaired {
        id: case.parked.id,
        attempt: case.parked.attempt,
        service: case.parked.service.clone(),
        topic: case.parked.topic.clone(),
        key: case.parked.key.clone(),
        payload,
        outcome,
    }
}

/// Ignores whitespace and the order of fields.
fn is_same_json(left: &Payload, right: &Payload) -> bool {
    let parse = |payload: &Payload| json::parse::<Value>(&payload.0).ok();
    left == right || parse(left).is_some_and(|left| Some(left) == parse(right))
}
