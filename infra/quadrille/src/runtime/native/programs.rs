//! The command line of each component. Every server is bound to 127.0.0.1, because its default is all interfaces.

use crate::{
    runtime::host::run_command,
    topology::{
        self, Addresses, BRIDGE, MONOLITH, POSTGRES_ARGUMENTS, Process, SMTP_PORT,
        build_environment,
    },
};
use anyhow::Context;
use nix::unistd::{Uid, User};
use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::NamedTempFile;

const KAFKA_PROPERTIES: &str = include_str!("../../../../native/kafka.properties");
const KAFKA_CLUSTER_ID: &str = "cXVhZHJpbGxlLWthZmthMQ";
const KAFKA_CONTROLLER_PORT: u16 = 9093;
const REGISTRY_JAR: &str = "registry/apicurio-registry-app-2.3.1.Final-runner.jar";
const JAEGER_ZIPKIN_PORT: u16 = 9411;
const JAEGER_COLLECTOR_PORT: u16 = 14250;
/// The flags of Jaeger's listeners that are unused but cannot be disabled.
const JAEGER_UNUSED_LISTENERS: [&str; 7] = [
    "--admin.http.host-port",
    "--collector.http-server.host-port",
    "--http-server.host-port",
    "--query.grpc-server.host-port",
    "--processor.jaeger-binary.server-host-port",
    "--processor.jaeger-compact.server-host-port",
    "--processor.zipkin-compact.server-host-port",
];

/// Builds the commands of one deployment. The directories are those of [`super::Native`].
pub struct Programs<'a> {
    pub addresses: Addresses,
    pub data: &'a Path,
    pub tools: &'a Path,
    pub binaries: &'a Path,
}

