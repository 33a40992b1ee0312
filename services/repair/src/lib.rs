//! The dead letter queue's service. It corrects messages that have only one possible meaning, and keeps the rest for an operator.

mod api;
mod backfill;
mod case;
mod error_kind;
mod indexes;
mod mend;
mod responses;
pub mod rules;

use chassis::Service;
use contracts::{METRIC_PREFIX, MessageDiscarded, MessageRepaired};
use rules::{DeadLetter, Input};

pub fn service() -> Service<DeadLetter> {
    Service::new("repair", 8408)
        .metric_prefix(METRIC_PREFIX)
        .reacts_to(Input::Parked)
        .announces::<MessageRepaired>()
        .announces::<MessageDiscarded>()
        .serves(|repair| {
            tokio::spawn(backfill::index_old_cases(repair.clone()));
            Ok(api::build_routes(repair))
        })
}

#[cfg(test)]
mod tests;
