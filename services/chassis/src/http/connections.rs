//! Bounds the time and the memory that connections use without a complete request.
//!
//! A connection is idle, receiving a request, or executing one. Only the first two are ever closed here.

use hyper::{
    Request,
    body::{Body, Frame, SizeHint},
};
use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::Notify,
};

/// From a request's first byte to its last.
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Beyond this, the oldest incomplete request is closed.
const MAX_RECEIVING_BYTES: usize = 32 << 20;
/// What hyper allocates for a connection before it has a request.
const BUFFER_BYTES: usize = 32 << 10;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ConnectionTracker(Mutex<Inactive>);

/// The connections that execute no request. Tickets increase, so each map is ordered by age.
#[derive(Default)]
struct Inactive {
    last_ticket: u64,
    idle: BTreeMap<u64, InactiveConnection>,
    receiving: BTreeMap<u64, InactiveConnection>,
    receiving_bytes: usize,
}

struct InactiveConnection {
    since: Instant,
    byte_count: usize,
    close: Arc<Notify>,
}

impl Inactive {
    fn remove(&mut self, ticket: u64) -> Option<InactiveConnection> {
        let connection = self
            .idle
            .remove(&ticket)
            .or_else(|| self.receiving.remove(&ticket))?;
        self.receiving_bytes -= connection.byte_count;
        Some(connection)
    }

    /// A connection with no bytes is idle. Returns its ticket.
    fn insert(&mut self, byte_count: usize, close: &Arc<Notify>) -> u64 {
        self.last_ticket += 1;
        self.receiving_bytes += byte_count;
        let connection = InactiveConnection {
            since: Instant::now(),
            byte_count,
            close: close.clone(),
        };
        let connections = if byte_count == 0 {
            &mut self.idle
        } else {
            &mut self.receiving
        };
        connections.insert(self.last_ticket, connection);
        self.last_ticket
    }

    fn close(&mut self, ticket: u64) {
        if let Some(connection) = self.remove(ticket) {
            connection.close.notify_one();
        }
    }
}

fn find_older_than(connections: &BTreeMap<u64, InactiveConnection>, age: Duration) -> Option<u64> {
    let (ticket, oldest) = connections.first_key_value()?;
    (oldest.since.elapsed() >= age).then_some(*ticket)
}

impl ConnectionTracker {
    fn lock(&self) -> MutexGuard<'_, Inactive> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn track(self: &Arc<Self>) -> TrackedConnection {
        let close = Arc::new(Notify::new());
        let ticket = self.lock().insert(0, &close);
        TrackedConnection(Arc::new(Connection {
            tracker: self.clone(),
            close,
            state: Mutex::new(ConnectionState {
                ticket,
                executing_count: 0,
            }),
        }))
    }

    /// Returns `false` if every connection is executing a request.
    pub fn close_oldest_inactive(&self) -> bool {
        let mut inactive = self.lock();
        let oldest = inactive
            .idle
            .keys()
            .take(1)
            .chain(inactive.receiving.keys().take(1))
            .min()
            .copied();
        oldest.map(|ticket| inactive.close(ticket)).is_some()
    }

    pub async fn enforce_timeouts(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let mut inactive = self.lock();
            while let Some(ticket) = find_older_than(&inactive.idle, IDLE_TIMEOUT)
                .or_else(|| find_older_than(&inactive.receiving, RECEIVE_TIMEOUT))
            {
                inactive.close(ticket);
            }
        }
    }
}

pub(super) struct TrackedConnection(Arc<Connection>);

struct Connection {
    tracker: Arc<ConnectionTracker>,
    close: Arc<Notify>,
    state: Mutex<ConnectionState>,
}

struct ConnectionState {
    /// Its key in the tracker, while it executes no request.
    ticket: u64,
    /// With HTTP/2 there can be several.
    executing_count: usize,
}

impl Connection {
    fn lock(&self) -> MutexGuard<'_, ConnectionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record_bytes(&self, byte_count: usize) {
        let mut state = self.lock();
        if state.executing_count > 0 {
            return;
        }
        let mut inactive = self.tracker.lock();
        if let Some(connection) = inactive.receiving.get_mut(&state.ticket) {
            connection.byte_count += byte_count;
            inactive.receiving_bytes += byte_count;
        } else {
            inactive.remove(state.ticket);
            state.ticket = inactive.insert(BUFFER_BYTES + byte_count, &self.close);
        }
        while inactive.receiving_bytes > MAX_RECEIVING_BYTES
            && let Some(oldest) = find_older_than(&inactive.receiving, Duration::ZERO)
        {
            inactive.close(oldest);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.tracker.lock().remove(self.lock().ticket);
    }
}

impl TrackedConnection {
    /// Drops `serve` if the tracker closes the connection first.
    pub async fn run_until_closed(&self, serve: impl Future) {
        tokio::select! {
            _ = serve => {}
            () = self.0.close.notified() => {}
        }
    }

    pub fn wrap_stream(&self, stream: TcpStream) -> CountingStream {
        CountingStream {
            stream,
            connection: self.0.clone(),
        }
    }

    /// The request counts as executing from the end of its body until the guard is dropped.
    pub fn start_request<B: Body>(
        &self,
        request: Request<B>,
    ) -> (Request<GuardedBody<B>>, Arc<RequestGuard>) {
        let guard = Arc::new(RequestGuard {
            connection: self.0.clone(),
            is_executing: AtomicBool::new(false),
        });
        if request.body().is_end_stream() {
            guard.mark_executing();
        }
        (
            request.map(|body| GuardedBody {
                body,
                guard: guard.clone(),
            }),
            guard,
        )
    }
}

pub(super) struct RequestGuard {
    connection: Arc<Connection>,
    is_executing: AtomicBool,
}

impl RequestGuard {
    fn mark_executing(&self) {
        if !self.is_executing.swap(true, Relaxed) {
            let mut state = self.connection.lock();
            state.executing_count += 1;
            self.connection.tracker.lock().remove(state.ticket);
        }
    }

    /// Keeps the request executing while its response streams.
    pub fn hold_until_sent<B>(self: Arc<Self>, body: B) -> GuardedBody<B> {
        self.mark_executing();
        GuardedBody { body, guard: self }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let mut state = self.connection.lock();
        state.executing_count -= usize::from(self.is_executing.load(Relaxed));
        if state.executing_count == 0 {
            let mut inactive = self.connection.tracker.lock();
            inactive.remove(state.ticket);
            state.ticket = inactive.insert(0, &self.connection.close);
        }
    }
}

/// A body that holds its request's guard, and marks the request as executing when it ends.
pub(super) struct GuardedBody<B> {
    body: B,
    guard: Arc<RequestGuard>,
}

impl<B: Body + Unpin> Body for GuardedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if matches!(frame, Poll::Ready(None)) || self.body.is_end_stream() {
            self.guard.mark_executing();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Tells the tracker of every read.
pub(super) struct CountingStream {
    stream: TcpStream,
    connection: Arc<Connection>,
}

impl AsyncRead for CountingStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled_before = buffer.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(context, buffer);
        let byte_count = buffer.filled().len() - filled_before;
        if byte_count > 0 {
            self.connection.record_bytes(byte_count);
        }
        result
    }
}

impl AsyncWrite for CountingStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
