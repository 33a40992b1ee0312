//! What the batch loop is made of.

use crate::{
    clock::Clock,
    engine::{
        call_runner::CallRunner,
        decoder::Decoder,
        effects::Reply,
        input::{BatchInput, CallResult, Command},
        reporter::Reporter,
        state_cache::StateCache,
        unit_of_work::Program,
        waiters::Waiters,
    },
    observability::{Activity, ConsumerProgress, Readiness},
    store::Store,
    transport::{Consumer, Publisher},
};
use std::{collections::VecDeque, sync::Arc, time::Instant};
use tokio::sync::{mpsc, oneshot};

pub(crate) struct ProcessorParts {
    pub program: Arc<Program>,
    pub decoder: Decoder,
    pub store: Arc<dyn Store>,
    pub consumer: Box<dyn Consumer>,
    pub publisher: Box<dyn Publisher>,
    pub commands: mpsc::Receiver<(Command, oneshot::Sender<Reply>)>,
    /// One for each of the wiring's executors.
    pub call_runners: Vec<CallRunner>,
    pub waiters: Arc<Waiters>,
    pub clock: Arc<Clock>,
    pub activity: Arc<Activity>,
    pub progress: Arc<ConsumerProgress>,
    pub readiness: Arc<Readiness>,
    pub reporter: Reporter,
}

pub(crate) struct BatchProcessor {
    pub(super) parts: ProcessorParts,
    /// Unbounded, because each runner's capacity bounds it.
    pub(super) call_results: mpsc::UnboundedReceiver<CallResult>,
    pub(super) call_result_sender: mpsc::UnboundedSender<CallResult>,
    /// Received, and not yet committed.
    pub(super) inputs: Vec<BatchInput>,
    /// One for each command in `inputs`, in their order.
    pub(super) reply_senders: VecDeque<oneshot::Sender<Reply>>,
    pub(super) state_cache: StateCache,
    /// The most inputs in one transaction. A failure halves it, and each success raises it again.
    pub(super) batch_limit: usize,
    /// When to look for due timers and blocked messages.
    pub(super) next_due_poll: Instant,
    /// When to look for calls that hold erased data.
    pub(super) next_erasure_poll: Instant,
    pub(super) last_erasure: Option<Instant>,
}

impl BatchProcessor {
    pub fn new(parts: ProcessorParts) -> Self {
        let (call_result_sender, call_results) = mpsc::unbounded_channel();
        Self {
            parts,
            call_results,
            call_result_sender,
            inputs: Vec::new(),
            reply_senders: VecDeque::new(),
            state_cache: StateCache::default(),
            batch_limit: usize::MAX,
            next_due_poll: Instant::now(),
            next_erasure_poll: Instant::now(),
            last_erasure: None,
        }
    }
}
