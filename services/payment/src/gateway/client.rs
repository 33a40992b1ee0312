//! The HTTP connection to the gateway.

use crate::payment::Call;
use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use chassis::CallContext;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use std::time::Duration;

const MAX_RESPONSE_BYTES: usize = 65_536;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct GatewayConfig {
    gateway_url: String,
    /// Sent as a bearer token.
    gateway_token: Option<String>,
    /// Speaks HTTP/2 without negotiating it. An `https` URL negotiates it anyway.
    #[serde(default)]
    gateway_http2: bool,
}

pub struct GatewayClient {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    charges_uri: Uri,
    refunds_uri: Uri,
    authorization: Option<HeaderValue>,
}

impl GatewayClient {
    /// A connection that does not answer a ping within `ping_timeout` is closed.
    pub fn new(config: GatewayConfig, ping_timeout: Duration) -> anyhow::Result<Self> {
        let mut tcp_connector = HttpConnector::new();
        tcp_connector.set_nodelay(true);
        tcp_connector.enforce_http(false);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(chassis::tls::get_config())
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(tcp_connector);
        // With HTTP/2 a batch's calls share one connection, and mostly one write.
        let client = Client::builder(TokioExecutor::new())
            .http2_only(config.gateway_http2)
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(ping_timeout)
            .http2_keep_alive_timeout(ping_timeout)
            .build(connector);
        Ok(Self {
            client,
            charges_uri: build_uri(&config.gateway_url, "charges")?,
            refunds_uri: build_uri(&config.gateway_url, "refunds")?,
            authorization: config
                .gateway_token
                .as_deref()
                .map(build_authorization)
                .transpose()?,
        })
    }

    pub async fn post(
        &self,
        call: &Call,
        context: CallContext<'_>,
    ) -> anyhow::Result<Response<Bytes>> {
        let uri = match call {
            Call::Charge { .. } => &self.charges_uri,
            Call::Refund { .. } => &self.refunds_uri,
        };
        let mut request = Request::post(uri)
            .header(CONTENT_TYPE, "application/json")
            .header("idempotency-key", context.idempotency_key);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if context.trace.sampled {
            request = request.header("traceparent", context.trace.to_string());
        }
        let request = request.body(serde_json::to_vec(call)?.into())?;
        let (head, body) = self.client.request(request).await?.into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
        let body = body.map_err(|error| anyhow!(error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

fn build_uri(base_url: &str, path: &str) -> anyhow::Result<Uri> {
    let url = format!("{}/{path}", base_url.trim_end_matches('/'));
    let uri: Uri = url.parse().context("GATEWAY_URL is not a valid URL")?;
    ensure!(
        matches!(uri.scheme_str(), Some("http" | "https")),
        "GATEWAY_URL must begin with http:// or https://"
    );
    Ok(uri)
}

fn build_authorization(token: &str) -> anyhow::Result<HeaderValue> {
    let value = HeaderValue::try_from(format!("Bearer {token}"));
    let mut value = value.context("GATEWAY_TOKEN has a character that a header cannot hold")?;
    value.set_sensitive(true);
    Ok(value)
}

#[test]
fn a_url_without_an_http_scheme_is_rejected() {
    assert_eq!(
        build_uri("https://pay.example/v1/", "charges").unwrap(),
        "https://pay.example/v1/charges"
    );
    for url in ["pay.example", "pay.example:8410", "ftp://pay.example"] {
        assert!(
            build_uri(url, "charges")
                .unwrap_err()
                .to_string()
                .starts_with("GATEWAY_URL"),
            "{url}"
        );
    }
}
