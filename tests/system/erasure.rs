//! An erasure reaches every copy of a customer's data, also in unfinished and parked work.

use crate::{
    gateway_proxy::{Behaviour, GatewayProxy},
    repair::wait_for_parked,
};
use anyhow::{Result, ensure};
use contracts::{Event, MessageParked};
use quadrille::{
    client::send_checked,
    log::{Reader, StartPosition},
    runtime::Action,
    topology::{Process, list_services, list_services_with_databases},
};
use reqwest::Method;
use serde_json::json;
use tests::{TestEnvironment, ensure_that, wait_until};

/// Every personal field of the customer contains it, and nothing else does.
const MARKER: &str = "personal-marker";

pub async fn no_copy_remains_of_a_customer_with_unfinished_work(
    env: &TestEnvironment,
) -> Result<()> {
    let customer = env.generate_id("c");
    let order_id = create_unfinished_work(env, &customer).await?;
    for service in list_services_with_databases() {
        env.run_sql(service, "ANALYZE").await?;
    }
    let copies = find_copies(env).await?;
    for expected in [
        "payment.state",
        "notification.state",
        "the topic customer-updated",
    ] {
        ensure!(
            copies.iter().any(|copy| copy == expected),
            "the search misses {expected}: {copies:?}"
        );
    }

    let path = format!("/customers/{customer}");
    send_checked(env.client.request(Method::DELETE, "customer", &path)).await?;
    wait_until(async || {
        let copies = find_copies(env).await?;
        ensure_that(copies.is_empty(), &format!("copies remain in {copies:?}"))
    })
    .await?;

    env.start_component("mailpit").await?;
    env.wait_for_quiescence().await?;
    let path = format!("/api/v1/search?query={order_id}");
    assert_eq!(env.client.get("mailpit", &path).await?["messages_count"], 0);
    Ok(())
}

/// Leaves `customer` with a parked charge, a pending email and a parked customer-updated. Returns the order's id.
async fn create_unfinished_work(env: &TestEnvironment, customer: &str) -> Result<String> {
    GatewayProxy::install(env, "/charges", Behaviour::Reject).await?;
    env.apply_action(Action::Kill, "mailpit")?;
    let details = json!({
        "name": format!("Name {MARKER}"),
        "email": format!("{MARKER}@example.com"),
        "address": format!("1 {MARKER} Street"),
        "payment_method": format!("tok_{MARKER}"),
    });
    env.save_customer(customer, details.clone()).await?;
    let order_id = env.place_order(customer, "emma").await?;
    wait_for_parked(env, "payment", &order_id, 1, "waiting").await?;

    let path = format!("/orders/{order_id}/cancel");
    env.client.post("order-placement", &path, json!({})).await?;
    wait_until(async || {
        let count = env.get_metric("notification", "retrying_calls").await?;
        ensure_that(count > 0.0, "no email is being retried")
    })
    .await?;

    // The parser's error for a string in place of an object quotes that string.
    let malformed =
        json!({ "customer_id": customer, "version": 2, "details": details.to_string() });
    let parked_count = count_parked_updates(env).await?;
    env.publish_event("customer-updated", customer, &malformed)?;
    wait_until(async || {
        ensure_that(
            count_parked_updates(env).await? > parked_count,
            "it is not parked",
        )
    })
    .await?;
    Ok(order_id)
}

async fn count_parked_updates(env: &TestEnvironment) -> Result<usize> {
    let page = env.client.get("repair", "/parked?service=shipping").await?;
    let items = page["items"].as_array().unwrap().iter();
    Ok(items
        .filter(|item| item["topic"] == "customer-updated")
        .count())
}

/// Returns the name of every table, topic, log and response that contains [`MARKER`].
async fn find_copies(env: &TestEnvironment) -> Result<Vec<String>> {
    let mut copies = search_topics(env)?;
    for service in list_services_with_databases() {
        copies.extend(search_database(env, service).await?);
    }
    for service in list_services() {
        let mut is_found = false;
        let runtime = &env.deployment.runtime;
        runtime.read_logs(Process::first(service), &mut |line| {
            is_found |= line.contains(MARKER)
        })?;
        if is_found {
            copies.push(format!("the log of {service}"));
        }
    }
    if env
        .client
        .get("repair", "/parked")
        .await?
        .to_string()
        .contains(MARKER)
    {
        copies.push("GET /parked".into());
    }
    Ok(copies)
}

async fn search_database(env: &TestEnvironment, service: &str) -> Result<Vec<String>> {
    // `query_to_xml` runs a query for each table. A row's text has its `bytea` columns in hexadecimal.
    let query = format!(
        "SELECT name FROM (SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' UNION SELECT 'pg_stats') AS tables (name)
        WHERE query_to_xml(format('SELECT whole::text FROM %I AS whole', name), false, false, '')::text
            ~ ('{MARKER}|' || encode('{MARKER}', 'hex'))"
    );
    let rows = env.run_sql(service, &query).await?;
    Ok(rows
        .iter()
        .map(|row| format!("{service}.{}", row.get::<_, &str>(0)))
        .collect())
}

fn search_topics(env: &TestEnvironment) -> Result<Vec<String>> {
    let mut copies = Vec::new();
    Reader::open_all_topics(env.addresses, StartPosition::Start)?.read_history(|message| {
        let mut text = format!(
            "{} {:?}",
            String::from_utf8_lossy(&message.value),
            message.metadata
        );
        if message.topic == MessageParked::TOPIC
            && let Ok(parked) = chassis::json::parse::<MessageParked>(&message.value)
        {
            text += &String::from_utf8_lossy(&parked.payload.0);
        }
        if text.contains(MARKER) {
            copies.push(format!("the topic {}", message.topic));
        }
    })?;
    Ok(copies)
}
