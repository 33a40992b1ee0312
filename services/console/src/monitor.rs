//! Each service's metrics. Rates and lag come from the log's offsets, so they are known even for a service that is down.
//!
//! Polling runs only while a page needs it, and all pages share it.

use crate::{
    catalog::{self, ServiceEntry},
    client::ApiClient,
};
use chassis::transport::{GroupOffsets, OffsetReader, Offsets};
use contracts::METRIC_PREFIX;
use futures_util::future::join_all;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Polling stops when no page has requested a snapshot for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const METRICS_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest that a page waits for the first snapshot.
const FIRST_SNAPSHOT_TIMEOUT: Duration = Duration::from_millis(100);
/// Rates are averaged over this many samples.
const MAX_SAMPLES: usize = 9;

type SnapshotSender = watch::Sender<Option<Arc<MetricsSnapshot>>>;

pub struct MetricsSnapshot {
    /// Oldest first. Empty while Kafka is down.
    samples: VecDeque<Arc<OffsetSample>>,
    /// The `/metrics` response of each service that responded.
    metrics: HashMap<&'static str, String>,
}

struct OffsetSample {
    time: Instant,
    end_offsets: Offsets,
    groups: HashMap<&'static str, GroupOffsets>,
}

pub struct Monitor {
    demand: Arc<Notify>,
    snapshots: watch::Receiver<Option<Arc<MetricsSnapshot>>>,
}

impl Monitor {
    pub fn start(offsets: Arc<dyn OffsetReader>, client: ApiClient) -> Self {
        let demand = Arc::new(Notify::new());
        let (sender, snapshots) = watch::channel(None);
        let monitor = Self {
            demand: demand.clone(),
            snapshots,
        };
        tokio::spawn(async move {
            loop {
                demand.notified().await;
                poll_until_idle(&offsets, &client, &demand, &sender).await;
                sender.send_replace(None);
            }
        });
        monitor
    }

    pub async fn get_snapshot(&self) -> Option<Arc<MetricsSnapshot>> {
        self.demand.notify_one();
        let mut snapshots = self.snapshots.clone();
        let snapshot = timeout(FIRST_SNAPSHOT_TIMEOUT, snapshots.wait_for(Option::is_some)).await;
        snapshot.ok()?.ok()?.clone()
    }
}

async fn poll_until_idle(
    offsets: &Arc<dyn OffsetReader>,
    client: &ApiClient,
    demand: &Notify,
    sender: &SnapshotSender,
) {
    let mut samples = VecDeque::new();
    loop {
        let offsets = offsets.clone();
        let sampling = spawn_blocking(move || take_sample(&*offsets));
        let (sampled, metrics) = tokio::join!(sampling, fetch_metrics(client));
        if let Ok(Ok(sample)) = sampled {
            samples.push_back(Arc::new(sample));
        } else {
            samples.clear();
        }
        if samples.len() > MAX_SAMPLES {
            samples.pop_front();
        }
        let snapshot = MetricsSnapshot {
            samples: samples.clone(),
            metrics,
        };
        sender.send_replace(Some(Arc::new(snapshot)));
        sleep(POLL_INTERVAL).await;
        if timeout(IDLE_TIMEOUT, demand.notified()).await.is_err() {
            break;
        }
    }
}

async fn fetch_metrics(client: &ApiClient) -> HashMap<&'static str, String> {
    let fetch = async |service: &'static ServiceEntry| {
        let request = client
            .get(&service.name, &["metrics"])
            .timeout(METRICS_TIMEOUT);
        Some((service.name.as_str(), request.fetch_text().await.ok()?))
    };
    let responses = join_all(catalog::list_displayed_services().map(fetch)).await;
    responses.into_iter().flatten().collect()
}

fn take_sample(offsets: &dyn OffsetReader) -> anyhow::Result<OffsetSample> {
    let mut groups = HashMap::new();
    for service in catalog::list_displayed_services() {
        let topics: Vec<&str> = service.consumes.iter().map(String::as_str).collect();
        groups.insert(
            service.name.as_str(),
            offsets.fetch_group_offsets(&service.name, &topics)?,
        );
    }
    let topics: Vec<&str> = contracts::topics().iter().map(|topic| topic.name).collect();
    let end_offsets = offsets.fetch_end_offsets(&topics)?;
    Ok(OffsetSample {
        time: Instant::now(),
        end_offsets,
        groups,
    })
}

impl MetricsSnapshot {
    pub fn has_offsets(&self) -> bool {
        !self.samples.is_empty()
    }

    pub fn get_metric(&self, service: &str, name: &str) -> Option<f64> {
        let prefix = format!("{METRIC_PREFIX}_{name} ");
        let mut lines = self.metrics.get(service)?.lines();
        lines.find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    }

    pub fn get_lag(&self, service: &str) -> Option<i64> {
        Some(self.samples.back()?.groups[service].compute_lag())
    }

    /// Whether `service` is not part of this deployment, as insights is not part of a monolith.
    pub fn is_absent(&self, service: &str) -> bool {
        let has_no_partitions = |sample: &Arc<OffsetSample>| sample.groups[service].ends.is_empty();
        !self.metrics.contains_key(service)
            && catalog::consumes_any_topic(service)
            && self.samples.back().is_some_and(has_no_partitions)
    }

    /// The sum over the topic's partitions.
    pub fn get_end_offset(&self, topic: &str) -> Option<i64> {
        Some(sum_offsets(&self.samples.back()?.end_offsets, topic))
    }

    pub fn get_publish_rate(&self, topic: &str) -> Option<f64> {
        self.compute_rate(|sample| sum_offsets(&sample.end_offsets, topic))
    }

    pub fn get_consume_rate(&self, service: &str) -> Option<f64> {
        self.compute_rate(|sample| sample.groups[service].committed.values().sum())
    }

    /// The increase of `count` per second.
    fn compute_rate(&self, count: impl Fn(&OffsetSample) -> i64) -> Option<f64> {
        let first = self.samples.front()?;
        let last = self.samples.back()?;
        let increase = (count(last) - count(first)).max(0);
        let elapsed = (last.time - first.time).max(POLL_INTERVAL);
        Some(increase as f64 / elapsed.as_secs_f64())
    }
}

fn sum_offsets(offsets: &Offsets, topic: &str) -> i64 {
    offsets
        .iter()
        .filter(|((name, _), _)| name == topic)
        .map(|(_, offset)| offset)
        .sum()
}
