//! Takes orders, and owns their status. It sends no commands and doesn't know who listens.

mod api;
pub mod order;
pub mod pricing;
mod replicas;
mod search;

use chassis::Service;
use contracts::*;
use order::{Input, Placement};
use replicas::{Buyer, Price};

pub fn service() -> Service<Placement> {
    Service::new("order-placement", 8401)
        .reacts_to(|_: PaymentApplied| Input::Paid)
        .reacts_to(|_: PaymentDenied| Input::Failed(Reason::PaymentDenied))
        .reacts_to(|_: InventoryReserved| Input::Reserved)
        .reacts_to(|_: InventoryRejected| Input::Failed(Reason::OutOfStock))
        .reacts_to(|_: OrderShipped| Input::Shipped)
        .reacts_to(|_: ShipmentFailed| Input::Failed(Reason::Undeliverable))
        .replicates::<Buyer>()
        .replicates::<Price>()
        .announces::<OrderCreated>()
        .announces::<OrderConfirmed>()
        .announces::<OrderCancelled>()
        .metric_prefix(METRIC_PREFIX)
        .config::<api::OrderConfig>()
        .serves(api::build_routes)
}

#[cfg(test)]
mod tests;
