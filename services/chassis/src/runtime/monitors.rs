//! The tasks that poll a service's database and its consumer group.

use crate::{
    clock::Clock,
    handle::{DATABASE, ServiceContext},
    observability::Activity,
    store::{Backlog, Store},
    transport::{GroupMonitor, GroupStatus, Offsets},
};
use jiff::Timestamp;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};
use tokio::{sync::oneshot, task::spawn_blocking};

/// The name under which readiness reports membership of the consumer group.
pub(super) const GROUP: &str = "the consumer group";
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(10);
/// A consumer with lag, or an outbox with events, that has not moved for this long is stuck.
const STUCK_TIMEOUT: Duration = Duration::from_secs(30);

/// Keeps the backlog and the clock current, and runs the store's maintenance.
pub(super) async fn monitor_store(
    context: Arc<ServiceContext>,
    store: Arc<dyn Store>,
    clock: Arc<Clock>,
    activity: Arc<Activity>,
) {
    let mut next_maintenance = Instant::now();
    loop {
        let before = Timestamp::now();
        let backlog = store.count_backlog(clock.now()).await;
        context
            .readiness
            .report(DATABASE, backlog.as_ref().map(drop));
        match backlog {
            Ok(backlog) => {
                if let Some(database_time) = backlog.database_time {
                    clock.synchronize(before, database_time, Timestamp::now());
                }
                record_backlog(&context, &backlog, clock.now());
                if backlog.unpublished_events + backlog.count_busy_keys() > 0 {
                    activity.record_activity();
                }
            }
            Err(_) => context.progress.record_interruption(),
        }
        // A process that is not ready polls at its usual rate, to notice soon when it is.
        if context.readiness.check().is_err() {
            activity.record_activity();
        }
        if next_maintenance <= Instant::now() && context.readiness.is_available(DATABASE) {
            next_maintenance = Instant::now() + MAINTENANCE_INTERVAL;
            if let Err(error) = store.run_maintenance(clock.now()).await {
                tracing::warn!("the database's maintenance failed: {error}");
            }
        }
        activity.sleep_poll_interval(POLL_INTERVAL).await;
    }
}

fn record_backlog(context: &ServiceContext, backlog: &Backlog, now: Timestamp) {
    context
        .admission
        .pending_keys
        .store(backlog.pending_keys, Relaxed);
    context
        .admission
        .unpublished_events
        .store(backlog.unpublished_events + backlog.failed_events, Relaxed);
    let is_stuck = backlog
        .oldest_unpublished
        .is_some_and(|created_at| created_at < now - STUCK_TIMEOUT);
    context.readiness.report(
        "the outbox",
        if is_stuck { Err("it is stuck") } else { Ok(()) },
    );
}

/// Keeps the consumer's progress current.
pub(super) async fn monitor_group(
    context: Arc<ServiceContext>,
    monitor: oneshot::Receiver<Box<dyn GroupMonitor>>,
    transport_name: &'static str,
    activity: Arc<Activity>,
) {
    // Without a monitor the transport has ended, and reports why.
    let Ok(mut monitor) = monitor.await else {
        return std::future::pending().await;
    };
    let mut history = GroupHistory {
        committed: Offsets::new(),
        moved_at: Instant::now(),
        target: None,
    };
    loop {
        let started = Instant::now();
        let status;
        (status, monitor) = spawn_blocking(move || (monitor.fetch_status(), monitor))
            .await
            .expect("a monitor does not panic");
        if status.is_ok() && !context.readiness.is_available(transport_name) {
            context.progress.record_interruption();
        }
        context
            .readiness
            .report(transport_name, status.as_ref().map(drop));
        if let Ok(status) = status {
            history.record_status(&context, status, started);
        }
        if context.progress.get_lag() > 0 {
            activity.record_activity();
        }
        activity.sleep_poll_interval(POLL_INTERVAL).await;
    }
}

struct GroupHistory {
    committed: Offsets,
    moved_at: Instant,
    /// Where the log ended at some moment, until the group gets there. Under load the lag itself is never zero.
    target: Option<(Instant, Offsets)>,
}

impl GroupHistory {
    fn record_status(&mut self, context: &ServiceContext, status: GroupStatus, read_at: Instant) {
        let offsets = status.offsets;
        let lag = offsets.compute_lag();
        context.progress.record_lag(lag, status.is_only_member);
        if status.is_member {
            context.readiness.set_available(GROUP);
        } else {
            context.readiness.require(GROUP);
        }
        if lag == 0 || offsets.committed != self.committed {
            self.moved_at = read_at;
        }
        let is_stuck = self.moved_at.elapsed() > STUCK_TIMEOUT;
        context.readiness.report(
            "the consumer",
            if is_stuck { Err("it is stuck") } else { Ok(()) },
        );
        if lag == 0 {
            self.target = None;
            context.progress.record_caught_up_to(read_at);
        } else if let Some((moment, _)) = self
            .target
            .take_if(|(_, ends)| offsets.compute_lag_to(ends) == 0)
        {
            context.progress.record_caught_up_to(moment);
        }
        self.target.get_or_insert((read_at, offsets.ends));
        self.committed = offsets.committed;
    }
}

/// Wakes the requests whose keys another instance has settled.
pub(super) async fn wake_settled_waiters(
    context: Arc<ServiceContext>,
    store: Arc<dyn Store>,
    activity: Arc<Activity>,
) {
    const INTERVAL: Duration = Duration::from_millis(20);
    // The only instance settles every key itself, so it checks only for one that it has missed.
    const ONLY_MEMBER_INTERVAL: Duration = Duration::from_millis(250);
    const ONLY_MEMBER_MIN_AGE: Duration = Duration::from_secs(1);
    // The more keys there are, the longer each waits anyway, and the more a poll costs.
    const INTERVAL_PER_KEY: Duration = Duration::from_micros(50);
    loop {
        let is_only_member = context.progress.is_only_member();
        let keys = context.waiters.list_keys(if is_only_member {
            ONLY_MEMBER_MIN_AGE
        } else {
            Duration::ZERO
        });
        if !keys.is_empty() {
            // `monitor_store` reports an outage. A request that is not woken reads its own row in the end.
            for row in store.get_settled_states(&keys).await.unwrap_or_default() {
                let state_type = context.program.wiring.find_state_type(row.key.namespace());
                if let Some((state_type, state)) = state_type.zip(row.state)
                    && let Ok(state) = (state_type.parse_state)(row.key.as_str(), &state)
                {
                    context.waiters.wake(&row.key, &state);
                }
            }
        }
        let interval = if is_only_member {
            ONLY_MEMBER_INTERVAL
        } else {
            INTERVAL
        };
        activity
            .sleep_poll_interval(interval + INTERVAL_PER_KEY * keys.len() as u32)
            .await;
    }
}
