//! The topics that each service consumes and publishes. The console depends on no service's crate.

use serde::Deserialize;
use std::sync::LazyLock;

pub static SERVICES: LazyLock<Vec<ServiceEntry>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../contracts/services.json"))
        .expect("a test generates services.json")
});

#[derive(Deserialize)]
pub struct ServiceEntry {
    pub name: String,
    pub port: u16,
    pub reacts_to: Vec<String>,
    pub replicates: Vec<String>,
    pub announces: Vec<String>,
    /// Includes the dead-letter topics, as does `produces`.
    pub consumes: Vec<String>,
    pub produces: Vec<String>,
}

/// All services but the console, which consumes nearly every topic and would clutter its own diagrams.
pub fn list_displayed_services() -> impl Iterator<Item = &'static ServiceEntry> {
    SERVICES.iter().filter(|service| service.name != "console")
}

/// The names of the services whose list of `topics` contains `topic`.
pub fn find_services(topic: &str, topics: fn(&ServiceEntry) -> &Vec<String>) -> Vec<&'static str> {
    list_displayed_services()
        .filter(|service| topics(service).iter().any(|name| name == topic))
        .map(|service| service.name.as_str())
        .collect()
}

pub fn consumes_any_topic(service: &str) -> bool {
    SERVICES
        .iter()
        .any(|entry| entry.name == service && !entry.consumes.is_empty())
}
