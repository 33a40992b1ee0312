//! A confirmed order is shipped once, or else is found undeliverable once.

use chassis::{Decision, Facts, Halt, NoCall, Replica, Rules};
use contracts::{CustomerUpdated, OrderConfirmed, OrderShipped, ShipmentFailed};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Shipment {
    #[default]
    Unseen,
    Shipped,
    Failed,
}

impl Rules for Shipment {
    type Input = OrderConfirmed;
    type Call = NoCall;

    fn react(&self, order: &OrderConfirmed, facts: &Facts) -> Result<Decision<Self>, Halt> {
        let OrderConfirmed {
            order_id,
            customer_id,
            customer_version,
            total,
        } = order.clone();
        Ok(match self {
            Self::Unseen
                if facts
                    .replica::<Address>(&customer_id, customer_version)?
                    .value
                    .is_reachable() =>
            {
                Decision::to(Self::Shipped).announce(OrderShipped {
                    order_id,
                    customer_id,
                    customer_version,
                    total,
                })
            }
            Self::Unseen => Decision::to(Self::Failed).announce(ShipmentFailed { order_id }),
            Self::Shipped | Self::Failed => Decision::stay(),
        })
    }

    fn replicas(order: &OrderConfirmed) -> Vec<String> {
        vec![Address::of(&order.customer_id)]
    }
}

/// All that shipping keeps of a customer, until they are erased.
#[derive(Serialize, Deserialize)]
pub struct Address(Option<String>);

impl Address {
    /// The sample carrier goes anywhere but nowhere.
    fn is_reachable(&self) -> bool {
        let Self(Some(address)) = self else {
            return false;
        };
        !address
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word.eq_ignore_ascii_case("nowhere"))
    }
}

impl Replica for Address {
    type Of = CustomerUpdated;

    fn keep(customer: CustomerUpdated) -> Self {
        Self(customer.details.map(|details| details.address))
    }
}
