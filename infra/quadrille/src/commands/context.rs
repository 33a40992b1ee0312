//! The settings and the deployment that a subcommand operates on.

use crate::{client::Client, deployment::Deployment, runtime, topology::Addresses};
use chassis::Settings;

pub struct Context {
    pub settings: Settings,
    pub client: Client,
}

impl Context {
    /// Reads the environment variables, and detects whether a monolith runs on the deployment's ports.
    pub async fn from_env() -> anyhow::Result<Self> {
        let settings = Settings::from_env();
        let mut client = Client::new(Addresses::new(&settings)?)?;
        if !client.addresses.in_compose
            && let Some(info) = client.get_monolith_info().await?
        {
            client.addresses = client.addresses.with_monolith(info);
        }
        Ok(Self { settings, client })
    }

    pub fn addresses(&self) -> Addresses {
        self.client.addresses
    }

    /// Fails inside a container and for a monolith, where processes cannot be controlled.
    pub fn open_deployment(&self) -> anyhow::Result<Deployment> {
        Ok(Deployment {
            client: self.client.clone(),
            runtime: runtime::open_runtime(self.addresses(), &self.settings)?,
        })
    }
}
