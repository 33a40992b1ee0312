//! Named steps at which a test can kill the process. Without the feature they compile to nothing.

/// Kills the process if `CRASH_AT` names `step` and the file `CRASH_WHEN` exists.
#[cfg(feature = "crash-points")]
pub(crate) fn reach_point(step: &str) {
    let is_armed =
        std::env::var("CRASH_WHEN").is_ok_and(|file| std::fs::exists(file).unwrap_or(false));
    if is_armed && std::env::var("CRASH_AT").is_ok_and(|expected| expected == step) {
        eprintln!("crashing at {step}");
        nix::sys::signal::raise(nix::sys::signal::SIGKILL).expect("a process may signal itself");
    }
}

#[cfg(not(feature = "crash-points"))]
pub(crate) fn reach_point(_step: &str) {}
