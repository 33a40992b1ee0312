//! A mock payment provider. Its ledger is the independent record of what each order cost.
//!
//! The `payment_method` selects its behaviour, so that a test can ask for each way in which a provider fails.

mod api;
mod ledger;

use chassis::{
    Settings,
    http::{Listener, build_probe_routes, finish_api},
};
use ledger::Ledger;
use schemars::JsonSchema;
use serde::Deserialize;
use std::{path::PathBuf, sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

pub use ledger::{Entry, Kind};

pub const PORT: u16 = 8410;

#[derive(Deserialize, JsonSchema)]
pub struct GatewayConfig {
    ledger_file: PathBuf,
    /// How long each call takes, as a distant provider's would.
    #[serde(default)]
    gateway_delay_ms: u64,
}

pub async fn run(mut settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    // A provider does not know the shop's token.
    settings.0.remove("API_TOKEN");
    let config: GatewayConfig = settings.parse()?;
    let (ledger, writer) = Ledger::open(config.ledger_file)?;
    let delay = Duration::from_millis(config.gateway_delay_ms);
    let routes = finish_api("gateway", || Ok(api::build_routes(ledger, delay)))?;
    let routes = routes.merge(build_probe_routes(Arc::default()));
    let server = Listener::bind(&settings, PORT)?.serve(routes, stop);
    tokio::select! {
        () = server => Ok(()),
        failure = writer => Err(failure?.into()),
    }
}
