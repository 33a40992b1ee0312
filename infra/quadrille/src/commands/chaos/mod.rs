//! `quadrille chaos`: generates load, injects the faults that a seed determines, and then runs the audit.

mod corruption;
mod schedule;

use super::context::Context;
use crate::{
    audit::run_audit,
    deployment::Deployment,
    load::{Load, Report},
    log, samples,
    topology::{self, Process},
};
use anyhow::{anyhow, ensure};
use clap::Parser;
use schedule::{Scenario, ScheduledStep, Step};
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

const MIXED_SCENARIO_SECONDS: u32 = 100;
const SINGLE_SCENARIO_SECONDS: u32 = 25;
const SECONDS_PER_FAULT: u32 = 5;
/// Random seeds are small, so that they are easy to type.
const RANDOM_SEED_LIMIT: u64 = 1_000_000;
/// Longer than an order's deadline.
const AUDIT_TIMEOUT: Duration = Duration::from_secs(180);
const LOAD_ARGUMENTS: &str =
    "load --edge-cases --no-wait --json --seconds=1000000 --connections=100";

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_value_t = Scenario::Mixed)]
    scenario: Scenario,
    /// The same seed gives the same schedule of faults
    #[arg(long)]
    seed: Option<u64>,
    /// The duration of the schedule: by default 100 for mixed, and 25 for the other scenarios
    #[arg(long, value_parser = clap::value_parser!(u32).range(5..=86_400))]
    seconds: Option<u32>,
    /// The number of faults: by default, one for every 5 seconds
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    faults: Option<u32>,
    /// Orders per second
    #[arg(long, default_value_t = 200)]
    rate: u32,
}

pub async fn run(context: &Context, options: Options) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    let seed = options
        .seed
        .unwrap_or_else(|| fastrand::u64(..RANDOM_SEED_LIMIT));
    let seconds = options.seconds.unwrap_or(match options.scenario {
        Scenario::Mixed => MIXED_SCENARIO_SECONDS,
        _ => SINGLE_SCENARIO_SECONDS,
    });
    let fault_count = options.faults.unwrap_or(seconds / SECONDS_PER_FAULT);
    println!("{}.", options.scenario.get_description());
    println!("Seed {seed}. Starting two instances of each service in the order flow ...");

    let steps = schedule::build_schedule(options.scenario, seed, seconds, fault_count);
    let load = run_under_load(&deployment, options.rate, steps).await?;
    println!(
        "{fault_count} faults; {} orders accepted, {} refused. Auditing ...",
        load.accepted.len(),
        load.refused
    );
    let report =
        run_until_ctrl_c(run_audit(&deployment.client, AUDIT_TIMEOUT, &load.accepted)).await?;
    println!("{report}");
    ensure!(
        report.holds,
        "the audit failed; --seed {seed} gives the same faults again"
    );
    Ok(())
}

/// Executes `steps` under load. Restores the deployment afterwards, even if a step fails or the user presses Ctrl-C.
async fn run_under_load(
    deployment: &Deployment,
    rate: u32,
    steps: Vec<ScheduledStep>,
) -> anyhow::Result<Report> {
    let original_processes = deployment.list_known_processes()?;
    ensure!(
        !original_processes.is_empty(),
        "nothing is running: try `make up`"
    );
    let mut processes = topology::list_infrastructure();
    processes.extend(schedule::list_target_instances());
    deployment.start(&processes).await?;

    let mut load = Load::parse_from(LOAD_ARGUMENTS.split(' '));
    load.rate = rate;
    load.seed(&deployment.client).await?;
    let stop_load = CancellationToken::new();
    let load = load.start(deployment.client.clone(), stop_load.clone());
    let corrupts_rows = steps
        .iter()
        .any(|scheduled| scheduled.step == Step::CorruptRow);
    let result = run_until_ctrl_c(execute_schedule(deployment, steps)).await;

    println!("Restoring all components ...");
    deployment.start(&processes).await?;
    if corrupts_rows {
        corruption::repair_rows(deployment.client.addresses).await?;
    }
    stop_load.cancel();
    for process in processes {
        if process.instance > 1 && !original_processes.contains(&process) {
            deployment.remove_instance(process)?;
        }
    }
    result?;
    load.await?
}

async fn run_until_ctrl_c<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::select! {
        result = work => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    }
}

async fn execute_schedule(
    deployment: &Deployment,
    steps: Vec<ScheduledStep>,
) -> anyhow::Result<()> {
    let started_at = Instant::now();
    for ScheduledStep { delay, step } in steps {
        sleep_until(started_at + delay).await;
        let description = execute_step(deployment, step).await?;
        println!(
            "{:>6.1} s  {description}",
            started_at.elapsed().as_secs_f64()
        );
    }
    Ok(())
}

/// Returns a description of what it did.
async fn execute_step(deployment: &Deployment, step: Step) -> anyhow::Result<String> {
    let client = &deployment.client;
    match step {
        Step::Disrupt(action, process) => {
            deployment.runtime.apply_action(action, process)?;
            Ok(format!("{action} {process}"))
        }
        Step::Restore(process) => restore_process(deployment, process),
        Step::PublishInvalidOrder { is_repairable } => {
            let quantity = if is_repairable { "2 COPIES" } else { "a few" };
            let (id, order) = samples::build_raw_order("load-0", "load-0", quantity.into());
            log::write_record(
                client.addresses,
                "order-created",
                &id,
                order.to_string().as_bytes(),
            )?;
            let link = client.addresses.link("repair", "/parked");
            Ok(format!(
                "Write an order for {quantity:?} to Kafka; see {link}"
            ))
        }
        Step::CorruptRow => {
            let id = corruption::corrupt_new_order(client).await?;
            Ok(format!("Corrupt the row of order {id}"))
        }
        Step::RepairRows => {
            let row_count = corruption::repair_rows(client.addresses).await?;
            Ok(format!("  Repair {row_count} corrupt rows"))
        }
        Step::LoseResponse => {
            let request = samples::build_order("sample-lost-reply", "load-0", 1);
            let order = client.post("order-placement", "/orders", request).await?;
            Ok(format!(
                "Lose the gateway's response for order {}",
                order["id"]
            ))
        }
    }
}

/// Does not wait for readiness, so that the next fault is not delayed.
fn restore_process(deployment: &Deployment, process: Process) -> anyhow::Result<String> {
    deployment.runtime.start(process)?;
    Ok(format!("  Restore {process}"))
}
