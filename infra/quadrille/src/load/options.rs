//! The parameters of a load run.

use crate::{client::Client, topology::Process};

#[derive(Clone, clap::Parser)]
#[command(args_override_self = true)]
pub struct Load {
    /// Orders per second; with 0, each client sends its next order when it receives a response
    #[arg(long, default_value_t = 100)]
    pub rate: u32,
    /// The number of clients, each with one order in flight
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    pub connections: u32,
    /// The duration of the measurement
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub seconds: u32,
    /// Seconds to run before the measurement
    #[arg(long, default_value_t = 0)]
    pub warmup: u32,
    /// The number of customers; one in twenty has a card that is declined
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub customers: u32,
    /// The number of products; a few of them are in most orders
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub products: u32,
    /// The maximum number of lines in an order
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub lines: u32,
    /// Do not wait for orders to settle
    #[arg(long)]
    pub no_wait: bool,
    /// Add unreliable cards, undeliverable addresses, a scarce book, cancellations and customer updates
    #[arg(long, visible_alias = "awkward")]
    pub edge_cases: bool,
    /// Print only the result, as JSON
    #[arg(long)]
    pub json: bool,
    /// Sends every request to this port instead. The benchmark's baseline serves all APIs on one.
    #[arg(skip)]
    pub port: Option<u16>,
}

impl Load {
    /// The `host:port` to which requests for `service` are sent.
    pub(super) fn authority(&self, client: &Client, service: &'static str) -> String {
        match self.port {
            Some(port) => format!("127.0.0.1:{port}"),
            None => client.addresses.authority(Process::first(service)),
        }
    }
}
