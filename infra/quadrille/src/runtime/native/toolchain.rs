//! Downloads Java, PostgreSQL, Jaeger, Mailpit, Kafka and the schema registry, once for each version of their manifests.

use anyhow::{Context, ensure};
use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

/// The downloaded JDK has its own trust store, which lacks any CA that was added to this machine.
const SYSTEM_TRUST_STORE: &str = "/etc/ssl/certs/java/cacerts";

/// A package manager's input file.
struct Manifest {
    file_name: &'static str,
    text: &'static str,
    description: &'static str,
}

const CONDA_MANIFEST: Manifest = Manifest {
    file_name: "environment.yml",
    text: include_str!("../../../../native/environment.yml"),
    description: "Java, PostgreSQL, Jaeger and Mailpit",
};

const MAVEN_MANIFEST: Manifest = Manifest {
    file_name: "pom.xml",
    text: include_str!("../../../../native/pom.xml"),
    description: "Kafka and the schema registry",
};

pub fn install_tools(tools: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(tools).with_context(|| format!("cannot write to {}", tools.display()))?;
    // All deployments share the directory, and two may start concurrently.
    let lock = File::create(tools.join("lock"))?;
    lock.lock()?;

    let mut micromamba = Command::new("micromamba");
    micromamba
        .args(["create", "--yes", "--quiet"])
        .args(["--override-channels", "--channel", "conda-forge"])
        .args(["--file", CONDA_MANIFEST.file_name])
        .arg("--root-prefix")
        .arg(tools.join("mamba"))
        .arg("--prefix")
        .arg(tools.join("env"));
    install_manifest(tools, &CONDA_MANIFEST, &mut micromamba)?;
    install_manifest(
        tools,
        &MAVEN_MANIFEST,
        build_maven_command(tools).arg("validate"),
    )
}

/// Returns a command for the Maven that was downloaded into `tools`.
pub fn build_maven_command(tools: &Path) -> Command {
    let mut maven = Command::new(tools.join("env/bin/mvn"));
    maven.args(["--batch-mode", "--quiet"]);
    maven.env("JAVA_HOME", tools.join("env/lib/jvm"));
    if Path::new(SYSTEM_TRUST_STORE).exists() {
        let user_options = std::env::var("MAVEN_OPTS").unwrap_or_default();
        let options = format!("-Djavax.net.ssl.trustStore={SYSTEM_TRUST_STORE} {user_options}");
        maven.env("MAVEN_OPTS", options);
    }
    maven
}

/// Runs `command` on `manifest`, unless it has already succeeded on the same text.
fn install_manifest(
    tools: &Path,
    manifest: &Manifest,
    command: &mut Command,
) -> anyhow::Result<()> {
    let installed_copy = tools.join(format!("{}.done", manifest.file_name));
    if fs::read_to_string(&installed_copy).is_ok_and(|text| text == manifest.text) {
        return Ok(());
    }
    let description = manifest.description;
    eprintln!(
        "Downloading {description} into {}, once ...",
        tools.display()
    );
    fs::write(tools.join(manifest.file_name), manifest.text)?;
    let program = command.get_program().display().to_string();
    let status = command.current_dir(tools).status().ok().with_context(|| {
        format!("{program} is missing: install it (https://mamba.readthedocs.io), or start Docker")
    })?;
    ensure!(
        status.success(),
        "{program} could not download {description}: check the network, and try again"
    );
    Ok(fs::write(installed_copy, manifest.text)?)
}
