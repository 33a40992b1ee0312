//! A client of the components' HTTP APIs.

use crate::topology::{Addresses, MONOLITH, MonolithInfo};
use anyhow::{Context, ensure};
use chassis::{Settings, http, tls};
use reqwest::{Method, RequestBuilder, StatusCode, header::HeaderMap};
use serde_json::Value;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const MONOLITH_PROBE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Client {
    pub addresses: Addresses,
    pub http: reqwest::Client,
    /// The `Authorization` header, if `API_TOKEN` is set. `http` already sends it.
    pub credentials: HeaderMap,
}

impl Client {
    pub fn new(addresses: Addresses) -> anyhow::Result<Self> {
        let credentials = http::build_auth_headers(&Settings::from_env())?;
        let http = tls::build_http_client()
            .default_headers(credentials.clone())
            .no_proxy()
            .read_timeout(READ_TIMEOUT)
            .build()?;
        Ok(Self {
            addresses,
            http,
            credentials,
        })
    }

    /// Returns `None` if no monolith runs on this deployment's ports.
    pub async fn get_monolith_info(&self) -> anyhow::Result<Option<MonolithInfo>> {
        let request = self.request(Method::GET, MONOLITH, "/");
        let Ok(response) = request.timeout(MONOLITH_PROBE_TIMEOUT).send().await else {
            return Ok(None);
        };
        ensure!(
            response.status() != StatusCode::UNAUTHORIZED,
            "the monolith requires a token: set API_TOKEN"
        );
        Ok(response.json().await.ok())
    }

    pub fn request(&self, method: Method, component: &'static str, path: &str) -> RequestBuilder {
        let url = self.addresses.url(component, path);
        self.http.request(method, url)
    }

    pub async fn get(&self, component: &'static str, path: &str) -> anyhow::Result<Value> {
        send_checked(self.request(Method::GET, component, path)).await
    }

    /// Sends a `GET` request, and returns only the status code.
    pub async fn get_status(&self, component: &'static str, path: &str) -> anyhow::Result<u16> {
        let (status, _) = send_request(self.request(Method::GET, component, path)).await?;
        Ok(status)
    }

    pub async fn put(
        &self,
        component: &'static str,
        path: &str,
        body: Value,
    ) -> anyhow::Result<Value> {
        send_checked(self.request(Method::PUT, component, path).json(&body)).await
    }

    pub async fn post(
        &self,
        component: &'static str,
        path: &str,
        body: Value,
    ) -> anyhow::Result<Value> {
        send_checked(self.request(Method::POST, component, path).json(&body)).await
    }
}

/// Returns the status code and the body. A body that is not JSON becomes `null`.
pub async fn send_request(request: RequestBuilder) -> anyhow::Result<(u16, Value)> {
    let response = request
        .send()
        .await
        .context("no response (is the shop running? try `make up`)")?;
    let status = response.status().as_u16();
    let body = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
    Ok((status, body))
}

/// Returns the body of a 2xx response, and fails with the problem document's `detail` otherwise.
pub async fn send_checked(request: RequestBuilder) -> anyhow::Result<Value> {
    let (status, body) = send_request(request).await?;
    let detail = body["detail"].as_str().unwrap_or("the request failed");
    ensure!(status < 300, "{detail} ({status})");
    Ok(body)
}
