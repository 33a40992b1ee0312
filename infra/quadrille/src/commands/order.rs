//! `quadrille order`.

use super::{
    context::Context,
    watch::{poll_events, print_events},
};
use crate::{
    client::{Client, send_checked},
    log::{Reader, StartPosition},
    samples,
    topology::Addresses,
};
use anyhow::ensure;
use chassis::Trace;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const SETTLE_TIMEOUT: Duration = Duration::from_secs(180);
/// A choreography has no final event, so the command ends when the order has settled and no event came for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// The same before payment has published an event, because a slow charge may still be in flight.
const IDLE_TIMEOUT_BEFORE_PAYMENT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Options {
    /// The customer: sample-ok, -declined, -slow, -flaky, -lost-reply, -refund-fails, -bounce or -nowhere
    #[arg(long, default_value = "sample-ok")]
    customer: String,
    /// The book: emma, moby-dick, middlemarch, last-copy or sold-out
    #[arg(long, default_value = "emma")]
    sku: String,
    /// The number of copies
    #[arg(long, default_value_t = 1)]
    quantity: u64,
    /// Cancel as soon as the books are reserved; with sample-slow, that is during the charge
    #[arg(long)]
    cancel: bool,
}

#[derive(Deserialize)]
struct OrderResponse {
    id: String,
    status: String,
    reason: Option<String>,
    trace_id: Option<String>,
    #[serde(default)]
    waiting_for: Value,
}

pub async fn run(context: &Context, options: Options) -> anyhow::Result<()> {
    let Options {
        customer,
        sku,
        quantity,
        cancel,
    } = options;
    let client = &context.client;
    let mut reader = Reader::open_all_topics(client.addresses, StartPosition::Now)?;
    let request = client
        .request(Method::POST, "order-placement", "/orders")
        .header("traceparent", Trace::random(true).to_string())
        .json(&samples::build_order(&customer, &sku, quantity));
    let order: OrderResponse = serde_json::from_value(send_checked(request).await?)?;
    println!(
        "Placed order {}: {quantity} × {sku} for {customer}\n",
        order.id
    );

    let order = follow_order(client, &mut reader, order, cancel).await?;
    print_summary(client.addresses, &order);
    Ok(())
}

/// Prints the events of `order` until it has settled, and returns its final state.
async fn follow_order(
    client: &Client,
    reader: &mut Reader,
    mut order: OrderResponse,
    mut should_cancel: bool,
) -> anyhow::Result<OrderResponse> {
    let path = format!("/orders/{}", order.id);
    let started_at = Instant::now();
    let mut last_event_at = started_at;
    let mut idle_timeout = IDLE_TIMEOUT_BEFORE_PAYMENT;
    while order.status == "pending" || last_event_at.elapsed() < idle_timeout {
        let events = poll_events(reader, Some(&order.id));
        let has_topic = |prefix| events.iter().any(|event| event.topic.starts_with(prefix));
        if should_cancel && has_topic("inventory-") {
            should_cancel = false;
            let cancel_path = format!("{path}/cancel");
            if let Err(error) = client
                .post("order-placement", &cancel_path, json!({}))
                .await
            {
                println!("Too late to cancel: {error}");
            }
        }
        if has_topic("payment-") {
            idle_timeout = IDLE_TIMEOUT;
        }
        if !events.is_empty() {
            order = serde_json::from_value(client.get("order-placement", &path).await?)?;
            last_event_at = Instant::now();
        }
        print_events(events);
        ensure!(
            started_at.elapsed() < SETTLE_TIMEOUT,
            "after {SETTLE_TIMEOUT:?}, the order is still waiting for {}",
            order.waiting_for
        );
    }
    Ok(order)
}

fn print_summary(addresses: Addresses, order: &OrderResponse) {
    match &order.reason {
        Some(reason) => println!("\nThe order is {}: {reason}.", order.status),
        None => println!("\nThe order is {}.", order.status),
    }
    let search_path = format!("/search?q={}", order.id);
    println!("Emails  {}", addresses.link("mailpit", &search_path));
    if let Some(trace_id) = &order.trace_id
        && addresses.monolith.is_none_or(|info| info.traces)
    {
        println!(
            "Trace   {}",
            addresses.link("jaeger", &format!("/trace/{trace_id}"))
        );
    }
}
