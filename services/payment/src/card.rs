//! What payment keeps of a customer.

use chassis::Replica;
use contracts::CustomerUpdated;
use serde::{Deserialize, Serialize};

/// A customer's payment method, or `None` once they are erased.
#[derive(Serialize, Deserialize)]
pub struct Card(pub Option<String>);

impl Replica for Card {
    type Of = CustomerUpdated;

    fn keep(customer: CustomerUpdated) -> Self {
        Self(customer.details.map(|details| details.payment_method))
    }
}
