//! Runs tests against their own deployment, on real infrastructure that is always removed afterwards.

mod containers;
mod environment;
mod runner;
mod runtime;
mod wait;

pub use environment::{TestEnvironment, Traffic};
pub use quadrille::samples::build_raw_order;
pub use runner::{Test, TestFunction, run};
pub use wait::{ensure_that, wait_until};

// As dev-dependencies these would change the features of shared crates, and everything would be built twice.
use {fantoccini as _, proc_macro2 as _, proptest as _, prost as _, rusqlite as _, tempfile as _};

/// Lists async functions that take a [`TestEnvironment`], each with its name.
#[macro_export]
macro_rules! tests {
    ($($test:path),* $(,)?) => {
        Vec::<$crate::Test>::from([
            $((stringify!($test), (|env| Box::pin($test(env))) as $crate::TestFunction)),*
        ])
    };
}
