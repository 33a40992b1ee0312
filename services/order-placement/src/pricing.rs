//! Prices come from the local replica, never from the client.

use crate::replicas::{Buyer, Price};
use chassis::{Facts, Halt};
use contracts::{CustomerId, Line, MAX_LINES, Money, OrderCreated, OrderId, Quantity, Sku};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

/// What a customer orders.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct PlaceOrderRequest {
    pub customer_id: CustomerId,
    /// Waits for the customer's details to be at least this new.
    pub customer_version: Option<u64>,
    #[serde(deserialize_with = "contracts::deserialize_lines")]
    #[schemars(length(min = 1, max = MAX_LINES))]
    pub lines: Vec<RequestedLine>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct RequestedLine {
    pub sku: Sku,
    pub quantity: Quantity,
}

/// Builds the order's event from `request` and the replicas.
pub fn price_order(
    order_id: OrderId,
    request: &PlaceOrderRequest,
    expires_at: Timestamp,
    facts: &Facts,
) -> Result<OrderCreated, Halt> {
    let customer_version = get_customer_version(request, facts)?;
    let mut lines = Vec::with_capacity(request.lines.len());
    for (index, line) in request.lines.iter().enumerate() {
        let price = facts
            .replica::<Price>(&line.sku, 0)
            .map_err(|halt| halt.with_field(format!("lines[{index}].sku")))?;
        lines.push(Line {
            sku: line.sku.clone(),
            quantity: line.quantity,
            unit_price: price.value.0,
        });
    }
    Ok(OrderCreated {
        order_id,
        customer_id: request.customer_id.clone(),
        customer_version,
        total: compute_total(&lines)?,
        lines,
        expires_at,
    })
}

fn get_customer_version(request: &PlaceOrderRequest, facts: &Facts) -> Result<u64, Halt> {
    let customer_id = &request.customer_id;
    let buyer = facts
        .replica::<Buyer>(customer_id, request.customer_version.unwrap_or(0))
        .map_err(|halt| halt.with_field("customer_id"))?;
    if buyer.value.erased {
        // The customer may have registered again, so the request waits for a newer replica.
        return Err(Halt::Behind {
            field: Some("customer_id".into()),
            cause: format!("unknown customer {customer_id}"),
        });
    }
    Ok(buyer.version)
}

fn compute_total(lines: &[Line]) -> Result<Money, Halt> {
    let Some(first) = lines.first() else {
        return Err(Halt::invalid("lines", "must not be empty"));
    };
    let currency = first.unit_price.currency;
    let mut amount: u64 = 0;
    for (index, line) in lines.iter().enumerate() {
        if line.unit_price.currency != currency {
            let cause = format!(
                "mixed currencies: {} is in {}, the order in {}",
                line.sku,
                line.unit_price.currency.code(),
                currency.code()
            );
            return Err(Halt::invalid(format!("lines[{index}].sku"), cause));
        }
        amount = amount.saturating_add(line.unit_price.amount.saturating_mul(line.quantity.0));
        if amount > Money::MAX {
            let field = format!("lines[{index}].quantity");
            return Err(Halt::invalid(field, "the order's total is too large"));
        }
    }
    Ok(Money { amount, currency })
}
