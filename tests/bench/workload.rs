//! What all systems in the benchmark have in common.

use quadrille::topology::Addresses;

pub const ADDRESSES: Addresses = Addresses {
    offset: 16_000,
    in_compose: false,
    monolith: None,
};

/// The services that the baseline also has. Customer runs too, as the source of their replicas.
pub const COMPARED_SERVICES: [&str; 3] = ["order-placement", "payment", "inventory"];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Workload {
    Throughput,
    Latency,
}

impl Workload {
    /// The arguments of `quadrille load`. The long warm-ups are for the JVM.
    pub fn load_arguments(self) -> &'static str {
        match self {
            Self::Throughput => "load --json --seconds=20 --rate=0 --connections=4000 --warmup=60",
            Self::Latency => "load --json --seconds=20 --rate=200 --connections=400 --warmup=75",
        }
    }
}
