//! `quadrille scale`.

use super::context::Context;
use crate::topology::Process;

pub async fn run(context: &Context, service: &str, instance_count: u16) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    let service = Process::parse(service)?.component;
    deployment.scale(service, instance_count).await
}
