//! Starts a service's tasks, and stops them in the order that loses nothing. No dependency has to be up first.

mod backend;
mod monitors;
mod routes;

pub use backend::Backend;
pub(crate) use routes::RouteBuilder;

use crate::{
    clock::Clock,
    config::{EngineConfig, Settings},
    engine::{
        BatchProcessor, CallRunner, Decoder, EngineMetrics, ProcessorParts, Program, Reporter,
    },
    handle::{Admission, DATABASE, ServiceContext},
    http::{self, Listener},
    observability::{Activity, Metrics, Readiness, TelemetryConfig},
    store::{Store, StoreError},
    transport::kafka::{KafkaConfig, RegistryConfig},
    wiring::Wiring,
};
use anyhow::{Context, anyhow, bail};
use backend::{Connections, DatabaseConfig};
use jiff::Timestamp;
use schemars::{Schema, schema_for};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::mpsc,
    task::{JoinHandle, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

/// Commands that may wait for a batch. One more gets 503.
const MAX_WAITING_COMMANDS: usize = 8192;
/// How long each step of stopping may take. What is left over is in the database.
const STOP_TIMEOUT: Duration = Duration::from_secs(4);

/// The JSON Schemas of the settings that every service reads, for generating or checking documentation.
pub fn list_config_schemas() -> Vec<Schema> {
    let mut schemas = vec![
        schema_for!(DatabaseConfig),
        schema_for!(KafkaConfig),
        schema_for!(RegistryConfig),
        schema_for!(EngineConfig),
        schema_for!(TelemetryConfig),
        Metrics::get_config_schema(),
    ];
    schemas.extend(http::get_config_schemas());
    schemas
}

/// A service with its types erased.
pub(crate) struct AnyService {
    pub wiring: Wiring,
    pub build_routes: Option<RouteBuilder>,
    pub metric_prefix: Option<&'static str>,
}

pub(crate) async fn run_service(
    service: AnyService,
    backend: Backend,
    settings: Settings,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let program = Arc::new(Program::new(service.wiring, &settings)?);
    let descriptor = &program.wiring.descriptor;
    let config: EngineConfig = settings.parse()?;
    let readiness = Arc::new(Readiness::default());
    let activity = Arc::new(Activity::default());
    let clock = Arc::new(Clock::default());
    readiness.require(DATABASE);
    readiness.require(monitors::GROUP);
    let connections = backend.connect(descriptor, &settings, &readiness, &activity, &stop)?;
    let Connections {
        store,
        reader,
        consumer,
        publisher,
        offsets,
        group_monitor,
        transport_name,
        transport_task,
    } = connections;

    let (command_sender, commands) = mpsc::channel(MAX_WAITING_COMMANDS);
    let context = Arc::new(ServiceContext {
        program: program.clone(),
        commands: command_sender,
        store: reader,
        offsets,
        waiters: Arc::default(),
        admission: Admission {
            max_backlog: config.max_backlog.into(),
            ..Admission::default()
        },
        progress: Arc::default(),
        readiness: readiness.clone(),
        metrics: Arc::new(Metrics::new(&settings, service.metric_prefix)?),
    });
    let has_api = service.build_routes.is_some();
    let routes = routes::build_routes(&context, service.build_routes)?;
    let server =
        tokio::spawn(Listener::bind(&settings, descriptor.port)?.serve(routes, stop.clone()));
    let engine_metrics = Arc::new(EngineMetrics::register(
        &context.metrics,
        &program.wiring.counters,
    ));
    let call_runners = create_call_runners(&program.wiring, &settings, &config, &engine_metrics)?;

    let Some(decoder) = stop
        .run_until_cancelled(prepare_store(&program, &*store, &clock, &readiness))
        .await
    else {
        return Ok(());
    };
    let processor = BatchProcessor::new(ProcessorParts {
        program: program.clone(),
        decoder: decoder?,
        store: store.clone(),
        consumer,
        publisher,
        commands,
        call_runners,
        waiters: context.waiters.clone(),
        clock: clock.clone(),
        activity: activity.clone(),
        progress: context.progress.clone(),
        readiness,
        reporter: Reporter::new(descriptor, engine_metrics),
    });
    let mut monitors = JoinSet::new();
    monitors.spawn(monitors::monitor_store(
        context.clone(),
        store.clone(),
        clock,
        activity.clone(),
    ));
    monitors.spawn(monitors::monitor_group(
        context.clone(),
        group_monitor,
        transport_name,
        activity.clone(),
    ));
    if has_api {
        monitors.spawn(monitors::wake_settled_waiters(
            context.clone(),
            store,
            activity,
        ));
    }
    let tasks = Tasks {
        server,
        processor: tokio::spawn(processor.run(stop.clone())),
        transport: tokio::spawn(transport_task),
        monitors,
    };
    tracing::info!("{} has started", descriptor.name);
    tasks.supervise(&context, &stop).await?;
    tracing::info!("{} has stopped", descriptor.name);
    Ok(())
}

fn create_call_runners(
    wiring: &Wiring,
    settings: &Settings,
    config: &EngineConfig,
    metrics: &Arc<EngineMetrics>,
) -> anyhow::Result<Vec<CallRunner>> {
    let max_in_flight = config.max_calls_in_flight.map(|limit| limit.get() as usize);
    let create =
        |executor| CallRunner::new(wiring, executor, settings, max_in_flight, metrics.clone());
    wiring.executors.iter().map(create).collect()
}

/// Waits for the database, migrates it and reads its clock. Only a newer format is an error.
async fn prepare_store(
    program: &Program,
    store: &dyn Store,
    clock: &Clock,
    readiness: &Readiness,
) -> Result<Decoder, StoreError> {
    let prepare = async || {
        store.migrate().await?;
        let before = Timestamp::now();
        if let Some(database_time) = store.count_backlog(before).await?.database_time {
            clock.synchronize(before, database_time, Timestamp::now());
        }
        Decoder::new(program.wiring.clone(), store, clock.now()).await
    };
    let attempt = || async {
        match prepare().await {
            Ok(decoder) => Ok(Ok(decoder)),
            Err(StoreError::NewerFormat) => Ok(Err(StoreError::NewerFormat)),
            Err(error) => Err(error.into()),
        }
    };
    readiness.retry_until_ok(DATABASE, attempt).await
}

struct Tasks {
    server: JoinHandle<()>,
    processor: JoinHandle<()>,
    transport: JoinHandle<anyhow::Result<()>>,
    monitors: JoinSet<()>,
}

impl Tasks {
    /// No task ends before `stop` unless it fails, and a service with a task missing must not continue.
    async fn supervise(
        mut self,
        context: &ServiceContext,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            result = &mut self.processor => bail!("the batch loop ended: {result:?}"),
            result = &mut self.transport => return result?.and(Err(anyhow!("the transport ended"))),
            result = self.monitors.join_next() => bail!("a monitor ended: {result:?}"),
        }
        context.readiness.require("the process to exit");
        self.monitors.shutdown().await;
        context.waiters.clear();
        if let Ok(result) = timeout(STOP_TIMEOUT, self.processor).await {
            result.context("the batch loop failed")?;
        }
        context.waiters.clear();
        let (transport, _) = tokio::join!(
            timeout(STOP_TIMEOUT, self.transport),
            timeout(STOP_TIMEOUT / 2, self.server)
        );
        transport.map_or(Ok(()), |result| result?)
    }
}
