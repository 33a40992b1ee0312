//! [`Rules`] with their types erased.

use crate::rules::{Call, Counter, Facts, Halt, Labels, Rules, SharedWrite, Timer, parse_stored};
use chassis_core::{Announcement, json};
use serde_json::value::RawValue;
use std::{
    any::{Any, TypeId, type_name},
    sync::Arc,
};

/// Takes the stored key and the JSON.
type StateParser = fn(&str, &str) -> Result<Arc<dyn AnyState>, Halt>;

/// A [`Rules::Input`] of any type.
pub(crate) type AnyInput = Box<dyn Any + Send + Sync>;

/// A state of any type.
pub(crate) trait AnyState: Any + Send + Sync {
    fn decide(&self, input: &AnyInput, facts: &Facts) -> Result<AnyDecision, Halt>;
    fn list_timers(&self) -> Vec<Timer<AnyInput>>;
    fn get_labels(&self) -> Option<Labels<'_>>;
    fn to_json(&self) -> String;
}

/// A [`Decision`](crate::Decision) of any type.
pub(crate) struct AnyDecision {
    pub state: StateChange,
    pub shared: Vec<SharedWrite>,
    pub events: Vec<Announcement>,
    pub calls: Vec<SerializedCall>,
    pub counters: Vec<Counter>,
    pub warnings: Vec<String>,
    pub result: Option<String>,
}

pub(crate) enum StateChange {
    Keep,
    /// The timers are computed with the decision, so that a panic in either is caught before any change.
    Replace(Arc<dyn AnyState>, Vec<Timer<AnyInput>>),
    Delete,
}

pub(crate) struct SerializedCall {
    pub name: &'static str,
    pub id: String,
    pub body: Arc<RawValue>,
}

/// One [`Rules`] type of a service.
pub(crate) struct StateType {
    pub type_id: TypeId,
    pub namespace: &'static str,
    pub default_state: Arc<dyn AnyState>,
    pub parse_state: StateParser,
    pub list_replicas: fn(&AnyInput) -> Vec<String>,
}

impl StateType {
    pub fn of<R: Rules>() -> Self {
        Self {
            type_id: TypeId::of::<R>(),
            namespace: R::NAMESPACE,
            default_state: Arc::new(R::default()),
            parse_state: |key, text| Ok(Arc::new(parse_stored::<R>(key, text)?)),
            list_replicas: |input| input.downcast_ref().map(R::replicas).unwrap_or_default(),
        }
    }
}

impl<R: Rules> AnyState for R {
    fn decide(&self, input: &AnyInput, facts: &Facts) -> Result<AnyDecision, Halt> {
        let Some(input) = input.downcast_ref::<R::Input>() else {
            return Err(Halt::Bug(format!(
                "the input is not for {}",
                type_name::<R>()
            )));
        };
        let decision = self.react(input, facts)?;
        let state = match decision.state {
            Some(state) => {
                let timers = state.list_timers();
                StateChange::Replace(Arc::new(state), timers)
            }
            None if decision.is_deleted => StateChange::Delete,
            None => StateChange::Keep,
        };
        Ok(AnyDecision {
            state,
            shared: decision.shared,
            events: decision.events,
            calls: decision
                .calls
                .iter()
                .map(serialize_call)
                .collect::<Result<_, _>>()?,
            counters: decision.counters,
            warnings: decision.warnings,
            result: decision.result,
        })
    }

    fn list_timers(&self) -> Vec<Timer<AnyInput>> {
        let erase_type = |timer: Timer<R::Input>| Timer {
            name: timer.name,
            due_at: timer.due_at,
            input: Box::new(timer.input) as AnyInput,
            is_deadline: timer.is_deadline,
        };
        self.timers().into_iter().map(erase_type).collect()
    }

    fn get_labels(&self) -> Option<Labels<'_>> {
        self.labels()
    }

    fn to_json(&self) -> String {
        json::to_string(self)
    }
}

/// Clones `state` as its own type.
pub(crate) fn downcast_state<R: Rules>(state: &dyn AnyState) -> R {
    let state = (state as &dyn Any).downcast_ref::<R>();
    state.expect("a namespace has one state type").clone()
}

/// Fails if the call would be read back as another, as variants of an untagged enum can be.
fn serialize_call<C: Call>(call: &C) -> Result<SerializedCall, Halt> {
    let name = call.name();
    let body = serde_json::value::to_raw_value(call)
        .map_err(|error| Halt::Bug(format!("the call {name} cannot be stored: {error}")))?;
    if parse_call::<C>(name, &body).ok().as_ref() != Some(call) {
        return Err(Halt::Bug(format!(
            "the call {name} does not read back equal from its JSON: check its serde attributes"
        )));
    }
    Ok(SerializedCall {
        name,
        id: call.id(),
        body: body.into(),
    })
}

/// Fails if `body` is read as another kind of call than the one that was stored.
pub(crate) fn parse_call<C: Call>(name: &str, body: &RawValue) -> Result<C, Halt> {
    let call: C = parse_stored(name, body.get())?;
    if call.name() != name {
        let cause = format!("the stored call {name} is read as {}", call.name());
        return Err(Halt::Unreadable(cause));
    }
    Ok(call)
}
