//! `quadrille status`.

use super::context::Context;
use crate::{
    deployment::{Deployment, check_readiness},
    log,
    runtime::{ProcessStatus, State},
    terminal::format_table,
    topology::{self, Addresses, Process},
};
use futures_util::future::join_all;
use serde::Serialize;

#[derive(Serialize)]
pub struct Row {
    name: String,
    state: Health,
    port: u16,
    /// The lag of the whole service. `None` for infrastructure, and while Kafka is down.
    lag: Option<i64>,
    pid: Option<i32>,
}

#[derive(Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ready,
    /// Running, but not ready.
    Waiting,
    Frozen,
    Stopped,
}

pub(super) async fn run(context: &Context, prints_json: bool) -> anyhow::Result<()> {
    let rows = get_status(&context.open_deployment()?).await?;
    if prints_json {
        println!("{}", serde_json::to_string_pretty(&rows)?);
    } else if rows.is_empty() {
        println!("Nothing is running. Try `make up`.");
    } else {
        println!("{}", format_rows(&rows));
    }
    Ok(())
}

pub async fn get_status(deployment: &Deployment) -> anyhow::Result<Vec<Row>> {
    let addresses = deployment.client.addresses;
    let is_kafka_running =
        deployment.runtime.get_state(Process::first("kafka"))? == Some(State::Running);
    let build_row = async |status: &ProcessStatus| Row {
        name: status.process.to_string(),
        state: check_health(deployment, status).await,
        port: addresses.port(status.process),
        lag: if is_kafka_running {
            find_lag(addresses, status.process).await
        } else {
            None
        },
        pid: status.pid,
    };
    let statuses = deployment.list_statuses()?;
    Ok(join_all(statuses.iter().map(build_row)).await)
}

async fn check_health(deployment: &Deployment, status: &ProcessStatus) -> Health {
    match status.state {
        State::Running => match check_readiness(&deployment.client, status.process).await {
            Ok(()) => Health::Ready,
            Err(_) => Health::Waiting,
        },
        State::Frozen => Health::Frozen,
        State::Stopped => Health::Stopped,
    }
}

async fn find_lag(addresses: Addresses, process: Process) -> Option<i64> {
    let service = topology::find_service(process.component)?;
    let lag = tokio::task::spawn_blocking(move || log::compute_lag(addresses, service));
    lag.await.ok()?.ok()
}

pub fn format_rows(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row| {
        vec![
            row.name.clone(),
            row.state.to_string(),
            row.port.to_string(),
            row.lag.map_or("-".into(), |lag| lag.to_string()),
            row.pid.map_or("-".into(), |pid| pid.to_string()),
        ]
    });
    format_table(&["NAME", "STATE", "PORT", "LAG", "PID"], cells, 2)
}
