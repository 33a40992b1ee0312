//! The operations of a test on its deployment. Tests act and observe from outside, as a user would.

mod observations;
mod orders;
mod processes;
mod traffic;

pub use traffic::Traffic;

use crate::runtime::TestRuntime;
use processes::Changes;
use quadrille::{client::Client, deployment::Deployment, topology::Addresses};
use std::sync::Mutex;

pub struct TestEnvironment {
    pub deployment: Deployment,
    pub client: Client,
    pub addresses: Addresses,
    runtime: TestRuntime,
    /// The services that run at the start of each test.
    services: Vec<&'static str>,
    changes: Mutex<Changes>,
}

impl TestEnvironment {
    pub(crate) fn new(runtime: TestRuntime, services: &[&'static str]) -> anyhow::Result<Self> {
        let client = Client::new(runtime.addresses)?;
        Ok(Self {
            deployment: Deployment {
                client: client.clone(),
                runtime: Box::new(runtime.clone()),
            },
            client,
            addresses: runtime.addresses,
            runtime,
            services: services.to_vec(),
            changes: Mutex::default(),
        })
    }
}
