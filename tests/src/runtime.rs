//! The tests' runtime. The project's executables always run natively, and the third-party servers may run in containers.

use crate::containers::Containers;
use anyhow::ensure;
use chassis::Settings;
use quadrille::{
    runtime::{self, Action, Native, ProcessStatus, Runtime, RuntimeKind},
    topology::{self, Addresses, GATEWAY, MONOLITH, MonolithInfo, Process, SMTP_PORT},
};
use std::sync::{Arc, RwLock};

/// Shorter than the defaults, so that tests do not wait long for them.
const TEST_SETTINGS: [(&str, &str); 2] =
    [("REPLICA_WAIT_SECONDS", "2"), ("COMPACTION_SECONDS", "2")];

#[derive(Clone)]
pub struct TestRuntime {
    pub addresses: Addresses,
    pub native: Native,
    containers: Option<Arc<Containers>>,
    /// Read-locked while a process starts, so that Ctrl-C cannot miss a process that is half started.
    is_shut_down: Arc<RwLock<bool>>,
}

impl TestRuntime {
    pub fn new(mut addresses: Addresses, is_monolith: bool) -> anyhow::Result<Self> {
        let mut settings = Settings::from_env();
        let data_home = std::env::temp_dir().display().to_string();
        settings.0.insert("QUADRILLE_DATA".into(), data_home);
        let mut native = Native::new(addresses, &settings)?;
        // Cargo puts a test's executable in a subdirectory of the project's executables.
        while !native.binaries.join("quadrille").is_file() {
            ensure!(
                native.binaries.pop(),
                "the executables are not built: run `make test`"
            );
        }
        for (name, value) in TEST_SETTINGS {
            native.settings.push((name.into(), value.into()));
        }
        // A run that was killed may have left its deployment behind.
        native.down(true)?;

        let containers = match runtime::select_runtime(addresses, &settings)?.kind {
            RuntimeKind::Docker => Some(Arc::new(Containers::new(addresses)?)),
            RuntimeKind::Native => None,
        };
        let infrastructure = if containers.is_some() {
            "testcontainers"
        } else {
            "native"
        };
        println!("Infrastructure: {infrastructure}");

        if is_monolith {
            let smtp_port = SMTP_PORT + addresses.offset;
            native
                .settings
                .push(("SMTP_HOST".into(), "127.0.0.1".into()));
            native
                .settings
                .push(("SMTP_PORT".into(), smtp_port.to_string()));
            addresses = addresses.with_monolith(MonolithInfo {
                data: native.data.join(MONOLITH),
                smtp: true,
                traces: false,
            });
        }
        Ok(Self {
            addresses,
            native,
            containers,
            is_shut_down: Arc::default(),
        })
    }

    /// Removes all processes and data, and prevents any further start.
    pub fn shut_down(&self) -> anyhow::Result<()> {
        *self.is_shut_down.write().unwrap() = true;
        self.down(true)
    }

    /// Returns `None` if `process` runs natively.
    fn find_containers(&self, process: Process) -> Option<&Containers> {
        let is_third_party =
            !process.is_service() && ![GATEWAY, MONOLITH].contains(&process.component);
        self.containers.as_deref().filter(|_| is_third_party)
    }

    fn get_runtime(&self, process: Process) -> &dyn Runtime {
        match self.find_containers(process) {
            Some(containers) => &containers.docker,
            None => &self.native,
        }
    }
}

impl Runtime for TestRuntime {
    fn prepare(&self, services: &[&'static str]) -> anyhow::Result<Vec<Process>> {
        match self.containers {
            Some(_) => Ok(topology::list_infrastructure()),
            None => self.native.prepare(services),
        }
    }

    fn start(&self, process: Process) -> anyhow::Result<()> {
        let is_shut_down = self.is_shut_down.read().unwrap();
        ensure!(!*is_shut_down, "the tests were interrupted");
        if let Some(containers) = self.find_containers(process) {
            containers.create_container(process.component)?;
        }
        self.get_runtime(process).start(process)
    }

    fn apply_action(&self, action: Action, process: Process) -> anyhow::Result<()> {
        self.get_runtime(process).apply_action(action, process)
    }

    fn remove_process(&self, process: Process) -> anyhow::Result<()> {
        self.get_runtime(process).remove_process(process)
    }

    fn list_processes(&self) -> anyhow::Result<Vec<ProcessStatus>> {
        let mut statuses = self.native.list_processes()?;
        if let Some(containers) = &self.containers {
            statuses.extend(containers.docker.list_processes()?);
        }
        Ok(statuses)
    }

    fn read_logs(&self, process: Process, on_line: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
        self.get_runtime(process).read_logs(process, on_line)
    }

    /// Containers always lose their data, because their volumes are anonymous.
    fn down(&self, delete_data: bool) -> anyhow::Result<()> {
        if let Some(containers) = &self.containers {
            containers.remove_all();
        }
        self.native.down(delete_data)
    }

    fn admin_password(&self) -> anyhow::Result<String> {
        self.get_runtime(Process::first("postgres"))
            .admin_password()
    }
}
