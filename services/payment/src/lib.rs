//! Charges for new orders, and refunds cancelled ones.

mod card;
pub mod charge;
mod gateway;
pub mod payment;

use card::Card;
use chassis::Service;
use contracts::*;
use payment::{EXPIRED_ORDERS, Input, Payment};

pub fn service() -> Service<Payment> {
    Service::new("payment", 8404)
        .reacts_to(Input::OrderCreated)
        .reacts_to(|_: OrderCancelled| Input::OrderCancelled)
        .replicates::<Card>()
        .announces::<PaymentApplied>()
        .announces::<PaymentDenied>()
        .announces::<PaymentRefunded>()
        .calls::<gateway::Gateway>()
        .counts(EXPIRED_ORDERS)
        .metric_prefix(METRIC_PREFIX)
}

#[cfg(test)]
mod tests;
