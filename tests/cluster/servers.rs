//! Enables TLS and passwords on the native runtime's servers, and replaces its broker with three.

use anyhow::{Result, ensure};
use axum::{Form, Json, Router, http::StatusCode, routing::post};
use quadrille::{
    runtime::{Action, run_command},
    topology::Process,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::fs::{MetadataExt, chown},
    path::PathBuf,
    process::{Child, Command},
    time::Duration,
};
use tests::{TestEnvironment, ensure_that, wait_until};

const USERNAME: &str = "shop";
/// It has characters that need escaping in a URL.
pub const SECRET: &str = "s3cret/+%41";
const BROKER_IDS: [u16; 3] = [1, 2, 3];
const BROKER_PORT_STEP: u16 = 10;
const CLUSTER_ID: &str = "cXVhZHJpbGxlLXRocmVlMQ";
const REGISTRY_TLS_PORT: u16 = 8443;
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// The listeners of a broker, in the order of their ports.
#[derive(Clone, Copy)]
enum Listener {
    /// For the other brokers and the audit.
    Plaintext,
    Controller,
    /// For the services.
    Secure,
}

/// The brokers are killed when this is dropped.
pub struct Servers {
    directory: PathBuf,
    tools: PathBuf,
    brokers: Vec<Child>,
}

impl Servers {
    pub async fn start(env: &TestEnvironment) -> Result<Self> {
        let native = env.native_runtime();
        ensure!(
            native.data.join("postgres").exists(),
            "this test needs QUADRILLE_RUNTIME=native"
        );
        let mut servers = Self {
            directory: native.data.join("kafka"),
            tools: native.tools,
            brokers: Vec::new(),
        };
        env.apply_action(Action::Kill, "kafka")?;
        servers.create_certificates()?;
        for id in BROKER_IDS {
            servers.start_broker(env, id)?;
        }
        servers.secure_postgres(env).await?;
        servers.secure_registry(env).await?;
        servers.secure_mailpit(env).await?;

        let consumer: BaseConsumer = env.addresses.kafka_cluster().build_config(&[]).create()?;
        wait_until(async || {
            let metadata = consumer.fetch_metadata(None, METADATA_TIMEOUT)?;
            ensure_that(
                metadata.brokers().len() == BROKER_IDS.len(),
                "a broker is missing",
            )
        })
        .await?;
        Ok(servers)
    }

    /// Restarts `service` with the settings for these servers, and then `overrides`. Does not wait until it is ready.
    pub fn restart_service(
        &self,
        env: &TestEnvironment,
        service: &str,
        overrides: &[(&str, &str)],
    ) -> Result<()> {
        let brokers = BROKER_IDS
            .map(|id| format_address(env, id, Listener::Secure))
            .join(",");
        let ca_file = self.get_path("ca.pem");
        let database_url = env
            .addresses
            .database_url(service)
            .replace("disable", "verify-full");
        let registry_port = REGISTRY_TLS_PORT + env.addresses.offset;
        let registry_url = format!("https://127.0.0.1:{registry_port}/apis/ccompat/v6");
        let settings = [
            ("KAFKA_BOOTSTRAP_SERVERS", brokers.as_str()),
            ("KAFKA_SECURITY_PROTOCOL", "SASL_SSL"),
            ("KAFKA_SSL_CA_LOCATION", &ca_file),
            ("KAFKA_SASL_MECHANISM", "SCRAM-SHA-512"),
            ("KAFKA_SASL_USERNAME", USERNAME),
            ("KAFKA_SASL_PASSWORD", SECRET),
            ("SSL_CERT_FILE", &ca_file),
            ("DATABASE_URL", &database_url),
            ("SCHEMA_REGISTRY_URL", &registry_url),
            ("SCHEMA_REGISTRY_USERNAME", USERNAME),
            ("SCHEMA_REGISTRY_PASSWORD", SECRET),
            ("SMTP_USERNAME", USERNAME),
            ("SMTP_PASSWORD", SECRET),
            ("RUST_LOG", "debug"),
        ];
        env.restart_with(service, &[&settings, overrides].concat(), None)
    }

    pub fn get_path(&self, file_name: &str) -> String {
        self.directory.join(file_name).display().to_string()
    }

    /// The broker is never restarted, so any record that only it had is lost.
    pub fn kill_broker(&mut self, id: i32) -> Result<()> {
        Ok(self.brokers[id as usize - 1].kill()?)
    }

    fn build_tool_command(&self, name: &str) -> Command {
        let mut command = Command::new(self.tools.join("env/bin").join(name));
        command.current_dir(&self.directory);
        command
    }

    /// Creates a CA, a server certificate that it signs, and an unrelated CA.
    fn create_certificates(&self) -> Result<()> {
        let server_options = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
                              -addext basicConstraints=CA:false";
        for (name, options) in [("ca", ""), ("other-ca", ""), ("server", server_options)] {
            let arguments = format!(
                "req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            run_command(
                self.build_tool_command("openssl")
                    .args(arguments.split_whitespace()),
            )?;
        }
        let key = fs::read(self.get_path("server.key"))?;
        let certificate = fs::read(self.get_path("server.pem"))?;
        Ok(fs::write(
            self.get_path("keystore.pem"),
            [key, certificate].concat(),
        )?)
    }

