//! Every change makes a new version. So does an erasure, which a replica therefore cannot miss or undo.

use chassis::{Decision, Facts, Halt, NoCall, Rules};
use contracts::{CustomerId, CustomerUpdated, Details};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Customer {
    /// 0 if the customer never existed.
    pub version: u64,
    /// `None` after an erasure.
    pub details: Option<Details>,
}

#[derive(Clone, Debug)]
pub enum Input {
    Save(CustomerId, Details),
    Erase(CustomerId),
    /// Applies the inner input only if the customer has this version.
    IfVersion(u64, Box<Input>),
}

impl Rules for Customer {
    type Input = Input;
    type Call = NoCall;

    fn react(&self, input: &Input, _: &Facts) -> Result<Decision<Self>, Halt> {
        self.apply_input(input)
    }
}

impl Customer {
    fn apply_input(&self, input: &Input) -> Result<Decision<Self>, Halt> {
        match input {
            Input::Save(id, details) => Ok(self.update_details(id, Some(details.clone()))),
            Input::Erase(id) if self.version == 0 => {
                Err(Halt::NotFound(format!("there is no customer {id}")))
            }
            Input::Erase(id) => Ok(self.update_details(id, None)),
            Input::IfVersion(expected, input) if *expected == self.version => {
                self.apply_input(input)
            }
            Input::IfVersion(expected, _) => Err(Halt::PreconditionFailed(format!(
                "the customer has version {}, not {expected}",
                self.version
            ))),
        }
    }

    fn update_details(&self, id: &CustomerId, details: Option<Details>) -> Decision<Self> {
        if details == self.details {
            return Decision::stay();
        }
        let version = self.version + 1;
        let updated = CustomerUpdated {
            customer_id: id.clone(),
            version,
            details: details.clone(),
        };
        Decision::to(Self { version, details }).announce(updated)
    }
}
