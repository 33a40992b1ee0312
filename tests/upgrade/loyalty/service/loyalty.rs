//! Events come in any order and may come again, so the state tells a repeat from news.

use chassis::{Decision, Facts, Halt, NoCall, Replica, Rules};
use contracts::*;
use serde::{Deserialize, Serialize};

/// What is kept for one key, such as an order's id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Unseen,
    Seen,
    Awarded(u64),
}

#[derive(Clone, Debug)]
pub enum Input {
    OrderConfirmed(OrderConfirmed),
}

impl Rules for State {
    type Input = Input;
    type Call = NoCall;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        Ok(match (self, input) {
            (Self::Unseen, Input::OrderConfirmed(order)) => {
                let (order_id, points) = (order.order_id, order.total.amount / 100);
                match facts.replica(&order.customer_id, order.customer_version)?.value {
                    Member(true) => Decision::to(Self::Awarded(points)).announce(PointsAwarded { order_id, points }),
                    Member(false) => Decision::to(Self::Seen),
                }
            }
            (Self::Seen | Self::Awarded(_), Input::OrderConfirmed(_)) => Decision::stay(),
        })
    }

    fn replicas(Input::OrderConfirmed(order): &Input) -> Vec<String> {
        vec![Member::of(&order.customer_id)]
    }
}

#[derive(Serialize, Deserialize)]
pub struct Member(bool);

impl Replica for Member {
    type Of = CustomerUpdated;

    fn keep(customer: CustomerUpdated) -> Self {
        Self(customer.details.is_some())
    }
}