    fn start_broker(&mut self, env: &TestEnvironment, id: u16) -> Result<()> {
        let properties_file = format!("broker-{id}.properties");
        fs::write(
            self.get_path(&properties_file),
            format_broker_properties(env, id),
        )?;
        let build_java_command = |class| {
            let mut java = self.build_tool_command("java");
            java.args([
                "-Xmx384m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-cp",
            ]);
            java.arg(self.tools.join("kafka/*")).arg(class);
            java
        };
        let user = format!("SCRAM-SHA-512=[name={USERNAME},password={SECRET}]");
        let mut format = build_java_command("kafka.tools.StorageTool");
        run_command(format.args([
            "format",
            "-t",
            CLUSTER_ID,
            "-c",
            &properties_file,
            "-S",
            &user,
        ]))?;

        let log = File::create(self.get_path(&format!("broker-{id}.log")))?;
        let broker = build_java_command("kafka.Kafka")
            .arg(properties_file)
            .stdout(log)
            .spawn()?;
        self.brokers.push(broker);
        Ok(())
    }

    async fn secure_postgres(&self, env: &TestEnvironment) -> Result<()> {
        let data = env.native_runtime().data.join("postgres/data");
        for (source, target) in [("server.pem", "server.crt"), ("server.key", "server.key")] {
            fs::copy(self.get_path(source), data.join(target))?;
            chown(data.join(target), Some(data.metadata()?.uid()), None)?;
        }
        fs::write(data.join("postgresql.auto.conf"), "ssl = on")?;
        env.reconfigure("postgres", &[]).await
    }

    /// Apicurio has no users of its own: it passes each password to an identity provider.
    async fn secure_registry(&self, env: &TestEnvironment) -> Result<()> {
        let provider_url = start_mock_identity_provider().await?;
        let port = (REGISTRY_TLS_PORT + env.addresses.offset).to_string();
        let certificate = self.get_path("server.pem");
        let key = self.get_path("server.key");
        let settings = [
            ("QUARKUS_HTTP_SSL_PORT", port.as_str()),
            ("QUARKUS_HTTP_SSL_CERTIFICATE_FILES", &certificate),
            ("QUARKUS_HTTP_SSL_CERTIFICATE_KEY_FILES", &key),
            ("AUTH_ENABLED", "true"),
            ("CLIENT_CREDENTIALS_BASIC_AUTH_ENABLED", "true"),
            ("REGISTRY_AUTH_URL_CONFIGURED", &provider_url),
            ("TOKEN_ENDPOINT", &format!("{provider_url}/token")),
            ("QUARKUS_OIDC_DISCOVERY_ENABLED", "false"),
            ("QUARKUS_OIDC_INTROSPECTION_PATH", "/introspect"),
        ];
        env.reconfigure("registry", &settings).await
    }

    async fn secure_mailpit(&self, env: &TestEnvironment) -> Result<()> {
        let settings = [
            ("MP_SMTP_REQUIRE_STARTTLS", "true"),
            ("MP_SMTP_TLS_CERT", &self.get_path("server.pem")),
            ("MP_SMTP_TLS_KEY", &self.get_path("server.key")),
            ("MP_SMTP_AUTH", &format!("{USERNAME}:{SECRET}")),
        ];
        env.reconfigure("mailpit", &settings).await
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for broker in &mut self.brokers {
            broker.kill().and_then(|()| broker.wait()).ok();
        }
    }
}

fn format_address(env: &TestEnvironment, broker_id: u16, listener: Listener) -> String {
    let first_port = env.addresses.port(Process::first("kafka"));
    let port = first_port + BROKER_PORT_STEP * (broker_id - 1) + listener as u16;
    format!("127.0.0.1:{port}")
}

fn format_broker_properties(env: &TestEnvironment, id: u16) -> String {
    let plaintext = format_address(env, id, Listener::Plaintext);
    let controller = format_address(env, id, Listener::Controller);
    let secure = format_address(env, id, Listener::Secure);
    let format_voter = |id| format!("{id}@{}", format_address(env, id, Listener::Controller));
    let voters = BROKER_IDS.map(format_voter).join(",");
    format!(
        "process.roles=broker,controller
        node.id={id}
        log.dirs=broker-{id}
        listeners=PLAINTEXT://{plaintext},CONTROLLER://{controller},SASL_SSL://{secure}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
        controller.listener.names=CONTROLLER
        controller.quorum.voters={voters}
        ssl.keystore.type=PEM
        ssl.keystore.location=keystore.pem
        sasl.enabled.mechanisms=SCRAM-SHA-512
        listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
        auto.create.topics.enable=false
        offsets.topic.num.partitions=3
        transaction.state.log.num.partitions=3"
    )
}

/// Returns the provider's URL.
async fn start_mock_identity_provider() -> Result<String> {
    let introspect = async || Json(json!({ "active": true, "username": USERNAME }));
    let routes = Router::new()
        .route("/token/", post(issue_token))
        .route("/introspect", post(introspect));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

async fn issue_token(
    Form(login): Form<HashMap<String, String>>,
) -> Result<Json<Value>, StatusCode> {
    if login["client_id"] != USERNAME || login["client_secret"] != SECRET {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(Json(
        json!({ "access_token": "opaque", "expires_in": 3600 }),
    ))
}
