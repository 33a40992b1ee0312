//! What payment stores of an order, and the events that it builds from that.

use contracts::{
    CustomerId, Money, OrderCreated, OrderId, PaymentApplied, PaymentDenied, PaymentRefunded,
};
use serde::{Deserialize, Serialize};

/// The gateway's id for a charge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChargeId(pub String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChargeDetails {
    order_id: OrderId,
    customer_id: CustomerId,
    customer_version: u64,
    amount: Money,
}

impl ChargeDetails {
    pub fn new(order: &OrderCreated) -> Self {
        Self {
            order_id: order.order_id,
            customer_id: order.customer_id.clone(),
            customer_version: order.customer_version,
            amount: order.total,
        }
    }

    pub fn build_applied(&self) -> PaymentApplied {
        PaymentApplied {
            order_id: self.order_id,
            amount: self.amount,
        }
    }

    pub fn build_denied(&self) -> PaymentDenied {
        PaymentDenied {
            order_id: self.order_id,
            customer_id: self.customer_id.clone(),
            customer_version: self.customer_version,
        }
    }

    pub fn build_refunded(&self) -> PaymentRefunded {
        PaymentRefunded {
            order_id: self.order_id,
            customer_id: self.customer_id.clone(),
            customer_version: self.customer_version,
            amount: self.amount,
        }
    }
}
