//! How an HTTP handler reaches its service: it puts a command into the next batch, and reads what is committed.

use crate::{
    engine::{COMMIT, Command, Program, Reply, Waiters},
    http::{Problem, Request},
    key::RowKey,
    observability::{ConsumerProgress, Metrics, Readiness},
    rules::{Halt, Rules, parse_stored},
    store::StoreReader,
    transport::OffsetReader,
    wiring::downcast_state,
};
use chassis_core::Metadata;
use serde::de::DeserializeOwned;
use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

/// The name under which readiness reports the database.
pub(crate) const DATABASE: &str = "the database";
/// How long a command waits for an entity that may have been created a moment ago.
const REPLICA_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_REPLICA_RETRY: Duration = Duration::from_millis(10);
const MAX_REPLICA_RETRY: Duration = Duration::from_millis(200);
/// Fewer than the server has connections, so that the next client gets its 503.
const MAX_WAITING_KEYS: usize = 10_000;

/// The backlog as it was last counted, against the setting `MAX_BACKLOG`.
#[derive(Default)]
pub(crate) struct Admission {
    pub max_backlog: i64,
    pub pending_keys: AtomicI64,
    pub unpublished_events: AtomicI64,
}

/// What the handles of one service share.
pub(crate) struct ServiceContext {
    pub program: Arc<Program>,
    pub commands: mpsc::Sender<(Command, oneshot::Sender<Reply>)>,
    pub store: StoreReader,
    pub offsets: Arc<dyn OffsetReader>,
    pub waiters: Arc<Waiters>,
    pub admission: Admission,
    pub progress: Arc<ConsumerProgress>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
}

/// Submits commands to the state type `R`, and reads the service's database. It is cheap to clone.
pub struct Handle<R: Rules> {
    context: Arc<ServiceContext>,
    state_type: PhantomData<R>,
}

/// A committed command.
pub struct Applied<R> {
    /// The command's key. For a duplicate request, it is the key of the first.
    pub key: String,
    /// The key's state after the command. For a duplicate request, it is the current state.
    pub state: R,
    /// Whether the key had no state before.
    pub is_created: bool,
    result: Option<String>,
}

impl<R> Applied<R> {
    /// What the decision passed to [`Decision::respond`](crate::Decision::respond), also for a duplicate request.
    ///
    /// # Errors
    ///
    /// 500, if the decision gave no result, or one that is not a `T`.
    pub fn parse_result<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Ok(parse_stored(
            &self.key,
            self.result.as_deref().unwrap_or("null"),
        )?)
    }
}

impl<R: Rules> Clone for Handle<R> {
    fn clone(&self) -> Self {
        Self::new(self.context.clone())
    }
}

impl<R: Rules> Handle<R> {
    pub(crate) fn new(context: Arc<ServiceContext>) -> Self {
        Self {
            context,
            state_type: PhantomData,
        }
    }

    /// A handle for another of the service's state types.
    ///
    /// # Panics
    ///
    /// If the service does not [have](crate::Service::state) that type.
    pub fn for_state<S: Rules>(&self) -> Handle<S> {
        let mut state_types = self.context.program.wiring.state_types.iter();
        let is_declared = state_types.any(|state_type| state_type.type_id == TypeId::of::<S>());
        assert!(
            is_declared,
            "Service::state::<{}>() is missing",
            type_name::<S>()
        );
        Handle::new(self.context.clone())
    }

    /// The service's database, for queries.
    pub fn store(&self) -> &StoreReader {
        &self.context.store
    }

