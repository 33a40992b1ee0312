//! Wrong wall clocks.

use anyhow::Result;
use quadrille::{deployment::check_readiness, runtime::run_command, topology::Process};
use std::process::Command;
use tests::{TestEnvironment, build_raw_order, ensure_that, wait_until};

pub async fn offsets_are_stored_after_the_clock_steps_back(env: &TestEnvironment) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let library = directory.path().join("step_clock.so").display().to_string();
    let step_file = directory.path().join("step").display().to_string();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/system/step_clock.c");
    run_command(Command::new("cc").args([
        "-D_GNU_SOURCE",
        "-shared",
        "-fPIC",
        "-o",
        &library,
        source,
    ]))?;
    env.reconfigure(
        "shipping",
        &[("LD_PRELOAD", &library), ("CLOCK_STEP_FILE", &step_file)],
    )
    .await?;
    env.wait_until_shipped(&env.place_order("sample-ok", "emma").await?)
        .await?;

    std::fs::write(&step_file, "")?;
    env.wait_until_shipped(&env.place_order("sample-ok", "emma").await?)
        .await?;
    // This requires that the group's lag is zero.
    env.wait_for_quiescence().await?;
    check_readiness(&env.client, Process::first("shipping")).await
}

pub async fn an_order_that_arrives_expired_is_counted(env: &TestEnvironment) -> Result<()> {
    const METRIC: &str = "expired_orders_total";
    let count_before = env.get_metric("payment", METRIC).await?;
    let (order_id, mut order) = build_raw_order("sample-ok", "sold-out", 2.into());
    order["expires_at"] = "2020-01-01T00:00:00Z".into();
    env.publish_event("order-created", &order_id, &order)?;
    wait_until(async || {
        let count = env.get_metric("payment", METRIC).await?;
        ensure_that(count == count_before + 1.0, "the order is not counted")
    })
    .await?;
    assert!(env.read_ledger(&order_id).await?.is_empty());
    let log = env.deployment.tail_log(Process::first("payment"), 100);
    assert!(
        log.lines()
            .any(|line| line.contains(&order_id) && line.contains("expired")),
        "{log}"
    );
    Ok(())
}
