//! Today's code starts on data that the released version wrote, and finishes all of its work.
//!
//! Only restoring a fixture uses the released table layout. The checks use the HTTP APIs, the topics and the audit.

mod checks;
mod fixture;
mod kafka;
mod monolith;

use fixture::Fixture;
use quadrille::topology::{MONOLITH, Process};
use std::process::ExitCode;
use tests::{TestEnvironment, tests};

const PORT_OFFSET: u16 = 12_000;
/// The default. Under the tests' shorter one, a message could be parked before its replica's owner has started.
const SETTINGS: &[(&str, &str)] = &[("REPLICA_WAIT_SECONDS", "30")];

fn main() -> ExitCode {
    let on_kafka = tests::run(PORT_OFFSET, &[], tests![services_finish_released_work]);
    let as_monolith = tests::run(
        PORT_OFFSET,
        &[MONOLITH],
        tests![monolith_finishes_released_work],
    );
    if on_kafka == ExitCode::SUCCESS {
        as_monolith
    } else {
        on_kafka
    }
}

async fn services_finish_released_work(env: &TestEnvironment) -> anyhow::Result<()> {
    let fixture = Fixture::open("kafka");
    kafka::restore_fixture(env, &fixture).await?;
    for service in fixture::SERVICES {
        env.restart_with(service, SETTINGS, None)?;
    }
    let processes = fixture::SERVICES.map(Process::first);
    env.deployment.start(&processes).await?;

    checks::check_parked_charges(env, &fixture.read_json("orders.json")?).await?;
    checks::check_outcomes(env, &fixture.read_json("orders.json")?).await
}

async fn monolith_finishes_released_work(env: &TestEnvironment) -> anyhow::Result<()> {
    let fixture = Fixture::open("monolith");
    monolith::restore_fixture(env, &fixture).await?;
    env.restart_with(MONOLITH, SETTINGS, None)?;
    env.start_component(MONOLITH).await?;

    checks::check_outcomes(env, &fixture.read_json("orders.json")?).await
}
