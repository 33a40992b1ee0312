//! Makes an order's stored state unreadable, in a way that can be undone.

use crate::{client::Client, samples, topology::Addresses};
use anyhow::{Context, ensure};
use tokio_postgres::{NoTls, types::ToSql};

const SERVICE: &str = "order-placement";
/// No JSON document begins with this.
const PREFIX: &str = "corrupt:";
// Each statement increments the version, so that the service does not use its cached copy of the row.
const ADD_PREFIX: &str =
    "UPDATE state SET state = $1::text || state, version = version + 1 WHERE key = $2";
const REMOVE_PREFIX: &str = "UPDATE state SET state = substr(state, length($1::text) + 1), version = version + 1 \
    WHERE starts_with(state, $1)";

/// Places an order whose charge is slow, corrupts its row while it is pending, and returns its id.
pub async fn corrupt_new_order(client: &Client) -> anyhow::Result<String> {
    let request = samples::build_order("sample-slow", "load-0", 1);
    let order = client.post(SERVICE, "/orders", request).await?;
    let id = order["id"].as_str().context("the order has no id")?;
    let row_count = execute_statement(client.addresses, ADD_PREFIX, &[&PREFIX, &id]).await?;
    ensure!(row_count == 1, "order {id} has no row");
    Ok(id.to_owned())
}

/// Restores every row that [`corrupt_new_order`] changed, and returns their number.
pub async fn repair_rows(addresses: Addresses) -> anyhow::Result<u64> {
    execute_statement(addresses, REMOVE_PREFIX, &[&PREFIX]).await
}

async fn execute_statement(
    addresses: Addresses,
    statement: &str,
    parameters: &[&(dyn ToSql + Sync)],
) -> anyhow::Result<u64> {
    let (client, connection) =
        tokio_postgres::connect(&addresses.database_url(SERVICE), NoTls).await?;
    tokio::spawn(connection);
    Ok(client.execute(statement, parameters).await?)
}
