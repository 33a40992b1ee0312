//! The settings of the `quadrille` command. Each field is read from the environment variable of the same name.

use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandConfig {
    /// `docker` or `native`.
    pub quadrille_runtime: Option<String>,
    /// Added to every port.
    pub quadrille_port_offset: u16,
    /// The directory in which the data directory is created.
    pub quadrille_data: Option<PathBuf>,
    /// Set by `docker-compose.yml` for the command's own containers.
    pub quadrille_in_compose: bool,
}
