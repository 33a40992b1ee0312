//! Subscription billing. It charges each subscription once a period, and totals each account's invoices by month.

mod account;
mod api;
mod events;
mod provider;
mod subscription;
#[cfg(test)]
mod tests;

use account::Account;
use chassis::Service;
use events::{InvoicePaid, RenewalAnnounced};
use subscription::{BillingConfig, Subscription};

fn build_service() -> Service<Subscription> {
    let invoices = chassis::Subscription::<InvoicePaid, Account>::new(|invoice| invoice);
    Service::new("billing", 8500)
        .config::<BillingConfig>()
        .subscribes(invoices.keyed_by(|invoice| invoice.account_id.clone()))
        .announces::<InvoicePaid>()
        .announces::<RenewalAnnounced>()
        .calls::<provider::Provider>()
        .serves(|handle| Ok(api::build_routes(handle)))
}

fn main() -> std::process::ExitCode {
    chassis::main(build_service())
}