    /// The configuration that [`Service::config`](crate::Service::config) registered.
    ///
    /// # Panics
    ///
    /// If `T` is not registered.
    pub fn config<T: 'static>(&self) -> &T {
        self.context.program.configs.get()
    }

    /// The service's metrics, to register more. Rules use [`Decision::count`](crate::Decision::count).
    pub fn metrics(&self) -> &Metrics {
        &self.context.metrics
    }

    /// The offsets of any consumer group on the service's transport.
    pub fn offsets(&self) -> &Arc<dyn OffsetReader> {
        &self.context.offsets
    }

    /// Call it before a command that starts a [deadline](crate::Timer::deadline).
    ///
    /// # Errors
    ///
    /// 503, while `MAX_BACKLOG` keys are pending.
    #[doc(alias("backpressure", "load shedding"))]
    pub fn admit(&self) -> Result<(), Problem> {
        let admission = &self.context.admission;
        if admission.pending_keys.load(Relaxed) >= admission.max_backlog
            || self.context.waiters.count_keys() >= MAX_WAITING_KEYS
        {
            return Err(Problem::unavailable(
                "too many earlier requests are pending",
            ));
        }
        Ok(())
    }

    /// Runs `input` on the state of `key`, and returns once the decision is committed.
    ///
    /// # Errors
    ///
    /// The rule's [`Halt`], or 503 in an outage. After 503 the command may have taken effect.
    pub async fn submit(
        &self,
        key: &str,
        input: R::Input,
        request: &Request,
    ) -> Result<Applied<R>, Problem>
    where
        R::Input: Clone,
    {
        self.submit_command(key, false, input, request).await
    }

    /// As [`submit`](Self::submit), for a key that was just generated. It saves looking the key up.
    pub async fn submit_new(
        &self,
        key: &str,
        input: R::Input,
        request: &Request,
    ) -> Result<Applied<R>, Problem>
    where
        R::Input: Clone,
    {
        self.submit_command(key, true, input, request).await
    }

    async fn submit_command(
        &self,
        id: &str,
        is_new_key: bool,
        input: R::Input,
        request: &Request,
    ) -> Result<Applied<R>, Problem>
    where
        R::Input: Clone,
    {
        let started = Instant::now();
        let mut delay = MIN_REPLICA_RETRY;
        loop {
            let command = Command {
                key: RowKey::new(R::NAMESPACE, id),
                is_new_key,
                input: Box::new(input.clone()),
                metadata: Arc::new(Metadata {
                    trace: request.trace,
                    correlation_id: id.into(),
                    causation_id: id.into(),
                }),
                idempotency: request.idempotency.clone(),
            };
            let unknown = |_| {
                Problem::unavailable("the outcome is unknown: retry with the same Idempotency-Key")
            };
            match self.context.enqueue(command)?.await.map_err(unknown)? {
                Reply::Applied {
                    state,
                    result,
                    is_created,
                } => {
                    let state = downcast_state(&*state);
                    return Ok(Applied {
                        key: id.into(),
                        state,
                        is_created,
                        result,
                    });
                }
                Reply::Duplicate { key, result } => {
                    let state = self.store().get_state(key.id()).await?;
                    return Ok(Applied {
                        key: key.id().into(),
                        state,
                        is_created: false,
                        result,
                    });
                }
                Reply::Halted(Halt::Behind { .. }) if started.elapsed() < REPLICA_TIMEOUT => {
                    sleep(delay).await
                }
                Reply::Halted(Halt::Behind { cause, .. })
                    if !self.context.progress.is_caught_up() =>
                {
                    return Err(Problem::unavailable(format!(
                        "{cause} so far, but the replica is still catching up"
                    )));
                }
                Reply::Halted(halt) => return Err(halt.into()),
            }
            delay = MAX_REPLICA_RETRY.min(2 * delay);
        }
    }

    /// Waits until the key's [deadline](crate::Timer::deadline) has ended in any instance, or for `max_wait`.
    /// Returns the state at that time.
    pub async fn wait_until_settled(&self, applied: Applied<R>, max_wait: Duration) -> R {
        let Applied { key, state, .. } = applied;
        if max_wait.is_zero() || !state.timers().iter().any(|timer| timer.is_deadline) {
            return state;
        }
        let settled = self
            .context
            .waiters
            .register(RowKey::new(R::NAMESPACE, &key));
        match timeout(max_wait, settled).await {
            Ok(Ok(settled)) => downcast_state(&*settled),
            // The command is committed, so a failed read must not turn the response into an error.
            Ok(Err(_)) | Err(_) => Box::pin(self.store().get_state(&key))
                .await
                .unwrap_or(state),
        }
    }
}

impl ServiceContext {
    fn enqueue(&self, command: Command) -> Result<oneshot::Receiver<Reply>, Problem> {
        if !self.readiness.is_available(DATABASE) || !self.readiness.is_available(COMMIT) {
            return Err(Problem::unavailable("the database is not answering"));
        }
        if self.admission.unpublished_events.load(Relaxed) >= self.admission.max_backlog {
            return Err(Problem::unavailable(
                "too many events are waiting for Kafka",
            ));
        }
        let (sender, receiver) = oneshot::channel();
        self.commands
            .try_send((command, sender))
            .map_err(|_| Problem::unavailable("too many requests are waiting"))?;
        Ok(receiver)
    }
}
