//! What order-placement announces.

use crate::{CustomerId, Money, OrderId, Quantity, Sku, event};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

pub const MAX_LINES: usize = 100;

/// A customer placed an order, at the prices of that moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OrderCreated {
    pub order_id: OrderId,
    pub customer_id: CustomerId,
    /// Listeners act on a replica of the customer that is at least this new.
    pub customer_version: u64,
    #[serde(deserialize_with = "deserialize_lines")]
    #[schemars(length(min = 1, max = MAX_LINES))]
    pub lines: Vec<Line>,
    pub total: Money,
    /// No new charge is decided on after this time.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}
event!(OrderCreated, "order-created", History, key = order_id);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub sku: Sku,
    pub quantity: Quantity,
    pub unit_price: Money,
}

/// Reads a list of 1 to [`MAX_LINES`] lines.
pub fn deserialize_lines<'de, D: Deserializer<'de>, L: Deserialize<'de>>(
    input: D,
) -> Result<Vec<L>, D::Error> {
    let lines = Vec::deserialize(input)?;
    match lines.len() {
        1..=MAX_LINES => Ok(lines),
        count => Err(de::Error::custom(format!(
            "must have 1 to {MAX_LINES} lines, but has {count}"
        ))),
    }
}

/// The order is paid for and its books are reserved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OrderConfirmed {
    pub order_id: OrderId,
    pub customer_id: CustomerId,
    pub customer_version: u64,
    pub total: Money,
}
event!(OrderConfirmed, "order-confirmed", History, key = order_id);

/// The order will not go ahead. Each listener undoes its own part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OrderCancelled {
    pub order_id: OrderId,
    pub customer_id: CustomerId,
    pub customer_version: u64,
    pub total: Money,
    pub reason: Reason,
}
event!(OrderCancelled, "order-cancelled", History, key = order_id);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    PaymentDenied,
    OutOfStock,
    CustomerRequest,
    TimedOut,
    Undeliverable,
}
