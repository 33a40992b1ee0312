//! Sends the orders and measures the responses.

use super::{connection::Connection, options::Load, report::Report};
use crate::{client::Client, samples, terminal::Progress};
use anyhow::ensure;
use bytes::Bytes;
use contracts::OrderId;
use hdrhistogram::Histogram;
use serde::Deserialize;
use serde_json::json;
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

/// The number of request bodies that are generated in advance. It is prime, so every client cycles through all.
const ORDER_BODY_COUNT: usize = 20_011;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// Without a fixed rate, a client waits this long after a failure.
const FAILURE_BACKOFF: Duration = Duration::from_millis(100);
/// Tokio's timers fire up to this late, which is not the system's latency.
const TIMER_RESOLUTION: Duration = Duration::from_millis(2);
const HISTOGRAM_SIGNIFICANT_DIGITS: u8 = 3;
/// With `--edge-cases`, one in this many orders is followed by its cancellation.
const CANCELLATION_PERIOD: u64 = 23;
/// With `--edge-cases`, one in this many orders is followed by an update of a customer.
const CUSTOMER_UPDATE_PERIOD: u64 = 101;

struct Generator {
    load: Load,
    client: Client,
    order_bodies: Vec<Bytes>,
    started_at: Instant,
    statistics: Mutex<Statistics>,
}

struct Statistics {
    report: Report,
    latency_micros: Histogram<u64>,
}

#[derive(Deserialize)]
struct OrderResponse<'a> {
    id: OrderId,
    status: &'a str,
}

impl Load {
    /// Runs until `seconds` have passed or `stop` is cancelled. A refused order is counted, and not retried.
    pub fn start(
        self,
        client: Client,
        stop: CancellationToken,
    ) -> JoinHandle<anyhow::Result<Report>> {
        tokio::spawn(async move { Arc::new(Generator::new(self, client)?).run(stop).await })
    }
}

impl Generator {
    fn new(load: Load, client: Client) -> anyhow::Result<Self> {
        let mut random = fastrand::Rng::new();
        let order_bodies = (0..ORDER_BODY_COUNT)
            .map(|_| load.generate_order(&mut random))
            .collect();
        let statistics = Statistics {
            report: Report::default(),
            latency_micros: Histogram::new(HISTOGRAM_SIGNIFICANT_DIGITS)?,
        };
        Ok(Self {
            load,
            client,
            order_bodies,
            started_at: Instant::now(),
            statistics: Mutex::new(statistics),
        })
    }

    fn lock_statistics(&self) -> MutexGuard<'_, Statistics> {
        self.statistics
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<Report> {
        let mut clients = JoinSet::new();
        for index in 0..self.load.connections {
            clients.spawn(self.clone().run_client(index, self.build_connection()?));
        }
        stop.run_until_cancelled(self.monitor_progress()).await;
        let warmup = Duration::from_secs(self.load.warmup.into());
        let measured = self.started_at.elapsed().saturating_sub(warmup);
        clients.shutdown().await;

        let mut statistics = self.lock_statistics();
        let mut report = std::mem::take(&mut statistics.report);
        ensure!(report.accepted_count() > 0, "no order was accepted");
        let settled_count = (report.confirmed + report.cancelled) as f64;
        report.settled_per_s = (settled_count / measured.as_secs_f64()).round() as u64;
        report.p50_ms = statistics.get_latency_ms(0.5);
        report.p99_ms = statistics.get_latency_ms(0.99);
        Ok(report)
    }

    /// Shows the rate every second, resets the statistics after the warm-up, and returns at the end of the run.
    async fn monitor_progress(&self) {
        let warmup_seconds = u64::from(self.load.warmup);
        let total_seconds = warmup_seconds + u64::from(self.load.seconds);
        let mut progress = Progress::new_bar(total_seconds, Duration::ZERO);
        let mut previous_count = 0;
        for second in 1..=total_seconds {
            sleep_until(self.started_at + Duration::from_secs(second)).await;
            let mut statistics = self.lock_statistics();
            if !self.load.json {
                let rate = statistics.report.accepted_count() - previous_count;
                let p99 = statistics.get_latency_ms(0.99);
                let refused = statistics.report.refused;
                progress.set_position(second);
                progress.set_message(format!(
                    "{second:>5} s {rate:>7} orders/s   p99 {p99} ms   {refused} refused"
                ));
            }
            if second == warmup_seconds {
                statistics.report = Report::default();
                statistics.latency_micros.reset();
            }
            previous_count = statistics.report.accepted_count();
        }
    }

