//! PostgreSQL as hosting providers offer it: behind PgBouncer, and with a private CA or a self-signed certificate.

use anyhow::{Context, Result, ensure};
use chassis::store::PostgresStore;
use quadrille::{
    runtime::{Action, run_command},
    topology::Process,
};
use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};
use tests::{TestEnvironment, ensure_that, wait_until};

const PGBOUNCER_PORT: u16 = 6432;
const SERVICES: [&str; 5] = [
    "order-placement",
    "customer",
    "inventory",
    "payment",
    "shipping",
];

pub async fn certificates_are_verified_as_the_url_says(env: &TestEnvironment) -> Result<()> {
    env.discard_data_after_test();
    env.reconfigure("shipping", &[]).await?;
    let directory = tempfile::tempdir()?;
    let directory = directory.path();
    // Neither server certificate has the name 127.0.0.1. The first is made as PostgreSQL's manual says.
    create_certificate(env, directory, "self-signed", "")?;
    create_certificate(env, directory, "ca", "")?;
    let options = "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:db.example -addext basicConstraints=CA:false";
    create_certificate(env, directory, "signed", options)?;

    #[rustfmt::skip]
    let cases = [
        ("self-signed", [
            ("verify-full&sslrootcert=DIR/self-signed.pem", true),
            ("require&sslrootcert=DIR/self-signed.pem", true),
            ("verify-ca&sslrootcert=DIR/ca.pem", false),
            ("require", false),
        ]),
        ("signed", [
            ("verify-ca&sslrootcert=DIR/ca.pem", true),
            ("verify-full&sslrootcert=DIR/ca.pem", false),
            ("verify-ca&sslrootcert=DIR/self-signed.pem", false),
            ("verify-ca", false),
        ]),
    ];
    for (certificate, modes) in cases {
        install_certificate(env, &directory.join(certificate)).await?;
        for (mode, is_accepted) in modes {
            let mode = mode.replace("DIR", &directory.display().to_string());
            let url = env
                .addresses
                .database_url("shipping")
                .replace("disable", &mode);
            match PostgresStore::new(&url)?.is_migrated().await {
                Ok(_) => ensure!(is_accepted, "{mode} accepted the {certificate} certificate"),
                Err(error) => {
                    let error = format!("{:#}", anyhow::Error::from(error));
                    ensure!(
                        !is_accepted && error.contains("invalid peer certificate"),
                        "{mode}: {error}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn create_certificate(
    env: &TestEnvironment,
    directory: &Path,
    name: &str,
    options: &str,
) -> Result<()> {
    let arguments = format!(
        "req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
    );
    let mut openssl = Command::new(env.native_runtime().tools.join("env/bin/openssl"));
    run_command(
        openssl
            .args(arguments.split_whitespace())
            .current_dir(directory),
    )?;
    Ok(())
}

/// `stem` is the path of the certificate and its key, without an extension.
async fn install_certificate(env: &TestEnvironment, stem: &Path) -> Result<()> {
    let data = env.native_runtime().data.join("postgres/data");
    for (extension, target) in [("pem", "server.crt"), ("key", "server.key")] {
        fs::copy(stem.with_extension(extension), data.join(target))?;
        chown(data.join(target), Some(data.metadata()?.uid()), None)?;
    }
    fs::write(data.join("postgresql.auto.conf"), "ssl = on")?;
    env.reconfigure("postgres", &[]).await
}

pub async fn the_guarantees_hold_behind_a_default_pgbouncer(env: &TestEnvironment) -> Result<()> {
    env.discard_data_after_test();
    let directory = tempfile::tempdir()?;
    let _pgbouncer = start_pgbouncer(env, directory.path())?;
    let direct_address = env.addresses.authority(Process::first("postgres"));
    let pooled_address = format!("127.0.0.1:{}", PGBOUNCER_PORT + env.addresses.offset);
    for service in SERVICES {
        let url = env
            .addresses
            .database_url(service)
            .replace(&direct_address, &pooled_address);
        env.reconfigure(service, &[("DATABASE_URL", &url)]).await?;
    }
    let traffic = env.start_traffic().await?;
    env.wait_for_confirmations().await?;
    check_lock_timeout(env).await?;
    env.stop_traffic_and_audit(traffic).await?;
    Ok(())
}

/// Freezes inventory inside a transaction, which the server must then end.
async fn check_lock_timeout(env: &TestEnvironment) -> Result<()> {
    const MAX_LOCK_TIME: Duration = Duration::from_secs(6);
    const ACTIVITY: &str = "SELECT FROM pg_stat_activity WHERE datname = 'inventory'";
    let has_session = async |condition: &str| {
        let rows = env
            .run_sql("inventory", &format!("{ACTIVITY} AND {condition}"))
            .await?;
        anyhow::Ok(!rows.is_empty())
    };
    let is_in_transaction = async || has_session("state = 'idle in transaction'").await;

    // This lock stops inventory's next transaction at its start, so that the freeze falls inside it.
    let url = env.addresses.database_url("inventory");
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    client
        .batch_execute("BEGIN; SELECT FROM shared ORDER BY key FOR UPDATE")
        .await?;
    wait_until(async || {
        ensure_that(
            has_session("wait_event_type = 'Lock'").await?,
            "nothing waits",
        )
    })
    .await?;
    env.apply_action(Action::Freeze, "inventory")?;
    client.batch_execute("ROLLBACK").await?;
    wait_until(async || ensure_that(is_in_transaction().await?, "no transaction is open")).await?;

    let frozen_at = Instant::now();
    wait_until(async || ensure_that(!is_in_transaction().await?, "it is still open")).await?;
    ensure!(
        frozen_at.elapsed() < MAX_LOCK_TIME,
        "the locks were held for {:?}",
        frozen_at.elapsed()
    );
    env.apply_action(Action::Thaw, "inventory")
}

/// Sets only addresses and users. PgBouncer is killed when the result is dropped.
fn start_pgbouncer(env: &TestEnvironment, directory: &Path) -> Result<tokio::process::Child> {
    let users = SERVICES.map(|service| format!("\"{service}\" \"{service}\"\n"));
    fs::write(directory.join("users.txt"), users.concat())?;
    let config = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_file = users.txt\n",
        env.addresses.port(Process::first("postgres")),
        PGBOUNCER_PORT + env.addresses.offset
    );
    fs::write(directory.join("pgbouncer.ini"), config)?;
    // Like PostgreSQL, it refuses to run as root.
    let owner = env
        .native_runtime()
        .data
        .join("postgres/data")
        .metadata()?
        .uid();
    chown(directory, Some(owner), None)?;
    let mut command = tokio::process::Command::new("pgbouncer");
    command
        .args(["--quiet", "pgbouncer.ini"])
        .current_dir(directory)
        .uid(owner)
        .kill_on_drop(true);
    command
        .spawn()
        .context("this test needs pgbouncer on the PATH")
}
