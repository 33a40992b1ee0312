//! The services on a production-like cluster: three brokers, and TLS with a password for every server.

mod database;
mod registry;
mod servers;

use anyhow::{Context, Result, ensure};
use quadrille::{
    deployment::seed_samples,
    runtime::Action,
    topology::{Process, list_services},
};
use rdkafka::{
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
    consumer::{BaseConsumer, Consumer},
    metadata::{Metadata, MetadataPartition},
};
use servers::{SECRET, Servers};
use std::{process::ExitCode, time::Duration};
use tests::{TestEnvironment, tests, wait_until};

const PORT_OFFSET: u16 = 12_000;
const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
/// Parts of the password and of the sample customers' data.
const PRIVATE_TEXTS: [&str; 5] = [
    "s3cret",
    "@example.",
    "Sample Customer",
    "Sample Street",
    "tok_",
];

fn main() -> ExitCode {
    tests::run(
        PORT_OFFSET,
        &[],
        tests![
            registry::a_global_compatibility_level_is_kept,
            registry::registered_schemas_need_no_write_permission,
            registry::a_running_service_registers_again_after_data_loss,
            the_consumer_group_protocol_works,
            database::certificates_are_verified_as_the_url_says,
            database::the_guarantees_hold_behind_a_default_pgbouncer,
            a_secured_cluster_loses_its_leader_and_no_order,
        ],
    )
}

async fn the_consumer_group_protocol_works(env: &TestEnvironment) -> Result<()> {
    env.discard_data_after_test();
    let services = list_services();
    for service in &services {
        env.restart_with(service, &[("KAFKA_GROUP_PROTOCOL", "consumer")], None)?;
    }
    for service in &services {
        env.start_component(service).await?;
    }
    seed_samples(&env.client, &services).await?;
    let traffic = env.start_traffic().await?;
    env.wait_for_confirmations().await?;
    env.stop_traffic_and_audit(traffic).await?;
    Ok(())
}

async fn a_secured_cluster_loses_its_leader_and_no_order(env: &TestEnvironment) -> Result<()> {
    env.require_fresh_data().await?;
    env.discard_data_after_test();
    let mut servers = Servers::start(env).await?;
    start_services(env, &servers).await?;
    let order = env.place_confirmed_order("sample-ok", "emma").await?;
    env.wait_for_email(&order, "confirmed").await?;

    check_topics(env).await?;
    check_misconfigurations(env, &servers).await?;
    check_leader_failure(env, &mut servers).await?;
    check_no_private_data_leaked(env).await
}

async fn start_services(env: &TestEnvironment, servers: &Servers) -> Result<()> {
    // The services must accept a topic that already exists with a different number of partitions.
    servers.restart_service(env, "customer", &[("TOPIC_PARTITIONS", "5")])?;
    env.start_component("customer").await?;
    for service in list_services() {
        servers.restart_service(env, service, &[])?;
    }
    for service in list_services() {
        env.start_component(service).await?;
    }
    seed_samples(&env.client, &list_services()).await?;
    // A new cluster's first transaction is slow, and the samples must have reached the replicas.
    env.wait_for_quiescence().await
}

fn fetch_metadata(env: &TestEnvironment) -> Result<Metadata> {
    let consumer: BaseConsumer = env.addresses.kafka_cluster().build_config(&[]).create()?;
    Ok(consumer.fetch_metadata(None, METADATA_TIMEOUT)?)
}

fn get_partitions<'a>(metadata: &'a Metadata, topic_name: &str) -> &'a [MetadataPartition] {
    let topic = metadata
        .topics()
        .iter()
        .find(|topic| topic.name() == topic_name);
    topic.unwrap().partitions()
}

async fn check_topics(env: &TestEnvironment) -> Result<()> {
    let metadata = fetch_metadata(env)?;
    assert_eq!(get_partitions(&metadata, "customer-updated").len(), 5);
    assert_eq!(get_partitions(&metadata, "order-created").len(), 3);
    for topic in metadata.topics() {
        for partition in topic.partitions() {
            assert_eq!(partition.replicas().len(), 3, "{}", topic.name());
        }
    }

    let admin: AdminClient<_> = env.addresses.kafka_cluster().build_config(&[]).create()?;
    let resources = [ResourceSpecifier::Topic("order-created")];
    let config = admin
        .describe_configs(&resources, &AdminOptions::new())
        .await?
        .remove(0)?;
    let entry = config.get("min.insync.replicas").unwrap();
    assert_eq!(entry.value.as_deref(), Some("2"));
    Ok(())
}

