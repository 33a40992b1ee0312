//! Starts and stops the system on any runtime. Each operation returns only after it has taken effect.

mod databases;
mod readiness;

pub use databases::create_databases;
pub use readiness::check_readiness;

use crate::{
    client::Client,
    runtime::{Action, ProcessStatus, Runtime, State},
    samples,
    topology::{self, MAX_INSTANCES, Process},
};
use anyhow::{bail, ensure};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const READINESS_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Longer than the poll interval, because the Docker runtime runs a command for each check.
const EXIT_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const LOG_LINES_IN_ERROR: usize = 15;

/// One copy of the system, with the runtime that runs it.
pub struct Deployment {
    pub client: Client,
    pub runtime: Box<dyn Runtime>,
}

impl Deployment {
    /// Starts the infrastructure and then `services`, and seeds the samples.
    pub async fn up(&self, services: &[&'static str]) -> anyhow::Result<()> {
        let infrastructure = self.runtime.prepare(services)?;
        self.start(&infrastructure).await?;

        let password = self.runtime.admin_password()?;
        let databases = topology::list_services_with_databases();
        create_databases(self.client.addresses, &password, databases).await?;

        let mut processes: Vec<Process> = services.iter().copied().map(Process::first).collect();
        for process in self.list_known_processes()? {
            if process.instance > 1 && services.contains(&process.component) {
                processes.push(process);
            }
        }
        self.start(&processes).await?;
        seed_samples(&self.client, services).await
    }

    /// Starts `processes` together, and waits until each is ready.
    pub async fn start(&self, processes: &[Process]) -> anyhow::Result<()> {
        for &process in processes {
            self.runtime.start(process)?;
        }
        for &process in processes {
            self.wait_until_ready(process).await?;
        }
        Ok(())
    }

    async fn wait_until_ready(&self, process: Process) -> anyhow::Result<()> {
        let started_at = Instant::now();
        let mut checked_at = started_at;
        while let Err(error) = check_readiness(&self.client, process).await {
            if checked_at.elapsed() > EXIT_CHECK_INTERVAL {
                checked_at = Instant::now();
                let has_exited = self.runtime.get_state(process)? == Some(State::Stopped);
                if has_exited || started_at.elapsed() > START_TIMEOUT {
                    let log = self.tail_log(process, LOG_LINES_IN_ERROR);
                    bail!("{process} did not become ready: {error:#}\n{log}");
                }
            }
            tokio::time::sleep(READINESS_POLL_INTERVAL).await;
        }
        Ok(())
    }

    pub fn apply_action(&self, action: Action, processes: &[Process]) -> anyhow::Result<()> {
        for &process in processes {
            self.runtime.apply_action(action, process)?;
        }
        Ok(())
    }

    /// Stops `process`, and removes it from the list of known processes.
    pub fn remove_instance(&self, process: Process) -> anyhow::Result<()> {
        self.runtime.apply_action(Action::Stop, process)?;
        self.runtime.remove_process(process)
    }

    /// Starts or removes instances until `service` has `instance_count` of them.
    pub async fn scale(&self, service: &'static str, instance_count: u16) -> anyhow::Result<()> {
        ensure!(
            topology::find_service(service).is_some(),
            "{service} is not a service, so it cannot be scaled"
        );
        ensure!(
            instance_count <= MAX_INSTANCES,
            "a service can have at most {MAX_INSTANCES} instances, not {instance_count}"
        );
        for process in self.list_known_processes()? {
            if process.component == service && process.instance > instance_count {
                self.remove_instance(process)?;
            }
        }
        let instances = (1..=instance_count).map(|instance| Process {
            component: service,
            instance,
        });
        self.start(&Vec::from_iter(instances)).await
    }

    /// Resolves `payment` to all of that service's instances, and `payment.2` to one.
    pub fn resolve_name(&self, name: &str) -> anyhow::Result<Vec<Process>> {
        let named = Process::parse(name)?;
        let mut processes = vec![named];
        if !name.contains('.') {
            let known = self.list_known_processes()?.into_iter();
            processes.extend(
                known.filter(|process| process.component == named.component && *process != named),
            );
        }
        Ok(processes)
    }

    /// Lists the processes that were started, including stopped ones: infrastructure first, then services by port.
    pub fn list_statuses(&self) -> anyhow::Result<Vec<ProcessStatus>> {
        let mut statuses = self.runtime.list_processes()?;
        statuses.sort_by_key(|status| {
            let service = topology::find_service(status.process.component);
            (service.map(|service| service.port), status.process)
        });
        Ok(statuses)
    }

    /// Lists the processes of [`Self::list_statuses`].
    pub fn list_known_processes(&self) -> anyhow::Result<Vec<Process>> {
        let statuses = self.list_statuses()?;
        Ok(statuses.iter().map(|status| status.process).collect())
    }

    /// Returns the last `line_count` lines of the log of `process`, each prefixed with its name.
    pub fn tail_log(&self, process: Process, line_count: usize) -> String {
        let mut lines = VecDeque::new();
        let result = self.runtime.read_logs(process, &mut |line| {
            lines.push_back(format!("{process} | {line}\n"));
            if lines.len() > line_count {
                lines.pop_front();
            }
        });
        match result {
            Ok(()) => lines.into_iter().collect(),
            Err(error) => format!("{process} has no log: {error}\n"),
        }
    }
}

/// Adds the sample books and customers, if the services that own them are among `services`.
pub async fn seed_samples(client: &Client, services: &[&str]) -> anyhow::Result<()> {
    if services.contains(&"inventory") {
        samples::seed_books(client).await?;
    }
    if services.contains(&"customer") {
        samples::seed_customers(client).await?;
    }
    Ok(())
}
