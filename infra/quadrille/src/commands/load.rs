//! `quadrille load`.

use super::context::Context;
use crate::load::Load;
use tokio_util::sync::CancellationToken;

pub async fn run(context: &Context, load: Load) -> anyhow::Result<()> {
    let prints_json = load.json;
    load.seed(&context.client).await?;
    let report = load
        .start(context.client.clone(), CancellationToken::new())
        .await??;
    if prints_json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        println!("{report}");
    }
    Ok(())
}
