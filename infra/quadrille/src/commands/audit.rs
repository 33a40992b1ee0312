//! `quadrille audit`.

use super::context::Context;
use crate::audit::run_audit;
use anyhow::ensure;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Fail if the outstanding work does not decrease for this many seconds
    #[arg(
        long,
        visible_alias = "patience",
        value_name = "SECONDS",
        default_value_t = 45
    )]
    timeout: u32,
}

pub async fn run(context: &Context, options: Options) -> anyhow::Result<()> {
    let timeout = Duration::from_secs(options.timeout.into());
    let report = run_audit(&context.client, timeout, &[]).await?;
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        println!("{report}");
    }
    ensure!(report.holds, "the audit failed");
    Ok(())
}
