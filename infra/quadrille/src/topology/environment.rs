//! The environment variables of each component, on every runtime.

use super::{
    addresses::Addresses,
    components::{GATEWAY, OTLP_PORT, Process, SMTP_PORT},
    services::{find_service, list_services_with_databases},
};
use std::{collections::BTreeMap, path::Path};

/// Server settings, which PostgreSQL takes only as arguments.
pub const POSTGRES_ARGUMENTS: [&str; 3] = [
    "--shared_buffers=256MB",
    "--max_connections=300",
    "--autovacuum_naptime=10s",
];

/// Matches every address that does not end in `invalid`. Mailpit rejects the others, which causes a real bounce.
const DELIVERABLE_ADDRESSES: &str = "([^d]|[^i]d|[^l]id|[^a]lid|[^v]alid|[^n]valid|[^i]nvalid)$";

/// The JDK of the registry's image has bug JDK-8287073: with container support on, it exits at start-up if
/// `/proc/cgroups` has no `memory` row, as on many kernels from 6.12 on.
const REGISTRY_JAVA_OPTIONS: &str = "-Xmx128m -XX:-UseContainerSupport";

/// Environment variables by name.
#[derive(Debug, Default)]
pub struct Environment(pub BTreeMap<&'static str, String>);

/// Returns the variables of `process`, which stores its files in `data_directory`.
pub fn build_environment(
    process: Process,
    addresses: Addresses,
    data_directory: &Path,
) -> Environment {
    let mut environment = Environment::default();
    match process.component {
        "kafka" | "postgres" | "jaeger" => {}
        "registry" => environment.configure_registry(addresses, data_directory),
        "mailpit" => environment.configure_mailpit(data_directory),
        GATEWAY => {
            environment.configure_listener(process, addresses);
            environment.set(
                "LEDGER_FILE",
                data_directory.join("ledger.ndjson").display(),
            );
        }
        component => {
            environment.configure_listener(process, addresses);
            if find_service(component).is_some() {
                environment.configure_backend(component, addresses);
                environment.configure_external_systems(component, addresses);
            }
        }
    }
    environment
}

impl Environment {
    fn set(&mut self, name: &'static str, value: impl ToString) {
        self.0.insert(name, value.to_string());
    }

    fn configure_listener(&mut self, process: Process, addresses: Addresses) {
        if addresses.in_compose {
            self.set("HOST", "0.0.0.0");
            self.set("PORT", process.container_port());
            self.set("PRIVATE_NETWORK", true);
            self.set("ALLOWED_HOSTS", process.component);
        } else {
            self.set("HOST", "127.0.0.1");
            self.set("PORT", addresses.port(process));
        }
    }

    /// A monolith uses SQLite files instead, and exports traces only if the user configures that.
    fn configure_backend(&mut self, service: &str, addresses: Addresses) {
        if addresses.monolith.is_some() {
            return;
        }
        self.0.extend(addresses.backend_settings(service));
        if !list_services_with_databases().any(|name| name == service) {
            self.0.remove("DATABASE_URL");
        }
        let (host, port) = locate_secondary_port("jaeger", OTLP_PORT, addresses);
        self.set(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://{host}:{port}"),
        );
    }

    fn configure_external_systems(&mut self, service: &str, addresses: Addresses) {
        match (service, addresses.monolith) {
            ("payment", _) => {
                self.set("GATEWAY_URL", addresses.url(GATEWAY, ""));
                self.set("GATEWAY_HTTP2", true);
            }
            ("notification", Some(info)) => {
                self.set("EMAIL_FOLDER", info.email_directory().display());
            }
            ("notification", None) => {
                let (host, port) = locate_secondary_port("mailpit", SMTP_PORT, addresses);
                self.set("SMTP_HOST", host);
                self.set("SMTP_PORT", port);
            }
            ("console", _) => self.configure_console(addresses),
            _ => {}
        }
    }

    fn configure_console(&mut self, addresses: Addresses) {
        if addresses.in_compose {
            self.set("SERVICES_BY_NAME", true);
        } else {
            self.set("SERVICES_PORT_OFFSET", addresses.offset);
        }
        self.set("MAILPIT_URL", addresses.link("mailpit", ""));
        if addresses.monolith.is_none_or(|info| info.traces) {
            self.set("JAEGER_URL", addresses.link("jaeger", ""));
        }
    }

    fn configure_registry(&mut self, addresses: Addresses, data_directory: &Path) {
        let database = data_directory.join("registry");
        let database_url = format!("jdbc:h2:file:{};WRITE_DELAY=0", database.display());
        self.set("REGISTRY_DATASOURCE_URL", database_url);
        self.set("CORS_ALLOWED_ORIGINS", addresses.link("registry", ""));
        self.set("JAVA_TOOL_OPTIONS", REGISTRY_JAVA_OPTIONS);
        // Its embedded database deadlocks if services register schemas concurrently.
        self.set("QUARKUS_THREAD_POOL_MAX_THREADS", 1);
    }

    fn configure_mailpit(&mut self, data_directory: &Path) {
        self.set("MP_DATABASE", data_directory.join("mail.db").display());
        self.set("MP_MAX_MESSAGES", 0);
        self.set("MP_SMTP_DISABLE_RDNS", true);
        self.set("MP_DISABLE_VERSION_CHECK", true);
        self.set("MP_SMTP_ALLOWED_RECIPIENTS", DELIVERABLE_ADDRESSES);
    }
}

/// Returns the host and port at which a service reaches `port` of `component`.
fn locate_secondary_port(component: &str, port: u16, addresses: Addresses) -> (&str, u16) {
    if addresses.in_compose {
        (component, port)
    } else {
        ("127.0.0.1", port + addresses.offset)
    }
}
