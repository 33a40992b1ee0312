//! Two indexes over the cases, in shared rows. They change in the same transaction as a case, so totals are exact.

use crate::{
    case::{Case, Status},
    error_kind::classify_error,
};
use chassis::{Decision, Facts, Halt, Rules, SharedRow};
use contracts::Resolutions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The waiting dead letters with one service, topic and kind of error.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub id: String,
    pub service: String,
    pub topic: String,
    /// The name of the call, if `topic` is `refused-call`.
    pub call: Option<String>,
    /// The members' `cause`, without values and positions.
    pub error_kind: String,
    pub resolutions: Resolutions,
    pub count: u64,
    /// No member has a greater id.
    pub newest: Uuid,
}

impl SharedRow for Group {
    const NAMESPACE: &'static str = "groups";
}

/// The id of a resolved dead letter, under a key that begins with the time of the resolution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry(pub Uuid);

impl SharedRow for HistoryEntry {
    const NAMESPACE: &'static str = "history";
}

/// Adds to `decision` the index changes for replacing `previous` with `next`.
pub fn update_indexes<R: Rules>(
    mut decision: Decision<R>,
    previous: Option<&Case>,
    next: &Case,
    facts: &Facts,
) -> Result<Decision<R>, Halt> {
    if let Some(previous) = previous.filter(|case| !case.group_id.is_empty()) {
        if previous.status != Status::Waiting {
            decision = decision.delete_shared::<HistoryEntry>(build_history_key(previous));
        } else if next.status == Status::Waiting && next.group_id == previous.group_id {
            return Ok(decision);
        } else {
            decision = remove_from_group(decision, previous, facts)?;
        }
    }
    if next.status == Status::Waiting {
        add_to_group(decision, next, facts)
    } else {
        Ok(decision.share(build_history_key(next), HistoryEntry(next.parked.id)))
    }
}

fn add_to_group<R: Rules>(
    decision: Decision<R>,
    case: &Case,
    facts: &Facts,
) -> Result<Decision<R>, Halt> {
    let mut group = facts.shared(&case.group_id)?.unwrap_or_else(|| Group {
        id: case.group_id.clone(),
        service: case.parked.service.clone(),
        topic: case.parked.topic.clone(),
        call: case.get_call_name(),
        error_kind: classify_error(&case.parked.cause),
        resolutions: case.get_resolutions(),
        count: 0,
        newest: Uuid::nil(),
    });
    group.count += 1;
    group.newest = group.newest.max(case.parked.id);
    Ok(decision.share(&case.group_id, group))
}

fn remove_from_group<R: Rules>(
    decision: Decision<R>,
    case: &Case,
    facts: &Facts,
) -> Result<Decision<R>, Halt> {
    Ok(match facts.shared::<Group>(&case.group_id)? {
        Some(mut group) if group.count > 1 => {
            group.count -= 1;
            decision.share(&case.group_id, group)
        }
        Some(_) | None => decision.delete_shared::<Group>(&case.group_id),
    })
}

/// Resolutions without a time sort before all others.
fn build_history_key(case: &Case) -> String {
    let milliseconds = case.resolved_at.map_or(0, |time| time.as_millisecond());
    format!("{milliseconds:015}.{}", case.parked.id)
}