    fn build_connection(&self) -> anyhow::Result<Connection> {
        let authority = self.load.authority(&self.client, "order-placement");
        let preference = if self.load.no_wait {
            "wait=0"
        } else {
            "wait=30"
        };
        let mut headers = self.client.credentials.clone();
        headers.insert("host", authority.parse()?);
        headers.insert("prefer", preference.parse()?);
        Ok(Connection::new(authority, headers))
    }

    /// Sends every order whose sequence number is `index` modulo the number of connections.
    async fn run_client(self: Arc<Self>, index: u32, mut connection: Connection) {
        for sequence in (u64::from(index)..).step_by(self.load.connections as usize) {
            let scheduled_at = self.wait_for_schedule(sequence).await;
            match self
                .place_order(&mut connection, sequence, scheduled_at)
                .await
            {
                Ok(id) if self.load.edge_cases => {
                    // These may fail: for example, the order may already have shipped.
                    self.send_extra_requests(id, sequence).await.ok();
                }
                Ok(_) => {}
                Err(_) => {
                    self.lock_statistics().report.refused += 1;
                    if self.load.rate == 0 {
                        sleep(FAILURE_BACKOFF).await;
                    }
                }
            }
        }
    }

    /// Waits until order `sequence` is due, and returns the instant from which its latency is measured.
    async fn wait_for_schedule(&self, sequence: u64) -> Instant {
        if self.load.rate == 0 {
            return Instant::now();
        }
        let delay = Duration::from_secs_f64(sequence as f64 / f64::from(self.load.rate));
        let scheduled_at = self.started_at + delay;
        sleep_until(scheduled_at).await;
        if scheduled_at.elapsed() < TIMER_RESOLUTION {
            Instant::now()
        } else {
            scheduled_at
        }
    }

    async fn place_order(
        &self,
        connection: &mut Connection,
        sequence: u64,
        scheduled_at: Instant,
    ) -> anyhow::Result<OrderId> {
        let request = self.order_bodies[sequence as usize % ORDER_BODY_COUNT].clone();
        let response = timeout(REQUEST_TIMEOUT, connection.post_order(request)).await??;
        let order: OrderResponse = serde_json::from_slice(&response)?;
        let latency = scheduled_at.elapsed();

        let mut statistics = self.lock_statistics();
        statistics
            .latency_micros
            .record(latency.as_micros() as u64)?;
        match order.status {
            "pending" => statistics.report.pending += 1,
            "cancelled" => statistics.report.cancelled += 1,
            _ => statistics.report.confirmed += 1,
        }
        if self.load.edge_cases {
            statistics.report.accepted.push(order.id);
        }
        Ok(order.id)
    }

    async fn send_extra_requests(&self, id: OrderId, sequence: u64) -> anyhow::Result<()> {
        if sequence.is_multiple_of(CANCELLATION_PERIOD) {
            let path = format!("/orders/{id}/cancel");
            self.client
                .post("order-placement", &path, json!({}))
                .await?;
        } else if sequence.is_multiple_of(CUSTOMER_UPDATE_PERIOD) {
            let index = fastrand::u32(0..self.load.customers);
            let email = format!("load-{index}.{sequence}@example.com");
            let details = samples::build_customer(&email, self.load.choose_payment_method(index));
            let path = format!("/customers/load-{index}");
            self.client.put("customer", &path, details).await?;
        }
        Ok(())
    }
}

impl Statistics {
    /// Returns the latency at `quantile`, truncated to a tenth of a millisecond.
    fn get_latency_ms(&self, quantile: f64) -> f64 {
        (self.latency_micros.value_at_quantile(quantile) / 100) as f64 / 10.0
    }
}
