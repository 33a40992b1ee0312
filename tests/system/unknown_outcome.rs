//! The gateway applies a call, its response is lost, and the retry is rejected. No resolution may lose or duplicate money.

use crate::{
    gateway_proxy::{Behaviour, GatewayProxy},
    repair::{resolve_parked, wait_for_parked},
};
use anyhow::{Context, Result};
use quadrille::samples;
use reqwest::Method;
use serde_json::{Value, json};
use tests::TestEnvironment;

const CHARGE: &str = "charge 899";
const REFUND: &str = "refund 899";

pub async fn a_resubmitted_charge_keeps_its_idempotency_key(env: &TestEnvironment) -> Result<()> {
    let proxy = GatewayProxy::install(env, "/charges", Behaviour::LoseResponseThenReject).await?;
    let order_id = env.place_order("sample-ok", "emma").await?;
    let parked = wait_for_parked(env, "payment", &order_id, 1, "waiting").await?;
    assert_eq!(env.read_ledger(&order_id).await?, [CHARGE]);

    proxy.set_behaviour(Behaviour::Forward);
    assert_eq!(
        resolve_parked(env, &parked, "resubmit", json!({})).await?,
        202
    );
    assert_eq!(env.wait_for_outcome(&order_id).await?, "confirmed");
    assert_eq!(env.read_ledger(&order_id).await?, [CHARGE]);
    Ok(())
}

pub async fn a_resubmitted_refund_keeps_its_idempotency_key(env: &TestEnvironment) -> Result<()> {
    let proxy = GatewayProxy::install(env, "/refunds", Behaviour::LoseResponseThenReject).await?;
    let customer = env.generate_id("c");
    let mut details = samples::build_customer("undeliverable@example.com", "tok_ok");
    details["address"] = samples::NOWHERE.into();
    env.save_customer(&customer, details).await?;
    let order_id = env.place_order(&customer, "emma").await?;
    let parked = wait_for_parked(env, "payment", &order_id, 1, "waiting").await?;

    // Under a new key the gateway would decline a second refund, and the call would be parked again.
    proxy.set_behaviour(Behaviour::Forward);
    assert_eq!(
        resolve_parked(env, &parked, "resubmit", json!({})).await?,
        202
    );
    env.wait_for_event("payment-refunded", &order_id).await?;
    assert_eq!(env.read_ledger(&order_id).await?, [CHARGE, REFUND]);
    Ok(())
}

pub async fn a_charge_cannot_be_discarded_and_its_recorded_outcome_is_refunded(
    env: &TestEnvironment,
) -> Result<()> {
    GatewayProxy::install(env, "/charges", Behaviour::LoseResponseThenReject).await?;
    let order_id = env.place_order("sample-ok", "emma").await?;
    let parked = wait_for_parked(env, "payment", &order_id, 1, "waiting").await?;
    assert_eq!(
        resolve_parked(env, &parked, "discard", json!({})).await?,
        409
    );

    let path = format!("/orders/{order_id}/cancel");
    env.client.post("order-placement", &path, json!({})).await?;
    let outcome =
        json!({ "took_effect": true, "reference": find_charge_id(env, &order_id).await? });
    assert_eq!(resolve_parked(env, &parked, "outcome", outcome).await?, 202);
    env.wait_for_event("payment-refunded", &order_id).await?;
    assert_eq!(env.read_ledger(&order_id).await?, [CHARGE, REFUND]);
    Ok(())
}

/// Looks the charge up in the provider's ledger, as an operator would.
async fn find_charge_id(env: &TestEnvironment, order_id: &str) -> Result<Value> {
    let response = env
        .client
        .request(Method::GET, "gateway", "/ledger")
        .send()
        .await?;
    let ledger = response.text().await?;
    let line = ledger.lines().find(|line| line.contains(order_id));
    let mut entry: Value = serde_json::from_str(line.context("the order has no charge")?)?;
    Ok(entry["id"].take())
}
