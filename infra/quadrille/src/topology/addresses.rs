//! The network addresses of one deployment's components.

use super::{
    components::{MONOLITH, Process},
    services::SERVICES,
};
use crate::config::CommandConfig;
use anyhow::ensure;
use chassis::{
    Settings,
    transport::{Bus, kafka::Cluster},
};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The highest port, Jaeger's 16686, must stay below 65536.
const MAX_PORT_OFFSET: u16 = 48_000;

/// Locates one deployment. Deployments with different offsets share no port and no data.
#[derive(Clone, Copy, Default)]
pub struct Addresses {
    /// Added to every port on the host.
    pub offset: u16,
    /// Whether the caller is in the compose network, where each component's name is its host name.
    pub in_compose: bool,
    /// Set if the deployment is a monolith.
    pub monolith: Option<&'static MonolithInfo>,
}

/// The response of a running monolith to `GET /`.
#[derive(Clone, Serialize, Deserialize)]
pub struct MonolithInfo {
    /// The data directory.
    pub data: PathBuf,
    /// Whether emails go to an SMTP server instead of files.
    pub smtp: bool,
    /// Whether traces are exported.
    pub traces: bool,
}

impl MonolithInfo {
    pub fn open_bus(&self) -> anyhow::Result<Bus> {
        Bus::open(&self.data, &SERVICES)
    }

    pub fn email_directory(&self) -> PathBuf {
        self.data.join("emails")
    }
}

impl Addresses {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let config: CommandConfig = settings.parse()?;
        let offset = config.quadrille_port_offset;
        ensure!(
            offset <= MAX_PORT_OFFSET,
            "QUADRILLE_PORT_OFFSET must be at most {MAX_PORT_OFFSET}, not {offset}"
        );
        Ok(Self {
            offset,
            in_compose: config.quadrille_in_compose,
            monolith: None,
        })
    }

    /// Marks the deployment as a monolith. Leaks `info`, so that `Addresses` stays `Copy`.
    pub fn with_monolith(self, info: MonolithInfo) -> Self {
        Self {
            monolith: Some(Box::leak(Box::new(info))),
            ..self
        }
    }

    /// The name of the data directory and of the compose project.
    pub fn project_name(self) -> String {
        match self.offset {
            0 => "quadrille".into(),
            offset => format!("quadrille-{offset}"),
        }
    }

    /// The port of `process` on the host.
    pub fn port(self, process: Process) -> u16 {
        process.port() + self.offset
    }

    /// The `host:port` at which the caller reaches `process`.
    pub fn authority(self, process: Process) -> String {
        if self.in_compose {
            format!("{}:{}", process.component, process.container_port())
        } else {
            format!("127.0.0.1:{}", self.port(process))
        }
    }

    pub fn url(self, component: &'static str, path: &str) -> String {
        format!("http://{}{path}", self.authority(Process::first(component)))
    }

    /// The URL for a browser on the host, even if the caller is in a container.
    pub fn link(self, component: &'static str, path: &str) -> String {
        let host = Self {
            in_compose: false,
            ..self
        };
        // A monolith that writes emails to files serves them itself.
        if component == "mailpit" && self.monolith.is_some_and(|info| !info.smtp) {
            host.url(MONOLITH, path)
        } else {
            host.url(component, path)
        }
    }

    pub fn kafka_cluster(self) -> Cluster {
        let servers = self.authority(Process::first("kafka"));
        let settings = Settings::from_iter([("KAFKA_BOOTSTRAP_SERVERS", servers)]);
        Cluster::new("quadrille", &settings).expect("the bootstrap server is the only setting")
    }

    /// The settings with which `service` reaches its database, Kafka and the schema registry.
    pub fn backend_settings(self, service: &str) -> [(&'static str, String); 3] {
        let kafka = self.authority(Process::first("kafka"));
        let registry = self.url("registry", "/apis/ccompat/v6");
        [
            ("DATABASE_URL", self.database_url(service)),
            ("KAFKA_BOOTSTRAP_SERVERS", kafka),
            ("SCHEMA_REGISTRY_URL", registry),
        ]
    }

    /// A service's role, database and sample password all equal its name.
    pub fn database_url(self, service: &str) -> String {
        self.login_url(service, service)
    }

    /// The URL of the database that has the same name as `role`.
    pub fn login_url(self, role: &str, password: &str) -> String {
        if self.in_compose {
            return format!("postgres://{role}:{password}@postgres/{role}");
        }
        let authority = self.authority(Process::first("postgres"));
        format!("postgres://{role}:{password}@{authority}/{role}?sslmode=disable")
    }
}
