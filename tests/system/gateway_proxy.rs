//! A proxy between payment and the gateway that fails as a load balancer might.

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use quadrille::client::Client;
use std::sync::{Arc, Mutex};
use tests::TestEnvironment;

#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    Forward,
    /// Responds 400 without forwarding.
    Reject,
    /// Forwards one request but responds 503, and then behaves as `Reject`.
    LoseResponseThenReject,
}

#[derive(Clone)]
pub struct GatewayProxy {
    client: Client,
    /// The gateway's path to which `behaviour` applies. Other requests are forwarded.
    path: &'static str,
    behaviour: Arc<Mutex<Behaviour>>,
}

impl GatewayProxy {
    /// Restarts payment behind a new proxy.
    pub async fn install(
        env: &TestEnvironment,
        path: &'static str,
        behaviour: Behaviour,
    ) -> Result<Self> {
        let proxy = Self {
            client: env.client.clone(),
            path,
            behaviour: Arc::new(Mutex::new(behaviour)),
        };
        let handler = proxy.clone();
        let routes = Router::new().fallback(async move |uri, headers, body| {
            handler.handle_request(uri, headers, body).await
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, routes).into_future());
        env.reconfigure(
            "payment",
            &[("GATEWAY_URL", &url), ("GATEWAY_HTTP2", "false")],
        )
        .await?;
        Ok(proxy)
    }

    pub fn set_behaviour(&self, behaviour: Behaviour) {
        *self.behaviour.lock().unwrap() = behaviour;
    }

    async fn handle_request(
        &self,
        uri: Uri,
        headers: HeaderMap,
        body: Bytes,
    ) -> (StatusCode, Bytes) {
        let mut behaviour = Behaviour::Forward;
        if uri.path() == self.path {
            behaviour = *self.behaviour.lock().unwrap();
        }
        if behaviour == Behaviour::Reject {
            return (StatusCode::BAD_REQUEST, Bytes::new());
        }
        let request = self.client.request(Method::POST, "gateway", uri.path());
        let request = request.header("idempotency-key", &headers["idempotency-key"]);
        let response = request.body(body).send().await.unwrap();
        if behaviour == Behaviour::LoseResponseThenReject {
            self.set_behaviour(Behaviour::Reject);
            return (StatusCode::SERVICE_UNAVAILABLE, Bytes::new());
        }
        (response.status(), response.bytes().await.unwrap())
    }
}
