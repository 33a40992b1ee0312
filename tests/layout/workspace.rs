//! Reads the workspace's packages and files.

use serde::Deserialize;
use std::{
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub manifest_path: PathBuf,
    pub dependencies: Vec<Dependency>,
    pub targets: Vec<Target>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    /// `None` for a crate from a registry.
    pub path: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub src_path: PathBuf,
}

pub fn list_packages() -> Vec<Package> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    let output = quadrille::runtime::run_command(&mut cargo).unwrap();
    serde_json::from_str::<Metadata>(&output).unwrap().packages
}

/// Returns the absolute path of a file whose `path` is relative to the workspace's root.
pub fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
