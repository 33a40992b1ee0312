//! Clients that open connections and never finish a request.

use anyhow::{Context, Result, ensure};
use quadrille::{runtime::run_command, topology::Process};
use std::{process::Command, time::Duration};
use tests::TestEnvironment;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const SERVICE: &str = "customer";
const INCOMPLETE_REQUEST_COUNT: usize = 5000;
const SENT_BODY_BYTES: usize = 60_000;
const MAX_MEMORY_KIB: u64 = 128 * 1024;
/// A low limit makes the server run out of connections without exhausting the test's own ports.
const OPEN_FILE_LIMIT: usize = 500;
const SILENT_CONNECTION_COUNT: usize = 4 * OPEN_FILE_LIMIT;
/// The server's timeout for receiving a request is 15 seconds.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(25);

async fn connect(env: &TestEnvironment) -> Result<TcpStream> {
    Ok(TcpStream::connect(env.addresses.authority(Process::first(SERVICE))).await?)
}

pub async fn incomplete_requests_use_bounded_memory_and_time_out(
    env: &TestEnvironment,
) -> Result<()> {
    chassis::raise_open_file_limit()?;
    // A restart resets the peak.
    env.reconfigure(SERVICE, &[]).await?;
    let head = "PUT /customers/slow HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 65000\r\n\r\n";
    let request = format!("{head}{}", " ".repeat(SENT_BODY_BYTES));
    let mut connections = Vec::new();
    for _ in 0..INCOMPLETE_REQUEST_COUNT {
        let mut connection = connect(env).await?;
        // A write fails if the server has already evicted the connection.
        if connection.write_all(request.as_bytes()).await.is_ok() {
            connections.push(connection);
        }
    }
    env.create_customer("tok_ok").await?;
    let peak_kib = read_peak_memory_kib(env)?;
    ensure!(peak_kib < MAX_MEMORY_KIB, "the service used {peak_kib} KiB");

    let mut connection = connect(env).await?;
    connection.write_all(b"GET /healthz HTTP/1.1\r\n").await?;
    let result = tokio::time::timeout(CLOSE_TIMEOUT, connection.read(&mut [0])).await;
    assert_eq!(result.context("the connection is still open")??, 0);
    Ok(())
}

pub async fn silent_connections_do_not_block_a_new_client(env: &TestEnvironment) -> Result<()> {
    chassis::raise_open_file_limit()?;
    env.reconfigure(SERVICE, &[]).await?;
    let arguments = [
        format!("--pid={}", find_pid(env)?),
        format!("--nofile={OPEN_FILE_LIMIT}"),
    ];
    run_command(Command::new("prlimit").args(arguments))?;
    let mut connections = Vec::new();
    for _ in 0..SILENT_CONNECTION_COUNT {
        connections.push(connect(env).await?);
    }
    let mut connection = connect(env).await?;
    connection
        .write_all(b"GET /healthz HTTP/1.0\r\nhost: 127.0.0.1\r\n\r\n")
        .await?;
    let mut response = String::new();
    tokio::time::timeout(CLOSE_TIMEOUT, connection.read_to_string(&mut response)).await??;
    ensure!(response.contains(" 200 "), "the response is {response:?}");
    Ok(())
}

fn find_pid(env: &TestEnvironment) -> Result<i32> {
    let statuses = env.deployment.list_statuses()?;
    let status = statuses
        .iter()
        .find(|status| status.process == Process::first(SERVICE));
    status
        .and_then(|status| status.pid)
        .context("the service is not running")
}

fn read_peak_memory_kib(env: &TestEnvironment) -> Result<u64> {
    let status = procfs::process::Process::new(find_pid(env)?)?.status()?;
    status.vmhwm.context("the kernel reports no peak")
}
