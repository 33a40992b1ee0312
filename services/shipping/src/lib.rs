//! Ships confirmed orders. It joins by listening: no other service knows that it exists.

pub mod shipment;

use chassis::Service;
use contracts::{OrderConfirmed, OrderShipped, ShipmentFailed};
use shipment::{Address, Shipment};

pub fn service() -> Service<Shipment> {
    Service::new("shipping", 8406)
        .reacts_to(|order: OrderConfirmed| order)
        .replicates::<Address>()
        .announces::<OrderShipped>()
        .announces::<ShipmentFailed>()
        .metric_prefix(contracts::METRIC_PREFIX)
}

#[cfg(test)]
mod tests;
