//! A service's rules, subscriptions and executors with their types erased.
//!
//! The engine works only with these, so it is compiled once and not again in every service.

mod executor;
mod state_type;
mod subscription;

pub(crate) use executor::{ExecuteCall, ExecutorType};
pub(crate) use state_type::{
    AnyDecision, AnyInput, AnyState, SerializedCall, StateChange, StateType, downcast_state,
    parse_call,
};
pub(crate) use subscription::AnySubscription;
pub use subscription::{Projection, StartPosition, Subscription};

use crate::{
    config::Settings,
    descriptor::ServiceDescriptor,
    rules::{Configs, Counter},
};
use anyhow::{bail, ensure};
use chassis_core::{Event, MessageDiscarded, MessageParked, MessageRepaired, Topic};
use std::{any::Any, collections::HashSet};

pub(crate) type ConfigParser = fn(&Settings) -> anyhow::Result<Box<dyn Any + Send + Sync>>;

pub(crate) struct Wiring {
    pub descriptor: ServiceDescriptor,
    pub state_types: Vec<StateType>,
    pub subscriptions: Vec<AnySubscription>,
    pub executors: Vec<ExecutorType>,
    pub counters: Vec<Counter>,
    pub config_parsers: Vec<ConfigParser>,
}

impl Wiring {
    pub fn find_state_type(&self, namespace: &str) -> Option<&StateType> {
        let mut state_types = self.state_types.iter();
        state_types.find(|state_type| state_type.namespace == namespace)
    }

    /// The index in `executors` of the one that makes the calls of `namespace`.
    pub fn find_executor(&self, namespace: &str) -> Option<usize> {
        let mut executors = self.executors.iter();
        executors.position(|executor| executor.namespace == namespace)
    }

    pub fn find_announced_topic(&self, name: &str) -> Option<&Topic> {
        self.descriptor
            .announces
            .iter()
            .find(|topic| topic.name == name)
    }

    pub fn has_personal_data(&self, name: &str) -> bool {
        let mut consumed = self
            .descriptor
            .reacts_to
            .iter()
            .chain(&self.descriptor.replicates);
        consumed.any(|topic| topic.name == name && topic.has_personal_data)
    }

    pub fn parse_configs(&self, settings: &Settings) -> anyhow::Result<Configs> {
        let configs = self.config_parsers.iter().map(|parse| parse(settings));
        Ok(Configs(configs.collect::<anyhow::Result<_>>()?))
    }

    /// Rejects wiring that cannot work.
    pub fn validate(&self) -> anyhow::Result<()> {
        let namespaces = self
            .state_types
            .iter()
            .map(|state_type| state_type.namespace);
        if let Some(namespace) = find_duplicate(namespaces.clone()) {
            bail!("two state types have the Rules::NAMESPACE {namespace:?}");
        }
        for namespace in namespaces {
            ensure!(
                !namespace.contains('/'),
                "the Rules::NAMESPACE {namespace:?} contains '/'"
            );
        }
        if let Some(namespace) =
            find_duplicate(self.executors.iter().map(|executor| executor.namespace))
        {
            bail!("the state type of namespace {namespace:?} has two executors");
        }
        if let Some(topic) =
            find_duplicate(self.descriptor.replicates.iter().map(|topic| topic.name))
        {
            bail!("the service replicates {topic} twice");
        }
        let subscriptions = self.subscriptions.iter();
        let subscribed =
            subscriptions.map(|subscription| (subscription.topic.name, subscription.namespace));
        if let Some((topic, _)) = find_duplicate(subscribed) {
            bail!("one state type subscribes to {topic} twice");
        }
        ensure!(
            !self.descriptor.has_calls || self.descriptor.has_dead_letters(),
            "a view, or a consumer of dead letters, cannot make calls: it could not dead-letter them"
        );
        if self.descriptor.has_dead_letters() {
            let reserved = [
                MessageParked::TOPIC,
                MessageRepaired::TOPIC,
                MessageDiscarded::TOPIC,
            ];
            for topic in &self.descriptor.reacts_to {
                ensure!(
                    !reserved.contains(&topic.name),
                    "the chassis consumes {} itself",
                    topic.name
                );
            }
        }
        Ok(())
    }
}

fn find_duplicate<T: Copy + Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.find(|item| !seen.insert(*item))
}
