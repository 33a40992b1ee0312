//! Runs each component as a container of `docker-compose.yml`.

use super::{
    host::{ensure_port_free, find_checkout, run_command},
    interface::{Action, ProcessStatus, Runtime, State},
};
use crate::topology::{self, Addresses, Process};
use anyhow::ensure;
use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

/// The label with which compose marks the containers of a project.
pub const PROJECT_LABEL: &str = "com.docker.compose.project";

pub struct Docker {
    pub addresses: Addresses,
}

pub fn run_docker(arguments: &[&str]) -> anyhow::Result<String> {
    run_command(Command::new("docker").args(arguments))
}

impl Docker {
    pub fn build_compose_command(&self, arguments: &[&str]) -> anyhow::Result<Command> {
        let mut command = Command::new(find_checkout()?.join("infra/compose"));
        command.args(arguments);
        command.env("QUADRILLE_PORT_OFFSET", self.addresses.offset.to_string());
        Ok(command)
    }

    /// Runs compose with its progress visible to the user.
    fn run_compose(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let status = self.build_compose_command(arguments)?.status()?;
        ensure!(status.success(), "`infra/compose {}` failed", arguments[0]);
        Ok(())
    }

    fn container_name(&self, process: Process) -> String {
        let project = self.addresses.project_name();
        format!("{project}-{}-{}", process.component, process.instance)
    }

    fn create_container(&self, process: Process) -> anyhow::Result<String> {
        let mut command = if process.instance == 1 {
            self.build_compose_command(&["up"])?
        } else {
            // `compose up --scale` would publish every instance on the same port.
            let name = self.container_name(process);
            let host_port = self.addresses.port(process);
            let ports = format!("127.0.0.1:{host_port}:{}", process.container_port());
            self.build_compose_command(&["run", "--name", &name, "--publish", &ports])?
        };
        run_command(command.args(["--detach", "--no-deps", process.component]))
    }

    /// Parses a line such as `quadrille-payment-1 running`. Returns `None` if the container is not a component.
    fn parse_status(&self, line: &str) -> Option<ProcessStatus> {
        let prefix = format!("{}-", self.addresses.project_name());
        let (name, state) = line.strip_prefix(&prefix)?.split_once(' ')?;
        let (component, instance) = name.rsplit_once('-')?;
        Some(ProcessStatus {
            process: Process::parse(&format!("{component}.{instance}")).ok()?,
            state: match state {
                "running" => State::Running,
                "paused" => State::Frozen,
                _ => State::Stopped,
            },
            pid: None,
        })
    }
}

impl Runtime for Docker {
    fn prepare(&self, services: &[&'static str]) -> anyhow::Result<Vec<Process>> {
        let infrastructure = topology::list_infrastructure();
        let services = services.iter().copied().map(Process::first);
        let mut arguments = vec!["up", "--detach"];
        for process in infrastructure.iter().copied().chain(services) {
            match self.get_state(process)? {
                None | Some(State::Stopped) => {
                    ensure_port_free(self.addresses.port(process), process)?
                }
                Some(State::Frozen) => self.apply_action(Action::Thaw, process)?,
                Some(State::Running) => {}
            }
            arguments.push(process.component);
        }
        self.run_compose(&["build"])?;
        self.run_compose(&arguments)?;
        Ok(infrastructure)
    }

    fn start(&self, process: Process) -> anyhow::Result<()> {
        let name = self.container_name(process);
        match self.get_state(process)? {
            Some(State::Running) => return Ok(()),
            Some(State::Frozen) => run_docker(&["unpause", &name])?,
            Some(State::Stopped) => run_docker(&["start", &name])?,
            None => self.create_container(process)?,
        };
        Ok(())
    }

    fn apply_action(&self, action: Action, process: Process) -> anyhow::Result<()> {
        let subcommands: &[&str] = match (action, self.get_state(process)?) {
            (Action::Stop, Some(State::Running)) => &["stop"],
            (Action::Stop, Some(State::Frozen)) => &["unpause", "stop"],
            (Action::Kill, Some(State::Running | State::Frozen)) => &["kill", "wait"],
            (Action::Freeze, Some(State::Running)) => &["pause"],
            (Action::Thaw, Some(State::Frozen)) => &["unpause"],
            _ => &[],
        };
        for subcommand in subcommands {
            run_docker(&[subcommand, &self.container_name(process)])?;
        }
        Ok(())
    }

    fn remove_process(&self, process: Process) -> anyhow::Result<()> {
        run_docker(&["rm", &self.container_name(process)])?;
        Ok(())
    }

    fn list_processes(&self) -> anyhow::Result<Vec<ProcessStatus>> {
        let filter = format!(
            "--filter=label={PROJECT_LABEL}={}",
            self.addresses.project_name()
        );
        let listing = run_docker(&["ps", "--all", &filter, "--format={{.Names}} {{.State}}"])?;
        Ok(listing
            .lines()
            .filter_map(|line| self.parse_status(line))
            .collect())
    }

    fn read_logs(&self, process: Process, on_line: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
        let (reader, writer) = std::io::pipe()?;
        let mut child = Command::new("docker")
            .args(["logs", &self.container_name(process)])
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        for line in BufReader::new(reader).split(b'\n') {
            on_line(&String::from_utf8_lossy(&line?));
        }
        ensure!(child.wait()?.success(), "{process} has never been started");
        Ok(())
    }

    fn down(&self, delete_data: bool) -> anyhow::Result<()> {
        // Compose does not track additional instances, so it would not stop them before their dependencies.
        for status in self.list_processes()? {
            if status.process.instance > 1 {
                self.apply_action(Action::Stop, status.process)?;
            }
        }
        if delete_data {
            self.run_compose(&["reset"])
        } else {
            self.run_compose(&["down", "--remove-orphans"])
        }
    }

    /// `docker-compose.yml` sets this sample password.
    fn admin_password(&self) -> anyhow::Result<String> {
        Ok("quadrille".into())
    }
}
