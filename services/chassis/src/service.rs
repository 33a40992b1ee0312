//! A service's wiring: what it subscribes to, replicates and publishes, what it calls and what it serves.

use crate::{
    calls::CallExecutor,
    config::{Config, Settings},
    descriptor::{ServiceDescriptor, StorageKind},
    handle::Handle,
    http::ApiRouter,
    observability::TelemetryOptions,
    process::run_process,
    rules::{Counter, Replica, Rules},
    runtime::{AnyService, Backend, run_service},
    wiring::{AnySubscription, ExecutorType, Projection, StateType, Subscription, Wiring},
};
use chassis_core::{Event, Topic};
use futures_util::future::LocalBoxFuture;
use schemars::schema_for;
use std::{any::TypeId, marker::PhantomData, process::ExitCode};
use tokio_util::sync::CancellationToken;

/// A running service. It completes when the service has stopped.
pub type ServiceFuture = LocalBoxFuture<'static, anyhow::Result<()>>;

/// The builder of a service whose main state type is `R`. Pass it to [`main`], or test it with
/// [`Model`](crate::testing::Model). Both reject wiring that cannot work.
#[must_use]
pub struct Service<R: Rules> {
    inner: AnyService,
    state_type: PhantomData<R>,
}

/// Runs `service` as this process, on Kafka and PostgreSQL, until SIGTERM or Ctrl-C.
pub fn main<R: Rules>(service: Service<R>) -> ExitCode {
    run_main(service.inner)
}

fn run_main(service: AnyService) -> ExitCode {
    let name = service.wiring.descriptor.name;
    run_process(name, TelemetryOptions::default(), |settings, stop| {
        start_service(service, Backend::Kafka, settings, stop)
    })
}

/// It is not generic, so that the engine is compiled only in this crate.
fn start_service(
    service: AnyService,
    backend: Backend,
    settings: Settings,
    stop: CancellationToken,
) -> ServiceFuture {
    Box::pin(run_service(service, backend, settings, stop))
}

impl<R: Rules> Service<R> {
    /// `name` is also that of its consumer group, and `port` is the default of the setting `PORT`.
    pub fn new(name: &'static str, port: u16) -> Self {
        let wiring = Wiring {
            descriptor: ServiceDescriptor::new(name, port, StorageKind::State),
            state_types: vec![StateType::of::<R>()],
            subscriptions: Vec::new(),
            executors: Vec::new(),
            counters: Vec::new(),
            config_parsers: Vec::new(),
        };
        Self {
            inner: AnyService {
                wiring,
                build_routes: None,
                metric_prefix: None,
            },
            state_type: PhantomData,
        }
    }

    /// Subscribes to `E`, from the beginning of its topic. Each event goes to the state with the event's key.
    #[doc(alias("subscribe", "consume", "listen"))]
    pub fn reacts_to<E: Event>(self, to_input: fn(E) -> R::Input) -> Self {
        self.subscribes(Subscription::<E, R>::new(to_input))
    }

    /// Adds a subscription that chooses its state type, its key or its start.
    pub fn subscribes<E: Event, S: Rules>(self, subscription: Subscription<E, S>) -> Self {
        self.state::<S>()
            .add_subscription(subscription.erase_type())
    }

    /// Makes the service a read model of `topics`, which publishes no dead letters.
    ///
    /// `project` gets each whole message, and returns its key and input, or `None` to skip it.
    #[doc(alias("projection", "read model"))]
    pub fn views(mut self, topics: Vec<Topic>, project: Projection<R>) -> Self {
        self.inner.wiring.descriptor.storage = StorageKind::View;
        for topic in topics {
            self = self.add_subscription(AnySubscription::for_view::<R>(topic, project));
        }
        self
    }

    fn add_subscription(mut self, subscription: AnySubscription) -> Self {
        let wiring = &mut self.inner.wiring;
        if wiring
            .descriptor
            .reacts_to
            .iter()
            .all(|topic| topic.name != subscription.topic.name)
        {
            wiring.descriptor.reacts_to.push(subscription.topic);
        }
        wiring.subscriptions.push(subscription);
        self
    }

    /// Adds another state type, with its own [namespace](Rules::NAMESPACE). A subscription or an executor
    /// adds its type itself, so this is needed only for one that takes nothing but commands.
    pub fn state<S: Rules>(mut self) -> Self {
        let state_types = &mut self.inner.wiring.state_types;
        if state_types
            .iter()
            .all(|state_type| state_type.type_id != TypeId::of::<S>())
        {
            state_types.push(StateType::of::<S>());
        }
        self
    }

    /// Keeps a replica `T` of every entity on its topic. The service may also subscribe to that topic.
    pub fn replicates<T: Replica>(mut self) -> Self {
        self.inner.wiring.descriptor.add_replica::<T>();
        self
    }

    /// Declares that the rules publish `E`, so that its topic is created and its schema registered.
    #[doc(alias("publish", "produce"))]
    pub fn announces<E: Event>(mut self) -> Self {
        if self.inner.wiring.find_announced_topic(E::TOPIC).is_none() {
            self.inner
                .wiring
                .descriptor
                .announces
                .push(Topic::of::<E>());
        }
        self
    }

    /// Makes the calls of one state type with the executor `E`.
    pub fn calls<E: CallExecutor>(mut self) -> Self {
        let wiring = &mut self.inner.wiring;
        wiring.descriptor.has_calls = true;
        wiring
            .descriptor
            .config_schemas
            .push(|| schema_for!(E::Config));
        wiring.executors.push(ExecutorType::of::<E>());
        self.state::<E::Rules>()
    }

    /// Parses `T` from the environment at start-up, for [`Facts::config`](crate::Facts::config) and [`Handle::config`].
    pub fn config<T: Config>(mut self) -> Self {
        let wiring = &mut self.inner.wiring;
        wiring.descriptor.config_schemas.push(|| schema_for!(T));
        wiring
            .config_parsers
            .push(|settings| Ok(Box::new(settings.parse::<T>()?)));
        self
    }

    /// Declares a counter for [`Decision::count`](crate::Decision::count). This series of it starts at zero.
    pub fn counts(mut self, counter: Counter) -> Self {
        self.inner.wiring.counters.push(counter);
        self
    }

    /// Begins every metric's name with `prefix` and `_`. The setting `METRIC_PREFIX` overrides it.
    pub fn metric_prefix(mut self, prefix: &'static str) -> Self {
        self.inner.metric_prefix = Some(prefix);
        self
    }

    /// Serves the routes that `build_routes` returns, and describes them at `/openapi.json`.
    pub fn serves(mut self, build_routes: fn(Handle<R>) -> anyhow::Result<ApiRouter>) -> Self {
        self.inner.build_routes = Some(Box::new(move |context| build_routes(Handle::new(context))));
        self
    }

    /// The service's name, port and topics.
    pub fn descriptor(&self) -> &ServiceDescriptor {
        &self.inner.wiring.descriptor
    }

    /// Runs the service on `backend` within an existing process, until `stop` is cancelled.
    pub fn run(
        self,
        backend: Backend,
        settings: Settings,
        stop: CancellationToken,
    ) -> ServiceFuture {
        start_service(self.inner, backend, settings, stop)
    }

    pub(crate) fn into_wiring(self) -> Wiring {
        self.inner.wiring
    }
}
