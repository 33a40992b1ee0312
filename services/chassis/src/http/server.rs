//! The HTTP server. Every request is authenticated first.

use super::{
    authentication::{AuthConfig, Authenticator},
    connections::{ConnectionTracker, TrackedConnection},
    problem::Problem,
};
use crate::config::Settings;
use anyhow::Context;
use axum::{
    Router,
    body::Body,
    http::{Request, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::future::BoxFuture;
use hyper::{body::Incoming, service::Service as _};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use schemars::{JsonSchema, Schema, schema_for};
use serde::Deserialize;
use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// At this many, a new connection replaces the one that has been idle longest.
const MAX_CONNECTIONS: usize = 20_000;
/// Also the limit of a request's headers.
const MAX_BUFFER_BYTES: usize = 16_384;
const LISTEN_BACKLOG: u32 = 8192;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(10);

#[derive(Deserialize, JsonSchema)]
struct ServerConfig {
    #[serde(default = "get_default_host")]
    host: IpAddr,
    port: Option<u16>,
}

fn get_default_host() -> IpAddr {
    Ipv4Addr::LOCALHOST.into()
}

pub(crate) fn get_config_schemas() -> [Schema; 2] {
    [schema_for!(ServerConfig), schema_for!(AuthConfig)]
}

/// In a response's extensions, this closes the connection instead of responding. It is for mocks.
#[derive(Clone)]
pub struct DropConnection;

/// A bound port that is not yet served.
pub struct Listener {
    listener: TcpListener,
    authenticator: Authenticator,
}

/// What all connections share.
struct Server {
    authenticator: Authenticator,
    routes: TowerToHyperService<Router>,
    protocols: auto::Builder<TokioExecutor>,
}

impl Listener {
    /// Binds `HOST` and `PORT`. It must be called within a Tokio runtime.
    ///
    /// # Errors
    ///
    /// If the port is in use, or `HOST` accepts other machines without authentication.
    pub fn bind(settings: &Settings, default_port: u16) -> anyhow::Result<Self> {
        let config: ServerConfig = settings.parse()?;
        let address = SocketAddr::new(config.host, config.port.unwrap_or(default_port));
        let authenticator = Authenticator::new(settings, address.ip())?;
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket
            .bind(address)
            .with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self {
            listener: socket.listen(LISTEN_BACKLOG)?,
            authenticator,
        })
    }

    /// Serves HTTP/1.1 and HTTP/2 until `stop`, and then finishes the requests in progress.
    ///
    /// The future is boxed, so that it is compiled once and not again in every caller.
    pub fn serve(self, routes: Router, stop: CancellationToken) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let server = Arc::new(Server::new(self.authenticator, routes));
            let tracker = Arc::new(ConnectionTracker::default());
            let _timeouts =
                AbortOnDropHandle::new(tokio::spawn(tracker.clone().enforce_timeouts()));
            let connections = GracefulShutdown::new();
            while let Some(stream) = stop
                .run_until_cancelled(accept(&self.listener, &connections, &tracker))
                .await
            {
                tokio::spawn(server.clone().serve_connection(
                    stream,
                    tracker.track(),
                    connections.watcher(),
                    stop.clone(),
                ));
            }
            drop(self.listener);
            connections.shutdown().await;
        })
    }
}

async fn accept(
    listener: &TcpListener,
    connections: &GracefulShutdown,
    tracker: &ConnectionTracker,
) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _))
                if connections.count() < MAX_CONNECTIONS || tracker.close_oldest_inactive() =>
            {
                return stream;
            }
            // Every connection has a request in progress, so the new one is refused.
            Ok(_) => {}
            // Usually the process has run out of file descriptors.
            Err(_) if tracker.close_oldest_inactive() => tokio::task::yield_now().await,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

impl Server {
    fn new(authenticator: Authenticator, routes: Router) -> Self {
        let wrong_method = async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this path takes another method",
            )
        };
        let routes = routes
            .fallback(async || Problem::not_found("nothing is at this path"))
            .method_not_allowed_fallback(wrong_method)
            .with_state(());
        let mut protocols = auto::Builder::new(TokioExecutor::new());
        protocols.http1().max_buf_size(MAX_BUFFER_BYTES);
        protocols
            .http2()
            .max_concurrent_streams(MAX_CONNECTIONS as u32);
        Self {
            authenticator,
            routes: TowerToHyperService::new(routes),
            protocols,
        }
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        connection: TrackedConnection,
        watcher: Watcher,
        stop: CancellationToken,
    ) {
        let serve = async {
            // A silent connection gets no buffers.
            stop.run_until_cancelled(stream.readable()).await?.ok()?;
            stream.set_nodelay(true).ok()?;
            let io = TokioIo::new(connection.wrap_stream(stream));
            let service = hyper::service::service_fn(|request| self.respond(request, &connection));
            // An error here is the client's: a reset, or a malformed request that hyper has answered.
            Box::pin(watcher.watch(self.protocols.serve_connection(io, service)))
                .await
                .ok()
        };
        connection.run_until_closed(serve).await;
    }

    fn respond(
        &self,
        request: Request<Incoming>,
        connection: &TrackedConnection,
    ) -> impl Future<Output = Result<Response, &'static str>> + use<> {
        let (request, guard) = connection.start_request(request);
        let response = self
            .authenticator
            .check(&request)
            .map(|()| self.routes.call(request));
        async move {
            let response = match response {
                Ok(response) => response.await.into_response(),
                Err(problem) => problem.into_response(),
            };
            if response.extensions().get::<DropConnection>().is_some() {
                return Err("the handler dropped the connection");
            }
            Ok(response.map(|body| Body::new(guard.hold_until_sent(body))))
        }
    }
}
