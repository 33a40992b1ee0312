//! The expected outcome of each item in a fixture. `fixtures/README.md` describes the items.

use anyhow::{Context, Result, ensure};
use quadrille::{
    audit::run_audit,
    client::{send_checked, send_request},
    samples,
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;
use tests::{TestEnvironment, wait_until};

const AUDIT_TIMEOUT: Duration = Duration::from_secs(30);
const SKU: &str = "emma";
const CHARGE: &str = "charge 899";
const REFUND: &str = "refund 899";

/// The ids of the orders that both fixtures have.
#[derive(Deserialize)]
pub struct Orders {
    shipped: String,
    declined: String,
    erased_customer: String,
    parked_refund: String,
    parked_message: String,
    email_in_backoff: String,
    waiting_for_replica: String,
    charge_in_backoff: String,
    expired: String,
    pending: String,
    unpublished: String,
}

/// The ids of the orders that only the Kafka fixture has.
#[derive(Deserialize)]
pub struct ParkedCharges {
    parked_charge: String,
    parked_applied_charge: String,
}

pub async fn check_outcomes(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    tokio::try_join!(
        check_completed_orders(env, orders),
        check_unfinished_orders(env, orders),
        check_idempotency_key(env, orders),
        check_erased_customer(env),
        check_parked_message(env, &orders.parked_message),
        check_parked_refund(env, &orders.parked_refund),
        check_parked_customer_update(env),
        check_unpublished_customer(env, &orders.waiting_for_replica),
    )?;
    check_audit(env, orders).await?;
    check_ledger(env, orders).await?;
    check_emails(env, orders).await
}

pub async fn check_parked_charges(env: &TestEnvironment, orders: &ParkedCharges) -> Result<()> {
    assert!(env.read_ledger(&orders.parked_charge).await?.is_empty());
    retry_payment_call(env, &orders.parked_charge).await?;
    wait_for_status(env, &orders.parked_charge, "shipped").await?;
    assert_eq!(env.read_ledger(&orders.parked_charge).await?, [CHARGE]);

    // The gateway applied this charge before it was parked, so a retry under a new key would charge twice.
    let order_id = &orders.parked_applied_charge;
    assert_eq!(env.read_ledger(order_id).await?, [CHARGE]);
    retry_payment_call(env, order_id).await?;
    wait_for_status(env, order_id, "shipped").await?;
    assert_eq!(env.read_ledger(order_id).await?, [CHARGE]);
    Ok(())
}

async fn check_completed_orders(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    assert_eq!(env.get_order(&orders.shipped).await?["status"], "shipped");
    assert_eq!(
        env.get_order(&orders.declined).await?["reason"],
        "payment_denied"
    );
    let path = "/orders?customer_id=erased&status=shipped";
    let page = env.client.get("order-placement", path).await?;
    assert_eq!(page["items"][0]["id"], orders.erased_customer, "{page}");
    Ok(())
}

async fn check_unfinished_orders(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    wait_for_status(env, &orders.pending, "shipped").await?;
    wait_for_status(env, &orders.unpublished, "shipped").await?;
    wait_for_status(env, &orders.charge_in_backoff, "shipped").await?;
    let expired = wait_for_status(env, &orders.expired, "cancelled").await?;
    assert_eq!(expired["reason"], "timed_out");
    Ok(())
}

async fn check_idempotency_key(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    let build_request = |quantity| {
        env.build_order_request("sample-ok", SKU, quantity)
            .header("idempotency-key", "before-upgrade")
    };
    assert_eq!(send_checked(build_request(1)).await?["id"], orders.shipped);
    let (status, problem) = send_request(build_request(2)).await?;
    assert_eq!(status, 422, "the key was used with another body: {problem}");
    Ok(())
}

async fn check_erased_customer(env: &TestEnvironment) -> Result<()> {
    let request = env
        .client
        .request(Method::GET, "customer", "/customers/erased");
    assert_eq!(send_request(request).await?.0, 404);
    let (status, problem) = send_request(env.build_order_request("erased", SKU, 1)).await?;
    assert_eq!(status, 422, "{problem}");
    assert_eq!(problem["field"], "customer_id");
    Ok(())
}

/// The order's only inventory-reserved is blocked behind the parked message, so confirming it needs both.
async fn check_parked_message(env: &TestEnvironment, order_id: &str) -> Result<()> {
    assert_eq!(env.get_order(order_id).await?["status"], "pending");
    let parked = find_parked(env, "order-placement", "key", order_id).await?;
    let payload = parked["payload"].as_str().context("no payload")?;
    let body = json!({ "payload": payload.replace("order_no", "order_id") });
    resubmit(env, &parked, body).await?;
    wait_for_status(env, order_id, "shipped").await?;
    Ok(())
}

async fn check_parked_refund(env: &TestEnvironment, order_id: &str) -> Result<()> {
    assert_eq!(env.read_ledger(order_id).await?, [CHARGE]);
    retry_payment_call(env, order_id).await?;
    env.wait_for_email(order_id, "refunded").await?;
    Ok(())
}

/// The audit then verifies that no service still has it parked.
async fn check_parked_customer_update(env: &TestEnvironment) -> Result<()> {
    let details = samples::build_customer("sample-slow@example.com", "tok_slow");
    let payload = json!({ "customer_id": "sample-slow", "version": 1, "details": details });
    for service in ["order-placement", "payment", "shipping", "notification"] {
        let parked = find_parked(env, service, "topic", "customer-updated").await?;
        resubmit(env, &parked, json!({ "payload": payload })).await?;
    }
    Ok(())
}

/// The compacted event arrives, and so the order-created that waited for it is charged.
async fn check_unpublished_customer(env: &TestEnvironment, order_id: &str) -> Result<()> {
    let customer = env
        .wait_for_event("customer-updated", "unpublished")
        .await?;
    assert_eq!(customer["details"]["email"], "unpublished@example.com");
    env.wait_for_event("payment-applied", order_id).await?;
    Ok(())
}

async fn check_audit(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    let report = run_audit(&env.client, AUDIT_TIMEOUT, &[]).await?;
    ensure!(report.holds, "{report}");
    // The recording published this order's order-created directly, so order-placement has no such order.
    let is_expected = |exception: &String| exception.contains(&orders.waiting_for_replica);
    ensure!(report.exceptions.iter().all(is_expected), "{report}");
    Ok(())
}

async fn check_ledger(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    let expected_entries: [(&str, &[&str]); _] = [
        (&orders.shipped, &[CHARGE]),
        (&orders.declined, &[]),
        (&orders.erased_customer, &[CHARGE]),
        (&orders.parked_refund, &[CHARGE, REFUND]),
        (&orders.parked_message, &[CHARGE]),
        (&orders.email_in_backoff, &[CHARGE]),
        (&orders.waiting_for_replica, &[CHARGE]),
        (&orders.charge_in_backoff, &[CHARGE]),
        (&orders.expired, &[]),
        (&orders.pending, &[CHARGE]),
        (&orders.unpublished, &[CHARGE]),
    ];
    for (order_id, expected) in expected_entries {
        assert_eq!(env.read_ledger(order_id).await?, expected, "{order_id}");
    }
    Ok(())
}

/// Emails that were in backoff are sent under their released Message-ID, and sent ones are not sent again.
async fn check_emails(env: &TestEnvironment, orders: &Orders) -> Result<()> {
    for order_id in [&orders.email_in_backoff, &orders.shipped] {
        for kind in ["confirmed", "shipped"] {
            let message_id = format!("{order_id}.{kind}@quadrille.example");
            let path = format!("/api/v1/search?query=message-id:{message_id}");
            let page = env.client.get("mailpit", &path).await?;
            assert_eq!(page["messages_count"], 1, "{message_id}");
        }
    }
    Ok(())
}

async fn wait_for_status(env: &TestEnvironment, order_id: &str, status: &str) -> Result<Value> {
    wait_until(async || {
        let order = env.get_order(order_id).await?;
        ensure!(order["status"] == status, "expected {status}: {order}");
        Ok(order)
    })
    .await
}

/// Returns the message that `service` has parked and whose `field` equals `expected`.
async fn find_parked(
    env: &TestEnvironment,
    service: &str,
    field: &str,
    expected: &str,
) -> Result<Value> {
    let path = format!("/parked?service={service}&status=waiting");
    let page = env.client.get("repair", &path).await?;
    let items = page["items"].as_array().context("no items")?;
    let item = items.iter().find(|item| item[field] == expected);
    item.cloned()
        .with_context(|| format!("{service} has no parked message with {field} {expected}: {page}"))
}

async fn resubmit(env: &TestEnvironment, parked: &Value, body: Value) -> Result<()> {
    let id = parked["id"].as_str().context("no id")?;
    let path = format!("/parked/{id}/resubmit");
    env.client.post("repair", &path, body).await?;
    Ok(())
}

async fn retry_payment_call(env: &TestEnvironment, order_id: &str) -> Result<()> {
    let parked = find_parked(env, "payment", "key", order_id).await?;
    resubmit(env, &parked, json!({})).await
}
