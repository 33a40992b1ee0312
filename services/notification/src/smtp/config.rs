//! Notification's settings.

use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;

pub const DEFAULT_SENDER: &str = "Quadrille Books <orders@quadrille.example>";
const DEFAULT_PORT: u16 = 25;

/// One of `smtp_host` and `email_folder` is required.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct EmailConfig {
    pub smtp_host: Option<String>,
    pub smtp_port: u16,
    pub smtp_starttls: bool,
    pub smtp_username: Option<String>,
    pub smtp_password: Option<String>,
    pub email_from: String,
    pub email_folder: Option<PathBuf>,
}

impl Default for EmailConfig {
    fn default() -> Self {
        Self {
            smtp_host: None,
            smtp_port: DEFAULT_PORT,
            smtp_starttls: false,
            smtp_username: None,
            smtp_password: None,
            email_from: DEFAULT_SENDER.into(),
            email_folder: None,
        }
    }
}
