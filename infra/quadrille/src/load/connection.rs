//! One client's HTTP/1.1 connection to order-placement.
//!
//! It uses `hyper` directly: the generator shares its CPUs with the system that it measures, and a pool costs more.

use anyhow::ensure;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Request,
    client::conn::http1::{SendRequest, handshake},
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Connection {
    authority: String,
    headers: HeaderMap,
    /// `None` before the first request, and after a request that failed or was cancelled.
    sender: Option<SendRequest<Full<Bytes>>>,
}

impl Connection {
    /// `headers` are sent with every request.
    pub fn new(authority: String, headers: HeaderMap) -> Self {
        Self {
            authority,
            headers,
            sender: None,
        }
    }

    /// Sends `POST /orders`, and returns the body of a 2xx response.
    pub async fn post_order(&mut self, body: Bytes) -> anyhow::Result<Bytes> {
        let mut sender = match self.sender.take() {
            Some(sender) if !sender.is_closed() => sender,
            _ => connect(&self.authority).await?,
        };
        let mut request = Request::post("/orders").body(Full::new(body))?;
        request.headers_mut().clone_from(&self.headers);
        sender.ready().await?;
        let response = sender.send_request(request).await?;
        let status = response.status();
        let body = response.collect().await?.to_bytes();
        self.sender = Some(sender);
        ensure!(status.is_success(), "the order was rejected with {status}");
        Ok(body)
    }
}

async fn connect(authority: &str) -> anyhow::Result<SendRequest<Full<Bytes>>> {
    let stream = TcpStream::connect(authority).await?;
    let (sender, driver) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver);
    Ok(sender)
}
