//! `quadrille serve`: runs one component, for an installation that has no separate executables.

use crate::{
    bridge,
    topology::{self, BRIDGE, GATEWAY, Process},
};
use anyhow::Context;
use chassis::{Backend, observability::TelemetryOptions};
use std::process::ExitCode;

pub fn run(process: Process) -> ExitCode {
    let component = process.component;
    chassis::run_process(
        component,
        TelemetryOptions::default(),
        async |settings, stop| match component {
            BRIDGE => bridge::run(settings, stop).await,
            GATEWAY => gateway::run(settings, stop).await,
            _ => {
                let service = topology::run_service(component, Backend::Kafka, settings, stop);
                service
                    .context("only a service, the gateway or the trace bridge can be served")?
                    .await
            }
        },
    )
}
