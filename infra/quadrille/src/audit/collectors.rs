//! Reads the topics, the gateway's ledger, the mail server and the services' databases, a page at a time.

use super::{
    evidence::{AccessAttempt, Evidence},
    sources::{ServiceStore, open_log},
};
use crate::{
    client::Client,
    topology::{Addresses, GATEWAY},
};
use anyhow::Context;
use chassis::{
    Rules, SharedRow,
    store::{ListQuery, Page, StoreError, StoreReader},
};
use contracts::{CustomerUpdated, OrderId, ProductListed, Sku};
use customer::customer::Customer;
use futures_util::TryStreamExt;
use inventory::product::Product;
use order_placement::order::Placement;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use std::path::Path;
use tokio::{io::AsyncBufReadExt, task::spawn_blocking};
use tokio_postgres::{NoTls, error::SqlState};
use tokio_util::io::StreamReader;

const DATABASE_PAGE_ROWS: usize = 5000;
const DATABASE_PAGE_BYTES: usize = 10_000_000;
/// Mailpit scans all earlier pages for each request, so its pages are large.
const MAILPIT_PAGE_SIZE: usize = 50_000;

pub async fn collect_evidence(
    client: &Client,
    stores: &[ServiceStore],
) -> anyhow::Result<Evidence> {
    let addresses = client.addresses;
    let mut evidence = spawn_blocking(move || collect_events(addresses)).await??;
    evidence.services = stores.iter().map(|store| store.service).collect();
    collect_ledger(client, &mut evidence)
        .await
        .context("the gateway does not respond")?;
    match addresses.monolith {
        Some(info) if !info.smtp => collect_email_files(&info.email_directory(), &mut evidence)?,
        _ => collect_mailpit_emails(client, &mut evidence)
            .await
            .context("Mailpit does not respond")?,
    }
    for ServiceStore { service, store } in stores {
        collect_database(service, store, &mut evidence)
            .await
            .with_context(|| format!("cannot read the database of {service}"))?;
    }
    // The modules of a monolith have no database roles.
    if addresses.monolith.is_none() {
        collect_access_attempts(addresses, &mut evidence).await?;
    }
    Ok(evidence)
}

fn collect_events(addresses: Addresses) -> anyhow::Result<Evidence> {
    let mut evidence = Evidence::default();
    open_log(addresses)?.read_history(|message| evidence.record_event(message))?;
    Ok(evidence)
}

async fn collect_ledger(client: &Client, evidence: &mut Evidence) -> anyhow::Result<()> {
    let response = client
        .request(Method::GET, GATEWAY, "/ledger")
        .send()
        .await?;
    let body = response.error_for_status()?.bytes_stream();
    let mut lines = StreamReader::new(body.map_err(std::io::Error::other)).lines();
    while let Some(line) = lines.next_line().await? {
        let entry: gateway::Entry = serde_json::from_str(&line)?;
        // Other clients of the gateway may use any string as an order id.
        if let Ok(id) = entry.order_id.parse() {
            evidence.record_transfer(OrderId(id), entry.kind, entry.amount);
        }
    }
    Ok(())
}

