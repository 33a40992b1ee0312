//! Kills each real service at each step of its work, under load, and then audits.

use anyhow::Result;
use quadrille::{
    runtime::Action::Kill,
    topology::{MONOLITH, Process},
};
use std::{fs, os::unix::fs::symlink, path::Path};
use tests::{TestEnvironment, ensure_that, wait_until};

/// In each list, a service comes before those that produce its input, so that it still has input when it crashes.
const CALLING_SERVICES: &[&str] = &["notification", "payment"];
const CONSUMING_SERVICES: &[&str] = &[
    "notification",
    "shipping",
    "payment",
    "inventory",
    "order-placement",
];
const ALL_SERVICES: &[&str] = &[
    "notification",
    "shipping",
    "payment",
    "inventory",
    "customer",
    "order-placement",
];

/// Each crash point, with the services that reach it.
const CRASH_POINTS: [(&str, &[&str]); 10] = [
    ("received", ALL_SERVICES),
    ("decided", ALL_SERVICES),
    ("committed", ALL_SERVICES),
    ("published", CONSUMING_SERVICES),
    ("stored-offsets", CONSUMING_SERVICES),
    ("called", CALLING_SERVICES),
    ("recording-answer", CALLING_SERVICES),
    ("recorded-answer", CALLING_SERVICES),
    ("read-latest", &["customer"]),
    ("published-latest", &["customer"]),
];

const MONOLITH_KILL_COUNT: usize = 50;

pub async fn the_guarantees_hold_after_a_crash_at_every_step(env: &TestEnvironment) -> Result<()> {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    for service in ALL_SERVICES {
        symlink(
            env!("CARGO_BIN_EXE_crashable"),
            directory.path().join(service),
        )?;
    }
    let traffic = env.start_traffic().await?;
    for (crash_point, services) in CRASH_POINTS {
        crash_services(env, directory.path(), crash_point, services).await?;
    }
    env.deployment.up(ALL_SERVICES).await?;
    println!("{}", env.stop_traffic_and_audit(traffic).await?);
    Ok(())
}

/// Restarts `services` from the executables in `directory`, and makes each crash at `crash_point`.
async fn crash_services(
    env: &TestEnvironment,
    directory: &Path,
    crash_point: &str,
    services: &[&'static str],
) -> Result<()> {
    // A service crashes only after its trigger file has been created.
    let get_trigger_file = |service| format!("{}/{service}.{crash_point}", directory.display());
    for service in services {
        let settings = [
            ("CRASH_AT", crash_point),
            ("CRASH_WHEN", &get_trigger_file(service)),
        ];
        env.restart_with(service, &settings, Some(directory.into()))?;
    }
    let processes = Vec::from_iter(ALL_SERVICES.iter().copied().map(Process::first));
    env.deployment.start(&processes).await?;
    env.wait_for_confirmations().await?;

    for service in services {
        fs::write(get_trigger_file(service), "")?;
        wait_until(async || {
            let log = env.deployment.tail_log(Process::first(service), 3);
            let has_crashed = log.contains(&format!("crashing at {crash_point}"));
            ensure_that(
                has_crashed,
                &format!("{service} never reached {crash_point}"),
            )
        })
        .await?;
        println!("{service} crashed at {crash_point}");
    }
    Ok(())
}

pub async fn the_guarantees_hold_after_fifty_kills(env: &TestEnvironment) -> Result<()> {
    let traffic = env.start_traffic().await?;
    for _ in 0..MONOLITH_KILL_COUNT {
        env.wait_for_confirmations().await?;
        env.apply_action(Kill, MONOLITH)?;
        env.start_component(MONOLITH).await?;
    }
    println!("{}", env.stop_traffic_and_audit(traffic).await?);
    Ok(())
}
