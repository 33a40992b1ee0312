//! A client for the services' public HTTP APIs.

use crate::{catalog::SERVICES, config::ConsoleConfig};
use chassis::{Settings, http::build_auth_headers, tls};
use reqwest::{Method, RequestBuilder, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;
use uuid::Uuid;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

pub type ApiResult<T> = Result<T, ApiError>;

/// Why a request failed. `message` is a sentence for the page.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }

    /// Whether the resource has changed since the page read it.
    pub fn is_stale(&self) -> bool {
        self.status == StatusCode::PRECONDITION_FAILED
    }
}

#[derive(Clone)]
pub struct ApiClient {
    http: reqwest::Client,
    by_name: bool,
    port_offset: u16,
}

impl ApiClient {
    pub fn new(config: &ConsoleConfig) -> anyhow::Result<Self> {
        let token = config.api_token.as_deref().unwrap_or_default();
        let headers = build_auth_headers(&Settings::from_iter([("API_TOKEN", token)]))?;
        let http = tls::build_http_client().default_headers(headers);
        Ok(Self {
            http: http.no_proxy().timeout(REQUEST_TIMEOUT).build()?,
            by_name: config.services_by_name,
            port_offset: config.services_port_offset,
        })
    }

    pub fn get(&self, service: &'static str, path: &[&str]) -> ApiRequest {
        self.build_request(Method::GET, service, path)
    }

    pub fn put(&self, service: &'static str, path: &[&str], body: &Value) -> ApiRequest {
        self.build_request(Method::PUT, service, path)
            .map(|builder| builder.json(body))
    }

    /// Requests with the same `form_key`, `path` and `body` take effect once.
    pub fn post(
        &self,
        service: &'static str,
        path: &[&str],
        form_key: &str,
        body: &Value,
    ) -> ApiRequest {
        let key = Uuid::new_v5(&Uuid::nil(), format!("{form_key} {body}").as_bytes());
        self.build_request(Method::POST, service, path)
            .map(|builder| {
                builder
                    .header("idempotency-key", key.to_string())
                    .json(body)
            })
    }

    /// Each segment of `path` is percent-encoded, so user input cannot select another endpoint.
    fn build_request(&self, method: Method, service: &'static str, path: &[&str]) -> ApiRequest {
        let entry = SERVICES.iter().find(|entry| entry.name == service);
        let port = entry.map_or(0, |entry| entry.port.saturating_add(self.port_offset));
        let host = if self.by_name { service } else { "127.0.0.1" };
        let mut url: reqwest::Url = format!("http://{host}:{port}")
            .parse()
            .expect("a service name is a valid host name");
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .clear()
            .extend(path);
        let builder = self.http.request(method, url);
        ApiRequest { service, builder }
    }
}

#[must_use]
pub struct ApiRequest {
    service: &'static str,
    builder: RequestBuilder,
}

impl ApiRequest {
    /// The APIs treat an empty value as absent.
    pub fn query(self, parameters: &[(&str, &str)]) -> Self {
        self.map(|builder| builder.query(parameters))
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        self.map(|builder| builder.timeout(timeout))
    }

    /// Makes the request fail with 412 unless the resource still has `version`.
    pub fn if_match(self, version: u64) -> Self {
        self.map(|builder| builder.header(header::IF_MATCH, format!("\"{version}\"")))
    }

    pub async fn fetch_json<T: DeserializeOwned>(self) -> ApiResult<T> {
        let service = self.service;
        serde_json::from_str(&self.fetch_text().await?).map_err(|error| {
            let message = format!("The response of {service} cannot be read: {error}.");
            ApiError::new(StatusCode::BAD_GATEWAY, message)
        })
    }

    pub async fn fetch_text(self) -> ApiResult<String> {
        let Self { service, builder } = self;
        let to_outage = |_| {
            let message = format!("No response from {service}. Try “quadrille start {service}”.");
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
        };
        let response = builder.send().await.map_err(to_outage)?;
        let status = response.status();
        let body = response.text().await.map_err(to_outage)?;
        if status.is_success() {
            return Ok(body);
        }
        let problem: Value = serde_json::from_str(&body).unwrap_or_default();
        let detail = problem["detail"].as_str().unwrap_or(status.as_str());
        Err(ApiError::new(
            status,
            format!("The {service} service says: {detail}."),
        ))
    }

    fn map(self, change: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Self {
        let builder = change(self.builder);
        Self { builder, ..self }
    }
}
