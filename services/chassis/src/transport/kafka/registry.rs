//! Only a producer needs the registry. JSON describes itself, so consuming never waits for it.

use super::cluster::TIMEOUT;
use crate::{
    config::{Credentials, Settings},
    tls,
};
use anyhow::{Context, anyhow, ensure};
use chassis_core::Topic;
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use schema_registry_converter::{
    async_impl::schema_registry::{SrSettings, post_schema},
    schema_registry_common::{SchemaType, SuppliedSchema},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RegistryConfig {
    schema_registry_url: String,
    schema_registry_username: Option<String>,
    schema_registry_password: Option<String>,
}

/// A client of a schema registry with Confluent's API.
#[derive(Clone)]
pub struct Registry {
    /// In the order in which they are tried.
    servers: Vec<Server>,
}

#[derive(Clone)]
struct Server {
    url: String,
    credentials: Option<Credentials>,
    converter: SrSettings,
    http: reqwest::Client,
}

impl Registry {
    /// # Errors
    ///
    /// If a `SCHEMA_REGISTRY_*` setting is missing or invalid.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let config: RegistryConfig = settings.parse()?;
        let credentials = Credentials::from_pair(
            "SCHEMA_REGISTRY",
            config.schema_registry_username,
            config.schema_registry_password,
        )?;
        let mut servers = Vec::new();
        for url in config.schema_registry_url.split(',') {
            servers.push(Server::new(url.trim(), credentials.clone())?);
        }
        Ok(Self { servers })
    }

    /// Returns the id of the topic's schema, which it registers unless the registry has it.
    pub(super) async fn register(&self, topic: &Topic) -> anyhow::Result<u32> {
        let subject = format!("{}-value", topic.name);
        let schema = serde_json::to_string(&(topic.schema)())?;
        let mut causes = Vec::new();
        for server in &self.servers {
            match server.register(&subject, &schema).await {
                Ok(id) => return Ok(id),
                Err(error) => causes.push(format!("{error:#}")),
            }
        }
        Err(anyhow!(causes.join("; ")))
    }
}

impl Server {
    fn new(url: &str, credentials: Option<Credentials>) -> anyhow::Result<Self> {
        let url: Url = url.parse().context("SCHEMA_REGISTRY_URL is not valid")?;
        ensure!(
            ["http", "https"].contains(&url.scheme()),
            "SCHEMA_REGISTRY_URL must begin with http:// or https://"
        );
        let url = url.as_str().trim_end_matches('/').to_owned();
        let mut converter = SrSettings::new_builder(url.clone());
        if let Some(Credentials { username, password }) = &credentials {
            converter.set_basic_authorization(username, Some(password));
        }
        Ok(Self {
            url,
            credentials,
            converter: converter
                .set_timeout(TIMEOUT)
                .build_with(tls::build_http_client())?,
            http: tls::build_http_client().timeout(TIMEOUT).build()?,
        })
    }

    /// A schema that is already registered needs only read permission.
    async fn register(&self, subject: &str, schema: &str) -> anyhow::Result<u32> {
        let lookup = self.build_request(Method::POST, &format!("subjects/{subject}"));
        let lookup = lookup.json(&json!({ "schemaType": "JSON", "schema": schema }));
        if let Some(found) = send_request(lookup).await? {
            return u32::deserialize(&found["id"]).context("the response has no schema id");
        }

        let has_checks = self.has_compatibility_checks(subject).await?;
        let schema = SuppliedSchema::new(None, SchemaType::Json, schema.to_owned());
        let registered = post_schema(&self.converter, subject.to_owned(), schema).await;
        let id = registered
            .with_context(|| format!("cannot register {subject}"))?
            .id;
        // Some registries check nothing by default, and accept a level only for a subject that exists.
        if !has_checks {
            let request = self.build_request(Method::PUT, &format!("config/{subject}"));
            send_request(request.json(&json!({ "compatibility": "BACKWARD_TRANSITIVE" }))).await?;
        }
        Ok(id)
    }

    /// Whether a compatibility level other than `NONE` applies to `subject`.
    async fn has_compatibility_checks(&self, subject: &str) -> anyhow::Result<bool> {
        // Apicurio ignores `defaultToGlobal`, so the global level takes a second request.
        for path in [&format!("config/{subject}"), "config"] {
            let config = send_request(self.build_request(Method::GET, path)).await?;
            let config = config.unwrap_or_default();
            if config["compatibilityLevel"]
                .as_str()
                .is_some_and(|level| level != "NONE")
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/{path}", self.url));
        match &self.credentials {
            Some(Credentials { username, password }) => {
                request.basic_auth(username, Some(password))
            }
            None => request,
        }
    }
}

/// Returns the response's body, or `None` for the status 404.
async fn send_request(request: RequestBuilder) -> anyhow::Result<Option<Value>> {
    let response = request.send().await?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        StatusCode::UNAUTHORIZED => Err(anyhow!(
            "it refused SCHEMA_REGISTRY_USERNAME and its password"
        )),
        _ => Ok(Some(response.error_for_status()?.json().await?)),
    }
}
