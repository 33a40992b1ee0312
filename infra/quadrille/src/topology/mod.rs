//! The components of the system, their ports and their environment variables, each defined once.
//!
//! The native runtime and the monolith use these definitions directly. The layout test checks `docker-compose.yml`
//! against them.

mod addresses;
mod components;
mod environment;
mod services;

pub use addresses::{Addresses, MonolithInfo};
pub use components::{
    BRIDGE, GATEWAY, INFRASTRUCTURE, MAX_INSTANCES, MONOLITH, OTLP_PORT, Process, SMTP_PORT,
    list_infrastructure,
};
pub use environment::{Environment, POSTGRES_ARGUMENTS, build_environment};
pub use services::{
    SERVICES, find_service, list_services, list_services_with_databases, run_service,
    select_services,
};

/// The services in the order flow.
pub const ORDER_FLOW_SERVICES: [&str; 6] = [
    "order-placement",
    "payment",
    "inventory",
    "notification",
    "customer",
    "shipping",
];
