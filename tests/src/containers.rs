//! Starts the third-party servers with testcontainers. Their images and settings come from `docker-compose.yml`.

use anyhow::Context;
use quadrille::{
    runtime::{
        Docker,
        docker::{PROJECT_LABEL, run_docker},
        run_command,
    },
    topology::Addresses,
};
use serde::Deserialize;
use std::{collections::HashMap, sync::Mutex};
use testcontainers::{
    ContainerAsync, ContainerRequest, GenericImage, ImageExt,
    bollard::models::{HostConfig, Mount, MountType, PortBinding},
    runners::AsyncRunner,
};
use tokio::{runtime::Handle, task::block_in_place};

pub struct Containers {
    /// Controls the containers, which have the names and labels that compose would give them.
    pub docker: Docker,
    compose: ComposeFile,
    running: Mutex<HashMap<String, ContainerAsync<GenericImage>>>,
}

/// The output of `docker compose config`.
#[derive(Deserialize)]
struct ComposeFile {
    services: HashMap<String, ComposeService>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ComposeService {
    image: String,
    command: Option<Vec<String>>,
    user: Option<String>,
    environment: HashMap<String, String>,
    ports: Vec<ComposePort>,
    volumes: Vec<ComposeVolume>,
}

#[derive(Clone, Deserialize)]
struct ComposePort {
    host_ip: String,
    published: String,
    target: u16,
}

#[derive(Clone, Deserialize)]
struct ComposeVolume {
    target: String,
}

impl Containers {
    /// Removes any containers that an earlier run left behind.
    pub fn new(addresses: Addresses) -> anyhow::Result<Self> {
        let filter = format!(
            "--filter=label={PROJECT_LABEL}={}",
            addresses.project_name()
        );
        for id in run_docker(&["ps", "--all", "--quiet", &filter])?.lines() {
            run_docker(&["rm", "--force", "--volumes", id])?;
        }
        let docker = Docker { addresses };
        let config = run_command(&mut docker.build_compose_command(&["config", "--format=json"])?)?;
        Ok(Self {
            docker,
            compose: serde_json::from_str(&config.replace("$$", "$"))?,
            running: Mutex::default(),
        })
    }

    /// Creates and starts the container of `component`, unless it exists.
    pub fn create_container(&self, component: &str) -> anyhow::Result<()> {
        let mut running = self.running.lock().unwrap();
        if !running.contains_key(component) {
            let request = self.build_request(component)?;
            let container = block_in_place(|| Handle::current().block_on(request.start()))?;
            running.insert(component.into(), container);
        }
        Ok(())
    }

    fn build_request(&self, component: &str) -> anyhow::Result<ContainerRequest<GenericImage>> {
        let service = self.compose.services[component].clone();
        let project = self.docker.addresses.project_name();
        let (image, tag) = service
            .image
            .split_once(':')
            .context("the image has no tag")?;
        let mut request = GenericImage::new(image, tag)
            .with_container_name(format!("{project}-{component}-1"))
            .with_label(PROJECT_LABEL, project)
            .with_hostname(component)
            .with_cmd(service.command.iter().flatten());
        for (name, value) in &service.environment {
            request = request.with_env_var(name, value);
        }
        if let Some(user) = &service.user {
            request = request.with_user(user);
        }
        Ok(request.with_host_config_modifier(move |host| configure_host(host, &service)))
    }

    /// Dropping a container removes it and its volumes.
    pub fn remove_all(&self) {
        self.running.lock().unwrap().clear();
    }
}

/// Fixed ports survive a restart, and unlike the default ones they are bound to loopback.
fn configure_host(host: &mut HostConfig, service: &ComposeService) {
    let mut bindings = HashMap::new();
    for port in &service.ports {
        let binding = PortBinding {
            host_ip: Some(port.host_ip.clone()),
            host_port: Some(port.published.clone()),
        };
        bindings.insert(format!("{}/tcp", port.target), Some(vec![binding]));
    }
    host.port_bindings = Some(bindings);
    host.publish_all_ports = Some(false);

    let build_anonymous_mount = |volume: &ComposeVolume| Mount {
        target: Some(volume.target.clone()),
        typ: Some(MountType::VOLUME),
        ..Default::default()
    };
    host.mounts = Some(service.volumes.iter().map(build_anonymous_mount).collect());
}
