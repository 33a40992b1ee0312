//! The ids of a service's schemas. A registry that lost its data assigns new ones, so they are checked periodically.

use super::registry::Registry;
use chassis_core::Topic;
use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct SchemaIds(Vec<(Topic, AtomicU32)>);

impl SchemaIds {
    /// Registers the schemas of `topics`, and keeps them registered until the result is dropped.
    pub async fn register(registry: &Registry, topics: &[Topic]) -> anyhow::Result<Arc<Self>> {
        let mut entries = Vec::new();
        for topic in topics {
            entries.push((*topic, registry.register(topic).await?.into()));
        }
        let ids = Arc::new(Self(entries));
        tokio::spawn(keep_registered(Arc::downgrade(&ids), registry.clone()));
        Ok(ids)
    }

    pub fn get_id(&self, topic_name: &str) -> Option<u32> {
        let (_, id) = self.0.iter().find(|(topic, _)| topic.name == topic_name)?;
        Some(id.load(Relaxed))
    }

    async fn refresh(&self, registry: &Registry) -> anyhow::Result<()> {
        for (topic, stored_id) in &self.0 {
            let id = registry.register(topic).await?;
            let previous_id = stored_id.swap(id, Relaxed);
            if id != previous_id {
                tracing::error!(
                    "the schema registry lost data: the schema of {} now has the id {id}, but earlier records have {previous_id}",
                    topic.name
                );
            }
        }
        Ok(())
    }
}

/// Publishing continues with the last known ids while the registry is unavailable.
async fn keep_registered(ids: Weak<SchemaIds>, registry: Registry) {
    let mut was_available = true;
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let Some(ids) = ids.upgrade() else {
            return;
        };
        let result = ids.refresh(&registry).await;
        if let Err(error) = &result
            && was_available
        {
            tracing::warn!("cannot check the schema ids: {error:#}");
        }
        was_available = result.is_ok();
    }
}
