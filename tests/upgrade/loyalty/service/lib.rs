//! Reacts to order-confirmed.

pub mod loyalty;

use crate::loyalty::{Input, State};
use chassis::Service;

pub fn service() -> Service<State> {
    Service::new("loyalty", 8411)
        // A line for each thing that it hears, replicates or announces.
        .reacts_to(Input::OrderConfirmed)
        .replicates::<loyalty::Member>()
        .announces::<contracts::PointsAwarded>()
}

#[cfg(test)]
mod tests;
