//! Runs each module on its own thread, and restarts a failed module without affecting the others.

use anyhow::anyhow;
use chassis::ServiceFuture;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const RESTART_DELAY: Duration = Duration::from_secs(1);
/// With more threads, the `fsync` calls for email files would delay the commits of every other module.
const MAX_BLOCKING_THREADS: usize = 2;

pub struct Supervisor {
    stop: CancellationToken,
    restarts: RestartSwitch,
    failure_sender: mpsc::UnboundedSender<anyhow::Error>,
    failures: mpsc::UnboundedReceiver<anyhow::Error>,
}

/// Restarts are disabled at first, because a failure during start-up usually means a bad setting.
#[derive(Clone, Default)]
pub struct RestartSwitch(Arc<AtomicBool>);

impl RestartSwitch {
    pub fn enable(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_enabled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Supervisor {
    pub fn new(stop: CancellationToken) -> Self {
        let (failure_sender, failures) = mpsc::unbounded_channel();
        Self {
            stop,
            restarts: RestartSwitch::default(),
            failure_sender,
            failures,
        }
    }

    pub fn restart_switch(&self) -> RestartSwitch {
        self.restarts.clone()
    }

    /// Runs the future that `start` returns on a new thread. A restarted module continues from its last commit.
    pub fn spawn_module(
        &mut self,
        name: &'static str,
        start: impl Fn() -> ServiceFuture + Send + 'static,
    ) -> anyhow::Result<()> {
        let stop = self.stop.clone();
        let restarts = self.restart_switch();
        let failure_sender = self.failure_sender.clone();
        let supervise = move || {
            while let Err(error) = run_once(&start) {
                if !restarts.is_enabled() || stop.is_cancelled() {
                    // The receiver is gone only if the process is already exiting.
                    failure_sender.send(error.context(name)).ok();
                    return;
                }
                tracing::error!("restarting {name} in {RESTART_DELAY:?}: {error:#}");
                std::thread::sleep(RESTART_DELAY);
            }
        };
        std::thread::Builder::new()
            .name(name.into())
            .spawn(supervise)?;
        Ok(())
    }

    /// Returns the first failure that is not followed by a restart, or `Ok` after all modules have exited.
    pub async fn wait_for_exit(mut self) -> anyhow::Result<()> {
        drop(self.failure_sender);
        match self.failures.recv().await {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// Runs a module on a new Tokio runtime, so that none of its tasks outlives it.
fn run_once(start: &impl Fn() -> ServiceFuture) -> anyhow::Result<()> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .enable_all()
            .build()?;
        runtime.block_on(start())
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(anyhow!("the module panicked")))
}