fn collect_email_files(directory: &Path, evidence: &mut Evidence) -> anyhow::Result<()> {
    for file in std::fs::read_dir(directory)? {
        if let Some(message_id) = file?.file_name().to_string_lossy().strip_suffix(".eml") {
            evidence.record_email(message_id);
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct MailpitPage {
    messages: Vec<MailpitMessage>,
}

#[derive(Deserialize)]
struct MailpitMessage {
    #[serde(rename = "MessageID")]
    message_id: String,
}

async fn collect_mailpit_emails(client: &Client, evidence: &mut Evidence) -> anyhow::Result<()> {
    for start in (0..).step_by(MAILPIT_PAGE_SIZE) {
        let path = format!("/api/v1/messages?start={start}&limit={MAILPIT_PAGE_SIZE}");
        let response = client.request(Method::GET, "mailpit", &path).send().await?;
        let page: MailpitPage = response.error_for_status()?.json().await?;
        for message in &page.messages {
            evidence.record_email(&message.message_id);
        }
        if page.messages.len() < MAILPIT_PAGE_SIZE {
            break;
        }
    }
    Ok(())
}

/// Tries to connect to each service's database with the role of each other service.
async fn collect_access_attempts(
    addresses: Addresses,
    evidence: &mut Evidence,
) -> anyhow::Result<()> {
    for &role in &evidence.services {
        for &database in evidence.services.iter().filter(|service| **service != role) {
            let mut config: tokio_postgres::Config = addresses.database_url(role).parse()?;
            let connected = match config.dbname(database).connect(NoTls).await {
                Ok(_) => true,
                Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => false,
                Err(error) => return Err(error.into()),
            };
            evidence.access_attempts.push(AccessAttempt {
                role,
                database,
                connected,
            });
        }
    }
    Ok(())
}

/// Records the states, replicas and failure counts of `service`. Order-placement must be collected before inventory.
pub async fn collect_database(
    service: &'static str,
    store: &StoreReader,
    evidence: &mut Evidence,
) -> anyhow::Result<()> {
    match service {
        "order-placement" => {
            scan_orders(store, |id, Placement(order)| {
                evidence.order(id).status = order.map(|order| order.status);
            })
            .await?;
        }
        "payment" => {
            scan_orders(store, |id, payment| evidence.record_payment(id, &payment)).await?
        }
        "customer" => {
            scan_states(store, |id, customer: Customer| {
                evidence.entity::<CustomerUpdated>(id).owner = customer.version;
            })
            .await?;
        }
        "inventory" => collect_inventory(store, evidence).await?,
        _ => {}
    }
    scan_pages(
        async |query| store.list_replicas(query).await,
        |key, replica| evidence.record_replica(service, key, replica.version),
    )
    .await?;
    evidence
        .failures
        .insert(service, store.count_failures().await?);
    Ok(())
}

/// Unlike inventory's own type, this has a signed count, so that a negative one is a violation and not a parse error.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ProductRow {
    sku: Sku,
    version: u64,
    available: i64,
}

impl SharedRow for ProductRow {
    const NAMESPACE: &str = Product::NAMESPACE;
}

async fn collect_inventory(store: &StoreReader, evidence: &mut Evidence) -> anyhow::Result<()> {
    scan_orders(store, |id, reservation| {
        evidence.record_reservation(id, reservation)
    })
    .await?;
    scan_pages(
        async |query| store.list_shared(query).await,
        |_, product: ProductRow| {
            evidence.entity::<ProductListed>(product.sku.as_ref()).owner = product.version;
            evidence.stock.entry(product.sku).or_default().available = product.available;
        },
    )
    .await
}

/// Calls `on_order` with each state whose key is an order id.
async fn scan_orders<R: Rules>(
    store: &StoreReader,
    mut on_order: impl FnMut(OrderId, R),
) -> anyhow::Result<()> {
    scan_states(store, |key, state| {
        if let Ok(id) = key.parse() {
            on_order(OrderId(id), state);
        }
    })
    .await
}

async fn scan_states<R: Rules>(
    store: &StoreReader,
    on_state: impl FnMut(&str, R),
) -> anyhow::Result<()> {
    scan_pages(async |query| store.list_states(query).await, on_state).await
}

/// Calls `on_row` with every row that `read_page` lists.
async fn scan_pages<T>(
    read_page: impl AsyncFn(ListQuery<'_>) -> Result<Page<(String, T)>, StoreError>,
    mut on_row: impl FnMut(&str, T),
) -> anyhow::Result<()> {
    let mut cursor = None;
    loop {
        let query = ListQuery {
            after: cursor.as_deref(),
            max_rows: DATABASE_PAGE_ROWS,
            max_bytes: DATABASE_PAGE_BYTES,
            ..ListQuery::default()
        };
        let page = read_page(query).await?;
        for (key, row) in page.items {
            on_row(&key, row);
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(());
        }
    }
}