impl Programs<'_> {
    /// Lists all ports on which `process` listens.
    pub fn list_ports(&self, process: Process) -> Vec<u16> {
        let mut ports = match process.component {
            "kafka" => vec![KAFKA_CONTROLLER_PORT],
            "jaeger" => vec![JAEGER_ZIPKIN_PORT, JAEGER_COLLECTOR_PORT],
            "mailpit" => vec![SMTP_PORT],
            _ => Vec::new(),
        };
        ports.push(process.port());
        ports
            .iter()
            .map(|port| port + self.addresses.offset)
            .collect()
    }

    /// In Cargo's output directory each service has its own executable. An installed `quadrille` runs them itself.
    pub fn find_executable(&self, process: Process) -> PathBuf {
        let is_cargo_output = self.binaries.join("order-placement").is_file();
        if is_cargo_output && ![BRIDGE, MONOLITH].contains(&process.component) {
            self.binaries.join(process.component)
        } else {
            self.binaries.join("quadrille")
        }
    }

    pub fn password_file(&self) -> PathBuf {
        self.data.join("postgres/password")
    }

    /// Returns the command that runs `process`, after initializing its data directory if necessary.
    pub fn build_command(&self, process: Process) -> anyhow::Result<Command> {
        let directory = self.data.join(process.component);
        if topology::list_infrastructure().contains(&process) {
            fs::create_dir_all(&directory)?;
        }
        let port = self.addresses.port(process);
        let mut command = match process.component {
            "kafka" => self.build_kafka_command(&directory, port)?,
            "postgres" => self.build_postgres_command(&directory, port)?,
            "registry" => self.build_registry_command(port),
            "jaeger" => self.build_jaeger_command(port),
            "mailpit" => self.build_mailpit_command(port),
            _ => self.build_project_command(process, &directory),
        };
        command.envs(build_environment(process, self.addresses, &directory).0);
        Ok(command)
    }

    fn build_tool_command(&self, name: &str) -> Command {
        Command::new(self.tools.join("env/bin").join(name))
    }

    /// Returns `127.0.0.1:PORT`, where the deployment's offset is added to `base_port`.
    fn format_authority(&self, base_port: u16) -> String {
        format!("127.0.0.1:{}", base_port + self.addresses.offset)
    }

    fn build_kafka_command(&self, directory: &Path, port: u16) -> anyhow::Result<Command> {
        let controller = self.format_authority(KAFKA_CONTROLLER_PORT);
        let properties = format!(
            "{KAFKA_PROPERTIES}\
             listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://{controller}\n\
             controller.quorum.voters=1@{controller}\n\
             log.dirs=kafka/log\n"
        );
        let properties_file = directory.join("server.properties");
        fs::write(&properties_file, properties)?;

        let build_java_command = |class: &str| {
            let mut java = self.build_tool_command("java");
            java.args(["-Xms256m", "-Xmx512m", "-XX:+UseParallelGC"])
                .args(["-Dlog4j2.level=WARN", "-cp"])
                .arg(self.tools.join("kafka/*"))
                .arg(class)
                .current_dir(self.data);
            java
        };
        if !directory.join("log/meta.properties").exists() {
            let mut format = build_java_command("kafka.tools.StorageTool");
            format.args(["format", "-t", KAFKA_CLUSTER_ID, "-c"]);
            run_command(format.arg(&properties_file))?;
        }
        let mut kafka = build_java_command("kafka.Kafka");
        kafka.arg(properties_file);
        Ok(kafka)
    }

    fn build_postgres_command(&self, directory: &Path, port: u16) -> anyhow::Result<Command> {
        let cluster = directory.join("data");
        if !cluster.exists() {
            self.initialize_postgres(directory, &cluster)?;
        }
        // No server is running, but after a crash another process may have the pid in this file.
        fs::remove_file(cluster.join("postmaster.pid")).ok();
        let mut postgres = self.build_postgres_tool_command("postgres")?;
        postgres
            .arg("-D")
            .arg(cluster)
            .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""])
            .args(POSTGRES_ARGUMENTS);
        Ok(postgres)
    }

    fn initialize_postgres(&self, directory: &Path, cluster: &Path) -> anyhow::Result<()> {
        let password_file = self.password_file();
        write_random_password(directory, &password_file)?;
        if let Some(user) = find_postgres_user()? {
            for path in [directory, &password_file] {
                chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
            }
        }
        // The cluster is renamed when it is complete, so that an interrupted start leaves no partial one.
        let staging = directory.join("staging");
        fs::remove_dir_all(&staging).ok();
        let mut initdb = self.build_postgres_tool_command("initdb")?;
        initdb
            .args(["--username=postgres", "--auth=scram-sha-256"])
            .args(["--encoding=UTF8", "--locale=C", "--pwfile"])
            .args([&password_file, &staging])
            .current_dir(directory);
        run_command(&mut initdb)?;
        Ok(fs::rename(staging, cluster)?)
    }

    fn build_postgres_tool_command(&self, name: &str) -> anyhow::Result<Command> {
        let mut command = self.build_tool_command(name);
        if let Some(user) = find_postgres_user()? {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }

    fn build_registry_command(&self, port: u16) -> Command {
        let mut java = self.build_tool_command("java");
        java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
            .arg("-Dquarkus.http.host=127.0.0.1")
            .arg(format!("-Dquarkus.http.port={port}"))
            .arg("-jar")
            .arg(self.tools.join(REGISTRY_JAR));
        java
    }

    fn build_jaeger_command(&self, port: u16) -> Command {
        let zipkin = self.format_authority(JAEGER_ZIPKIN_PORT);
        let collector = self.format_authority(JAEGER_COLLECTOR_PORT);
        let mut jaeger = self.build_tool_command("jaeger-all-in-one");
        jaeger
            .args(["--log-level=warn", "--memory.max-traces=5000"])
            .arg(format!("--query.http-server.host-port=127.0.0.1:{port}"))
            .arg(format!("--collector.zipkin.host-port={zipkin}"))
            .arg(format!("--collector.grpc-server.host-port={collector}"))
            .args(JAEGER_UNUSED_LISTENERS.map(|flag| format!("{flag}=127.0.0.1:0")));
        jaeger
    }

    fn build_mailpit_command(&self, port: u16) -> Command {
        let mut mailpit = self.build_tool_command("mailpit");
        mailpit
            .args(["--quiet", "--listen", &format!("127.0.0.1:{port}")])
            .args(["--smtp", &self.format_authority(SMTP_PORT)]);
        mailpit
    }

    /// Builds the command of a service, the gateway, the trace bridge or the monolith.
    fn build_project_command(&self, process: Process, directory: &Path) -> Command {
        let executable = self.find_executable(process);
        let mut command = Command::new(&executable);
        if process.component == MONOLITH {
            command.args([MONOLITH, "--data"]).arg(directory);
            command.env("QUADRILLE_PORT_OFFSET", self.addresses.offset.to_string());
        } else if executable.ends_with("quadrille") {
            command.args(["serve", process.component]);
        }
        if process.component == BRIDGE {
            let zipkin = self.format_authority(JAEGER_ZIPKIN_PORT);
            command.env("ZIPKIN_URL", format!("http://{zipkin}/api/v2/spans"));
            // Services do not send the API token to a trace collector.
            command.env_remove("API_TOKEN");
        }
        command.env("NO_PROXY", "127.0.0.1");
        command
    }
}

/// Returns the user that PostgreSQL must run as, or `None` for the current user. It refuses to run as root.
fn find_postgres_user() -> anyhow::Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    let user = User::from_name("nobody")?.context("the user `nobody` does not exist")?;
    Ok(Some(user))
}

/// The superuser can run programs, so other users of this machine must not be able to read or guess its password.
fn write_random_password(directory: &Path, path: &Path) -> anyhow::Result<()> {
    let mut secret = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut secret)?;
    // A temporary file is readable only by its owner.
    let mut file = NamedTempFile::new_in(directory)?;
    write!(file, "{:x}", u128::from_le_bytes(secret))?;
    file.persist(path)?;
    Ok(())
}
