//! Runs each component as a process on this Linux machine.
//!
//! The data directory has a file for each process in `pids/` and in `logs/`, and a directory for each server.

mod pid;
mod process_table;
mod programs;
mod toolchain;

pub use toolchain::build_maven_command;

use super::{
    host::ensure_port_free,
    interface::{Action, ProcessStatus, Runtime, State},
};
use crate::{
    config::CommandConfig,
    topology::{self, Addresses, BRIDGE, GATEWAY, INFRASTRUCTURE, MONOLITH, Process},
};
use anyhow::{Context, ensure};
use chassis::Settings;
use nix::{sys::signal::Signal, unistd::Uid};
use pid::Pid;
use programs::Programs;
use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Stdio,
};

const PID_DIRECTORY: &str = "pids";
const LOG_DIRECTORY: &str = "logs";
/// A file that exists from before a reset deletes anything until it has deleted everything.
const RESET_MARKER: &str = "reset-in-progress";

#[derive(Clone)]
pub struct Native {
    addresses: Addresses,
    /// The data directory of this deployment.
    pub data: PathBuf,
    /// The directory of downloads, which all deployments share and `reset` does not delete.
    pub tools: PathBuf,
    /// The directory of this project's executables.
    pub binaries: PathBuf,
    /// Environment variables for every process. They override those of the topology.
    pub settings: Vec<(String, String)>,
}

impl Native {
    pub fn new(addresses: Addresses, settings: &Settings) -> anyhow::Result<Self> {
        // PostgreSQL does not run as root, and the user that runs it instead cannot enter root's home directory.
        let (cache_home, data_home) = if Uid::effective().is_root() {
            ("/var/cache".into(), "/var/lib".into())
        } else {
            let directories = dirs::cache_dir().zip(dirs::data_local_dir());
            directories.context("HOME is not set")?
        };
        let data_home = settings
            .parse::<CommandConfig>()?
            .quadrille_data
            .unwrap_or(data_home);
        Ok(Self {
            addresses,
            data: std::path::absolute(data_home)?.join(addresses.project_name()),
            tools: cache_home.join("quadrille"),
            binaries: std::env::current_exe()?.with_file_name(""),
            settings: Vec::new(),
        })
    }

    fn programs(&self) -> Programs<'_> {
        Programs {
            addresses: self.addresses,
            data: &self.data,
            tools: &self.tools,
            binaries: &self.binaries,
        }
    }

    fn pid_file(&self, process: Process) -> PathBuf {
        self.data.join(PID_DIRECTORY).join(process.to_string())
    }

    fn log_file(&self, process: Process) -> PathBuf {
        self.data.join(LOG_DIRECTORY).join(process.to_string())
    }

    fn find_pid(&self, process: Process) -> Option<Pid> {
        Pid::read(&self.pid_file(process))
    }

    /// Whether the executable of `process` was rebuilt after the process started.
    fn is_outdated(&self, process: Process) -> bool {
        if !process.is_service() && process.component != GATEWAY {
            return false;
        }
        let get_modified_time = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
        let built_at = get_modified_time(self.programs().find_executable(process));
        built_at > get_modified_time(self.pid_file(process))
    }

    fn ensure_ports_free(&self, process: Process) -> anyhow::Result<()> {
        for port in self.programs().list_ports(process) {
            ensure_port_free(port, process)?;
        }
        Ok(())
    }

    fn spawn_process(&self, process: Process) -> anyhow::Result<()> {
        for directory in [PID_DIRECTORY, LOG_DIRECTORY] {
            fs::create_dir_all(self.data.join(directory))
                .with_context(|| format!("cannot write to {}", self.data.display()))?;
        }
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_file(process))?;
        let mut command = self.programs().build_command(process)?;
        command
            .envs(self.settings.clone())
            .current_dir(&self.data)
            // In its own process group it does not receive the terminal's Ctrl-C.
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let mut child = command.spawn().with_context(|| {
            let program = command.get_program().display();
            format!("cannot run {program}: try `make up`")
        })?;
        Pid::write(&self.pid_file(process), child.id())?;
        // Reaps the child, in case this process outlives it.
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// Applies `action` to all processes, and removes them from the list.
    fn terminate_all(&self, action: Action) -> anyhow::Result<()> {
        let statuses = self.list_processes()?;
        let (services, infrastructure): (Vec<_>, Vec<_>) = statuses
            .iter()
            .map(|status| status.process)
            .partition(|process| process.is_service());
        // Services stop first, while they can still publish and leave their consumer groups.
        for processes in [services, infrastructure] {
            std::thread::scope(|scope| {
                for &process in &processes {
                    scope.spawn(move || self.apply_action(action, process));
                }
            });
            for process in processes {
                self.remove_process(process)?;
            }
        }
        Ok(())
    }

    fn is_reset_incomplete(&self) -> bool {
        self.data.join(RESET_MARKER).exists()
    }

    fn reset_data(&self) -> anyhow::Result<()> {
        if !self.data.exists() {
            return Ok(());
        }
        let marker = self.data.join(RESET_MARKER);
        File::create(&marker)
            .with_context(|| format!("cannot write to {}", self.data.display()))?;
        self.terminate_all(Action::Kill)?;
        // Deletes by name, because the user chose the directory and may have other files in it.
        let servers = INFRASTRUCTURE.map(|server| server.name);
        for name in [PID_DIRECTORY, LOG_DIRECTORY, MONOLITH]
            .iter()
            .chain(&servers)
        {
            let directory = self.data.join(name);
            if directory.exists() {
                fs::remove_dir_all(&directory)
                    .with_context(|| format!("cannot delete {}", directory.display()))?;
            }
        }
        fs::remove_file(marker)?;
        // This fails, as intended, if the directory has other files.
        fs::remove_dir(&self.data).ok();
        Ok(())
    }
}