/// Each wrong password or CA must be named in a log line, and must lose no email.
async fn check_misconfigurations(env: &TestEnvironment, servers: &Servers) -> Result<()> {
    let wrong_password = format!("wrong-{SECRET}");
    let wrong_login_url = env
        .addresses
        .login_url("notification", &wrong_password)
        .replace("disable", "require");
    let other_ca = servers.get_path("other-ca.pem");
    let database_url = env.addresses.database_url("notification");
    let registry_url = env.addresses.url("registry", "/apis/ccompat/v6");
    let wrong_ca = ("SSL_CERT_FILE", other_ca.as_str());
    let plain_database = ("DATABASE_URL", database_url.as_str());
    let plain_registry = ("SCHEMA_REGISTRY_URL", registry_url.as_str());
    let cases = [
        (
            vec![("KAFKA_SASL_PASSWORD", wrong_password.as_str())],
            ["Kafka:", "invalid credentials"],
        ),
        (
            vec![("KAFKA_SSL_CA_LOCATION", &other_ca)],
            ["Kafka:", "certificate verify failed"],
        ),
        (
            vec![("DATABASE_URL", &wrong_login_url)],
            ["the database:", "password authentication failed"],
        ),
        (
            vec![wrong_ca],
            ["the database:", "invalid peer certificate"],
        ),
        (
            vec![("SCHEMA_REGISTRY_PASSWORD", &wrong_password)],
            ["registry:", "refused SCHEMA_REGISTRY_USERNAME"],
        ),
        (
            vec![wrong_ca, plain_database],
            ["registry:", "invalid peer certificate"],
        ),
        (
            vec![("SMTP_PASSWORD", &wrong_password)],
            ["will call", "refused SMTP_USERNAME"],
        ),
        (
            vec![wrong_ca, plain_database, plain_registry],
            ["will call", "invalid peer certificate"],
        ),
    ];
    let mut orders = Vec::new();
    for (settings, expected_texts) in cases {
        env.apply_action(Action::Stop, "notification")?;
        let log_start = read_log(env, "notification")?.len();
        servers.restart_service(env, "notification", &settings)?;
        orders.push(env.place_confirmed_order("sample-ok", "emma").await?);
        wait_for_log_line(env, log_start, &expected_texts).await?;
    }
    servers.restart_service(env, "notification", &[])?;
    for order in orders {
        env.wait_for_email(&order, "confirmed").await?;
    }
    Ok(())
}

/// Waits until notification's log has a line with all `expected_texts`, after the byte offset `log_start`.
async fn wait_for_log_line(
    env: &TestEnvironment,
    log_start: usize,
    expected_texts: &[&str],
) -> Result<()> {
    wait_until(async || {
        let log = read_log(env, "notification")?;
        let line = log[log_start..]
            .lines()
            .find(|line| expected_texts.iter().all(|text| line.contains(text)))
            .with_context(|| format!("no log line contains {expected_texts:?}"))?;
        println!("{line}");
        Ok(())
    })
    .await
}

async fn check_leader_failure(env: &TestEnvironment, servers: &mut Servers) -> Result<()> {
    let traffic = env.start_traffic().await?;
    env.wait_for_confirmations().await?;
    // Broker 1 must survive, because it is the audit's bootstrap server.
    let leader = get_partitions(&fetch_metadata(env)?, "order-created")
        .iter()
        .map(MetadataPartition::leader)
        .find(|leader| *leader != 1)
        .context("broker 1 leads every partition")?;
    servers.kill_broker(leader)?;

    wait_until(async || env.place_confirmed_order("sample-ok", "emma").await).await?;
    env.wait_for_confirmations().await?;
    println!("{}", env.stop_traffic_and_audit(traffic).await?);
    Ok(())
}

/// Searches the logs, which were written with `RUST_LOG=debug`, and the traces.
async fn check_no_private_data_leaked(env: &TestEnvironment) -> Result<()> {
    let mut sources = Vec::new();
    for service in list_services() {
        sources.push((format!("the log of {service}"), read_log(env, service)?));
    }
    for service in ["customer", "notification", "payment", "shipping"] {
        let path = format!("/api/traces?service={service}&limit=500");
        let traces = env.client.get("jaeger", &path).await?.to_string();
        ensure!(traces.contains("spanID"), "{service} has no traces");
        sources.push((format!("a trace of {service}"), traces));
    }
    for (source, text) in sources {
        for private_text in PRIVATE_TEXTS {
            ensure!(
                !text.contains(private_text),
                "{source} contains {private_text:?}"
            );
        }
    }
    Ok(())
}

fn read_log(env: &TestEnvironment, service: &'static str) -> Result<String> {
    let mut log = String::new();
    let runtime = &env.deployment.runtime;
    runtime.read_logs(Process::first(service), &mut |line| {
        log.extend([line, "\n"])
    })?;
    Ok(log)
}
