//! The test harness: runs tests one at a time, each on a healthy deployment, in the listed or a shuffled order.

use crate::{environment::TestEnvironment, runtime::TestRuntime};
use anyhow::anyhow;
use futures_util::future::LocalBoxFuture;
use libtest_mimic::{Arguments, Failed, Trial};
use quadrille::{
    commands::status,
    topology::{Addresses, MONOLITH},
};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitCode,
    sync::{Arc, OnceLock},
};
use tokio::{
    runtime::Handle,
    signal::unix::{SignalKind, signal},
};

const SHUFFLE_SEED_VARIABLE: &str = "TEST_SHUFFLE_SEED";
const LOG_LINES_PER_PROCESS: usize = 8;
/// The shell's exit code for a process that SIGINT terminated.
const INTERRUPTED_EXIT_CODE: i32 = 130;

/// A test's name and its function.
pub type Test = (&'static str, TestFunction);
pub type TestFunction = fn(&TestEnvironment) -> LocalBoxFuture<'_, anyhow::Result<()>>;

struct Runner {
    env: TestEnvironment,
    tokio: Handle,
    /// Set if the deployment could not be started. The remaining tests then fail without another attempt.
    setup_error: OnceLock<String>,
}

/// Runs `tests` on a deployment of `services`, whose ports are moved by `offset`.
///
/// If `services` is `&[MONOLITH]`, the deployment is a monolith.
pub fn run(offset: u16, services: &[&'static str], mut tests: Vec<Test>) -> ExitCode {
    let arguments = Arguments {
        // Some tests stop components that the others use.
        test_threads: Some(1),
        ..Arguments::from_args()
    };
    // Neither `--help` nor `--list` may remove the deployment of a run that is in progress.
    if arguments.list {
        for (name, _) in tests {
            println!("{name}: test");
        }
        return ExitCode::SUCCESS;
    }
    shuffle_if_requested(&mut tests);
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let _context = tokio.enter();
    let is_monolith = services == [MONOLITH];
    let addresses = Addresses {
        offset,
        ..Default::default()
    };
    let runtime = TestRuntime::new(addresses, is_monolith).unwrap();
    shut_down_on_signal(&runtime);

    let runner = Arc::new(Runner {
        env: TestEnvironment::new(runtime.clone(), services).unwrap(),
        tokio: tokio.handle().clone(),
        setup_error: OnceLock::new(),
    });
    let build_trial = |(name, function): Test| {
        let runner = runner.clone();
        let trial = Trial::test(name, move || runner.run_test(function));
        trial.with_kind(if is_monolith { MONOLITH } else { "" })
    };
    let trials = tests.into_iter().map(build_trial).collect();

    // Printing panics if the reader of the output has exited.
    let conclusion = catch_unwind(AssertUnwindSafe(|| libtest_mimic::run(&arguments, trials)));
    runtime.shut_down().unwrap();
    conclusion.map_or(ExitCode::FAILURE, |conclusion| conclusion.exit_code())
}

fn shuffle_if_requested(tests: &mut [Test]) {
    let seed = std::env::var(SHUFFLE_SEED_VARIABLE).unwrap_or_default();
    if seed.is_empty() {
        return;
    }
    let Ok(number) = seed.parse() else {
        panic!("{SHUFFLE_SEED_VARIABLE} must be a non-negative integer, not {seed:?}");
    };
    println!("Order: shuffled with {SHUFFLE_SEED_VARIABLE}={number}");
    fastrand::Rng::with_seed(number).shuffle(tests);
}

fn shut_down_on_signal(runtime: &TestRuntime) {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signal = signal(kind).unwrap();
        let runtime = runtime.clone();
        tokio::spawn(async move {
            signal.recv().await;
            if let Err(error) = tokio::task::block_in_place(|| runtime.shut_down()) {
                eprintln!("cannot remove the test deployment: {error:#}");
            }
            std::process::exit(INTERRUPTED_EXIT_CODE);
        });
    }
}

impl Runner {
    fn run_test(&self, function: TestFunction) -> Result<(), Failed> {
        if self.setup_error.get().is_none()
            && let Err(error) = self.tokio.block_on(self.env.prepare_for_test())
        {
            self.setup_error
                .get_or_init(|| format!("cannot start the deployment: {error:#}"));
        }
        if let Some(error) = self.setup_error.get() {
            return Err(error.into());
        }
        let result = catch_unwind(AssertUnwindSafe(|| {
            self.tokio.block_on(function(&self.env))
        }))
        .unwrap_or_else(|_| Err(anyhow!("the test panicked, as shown above")));
        result.map_err(|error| {
            self.env.mark_disturbed();
            let diagnostics = self
                .collect_diagnostics()
                .unwrap_or_else(|error| error.to_string());
            format!("{error:#}\n\n{diagnostics}").into()
        })
    }

    /// Returns the status of each process, and the end of its log.
    fn collect_diagnostics(&self) -> anyhow::Result<String> {
        let deployment = &self.env.deployment;
        let rows = self.tokio.block_on(status::get_status(deployment))?;
        let mut text = status::format_rows(&rows) + "\n\n";
        for process in deployment.list_known_processes()? {
            text += &deployment.tail_log(process, LOG_LINES_PER_PROCESS);
        }
        Ok(text)
    }
}
