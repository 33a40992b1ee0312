//! Hidden subcommands: single steps of `up`, for the Makefile and `docker-compose.yml`.

use super::{context::Context, up::print_links};
use crate::{deployment, runtime, topology};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(clap::Subcommand)]
pub enum Step {
    /// Print the name of the selected runtime
    #[command(hide = true)]
    Runtime,
    /// Create the role and the database of each service
    #[command(hide = true)]
    CreateDatabases,
    /// Add the sample books and customers
    #[command(hide = true)]
    Seed,
    /// Print the URLs of the user interfaces
    #[command(hide = true)]
    Links,
}

#[derive(Deserialize, JsonSchema)]
struct AdminConfig {
    postgres_password: String,
}

pub async fn run(context: &Context, step: Step) -> anyhow::Result<()> {
    let addresses = context.addresses();
    match step {
        Step::Runtime => println!(
            "{}",
            runtime::select_runtime(addresses, &context.settings)?.kind
        ),
        Step::CreateDatabases => {
            let AdminConfig { postgres_password } = context.settings.parse()?;
            let services = topology::list_services_with_databases();
            deployment::create_databases(addresses, &postgres_password, services).await?;
        }
        Step::Seed => deployment::seed_samples(&context.client, &topology::list_services()).await?,
        Step::Links => print_links(addresses),
    }
    Ok(())
}
