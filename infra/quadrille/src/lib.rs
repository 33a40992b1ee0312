//! The `quadrille` command, as a library so that the tests operate the system through the same code.
//!
//! [`topology`] defines the components, a [`runtime`] runs their processes, and a [`deployment`] starts them in
//! dependency order. [`commands`] has one module for each subcommand.

pub mod audit;
pub mod bridge;
pub mod catalog;
pub mod client;
pub mod commands;
pub mod config;
pub mod deployment;
pub mod load;
pub mod log;
pub mod monolith;
pub mod runtime;
pub mod samples;
pub mod terminal;
pub mod topology;
