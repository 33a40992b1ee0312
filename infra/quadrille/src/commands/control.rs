//! `quadrille start`, `stop`, `kill`, `freeze` and `thaw`.

use super::context::Context;
use crate::runtime::Action;

pub async fn start_component(context: &Context, name: &str) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    deployment.start(&deployment.resolve_name(name)?).await
}

pub fn apply_action(context: &Context, action: Action, name: &str) -> anyhow::Result<()> {
    let deployment = context.open_deployment()?;
    deployment.apply_action(action, &deployment.resolve_name(name)?)
}
