//! Controls processes, and undoes a test's changes to them before the next test, even if the test failed.

use super::TestEnvironment;
use quadrille::{
    runtime::{Action, Native, Runtime, State},
    topology::{MONOLITH, Process},
};
use std::{path::PathBuf, process::Command};

/// What tests have done to the deployment since it was last prepared.
#[derive(Default)]
pub struct Changes {
    data: DataState,
    /// Whether any process was stopped, frozen, restarted or added.
    is_disturbed: bool,
    /// The processes that were started with other settings or executables.
    reconfigured: Vec<Process>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum DataState {
    /// The deployment has not been started.
    #[default]
    Absent,
    /// Only the current test has used it.
    Fresh,
    /// Earlier tests have added their own customers, products and orders.
    Shared,
    /// It must be deleted before the next test.
    Corrupted,
}

impl TestEnvironment {
    /// Ensures that exactly one instance of each component is ready, with its default settings.
    pub(crate) async fn prepare_for_test(&self) -> anyhow::Result<()> {
        let changes = std::mem::take(&mut *self.changes.lock().unwrap());
        match changes.data {
            DataState::Absent | DataState::Corrupted => return self.recreate_deployment().await,
            DataState::Fresh | DataState::Shared => {
                self.changes.lock().unwrap().data = DataState::Shared
            }
        }
        let mut must_start = changes.is_disturbed;
        for status in self.deployment.list_statuses()? {
            let process = status.process;
            let is_listed = !process.is_service() || self.services.contains(&process.component);
            if process.instance > 1 || !is_listed {
                self.deployment.remove_instance(process)?;
            } else if changes.reconfigured.contains(&process) {
                self.runtime.apply_action(Action::Stop, process)?;
            }
            must_start |= status.state != State::Running;
        }
        if must_start {
            self.start_deployment().await?;
        }
        Ok(())
    }

    async fn recreate_deployment(&self) -> anyhow::Result<()> {
        self.runtime.down(true)?;
        self.changes.lock().unwrap().data = DataState::Fresh;
        // `up` does this itself, but a monolith also needs Mailpit to be downloaded.
        if self.addresses.monolith.is_some() {
            self.runtime.prepare(&[])?;
        }
        self.start_deployment().await?;
        // A test may stop inventory or customer, so their samples must have reached the replicas first.
        self.wait_for_quiescence().await
    }

    async fn start_deployment(&self) -> anyhow::Result<()> {
        if self.addresses.monolith.is_none() {
            return self.deployment.up(&self.services).await;
        }

        self.deployment
            .start(&["mailpit", MONOLITH].map(Process::first))
            .await
    }

    pub(crate) fn mark_disturbed(&self) {
        self.changes.lock().unwrap().is_disturbed = true;
    }

    /// Recreates the deployment if an earlier test has used it.
    pub async fn require_fresh_data(&self) -> anyhow::Result<()> {
        let data = self.changes.lock().unwrap().data;
        if data != DataState::Fresh {
            self.recreate_deployment().await?;
        }
        Ok(())
    }

    /// Has the deployment recreated before the next test. Call it before making a change that cannot be undone.
    pub fn discard_data_after_test(&self) {
        self.changes.lock().unwrap().data = DataState::Corrupted;
    }

    /// Returns the ports of the instances. A monolith always has one instance of each service.
    pub async fn scale_service(
        &self,
        service: &'static str,
        instance_count: u16,
    ) -> anyhow::Result<Vec<u16>> {
        if self.addresses.monolith.is_some() {
            return Ok(vec![self.addresses.port(Process::first(service))]);
        }
        self.mark_disturbed();
        self.deployment.scale(service, instance_count).await?;
        let instances = self.deployment.resolve_name(service)?.into_iter();
        Ok(instances
            .map(|process| self.addresses.port(process))
            .collect())
    }

    pub fn apply_action(&self, action: Action, name: &str) -> anyhow::Result<()> {
        self.mark_disturbed();
        self.deployment
            .apply_action(action, &self.deployment.resolve_name(name)?)
    }

    /// Starts or resumes the component `name`, and waits until it is ready.
    pub async fn start_component(&self, name: &str) -> anyhow::Result<()> {
        self.deployment
            .start(&self.deployment.resolve_name(name)?)
            .await
    }

    /// Restarts the component `name` with additional `settings`, and optionally with its executable from the
    /// directory `binaries`. Does not wait until it is ready.
    pub fn restart_with(
        &self,
        name: &str,
        settings: &[(&str, &str)],
        binaries: Option<PathBuf>,
    ) -> anyhow::Result<()> {
        let process = Process::parse(name)?;
        self.apply_action(Action::Stop, name)?;
        self.changes.lock().unwrap().reconfigured.push(process);
        let mut native = self.native_runtime();
        for &(name, value) in settings {
            native.settings.push((name.into(), value.into()));
        }
        if let Some(binaries) = binaries {
            native.binaries = binaries;
        }
        native.start(process)
    }

    /// Restarts the component `name` with additional `settings`, and waits until it is ready.
    pub async fn reconfigure(&self, name: &str, settings: &[(&str, &str)]) -> anyhow::Result<()> {
        self.restart_with(name, settings, None)?;
        self.start_component(name).await
    }

    /// The native runtime, which has the paths of the downloads, the data and the executables.
    pub fn native_runtime(&self) -> Native {
        self.runtime.native.clone()
    }

    /// Builds a `quadrille` command that operates on this deployment.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.runtime.native.binaries.join("quadrille"));
        command
            .args(arguments)
            .env("QUADRILLE_PORT_OFFSET", self.addresses.offset.to_string())
            .env("QUADRILLE_RUNTIME", "native")
            .env("QUADRILLE_DATA", std::env::temp_dir());
        command
    }
}
