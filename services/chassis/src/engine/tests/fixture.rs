//! A service whose events say which feature of the engine to use.

use crate::{
    Announcement, Call, CallContext, CallError, CallExecutor, CallOutcome, CallPolicy, Decision,
    Entity, Facts, Halt, Replica, Rules, Service, SharedRow, Timer, event,
    testing::{Model, Outcome},
};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const SECOND: SignedDuration = SignedDuration::from_secs(1);
pub const OWNER: &str = "owner-1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Operation {
    /// Appends a value to the log, once.
    Append(u32),
    /// As `Append`, when the owner's replica has at least this version.
    AppendAtVersion(u32, u64),
    Reject(u32),
    Panic,
    SelectPool(String),
    /// Adds the version of the owner's replica to the selected pool.
    AddToPool,
    /// Sets the timer with this index to an operation at this second.
    SetTimer(usize, i64, Box<Operation>),
    ClearTimer(usize),
    /// Makes the call with this id, which holds the owner's secret.
    Send(u32),
    Delete,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OperationRequested {
    pub account: String,
    pub operation: Operation,
}
event!(
    OperationRequested,
    "operation-requested",
    History,
    key = account
);

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueAppended {
    pub account: String,
    pub value: u32,
}
event!(ValueAppended, "value-appended", History, key = account);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OwnerUpdated {
    pub owner: String,
    pub version: u64,
    pub secret: Option<String>,
}
event!(
    OwnerUpdated,
    "owner-updated",
    Compacted,
    key = owner,
    is_erasure = |owner| owner.secret.is_none()
);

impl Entity for OwnerUpdated {
    const NOUN: &'static str = "owner";

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Serialize, Deserialize)]
pub struct Secret(Option<String>);

impl Replica for Secret {
    type Of = OwnerUpdated;

    fn keep(owner: OwnerUpdated) -> Self {
        Self(owner.secret)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pool(pub u64);

impl SharedRow for Pool {
    const NAMESPACE: &'static str = "pool";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    pub id: u32,
    pub secret: Option<String>,
}

impl Call for Transfer {
    fn name(&self) -> &'static str {
        "transfer"
    }

    fn id(&self) -> String {
        format!("transfer-{}", self.id)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub log: Vec<u32>,
    pub pool: String,
    pub timers: [Option<(i64, Operation)>; 2],
}

impl Rules for Account {
    type Input = Operation;
    type Call = Transfer;

    fn react(&self, operation: &Operation, facts: &Facts) -> Result<Decision<Self>, Halt> {
        let mut next = self.clone();
        match operation {
            Operation::Append(value) if self.log.contains(value) => return Ok(Decision::stay()),
            Operation::Append(value) => {
                next.log.push(*value);
                let appended = ValueAppended {
                    account: facts.key.into(),
                    value: *value,
                };
                return Ok(Decision::to(next).announce(appended).respond(value));
            }
            Operation::AppendAtVersion(value, version) => {
                facts.replica::<Secret>(OWNER, *version)?;
                return self.react(&Operation::Append(*value), facts);
            }
            Operation::Reject(value) => return Err(Halt::invalid("value", value.to_string())),
            Operation::Panic => panic!("the rule panics"),
            Operation::AddToPool => {
                let version = facts.replica::<Secret>(OWNER, 0)?.version;
                let Pool(total) = facts.shared(&self.pool)?.unwrap_or_default();
                return Ok(Decision::stay().share(&self.pool, Pool(total + version)));
            }
            Operation::Send(id) => {
                let Secret(secret) = facts.replica(OWNER, 0)?.value;
                return Ok(Decision::stay().call(Transfer { id: *id, secret }));
            }
            Operation::Delete => return Ok(Decision::delete()),
            Operation::SelectPool(pool) => next.pool.clone_from(pool),
            Operation::SetTimer(index, second, input) => {
                next.timers[*index] = Some((*second, *input.clone()))
            }
            Operation::ClearTimer(index) => next.timers[*index] = None,
        }
        Ok(Decision::to(next))
    }

    fn timers(&self) -> Vec<Timer<Operation>> {
        let mut timers = Vec::new();
        for (name, timer) in ["first", "second"].into_iter().zip(&self.timers) {
            if let Some((second, input)) = timer {
                timers.push(Timer::new(
                    name,
                    Timestamp::constant(*second, 0),
                    input.clone(),
                ));
            }
        }
        timers
    }
}

pub struct Provider<const IS_DISCARDABLE: bool>;

#[derive(Deserialize, JsonSchema)]
pub struct NoConfig {}

impl<const IS_DISCARDABLE: bool> CallExecutor for Provider<IS_DISCARDABLE> {
    type Rules = Account;
    type Config = NoConfig;

    const POLICY: CallPolicy = CallPolicy {
        is_discardable: IS_DISCARDABLE,
        ..CallPolicy::DEFAULT
    };

    fn new(_: NoConfig) -> anyhow::Result<Self> {
        Ok(Self)
    }

    async fn call(&self, transfer: Transfer, _: CallContext<'_>) -> Result<Operation, CallError> {
        Ok(Operation::Append(transfer.id))
    }

    fn convert_outcome(_: &str, outcome: &CallOutcome) -> Result<Option<Operation>, String> {
        Ok(outcome.took_effect.then_some(Operation::Append(99)))
    }
}

pub fn build_service<const IS_DISCARDABLE: bool>() -> Service<Account> {
    Service::new("accounts", 1)
        .reacts_to(|event: OperationRequested| event.operation)
        .replicates::<Secret>()
        .announces::<ValueAppended>()
        .calls::<Provider<IS_DISCARDABLE>>()
}

/// A model whose replica of the owner is at version 1.
pub fn build_model() -> Model<Account> {
    let mut model = Model::new(build_service::<false>());
    model.given(&build_owner(1));
    model
}

pub fn build_owner(version: u64) -> OwnerUpdated {
    OwnerUpdated {
        owner: OWNER.into(),
        version,
        secret: Some("s3cret".into()),
    }
}

pub fn build_event(account: &str, operation: Operation) -> Announcement {
    Announcement::of(&OperationRequested {
        account: account.into(),
        operation,
    })
}

pub fn deliver(
    model: &mut Model<Account>,
    account: &str,
    operation: Operation,
) -> Outcome<Account> {
    model.deliver(&build_event(account, operation))
}

pub fn get_log(model: &Model<Account>, account: &str) -> Vec<u32> {
    model.get_state::<Account>(account).log
}
