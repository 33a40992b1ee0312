//! Runs the components' processes, in Docker or natively, behind one trait.

pub mod docker;
mod host;
mod interface;
mod native;
mod selection;

pub use docker::Docker;
pub use host::{ensure_port_free, find_checkout, run_command};
pub use interface::{Action, ProcessStatus, Runtime, State};
pub use native::{Native, build_maven_command};
pub use selection::{Reason, RuntimeKind, Selection, open_runtime, select_runtime};
