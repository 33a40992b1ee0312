//! Checks of the source tree: dependencies between crates and between modules, and files that must match the code.

mod catalog;
mod compose;
mod dependencies;
mod docs;
mod modules;
mod workspace;
