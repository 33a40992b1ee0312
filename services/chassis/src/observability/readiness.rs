//! A process is ready when it waits for nothing. `/readyz` names what it waits for, with the real cause.

use crate::retry::retry_forever;
use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Mutex, MutexGuard, PoisonError},
};

const STARTING: &str = "not yet";

/// The dependencies that are unavailable, each with its cause. A change is logged once.
#[derive(Default)]
pub struct Readiness(Mutex<BTreeMap<&'static str, String>>);

impl Readiness {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the process unready until `dependency`, such as `the database`, is first reported as available.
    pub fn require(&self, dependency: &'static str) {
        self.lock().insert(dependency, STARTING.into());
    }

    /// Records the result of using `dependency`.
    pub fn report(&self, dependency: &'static str, result: Result<(), impl Display>) {
        match result {
            Ok(()) => self.set_available(dependency),
            Err(cause) => self.set_unavailable(dependency, cause),
        }
    }

    /// Records that `dependency` works.
    pub fn set_available(&self, dependency: &'static str) {
        if self
            .lock()
            .remove(dependency)
            .is_some_and(|cause| cause != STARTING)
        {
            tracing::info!("no longer waiting for {dependency}");
        }
    }

    /// Records that `dependency` fails.
    pub fn set_unavailable(&self, dependency: &'static str, cause: impl Display) {
        let cause = format!("{:.300}", format!("{cause:#}").replace('\n', " "));
        if self.lock().insert(dependency, cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!("waiting for {dependency}: {cause}");
        }
    }

    /// Whether `dependency` has no recorded failure.
    pub fn is_available(&self, dependency: &str) -> bool {
        !self.lock().contains_key(dependency)
    }

    /// Repeats `attempt` with backoff until it succeeds, and reports each result as that of `dependency`.
    pub async fn retry_until_ok<T, F: Future<Output = anyhow::Result<T>>>(
        &self,
        dependency: &'static str,
        attempt: impl FnMut() -> F,
    ) -> T {
        let value = retry_forever(attempt, |error| self.set_unavailable(dependency, error)).await;
        self.set_available(dependency);
        value
    }

    /// # Errors
    ///
    /// Lists everything that the process waits for.
    pub fn check(&self) -> Result<(), String> {
        let problems = self.lock();
        if problems.is_empty() {
            return Ok(());
        }
        let problems = problems
            .iter()
            .map(|(dependency, cause)| format!("waiting for {dependency}: {cause}"));
        Err(problems.collect::<Vec<_>>().join("; "))
    }
}
