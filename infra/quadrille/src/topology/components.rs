//! The names and ports of the components. A component is a service or an infrastructure server.

use super::services::{find_service, list_services};
use anyhow::Context;
use std::fmt;

pub const GATEWAY: &str = "gateway";
/// Converts OTLP traces for the native runtime's Jaeger. The Docker runtime does not need it.
pub const BRIDGE: &str = "trace-bridge";
/// All services in one process.
pub const MONOLITH: &str = "monolith";

pub const SMTP_PORT: u16 = 1025;
pub const OTLP_PORT: u16 = 4318;
const MONOLITH_PORT: u16 = 8409;

pub const MAX_INSTANCES: u16 = 5;
/// The distance between the ports of consecutive instances of a service.
const INSTANCE_PORT_STEP: u16 = 200;

/// A server that the services depend on.
pub struct Server {
    pub name: &'static str,
    host_port: u16,
    /// The port inside the compose network.
    container_port: u16,
}

pub const INFRASTRUCTURE: [Server; 6] = [
    Server::new("kafka", 9092, 19092),
    Server::new("postgres", 5433, 5432),
    Server::new("registry", 8081, 8080),
    Server::new("jaeger", 16686, 16686),
    Server::new("mailpit", 8025, 8025),
    Server::new(GATEWAY, gateway::PORT, gateway::PORT),
];

impl Server {
    const fn new(name: &'static str, host_port: u16, container_port: u16) -> Self {
        Self {
            name,
            host_port,
            container_port,
        }
    }
}

fn find_server(name: &str) -> Option<&'static Server> {
    INFRASTRUCTURE.iter().find(|server| server.name == name)
}

pub fn list_infrastructure() -> Vec<Process> {
    INFRASTRUCTURE
        .iter()
        .map(|server| Process::first(server.name))
        .collect()
}

/// One instance of a component. Only services have more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub component: &'static str,
    /// Starts at 1.
    pub instance: u16,
}

impl Process {
    pub fn first(component: &'static str) -> Self {
        Self {
            component,
            instance: 1,
        }
    }

    /// Parses a name such as `payment` or `payment.2`.
    pub fn parse(name: &str) -> anyhow::Result<Self> {
        let (component, instance) = name.split_once('.').unwrap_or((name, "1"));
        let mut names = INFRASTRUCTURE.map(|server| server.name).to_vec();
        names.extend(list_services());
        let component = *names
            .iter()
            .chain(&[BRIDGE, MONOLITH])
            .find(|known| known.eq_ignore_ascii_case(component))
            .with_context(|| {
                let names = names.join(", ");
                format!("unknown component {name:?}; the components are {names}")
            })?;
        let max_instances = match find_service(component) {
            Some(_) => MAX_INSTANCES,
            None => 1,
        };
        let instance = instance
            .parse()
            .ok()
            .filter(|instance| (1..=max_instances).contains(instance))
            .with_context(|| {
                format!("the instance of {component} must be from 1 to {max_instances}, not {instance:?}")
            })?;
        Ok(Self {
            component,
            instance,
        })
    }

    pub fn is_service(self) -> bool {
        find_service(self.component).is_some()
    }

    /// The port on the host, before `QUADRILLE_PORT_OFFSET` is added.
    pub fn port(self) -> u16 {
        if let Some(service) = find_service(self.component) {
            service.port + INSTANCE_PORT_STEP * (self.instance - 1)
        } else if let Some(server) = find_server(self.component) {
            server.host_port
        } else if self.component == MONOLITH {
            MONOLITH_PORT
        } else {
            OTLP_PORT
        }
    }

    /// The port inside the compose network.
    pub fn container_port(self) -> u16 {
        match find_server(self.component) {
            Some(server) => server.container_port,
            None => Self::first(self.component).port(),
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.instance == 1 {
            f.pad(self.component)
        } else {
            f.pad(&format!("{}.{}", self.component, self.instance))
        }
    }
}
