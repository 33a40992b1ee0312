//! `quadrille monolith`.

use crate::{
    config::CommandConfig,
    monolith::run_monolith,
    topology::{self, Addresses, MONOLITH},
};
use anyhow::Context;
use chassis::{Settings, observability::TelemetryOptions};
use std::{path::PathBuf, process::ExitCode};
use tracing::Level;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory; by default, quadrille-monolith in your user's data directory
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Run only these services
    #[arg(long, value_delimiter = ',', env = "QUADRILLE_ONLY")]
    only: Vec<String>,
}

pub fn run(options: Options) -> ExitCode {
    let telemetry = TelemetryOptions {
        // All services share one terminal, and the name of its thread identifies each.
        default_level: Level::WARN,
        has_thread_names: true,
        messaging_system: "bus",
    };
    chassis::run_process(MONOLITH, telemetry, async |settings, stop| {
        let data_directory = match options.data {
            Some(directory) => directory,
            None => find_default_directory(&settings)?,
        };
        let mut services = topology::select_services(&options.only)?;
        // A service without a database keeps its state in Kafka transactions.
        services
            .retain(|name| topology::list_services_with_databases().any(|other| other == *name));
        run_monolith(
            std::path::absolute(data_directory)?,
            &services,
            settings,
            stop,
        )
        .await
    })
}

fn find_default_directory(settings: &Settings) -> anyhow::Result<PathBuf> {
    let data_home = settings
        .parse::<CommandConfig>()?
        .quadrille_data
        .or_else(dirs::data_local_dir)
        .context("HOME is not set: pass --data")?;
    let project = Addresses::new(settings)?.project_name();
    Ok(data_home.join(format!("{project}-monolith")))
}
