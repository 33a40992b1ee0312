//! Selects the runtime. `infra/select-runtime` applies the same rules for `make`, before this command is built.

use super::{
    docker::{Docker, run_docker},
    host::find_checkout,
    interface::Runtime,
    native::Native,
};
use crate::{config::CommandConfig, topology::Addresses};
use anyhow::{Context, ensure};
use chassis::Settings;
use std::{io::ErrorKind, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RuntimeKind {
    Docker,
    Native,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "QUADRILLE_RUNTIME is set")]
    Configured,
    #[strum(to_string = "the shop is already running natively")]
    RunningNatively,
    #[strum(to_string = "Docker needs a checkout of the project")]
    NoCheckout,
    #[strum(to_string = "Docker is not installed")]
    DockerMissing,
    #[strum(to_string = "Docker is installed, but its engine does not respond")]
    DockerStopped,
    #[strum(to_string = "a Docker engine responds")]
    DockerRunning,
}

pub struct Selection {
    pub kind: RuntimeKind,
    pub reason: Reason,
}

pub fn select_runtime(addresses: Addresses, settings: &Settings) -> anyhow::Result<Selection> {
    if let Some(name) = settings.parse::<CommandConfig>()?.quadrille_runtime {
        let kind = RuntimeKind::from_str(&name)
            .ok()
            .with_context(|| format!("QUADRILLE_RUNTIME must be docker or native, not {name:?}"))?;
        return Ok(Selection {
            kind,
            reason: Reason::Configured,
        });
    }
    let statuses = Native::new(addresses, settings)?.list_processes()?;
    let runs_natively = statuses.iter().any(|status| status.pid.is_some());
    let reason = if runs_natively || addresses.monolith.is_some() {
        Reason::RunningNatively
    } else {
        probe_docker(addresses)?
    };
    let kind = if reason == Reason::DockerRunning {
        RuntimeKind::Docker
    } else {
        RuntimeKind::Native
    };
    Ok(Selection { kind, reason })
}

fn probe_docker(addresses: Addresses) -> anyhow::Result<Reason> {
    if let Err(error) = run_docker(&["ps", "--quiet", "--last=1"]) {
        return Ok(match error.downcast_ref().map(std::io::Error::kind) {
            Some(ErrorKind::NotFound) => Reason::DockerMissing,
            _ => Reason::DockerStopped,
        });
    }
    // Existing containers can be controlled without the compose file.
    if find_checkout().is_err() && (Docker { addresses }).list_processes()?.is_empty() {
        return Ok(Reason::NoCheckout);
    }
    Ok(Reason::DockerRunning)
}

/// Fails if this process cannot control the deployment at `addresses`.
pub fn open_runtime(addresses: Addresses, settings: &Settings) -> anyhow::Result<Box<dyn Runtime>> {
    ensure!(
        !addresses.in_compose,
        "this command controls containers, so run it on the host: `make build` builds it"
    );
    ensure!(
        addresses.monolith.is_none(),
        "a monolith is running on these ports: it supports order, watch, load and audit, and Ctrl-C stops it"
    );
    Ok(match select_runtime(addresses, settings)?.kind {
        RuntimeKind::Docker => Box::new(Docker { addresses }),
        RuntimeKind::Native => Box::new(Native::new(addresses, settings)?),
    })
}
