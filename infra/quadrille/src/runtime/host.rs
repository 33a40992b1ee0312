//! Programs, ports and the project's checkout on this machine.

use crate::topology::Process;
use anyhow::{Context, ensure};
use std::{net::TcpListener, path::PathBuf, process::Command};

/// Runs `command` to completion and returns its standard output. On failure, the error contains all of its output.
pub fn run_command(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        format!("{stdout}{stderr}").trim()
    );
    Ok(stdout.into_owned())
}

/// Fails with a one-line error if `port` is in use. A server would fail with a stack trace in its log instead.
pub fn ensure_port_free(port: u16, process: Process) -> anyhow::Result<()> {
    ensure!(
        TcpListener::bind(("127.0.0.1", port)).is_ok(),
        "{process} needs port {port}, which is in use: stop the program that uses it, \
         or move all ports with QUADRILLE_PORT_OFFSET=10000"
    );
    Ok(())
}

/// Returns the root of the checkout that contains the working directory, or else this executable.
pub fn find_checkout() -> anyhow::Result<PathBuf> {
    let working_directory = std::env::current_dir()?;
    let executable = std::env::current_exe()?;
    let root = working_directory
        .ancestors()
        .chain(executable.ancestors())
        .find(|directory| directory.join("infra/compose").exists())
        .context("this command needs a checkout of the project: run it inside one")?;
    Ok(root.to_owned())
}
