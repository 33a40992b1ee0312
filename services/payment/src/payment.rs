//! An order is charged at most once, and a cancelled order costs nothing in the end.

use crate::{
    card::Card,
    charge::{ChargeDetails, ChargeId},
};
use chassis::{Counter, Decision, Facts, Halt, Replica, Rules};
use contracts::{Money, OrderCreated, OrderId};
use serde::{Deserialize, Serialize};

pub const EXPIRED_ORDERS: Counter = Counter::new(
    "expired_orders",
    "Orders that were not charged because they had expired when they arrived",
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Payment {
    #[default]
    Unseen,
    Charging(ChargeDetails),
    /// Cancelled while the charge is pending.
    Cancelling(ChargeDetails),
    Paid(ChargeDetails, ChargeId),
    Refunding(ChargeDetails),
    Refunded,
    /// Nothing was charged, and nothing will be.
    Closed,
}

#[derive(Clone, Debug)]
pub enum Input {
    OrderCreated(OrderCreated),
    OrderCancelled,
    Approved(ChargeId),
    Declined,
    RefundApproved,
}

/// The JSON of each variant is the body of the request to the gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Call {
    Charge {
        order_id: OrderId,
        amount: Money,
        payment_method: String,
    },
    Refund {
        charge_id: ChargeId,
    },
}

impl Call {
    pub const CHARGE: &str = "charge";
    pub const REFUND: &str = "refund";
}

impl chassis::Call for Call {
    fn name(&self) -> &'static str {
        match self {
            Self::Charge { .. } => Self::CHARGE,
            Self::Refund { .. } => Self::REFUND,
        }
    }
}

impl Rules for Payment {
    type Input = Input;
    type Call = Call;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        use {Input::*, Payment::*};
        let decision = match (self, input) {
            (Unseen, OrderCreated(order)) => start_charge(order, facts)?,
            (Charging(details), Approved(id)) => {
                Decision::to(Paid(details.clone(), id.clone())).announce(details.build_applied())
            }
            (Charging(details) | Cancelling(details), Declined) => {
                Decision::to(Closed).announce(details.build_denied())
            }

            (Paid(details, id), OrderCancelled) => start_refund(details, id),
            (Refunding(details), RefundApproved) => {
                Decision::to(Refunded).announce(details.build_refunded())
            }

            // The card may already be charged, so wait for the gateway's result.
            (Charging(details), OrderCancelled) => Decision::to(Cancelling(details.clone())),
            (Cancelling(details), Approved(id)) => {
                start_refund(details, id).announce(details.build_applied())
            }

            // Topics are not ordered: this stops a late order-created from charging.
            (Unseen, OrderCancelled) => Decision::to(Closed),

            // Duplicates.
            (
                Charging(_) | Cancelling(_) | Paid(..) | Refunding(_) | Refunded | Closed,
                OrderCreated(_),
            )
            | (Cancelling(_) | Refunding(_) | Refunded | Closed, OrderCancelled)
            | (Unseen | Paid(..) | Refunding(_) | Refunded | Closed, Approved(_) | Declined)
            | (
                Unseen | Charging(_) | Cancelling(_) | Paid(..) | Refunded | Closed,
                RefundApproved,
            ) => Decision::stay(),
        };
        Ok(decision)
    }

    fn replicas(input: &Input) -> Vec<String> {
        match input {
            Input::OrderCreated(order) => vec![Card::of(&order.customer_id)],
            _ => Vec::new(),
        }
    }
}

fn start_charge(order: &OrderCreated, facts: &Facts) -> Result<Decision<Payment>, Halt> {
    if facts.now > order.expires_at {
        // Order placement has cancelled it, or is about to.
        let warning = format!(
            "order {} is not charged: it expired at {}, and this service's time is {}",
            order.order_id, order.expires_at, facts.now
        );
        return Ok(Decision::to(Payment::Closed)
            .count(EXPIRED_ORDERS)
            .warn(warning));
    }
    let details = ChargeDetails::new(order);
    let card = facts.replica::<Card>(&order.customer_id, order.customer_version)?;
    let Card(Some(payment_method)) = card.value else {
        return Ok(Decision::to(Payment::Closed).announce(details.build_denied()));
    };
    let charge = Call::Charge {
        order_id: order.order_id,
        amount: order.total,
        payment_method,
    };
    Ok(Decision::to(Payment::Charging(details)).call(charge))
}

fn start_refund(details: &ChargeDetails, charge_id: &ChargeId) -> Decision<Payment> {
    let refund = Call::Refund {
        charge_id: charge_id.clone(),
    };
    Decision::to(Payment::Refunding(details.clone())).call(refund)
}
