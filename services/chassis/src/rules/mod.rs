//! What a service's author writes: pure functions with no I/O, clock or randomness.
//!
//! The engine may run a rule several times for one input, and acts only on the committed decision.

mod decision;
mod facts;
mod halt;
mod rows;
mod timer;

pub use decision::{Counter, Decision, SharedWrite};
pub use facts::Facts;
pub(crate) use facts::{Configs, ReadLog, RowSource};
pub use halt::Halt;
pub(crate) use rows::{AnySharedRow, LoadedSharedRow, parse_stored};
pub use rows::{Replica, ReplicaRow, SharedRow, Versioned};
pub use timer::Timer;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fmt::Debug;

/// The state that a service keeps for one key, and its transitions: a state machine, or decider.
///
/// [`Default`] is the state of a key that has never been seen. The state is stored as JSON.
///
/// ```
/// use chassis::{Decision, Facts, Halt, NoCall, Rules};
///
/// #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
/// struct Seat {
///     holder: Option<String>,
/// }
///
/// impl Rules for Seat {
///     type Input = String;
///     type Call = NoCall;
///
///     fn react(&self, guest: &String, _: &Facts) -> Result<Decision<Self>, Halt> {
///         match &self.holder {
///             None => Ok(Decision::to(Self { holder: Some(guest.clone()) })),
///             Some(holder) if holder == guest => Ok(Decision::stay()),
///             Some(_) => Err(Halt::Conflict("the seat is taken".into())),
///         }
///     }
/// }
/// ```
#[doc(alias("state machine", "decider", "aggregate", "saga"))]
pub trait Rules:
    Default + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// Everything that can happen to a key: events, commands, timers and the results of calls.
    type Input: Send + Sync + 'static;
    /// The external calls that a decision can make, or [`NoCall`].
    type Call: Call;

    /// Separates this type's keys from those of the service's other state types.
    ///
    /// One type in a service may keep the default. Changing it abandons the stored states.
    const NAMESPACE: &'static str = "";

    /// Decides what `input` does to this state.
    ///
    /// Events arrive in any order and at least once, so the state must recognize a duplicate.
    ///
    /// # Errors
    ///
    /// A [`Halt`] rejects a command, and blocks or dead-letters an event or a timer.
    #[doc(alias("decide", "handle", "idempotent consumer"))]
    fn react(&self, input: &Self::Input, facts: &Facts) -> Result<Decision<Self>, Halt>;

    /// The replicas to prefetch for `input`, each named with [`Replica::of`].
    ///
    /// This is only a hint. Reading any other replica costs one more database round trip.
    fn replicas(_input: &Self::Input) -> Vec<String> {
        Vec::new()
    }

    /// The timers that are running in this state. A state that omits a timer cancels it.
    fn timers(&self) -> Vec<Timer<Self::Input>> {
        Vec::new()
    }

    /// The indexed values by which [`StoreReader::list_states`](crate::store::StoreReader::list_states) filters.
    fn labels(&self) -> Option<Labels<'_>> {
        None
    }
}

/// The two indexed values of a state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Labels<'a> {
    /// Whom the state belongs to, such as an account id. At most 200 bytes.
    pub owner: &'a str,
    /// A name for the state, such as `active`.
    pub status: &'static str,
}

/// A complete request to an external system. It is committed before it is made.
///
/// It is stored as JSON, and must read back equal: a decision with one that does not is a [`Halt::Bug`].
pub trait Call:
    Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The kind of call, such as `charge`. It appears in traces, metrics and dead letters.
    fn name(&self) -> &'static str;

    /// Identifies this call among all that its key ever makes. The idempotency key is `<key>.<id>`.
    ///
    /// The default allows one call of each name. A key that makes several must give each its own id,
    /// such as `charge-3`, or the provider takes the second for a retry of the first.
    fn id(&self) -> String {
        self.name().into()
    }
}

/// The [`Rules::Call`] of a state machine that makes no calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NoCall {}

impl Call for NoCall {
    fn name(&self) -> &'static str {
        match *self {}
    }
}
