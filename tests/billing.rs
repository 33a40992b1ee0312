//! Runs the billing example on real Kafka and PostgreSQL.

use anyhow::{Context, Result, ensure};
use quadrille::{deployment::create_databases, topology::GATEWAY};
use serde_json::{Value, json};
use std::{env, process::ExitCode};
use tests::{TestEnvironment, ensure_that, tests, wait_until};
use tokio::process::{Child, Command};

const PORT_OFFSET: u16 = 12_000;
const PORT: u16 = 8500 + PORT_OFFSET;

fn main() -> ExitCode {
    // Payment is not used, but brings up the gateway.
    tests::run(
        PORT_OFFSET,
        &["payment"],
        tests![each_period_is_charged_once_despite_a_kill],
    )
}

fn build_url(path: &str) -> String {
    format!("http://127.0.0.1:{PORT}{path}")
}

async fn start_billing(env: &TestEnvironment, client: &reqwest::Client) -> Result<Child> {
    let binary = env::var("BILLING_BINARY")
        .context("BILLING_BINARY must be the output of tests/build-billing")?;
    let child = Command::new(binary)
        .envs(env.addresses.backend_settings("billing"))
        .env("PORT", PORT.to_string())
        .env("PROVIDER_URL", env.addresses.url(GATEWAY, ""))
        .env("BILLING_PERIOD_SECONDS", "3")
        .env("RUST_LOG", "error")
        .kill_on_drop(true)
        .spawn()?;
    wait_until(async || {
        Ok(client
            .get(build_url("/readyz"))
            .send()
            .await?
            .error_for_status()?)
    })
    .await?;
    Ok(child)
}

async fn wait_for_charges(env: &TestEnvironment, count: usize) -> Result<()> {
    wait_until(async || {
        ensure_that(
            env.read_ledger("s1.charge").await?.len() >= count,
            "too few charges",
        )
    })
    .await
}

async fn each_period_is_charged_once_despite_a_kill(env: &TestEnvironment) -> Result<()> {
    let password = env.deployment.runtime.admin_password()?;
    create_databases(env.addresses, &password, ["billing"]).await?;
    let client = chassis::tls::build_http_client().no_proxy().build()?;
    let mut billing = start_billing(env, &client).await?;
    // The gateway loses the first response to every charge.
    let terms = json!({ "account_id": "acme", "cents": 900, "payment_method": "tok_lost_reply" });
    let subscription_url = build_url("/subscriptions/s1");
    client
        .post(&subscription_url)
        .json(&terms)
        .send()
        .await?
        .error_for_status()?;
    wait_for_charges(env, 1).await?;

    billing.kill().await?;
    let _billing = start_billing(env, &client).await?;
    wait_for_charges(env, 3).await?;
    client
        .delete(&subscription_url)
        .send()
        .await?
        .error_for_status()?;

    let charge_count = wait_until(async || {
        let pending_calls = env.run_sql("billing", "SELECT FROM pending_calls").await?;
        ensure_that(pending_calls.is_empty(), "a charge is pending")?;
        let charge_count = env.read_ledger("s1.charge").await?.len();
        let totals: Value = client
            .get(build_url("/accounts/acme/totals"))
            .send()
            .await?
            .json()
            .await?;
        let months = totals
            .as_object()
            .into_iter()
            .flat_map(|months| months.values());
        let total: u64 = months.filter_map(Value::as_u64).sum();
        ensure!(
            total == 900 * charge_count as u64,
            "the total is {total} after {charge_count} charges"
        );
        Ok(charge_count)
    })
    .await?;
    for period in 1..=charge_count {
        assert_eq!(
            env.read_ledger(&format!("s1.charge-{period}\"")).await?,
            ["charge 900"]
        );
    }
    env.wait_for_event("renewal-announced", "s1").await?;
    assert!(
        env.run_sql("billing", "SELECT FROM timers")
            .await?
            .is_empty()
    );
    Ok(())
}
