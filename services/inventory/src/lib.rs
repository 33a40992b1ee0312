//! Owns the products and their stock.

mod api;
pub mod catalog;
pub mod product;
pub mod reservation;

use catalog::Catalog;
use chassis::Service;
use contracts::*;
use reservation::{Input, Reservation};

pub fn service() -> Service<Reservation> {
    Service::new("inventory", 8403)
        .reacts_to(Input::OrderCreated)
        .reacts_to(|order: OrderCancelled| Input::OrderCancelled(order.order_id))
        .state::<Catalog>()
        .announces::<InventoryReserved>()
        .announces::<InventoryRejected>()
        .announces::<InventoryReleased>()
        .announces::<InventoryUpdated>()
        .announces::<ProductListed>()
        .metric_prefix(METRIC_PREFIX)
        .serves(|inventory| Ok(api::build_routes(inventory.for_state())))
}

#[cfg(test)]
mod tests;
