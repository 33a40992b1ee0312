//! `quadrille up`.

use super::context::Context;
use crate::{
    runtime::{self, Reason, Selection},
    topology::{self, Addresses},
};

pub async fn run(context: &Context, only: &[String]) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    let services = topology::select_services(only)?;
    let Selection { kind, reason } =
        runtime::select_runtime(context.addresses(), &context.settings)?;
    // If the variable is set, either the user chose the runtime or `make` has printed its own reason.
    if reason != Reason::Configured {
        eprintln!("Using the {kind} runtime, because {reason}.");
    }
    eprintln!(
        "Starting the infrastructure, and then {} ...",
        services.join(", ")
    );
    deployment.up(&services).await?;
    print_links(context.addresses());
    Ok(())
}

pub fn print_links(addresses: Addresses) {
    println!("\nThe shop is ready. Place an order with `make order` or `quadrille order`.\n");
    println!("  Console  {}", addresses.link("console", ""));
    println!("  Traces   {}", addresses.link("jaeger", ""));
    println!("  Emails   {}", addresses.link("mailpit", ""));
    println!("  Schemas  {}", addresses.link("registry", "/ui"));
}