impl Runtime for Native {
    fn prepare(&self, services: &[&'static str]) -> anyhow::Result<Vec<Process>> {
        ensure!(
            cfg!(target_os = "linux"),
            "the native runtime needs Linux: start Docker, and try again"
        );
        if self.is_reset_incomplete() {
            eprintln!("The last reset was interrupted. Deleting the remaining data ...");
            self.reset_data()?;
        }
        let mut infrastructure = topology::list_infrastructure();
        infrastructure.push(Process::first(BRIDGE));
        let services = services.iter().copied().map(Process::first);
        for process in infrastructure.iter().copied().chain(services) {
            if self.find_pid(process).is_none() && process.component != "postgres" {
                self.ensure_ports_free(process)?;
            }
        }
        toolchain::install_tools(&self.tools)?;
        Ok(infrastructure)
    }

    fn start(&self, process: Process) -> anyhow::Result<()> {
        ensure!(
            !self.is_reset_incomplete(),
            "the last reset was interrupted: `make up` or `make reset` completes it"
        );
        if self.find_pid(process).is_some() && !self.is_outdated(process) {
            return self.apply_action(Action::Thaw, process);
        }
        self.apply_action(Action::Stop, process)?;
        self.ensure_ports_free(process)?;
        self.spawn_process(process)
    }

    fn apply_action(&self, action: Action, process: Process) -> anyhow::Result<()> {
        let Some(pid) = self.find_pid(process) else {
            return Ok(());
        };
        match action {
            // On SIGTERM, PostgreSQL would wait for its last client to disconnect.
            Action::Stop if process.component == "postgres" => pid.stop(Signal::SIGINT),
            Action::Stop => pid.stop(Signal::SIGTERM),
            Action::Kill => pid.kill(),
            Action::Freeze => pid.freeze(),
            Action::Thaw => pid.thaw(),
        }
        Ok(())
    }

    fn remove_process(&self, process: Process) -> anyhow::Result<()> {
        Ok(fs::remove_file(self.pid_file(process))?)
    }

    fn list_processes(&self) -> anyhow::Result<Vec<ProcessStatus>> {
        let Ok(pid_files) = fs::read_dir(self.data.join(PID_DIRECTORY)) else {
            return Ok(Vec::new());
        };
        let mut statuses = Vec::new();
        for pid_file in pid_files {
            let Ok(process) = Process::parse(&pid_file?.file_name().to_string_lossy()) else {
                continue;
            };
            let pid = self.find_pid(process);
            statuses.push(ProcessStatus {
                process,
                state: pid.map_or(State::Stopped, Pid::get_state),
                pid: pid.map(|pid| pid.number),
            });
        }
        Ok(statuses)
    }

    fn read_logs(&self, process: Process, on_line: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
        let log = File::open(self.log_file(process))
            .with_context(|| format!("{process} has never been started"))?;
        for line in BufReader::new(log).split(b'\n') {
            on_line(&String::from_utf8_lossy(&line?));
        }
        Ok(())
    }

    fn down(&self, delete_data: bool) -> anyhow::Result<()> {
        if delete_data {
            self.reset_data()
        } else {
            self.terminate_all(Action::Stop)
        }
    }

    fn admin_password(&self) -> anyhow::Result<String> {
        Ok(fs::read_to_string(self.programs().password_file())?)
    }
}
