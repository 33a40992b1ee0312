//! Owns the customers, and publishes them for other services to replicate. No service calls it.

mod api;
pub mod customer;

use chassis::Service;
use contracts::{CustomerUpdated, METRIC_PREFIX};

pub fn service() -> Service<customer::Customer> {
    Service::new("customer", 8402)
        .metric_prefix(METRIC_PREFIX)
        .announces::<CustomerUpdated>()
        .serves(|customers| Ok(api::build_routes(customers)))
}

#[cfg(test)]
mod tests;
