//! Readiness probes. Each uses the component's own protocol, so it works on every runtime.

use crate::{
    client::{Client, send_checked},
    topology::{Addresses, Process, SERVICES},
};
use anyhow::{Context, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use std::time::Duration;
use tokio_postgres::NoTls;

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const METADATA_TIMEOUT: Duration = Duration::from_millis(500);
/// The SQLSTATE class "operator intervention", which includes "the database system is starting up".
const OPERATOR_INTERVENTION_CLASS: &str = "57";

/// Succeeds if `process` is ready, and fails with the reason otherwise.
pub async fn check_readiness(client: &Client, process: Process) -> anyhow::Result<()> {
    let probe = async {
        match process.component {
            "kafka" => probe_kafka(client.addresses).await,
            "postgres" => probe_postgres(client.addresses).await,
            "registry" => probe_http(client, process, "/health/ready").await,
            "jaeger" => probe_http(client, process, "/api/services").await,
            _ => probe_http(client, process, "/readyz").await,
        }
    };
    tokio::time::timeout(PROBE_TIMEOUT, probe)
        .await
        .with_context(|| format!("no response within {PROBE_TIMEOUT:?}"))?
}

async fn probe_kafka(addresses: Addresses) -> anyhow::Result<()> {
    let consumer: BaseConsumer = addresses.kafka_cluster().build_config(&[]).create()?;
    let count_brokers = move || {
        let metadata = consumer.fetch_metadata(None, METADATA_TIMEOUT)?;
        anyhow::Ok(metadata.brokers().len())
    };
    let broker_count = tokio::task::spawn_blocking(count_brokers).await??;
    ensure!(broker_count > 0, "no broker has registered");
    Ok(())
}

/// A rejected login counts as ready: the role may not exist yet, and only a ready server checks passwords.
async fn probe_postgres(addresses: Addresses) -> anyhow::Result<()> {
    let url = addresses.database_url(SERVICES[0].name);
    let Err(error) = tokio_postgres::connect(&url, NoTls).await else {
        return Ok(());
    };
    match error.code() {
        Some(state) if !state.code().starts_with(OPERATOR_INTERVENTION_CLASS) => Ok(()),
        _ => Err(error.into()),
    }
}

async fn probe_http(client: &Client, process: Process, path: &str) -> anyhow::Result<()> {
    let url = format!("http://{}{path}", client.addresses.authority(process));
    send_checked(client.http.get(url)).await?;
    Ok(())
}
