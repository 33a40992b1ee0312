//! Opens the databases and topics of the audited services.

use crate::{
    log::{Reader, StartPosition},
    topology::{Addresses, SERVICES},
};
use anyhow::Context;
use chassis::{
    ServiceDescriptor, StorageKind,
    store::{PostgresStore, SqliteStore, StoreReader},
};

/// The database of a service that has been started at least once.
pub struct ServiceStore {
    pub service: &'static str,
    pub store: StoreReader,
}

/// Lists the services that own state. No guarantee depends on the others, which only observe.
pub fn list_audited_services() -> impl Iterator<Item = &'static ServiceDescriptor> {
    SERVICES
        .iter()
        .filter(|service| service.storage == StorageKind::State)
}

/// Opens all topics that the audited services produce, at their start.
pub fn open_log(addresses: Addresses) -> anyhow::Result<Reader> {
    let topics: Vec<&str> = list_audited_services()
        .flat_map(ServiceDescriptor::list_produced_topics)
        .map(|topic| topic.name)
        .collect();
    Reader::open(addresses, &topics, StartPosition::Start)
}

/// Returns `None` if `service` has never been started.
pub async fn open_store(
    addresses: Addresses,
    service: &str,
) -> anyhow::Result<Option<StoreReader>> {
    if let Some(info) = addresses.monolith {
        let store = info.open_bus()?.open_store(service)?;
        return Ok(store.map(SqliteStore::into_reader));
    }
    let postgres = PostgresStore::new(&addresses.database_url(service))?;
    let is_migrated = postgres
        .is_migrated()
        .await
        .context("PostgreSQL does not respond")?;
    Ok(is_migrated.then(|| postgres.into_reader()))
}
