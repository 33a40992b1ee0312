//! What a program does around its services: logs, traces, signals and its exit code.

use crate::{
    config::Settings,
    observability::{TelemetryOptions, install_subscriber},
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::{process::ExitCode, time::Duration};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const MAX_OPEN_FILES: u64 = 65_536;
const TRACE_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs `work` as this process, and cancels its token on SIGTERM or Ctrl-C. An error is printed.
///
/// One thread runs every task. Batches leave little to do in parallel, and handing work between threads costs more.
pub fn run_process<F>(
    name: &str,
    telemetry: TelemetryOptions,
    work: impl FnOnce(Settings, CancellationToken) -> F,
) -> ExitCode
where
    F: Future<Output = anyhow::Result<()>>,
{
    let run = || {
        let settings = Settings::from_env();
        let tracer_provider = install_subscriber(name, telemetry, &settings)?;
        raise_open_file_limit()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(async { work(settings, cancel_on_signals()?).await });
        // Only traces are lost if this fails.
        tracer_provider
            .shutdown_with_timeout(TRACE_FLUSH_TIMEOUT)
            .ok();
        // Dropping it would wait for Kafka clients to close, which without a broker they may never do.
        std::mem::forget(runtime);
        result
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn cancel_on_signals() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// Every waiting client is an open file, and the usual limit is 1,024. [`run_process`] calls this.
pub fn raise_open_file_limit() -> anyhow::Result<()> {
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE)?;
    // macOS refuses a limit above its own maximum, and the process then keeps the usual one.
    setrlimit(
        Resource::RLIMIT_NOFILE,
        hard_limit.min(MAX_OPEN_FILES),
        hard_limit,
    )
    .ok();
    Ok(())
}
