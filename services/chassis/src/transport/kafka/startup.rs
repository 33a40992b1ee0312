//! What every Kafka program does as it starts. It waits for each dependency, so none has to be up first.

use super::{cluster::Cluster, registry::Registry, topics::create_topics, wire::Wire};
use crate::{config::Settings, descriptor::ServiceDescriptor, observability::Readiness};
use chassis_core::Topic;
use std::sync::Arc;

/// The name under which readiness reports the brokers.
pub const KAFKA: &str = "Kafka";
/// The name under which readiness reports the registry.
pub const REGISTRY: &str = "the schema registry";

/// A service's start-up on Kafka: first [its topics](Self::create_topics), then [its schemas](Self::register_schemas).
pub struct Startup {
    /// The service's client settings.
    pub cluster: Cluster,
    registry: Registry,
    descriptor: ServiceDescriptor,
    readiness: Arc<Readiness>,
}

impl Startup {
    /// Parses the settings, and makes the process unready until both steps are done.
    ///
    /// # Errors
    ///
    /// If a setting is missing or invalid.
    pub fn new(
        descriptor: &ServiceDescriptor,
        settings: &Settings,
        readiness: Arc<Readiness>,
    ) -> anyhow::Result<Self> {
        readiness.require(KAFKA);
        readiness.require(REGISTRY);
        Ok(Self {
            cluster: Cluster::new(descriptor.name, settings)?,
            registry: Registry::new(settings)?,
            descriptor: descriptor.clone(),
            readiness,
        })
    }

    /// Returns once every topic of the service, and each of `private_topics`, exists.
    pub async fn create_topics(&self, private_topics: &[Topic]) {
        let mut topics = self.descriptor.list_consumed_topics();
        for topic in self
            .descriptor
            .list_produced_topics()
            .iter()
            .chain(private_topics)
        {
            if topics.iter().all(|listed| listed.name != topic.name) {
                topics.push(*topic);
            }
        }
        self.readiness
            .retry_until_ok(KAFKA, || create_topics(&self.cluster, &topics))
            .await;
    }

    /// Returns once the schema of every produced topic has its id.
    pub async fn register_schemas(&self) -> Wire {
        let topics = self.descriptor.list_produced_topics();
        let register = || Wire::register(self.cluster.clone(), &self.registry, &topics);
        self.readiness.retry_until_ok(REGISTRY, register).await
    }
}
