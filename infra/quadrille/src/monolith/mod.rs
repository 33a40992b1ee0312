//! Runs the services as modules of one process, each with its own thread and SQLite file.

mod routes;
mod storage;
mod supervisor;

use crate::{
    client::Client,
    deployment,
    runtime::ensure_port_free,
    topology::{self, Addresses, GATEWAY, MONOLITH, MonolithInfo, Process, build_environment},
};
use chassis::{Backend, ServiceFuture, Settings, http::Listener, observability, transport::Bus};
use std::{path::PathBuf, sync::Arc, time::Duration};
use supervisor::Supervisor;
use tokio_util::sync::CancellationToken;

const READINESS_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The user may point the console's links elsewhere. The topology decides all other addresses.
const OVERRIDABLE_SETTINGS: [&str; 2] = ["JAEGER_URL", "MAILPIT_URL"];

struct Monolith {
    addresses: Addresses,
    info: MonolithInfo,
    user_settings: Settings,
    bus: Arc<Bus>,
}

/// Runs `services` and the gateway on `data_directory`, until `stop` is cancelled or a module fails at start-up.
pub async fn run_monolith(
    data_directory: PathBuf,
    services: &[&'static str],
    settings: Settings,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let info = MonolithInfo {
        data: data_directory,
        smtp: settings.iter().any(|(name, _)| name == "SMTP_HOST"),
        traces: observability::is_trace_export_enabled(&settings),
    };
    let addresses = Addresses::new(&settings)?.with_monolith(info.clone());
    let _lock = storage::lock_directory(&info)?;
    let modules = [services, &[GATEWAY]].concat();
    for &component in modules.iter().chain(&[MONOLITH]) {
        let process = Process::first(component);
        ensure_port_free(addresses.port(process), process)?;
    }
    let monolith = Monolith {
        addresses,
        bus: Arc::new(storage::open_files(&info, services)?),
        info,
        user_settings: settings,
    };

    let mut supervisor = Supervisor::new(stop.clone());
    for &name in &modules {
        let bus = monolith.bus.clone();
        let settings = monolith.build_settings(name);
        let stop = stop.clone();
        supervisor.spawn_module(name, move || {
            run_module(name, bus.clone(), settings.clone(), stop.clone())
        })?;
    }
    let restarts = supervisor.restart_switch();
    let serve = async {
        let listener = monolith.complete_startup(&modules).await?;
        restarts.enable();
        monolith.serve(listener).await
    };
    tokio::select! {
        result = supervisor.wait_for_exit() => result,
        result = serve => result,
    }
}

fn run_module(
    name: &str,
    bus: Arc<Bus>,
    settings: Settings,
    stop: CancellationToken,
) -> ServiceFuture {
    topology::run_service(
        name,
        Backend::InProcess(bus),
        settings.clone(),
        stop.clone(),
    )
    .unwrap_or_else(|| Box::pin(gateway::run(settings, stop)))
}

impl Monolith {
    fn build_settings(&self, component: &'static str) -> Settings {
        let mut settings = self.user_settings.clone();
        let environment =
            build_environment(Process::first(component), self.addresses, &self.info.data);
        for (name, value) in environment.0 {
            let is_overridden =
                OVERRIDABLE_SETTINGS.contains(&name) && settings.0.contains_key(name);
            if !is_overridden {
                settings.0.insert(name.into(), value);
            }
        }
        settings
    }

    /// Waits until `modules` are ready, seeds the samples, and only then opens the monolith's own port.
    async fn complete_startup(&self, modules: &[&'static str]) -> anyhow::Result<Listener> {
        let client = Client::new(self.addresses)?;
        for &name in modules {
            let process = Process::first(name);
            while deployment::check_readiness(&client, process).await.is_err() {
                tokio::time::sleep(READINESS_POLL_INTERVAL).await;
            }
        }
        deployment::seed_samples(&client, modules).await?;
        Listener::bind(&self.build_settings(MONOLITH), 0)
    }

    /// Serves until the future is dropped, so that the port stays open while the modules shut down.
    async fn serve(&self, listener: Listener) -> anyhow::Result<()> {
        println!("\nThe shop is ready. Place an order with `quadrille order`; Ctrl-C stops it.\n");
        println!("  Console  {}", self.addresses.link("console", ""));
        println!("  Data     {}\n", self.info.data.display());
        let routes =
            routes::build_routes(self.info.clone(), self.bus.clone(), &self.user_settings)?;
        listener.serve(routes, CancellationToken::new()).await;
        Ok(())
    }
}
