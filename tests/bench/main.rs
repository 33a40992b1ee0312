//! `make bench`: runs the same load on Quadrille and on exactly-once Kafka Streams in turn, each time on empty data.

mod baseline;
mod results;
mod workload;

use anyhow::{Context, Result, anyhow, ensure};
use baseline::Baseline;
use chassis::Settings;
use clap::{Parser, ValueEnum};
use quadrille::{
    client::Client,
    deployment::Deployment,
    load::Load,
    runtime::Native,
    topology::{MONOLITH, Process},
};
use results::{Measurement, Round};
use std::{path::PathBuf, time::Duration};
use tokio_util::sync::CancellationToken;
use workload::{ADDRESSES, COMPARED_SERVICES, Workload};

/// The baseline fails on an order that arrives before its replicas, and does not report when they are complete.
const REPLICATION_DELAY: Duration = Duration::from_secs(3);
const MONOLITH_WARMUP_SECONDS: u32 = 5;

#[derive(Parser)]
struct Options {
    /// Run only this workload
    workload: Option<Workload>,
    /// The table gives the median of this many runs of each system
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=99))]
    pairs: u32,
    /// More flags for `quadrille load`, such as: -- --customers 100000 --lines 10
    #[arg(last = true)]
    load: Vec<String>,
}

struct Benchmark {
    options: Options,
    deployment: Deployment,
    services: Vec<&'static str>,
    tools: PathBuf,
}

#[tokio::main(worker_threads = 1)]
async fn main() -> Result<()> {
    chassis::raise_open_file_limit()?;
    let services = [&COMPARED_SERVICES[..], &["customer"]].concat();
    let mut native = Native::new(ADDRESSES, &Settings::from_env())?;
    native
        .settings
        .push(("QUADRILLE_ONLY".into(), services.join(",")));
    let benchmark = Benchmark {
        options: Options::parse(),
        services,
        tools: native.tools.clone(),
        deployment: Deployment {
            client: Client::new(ADDRESSES)?,
            runtime: Box::new(native),
        },
    };
    let result = tokio::select! {
        result = benchmark.run() => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    };
    benchmark.deployment.runtime.down(true)?;
    result
}

impl Benchmark {
    async fn run(&self) -> Result<()> {
        let workloads = match self.options.workload {
            Some(workload) => vec![workload],
            None => Workload::value_variants().to_vec(),
        };
        let pair_count = self.options.pairs;
        let mut rounds = Vec::new();
        for workload in workloads {
            for pair in 1..=pair_count {
                eprintln!("{workload:?}, pair {pair} of {pair_count} (about four minutes)");
                rounds.push(Round {
                    workload,
                    quadrille: self.measure_services(workload).await?,
                    monolith: self.measure_monolith(workload).await?,
                    baseline: self.measure_baseline(workload).await?,
                });
            }
        }
        println!("\n{}", results::format_results(&rounds));
        Ok(())
    }

    async fn measure_services(&self, workload: Workload) -> Result<Measurement> {
        let load = self.build_load(workload, None)?;
        self.deployment.runtime.down(true)?;
        self.deployment.up(&self.services).await?;
        self.measure("Quadrille", load, &self.list_pids(&COMPARED_SERVICES)?)
            .await
    }

    async fn measure_monolith(&self, workload: Workload) -> Result<Measurement> {
        let load = self.build_load(workload, Some(MONOLITH_WARMUP_SECONDS))?;
        self.deployment.runtime.down(true)?;
        self.deployment.start(&[Process::first(MONOLITH)]).await?;
        self.measure(MONOLITH, load, &self.list_pids(&[MONOLITH])?)
            .await
    }

    async fn measure_baseline(&self, workload: Workload) -> Result<Measurement> {
        let mut load = self.build_load(workload, None)?;
        load.port = Some(baseline::PORT);
        self.deployment.runtime.down(true)?;
        self.deployment.up(&[]).await?;
        let baseline = Baseline::start(&self.tools, workload)?;
        self.measure("Kafka Streams", load, &baseline.list_pids())
            .await
    }

    /// The user's flags override `warmup_seconds`, which overrides the workload's.
    fn build_load(&self, workload: Workload, warmup_seconds: Option<u32>) -> Result<Load> {
        let mut arguments = Vec::from_iter(workload.load_arguments().split(' ').map(String::from));
        if let Some(seconds) = warmup_seconds {
            arguments.push(format!("--warmup={seconds}"));
        }
        arguments.extend_from_slice(&self.options.load);
        Ok(Load::try_parse_from(arguments)?)
    }

    /// Runs `load` on the system `name`, whose memory is that of the processes `pids`.
    async fn measure(&self, name: &str, load: Load, pids: &[i32]) -> Result<Measurement> {
        let client = &self.deployment.client;
        load.seed(client).await?;
        tokio::time::sleep(REPLICATION_DELAY).await;
        let report = load
            .start(client.clone(), CancellationToken::new())
            .await??;
        ensure!(
            report.pending + report.refused == 0 && report.confirmed > report.cancelled,
            "{name} failed: {report}"
        );
        let measurement = Measurement {
            settled_per_s: report.settled_per_s as f64,
            p50_ms: report.p50_ms,
            p99_ms: report.p99_ms,
            peak_mib: pids
                .iter()
                .copied()
                .map(read_peak_mib)
                .sum::<Result<f64>>()?,
        };
        eprintln!("  {name:<14} {measurement:.1?}");
        Ok(measurement)
    }

    fn list_pids(&self, components: &[&str]) -> Result<Vec<i32>> {
        let statuses = self.deployment.runtime.list_processes()?.into_iter();
        Ok(statuses
            .filter(|status| components.contains(&status.process.component))
            .filter_map(|status| status.pid)
            .collect())
    }
}

/// Returns the peak resident set size of the process `pid`.
fn read_peak_mib(pid: i32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .with_context(|| format!("process {pid} has exited"))?;
    let kib: f64 = value.trim_end_matches("kB").trim().parse()?;
    Ok(kib / 1024.0)
}
