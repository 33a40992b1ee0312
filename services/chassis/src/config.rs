//! Settings are environment variables. They are parsed into types at start-up, so a bad one stops the process at once.

use anyhow::{anyhow, bail};
use config::{ConfigError, Map, Value};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use std::collections::BTreeMap;

/// A struct of settings. The field `max_items` is read from the variable `MAX_ITEMS`.
///
/// Derive `Deserialize` and `JsonSchema` to implement it, and give defaults with `#[serde(default)]`.
pub trait Config: DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Config for T {}

/// Environment variables by name. An empty one counts as unset.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Limits {
///     max_items: u32,
/// }
///
/// let settings = chassis::Settings::from_iter([("MAX_ITEMS", " 5 ")]);
/// assert_eq!(settings.parse::<Limits>().unwrap().max_items, 5);
/// ```
#[derive(Clone, Default)]
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    /// The variables of this process that are valid UTF-8.
    pub fn from_env() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        variables.collect()
    }

    /// The variables that are set, with their values trimmed.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let trimmed = self
            .0
            .iter()
            .map(|(name, value)| (name.as_str(), value.trim()));
        trimmed.filter(|(_, value)| !value.is_empty())
    }

    /// Parses the variables that `T` has fields for.
    ///
    /// # Errors
    ///
    /// Names the missing or invalid variable. It omits the value, which may be a secret.
    pub fn parse<T: Config>(&self) -> anyhow::Result<T> {
        self.to_table().try_deserialize().map_err(describe_error)
    }

    fn to_table(&self) -> Value {
        let uppercase = self
            .iter()
            .filter(|(name, _)| !name.contains(char::is_lowercase));
        let table: Map<String, Value> = uppercase
            .map(|(name, value)| (name.to_lowercase(), Value::from(value)))
            .collect();
        table.into()
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        Self(variables.collect())
    }
}

fn describe_error(error: ConfigError) -> anyhow::Error {
    match error {
        ConfigError::NotFound(key) => anyhow!("{} is not set", key.to_uppercase()),
        ConfigError::Type {
            key: Some(key),
            expected,
            ..
        } => {
            anyhow!("{} is not valid: expected {expected}", key.to_uppercase())
        }
        ConfigError::At {
            key: Some(key),
            error,
            ..
        } => {
            anyhow!("{} is not valid: {error}", key.to_uppercase())
        }
        other => other.into(),
    }
}

/// A username with its password.
#[derive(Clone)]
pub struct Credentials {
    /// The username.
    pub username: String,
    /// The password.
    pub password: String,
}

impl Credentials {
    /// Combines the settings `<prefix>_USERNAME` and `<prefix>_PASSWORD`.
    ///
    /// # Errors
    ///
    /// If only one of them is set.
    pub fn from_pair(
        prefix: &str,
        username: Option<String>,
        password: Option<String>,
    ) -> anyhow::Result<Option<Self>> {
        match (username, password) {
            (Some(username), Some(password)) => Ok(Some(Self { username, password })),
            (None, None) => Ok(None),
            _ => bail!("set both {prefix}_USERNAME and {prefix}_PASSWORD, or neither"),
        }
    }
}

/// The settings of the engine.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct EngineConfig {
    pub max_backlog: u32,
    pub replica_wait_seconds: u32,
    pub max_calls_in_flight: Option<std::num::NonZeroU32>,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self {
            max_backlog: 100_000,
            replica_wait_seconds: 30,
            max_calls_in_flight: None,
        }
    }
}

#[test]
fn an_error_names_the_variable_but_not_its_value() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Server {
        server_port: u16,
    }
    let parse = |value| Settings::from_iter([("SERVER_PORT", value)]).parse::<Server>();
    assert_eq!(parse("80").unwrap().server_port, 80);
    assert_eq!(
        parse(" ").unwrap_err().to_string(),
        "SERVER_PORT is not set"
    );
    for invalid in ["s3cret", "70000", "-1"] {
        let error = parse(invalid).unwrap_err().to_string();
        assert!(
            error.starts_with("SERVER_PORT is not valid") && !error.contains(invalid),
            "{error}"
        );
    }
}
