//! The console's settings.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsoleConfig {
    /// Whether each service's host name is its own name, as in Compose. Otherwise it is 127.0.0.1.
    pub services_by_name: bool,
    /// Added to each service's default port.
    pub services_port_offset: u16,
    /// The console sends its own token to the services.
    pub api_token: Option<String>,
    /// The base of links to traces, as a browser reaches it.
    pub jaeger_url: Option<String>,
    /// The base of links to emails, as a browser reaches it.
    pub mailpit_url: String,
}

impl Default for ConsoleConfig {
    fn default() -> Self {
        Self {
            services_by_name: false,
            services_port_offset: 0,
            api_token: None,
            jaeger_url: None,
            mailpit_url: "http://127.0.0.1:8025".into(),
        }
    }
}
