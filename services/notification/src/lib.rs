//! Emails customers about their orders.

pub mod email;
mod smtp;
mod templates;

use chassis::Service;
use contracts::{EmailBounced, EmailSent, METRIC_PREFIX};
use email::{Contact, Input, Mailing};

pub use smtp::message_id;

pub fn service() -> Service<Mailing> {
    Service::new("notification", 8405)
        .reacts_to(Input::Confirmed)
        .reacts_to(Input::Cancelled)
        .reacts_to(Input::Refunded)
        .reacts_to(Input::Shipped)
        .replicates::<Contact>()
        .announces::<EmailSent>()
        .announces::<EmailBounced>()
        .calls::<smtp::Smtp>()
        .metric_prefix(METRIC_PREFIX)
}

#[cfg(test)]
mod tests;
