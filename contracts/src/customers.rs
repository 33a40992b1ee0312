//! What customer announces: the only event with personal data.

use crate::{CustomerId, Entity, event};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A customer joined, changed their details or was erased.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomerUpdated {
    pub customer_id: CustomerId,
    pub version: u64,
    /// Null once erased. It must be stated, so that a misspelt field can't erase anyone.
    #[serde(deserialize_with = "Option::deserialize")]
    pub details: Option<Details>,
}
event!(
    CustomerUpdated,
    "customer-updated",
    Compacted,
    key = customer_id,
    is_erasure = |customer| customer.details.is_none(),
);

impl Entity for CustomerUpdated {
    const NOUN: &'static str = "customer";

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    pub name: String,
    pub email: String,
    pub address: String,
    /// The card gateway's token for their card.
    pub payment_method: String,
}
