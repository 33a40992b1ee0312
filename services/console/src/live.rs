//! Every page is live: requested as `text/event-stream`, it is sent again whenever it changes.
//!
//! A page is rendered only after the browser has read the previous one, so a slow browser gets fewer and blocks nothing.

use axum::{
    body::{Body, Bytes, to_bytes},
    extract::Request,
    http::{header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response, Sse, sse::Event},
};
use chassis::http::Problem;
use futures_util::stream;
use std::{convert::Infallible, time::Duration};
use tokio::sync::{Semaphore, SemaphorePermit};

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
const MAX_STREAMS: usize = 100;
static STREAM_PERMITS: Semaphore = Semaphore::const_new(MAX_STREAMS);

struct PageStream {
    request: Parts,
    handler: Next,
    previous_page: Option<Bytes>,
    _permit: SemaphorePermit<'static>,
}

pub async fn stream_page(request: Request, handler: Next) -> Response {
    let accept = request.headers().get(header::ACCEPT);
    if !request.method().is_safe() || accept.is_none_or(|accept| accept != "text/event-stream") {
        return handler.run(request).await;
    }
    let Ok(permit) = STREAM_PERMITS.try_acquire() else {
        return Problem::unavailable(format!("{MAX_STREAMS} live pages are already open"))
            .into_response();
    };
    let pages = PageStream {
        request: request.into_parts().0,
        handler,
        previous_page: None,
        _permit: permit,
    };
    let events = stream::unfold(pages, async |mut pages| {
        let event = pages.render_next().await?;
        Some((Ok::<_, Infallible>(event), pages))
    });
    Sse::new(events).into_response()
}

impl PageStream {
    async fn render_next(&mut self) -> Option<Event> {
        if self.previous_page.is_some() {
            tokio::time::sleep(REFRESH_INTERVAL).await;
        }
        let request = Request::from_parts(self.request.clone(), Body::empty());
        let response = self.handler.clone().run(request).await;
        let page = to_bytes(response.into_body(), usize::MAX).await.ok()?;
        let event = if self.previous_page.as_ref() == Some(&page) {
            // Writing a comment detects a closed connection.
            Event::default().comment("")
        } else {
            Event::default()
                .retry(REFRESH_INTERVAL)
                .data(String::from_utf8_lossy(&page))
        };
        self.previous_page = Some(page);
        Some(event)
    }
}
