//! Stock is never negative and never lost: every copy is either available or held by one order.

use crate::product::Product;
use chassis::{Decision, Facts, Halt, NoCall, Rules};
use contracts::{
    InventoryRejected, InventoryReleased, InventoryReserved, OrderCreated, OrderId, Sku,
    StockChange,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// With this many copies or fewer, a product is running low.
const LOW_STOCK_THRESHOLD: u64 = 5;

/// What one order holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Reservation {
    #[default]
    Unseen,
    Held(BTreeMap<Sku, u64>),
    /// Holds nothing, and never will.
    Closed,
}

#[derive(Clone, Debug)]
pub enum Input {
    OrderCreated(OrderCreated),
    OrderCancelled(OrderId),
}

impl Rules for Reservation {
    type Input = Input;
    type Call = NoCall;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        use {Input::*, Reservation::*};
        match (self, input) {
            (Unseen, OrderCreated(order)) => reserve_stock(order, facts),
            (Held(quantities), OrderCancelled(order_id)) => {
                release_stock(*order_id, quantities, facts)
            }
            // Topics are not ordered: this stops a late order-created from holding stock for ever.
            (Unseen, OrderCancelled(_)) => Ok(Decision::to(Closed)),
            (Held(_) | Closed, OrderCreated(_)) => Ok(Decision::stay()),
            (Closed, OrderCancelled(_)) => Ok(Decision::stay()),
        }
    }
}

/// Reserves every line, or none.
fn reserve_stock(order: &OrderCreated, facts: &Facts) -> Result<Decision<Reservation>, Halt> {
    let order_id = order.order_id;
    let mut quantities = BTreeMap::<Sku, u64>::new();
    for line in &order.lines {
        *quantities.entry(line.sku.clone()).or_default() += line.quantity.0;
    }
    let products = facts.shared_many::<Product>(quantities.keys())?;
    let mut decision = Decision::stay().announce(InventoryReserved { order_id });
    for ((sku, quantity), product) in quantities.iter().zip(products) {
        let Some(mut product) = product.filter(|product| product.available >= *quantity) else {
            let rejected = InventoryRejected {
                order_id,
                sku: sku.clone(),
            };
            return Ok(Decision::to(Reservation::Closed).announce(rejected));
        };
        let was_low = product.available <= LOW_STOCK_THRESHOLD;
        product.set_available(product.available - quantity);
        if product.available == 0 {
            decision = decision.announce(product.build_update(StockChange::RanOut));
        } else if product.available <= LOW_STOCK_THRESHOLD && !was_low {
            decision = decision.announce(product.build_update(StockChange::RanLow));
        }
        decision = decision.share(sku, product);
    }
    decision.state = Some(Reservation::Held(quantities));
    Ok(decision)
}

fn release_stock(
    order_id: OrderId,
    quantities: &BTreeMap<Sku, u64>,
    facts: &Facts,
) -> Result<Decision<Reservation>, Halt> {
    let products = facts.shared_many::<Product>(quantities.keys())?;
    let mut decision = Decision::to(Reservation::Closed).announce(InventoryReleased { order_id });
    for ((sku, quantity), product) in quantities.iter().zip(products) {
        let Some(mut product) = product else {
            return Err(Halt::NotFound(format!("there is no product {sku}")));
        };
        product.set_available(product.available + quantity);
        decision = decision.share(sku, product);
    }
    Ok(decision)
}
