//! `/`: every service and topic, and buttons that place sample orders.

use crate::{
    catalog::ServiceEntry,
    client::ApiResult,
    diagram::{Card, Diagram, Row},
    format::{format_count, format_duration},
    monitor::MetricsSnapshot,
    resources::Order,
    response::{generate_form_key, redirect_to, render_page},
    state::Console,
    view::{self, StoredEvent},
};
use askama::Template;
use axum::{Form, extract::Query, response::Response};
use contracts::{Event, OrderCancelled, OrderConfirmed, OrderCreated, Topic};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

/// Stands for a figure that could not be read.
const UNKNOWN: &str = "–";
/// The charge of `sample-slow` takes three seconds, so a cancellation after this delay arrives during it.
const CANCEL_DELAY: Duration = Duration::from_secs(1);

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    diagram: Diagram,
    outage: Option<&'static str>,
    orders_per_second: String,
    /// `None` while the database is down.
    recent_orders: Option<OrderStatistics>,
    placed_order: Option<ApiResult<Order>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OverviewQuery {
    /// The order that was just placed.
    id: String,
}

pub async fn show_overview(console: Console, Query(query): Query<OverviewQuery>) -> Response {
    let store = console.view.store();
    let (metrics, recent_events, placed_order) = tokio::join!(
        console.monitor.get_snapshot(),
        view::load_recent_events(store),
        Order::fetch_optional(&console.client, &query.id)
    );
    let placed_events = match &placed_order {
        Some(Ok(order)) => view::load_order_events(store, order.id)
            .await
            .unwrap_or_default(),
        _ => Vec::new(),
    };
    let metrics = metrics.as_deref();
    let outage = if recent_events.is_err() {
        Some("The database is not responding. Events wait in Kafka.")
    } else if metrics.is_some_and(|metrics| !metrics.has_offsets()) {
        Some("Kafka is not responding. Orders are still accepted, and wait in the outbox.")
    } else {
        None
    };
    let rows = contracts::topics()
        .into_iter()
        .map(|topic| build_row(topic, metrics, &placed_events));
    let diagram = Diagram::new(
        "Services, and the topics between them",
        |service| build_card(service, metrics),
        rows.collect(),
    );
    render_page(OverviewPage {
        diagram,
        outage,
        orders_per_second: metrics
            .and_then(compute_order_rate)
            .map_or(UNKNOWN.into(), |rate| format!("{rate:.0}")),
        recent_orders: recent_events
            .ok()
            .map(|events| OrderStatistics::compute(&events)),
        placed_order,
    })
}

fn compute_order_rate(metrics: &MetricsSnapshot) -> Option<f64> {
    Some(
        metrics.get_publish_rate(OrderConfirmed::TOPIC)?
            + metrics.get_publish_rate(OrderCancelled::TOPIC)?,
    )
}

fn format_rate(per_second: f64) -> String {
    format!("{per_second:.0}/s")
}

fn build_row(
    topic: Topic,
    metrics: Option<&MetricsSnapshot>,
    placed_events: &[StoredEvent],
) -> Row {
    let rate = metrics.and_then(|metrics| metrics.get_publish_rate(topic.name));
    Row {
        topic: topic.name.into(),
        link: format!("/events#{}", topic.name),
        note: rate
            .filter(|rate| *rate >= 1.0)
            .map(format_rate)
            .unwrap_or_default(),
        event_count: metrics.and_then(|metrics| metrics.get_end_offset(topic.name)),
        is_highlighted: placed_events
            .iter()
            .any(|event| event.data.topic == topic.name),
        ..Row::default()
    }
}

fn build_card(service: &ServiceEntry, metrics: Option<&MetricsSnapshot>) -> Card {
    let name = &service.name;
    let is_absent = metrics.is_some_and(|metrics| metrics.is_absent(name));
    let metrics = metrics.filter(|_| !is_absent);
    let state = match metrics.map(|metrics| metrics.get_metric(name, "ready")) {
        None if is_absent => "absent",
        None => "unknown",
        Some(None) => "down",
        Some(Some(0.0)) => "waiting",
        Some(Some(_)) => "ready",
    };
    let rate = metrics.and_then(|metrics| metrics.get_consume_rate(name));
    let lag = metrics.and_then(|metrics| metrics.get_lag(name));
    let parked_count = metrics.and_then(|metrics| metrics.get_metric(name, "parked_messages"));
    let figures = vec![
        ("state", state.into()),
        ("rate", rate.map_or(UNKNOWN.into(), format_rate)),
        ("lag", lag.map_or(UNKNOWN.into(), |lag| lag.to_string())),
        (
            "parked",
            parked_count.map_or(UNKNOWN.into(), |count| count.to_string()),
        ),
    ];
    Card { state, figures }
}

#[derive(Default)]
struct OrderStatistics {
    /// From creation to confirmation or cancellation, in ascending order.
    latencies: Vec<SignedDuration>,
    outcome_counts: BTreeMap<String, usize>,
}

impl OrderStatistics {
    /// Each order's events must be adjacent in `events`.
    fn compute(events: &[StoredEvent]) -> Self {
        let mut statistics = Self::default();
        for order_events in events.chunk_by(|left, right| left.stream == right.stream) {
            let find_event = |topic| order_events.iter().find(|event| event.data.topic == topic);
            let cancelled = find_event(OrderCancelled::TOPIC);
            let completed = find_event(OrderConfirmed::TOPIC).or(cancelled);
            let Some((created, completed)) = find_event(OrderCreated::TOPIC).zip(completed) else {
                continue;
            };
            let cancellation = cancelled.and_then(|event| event.data.payload.parse::<Value>().ok());
            let reason = cancellation
                .as_ref()
                .and_then(|event| event["reason"].as_str());
            let outcome = reason.unwrap_or("confirmed").replace('_', " ");
            *statistics.outcome_counts.entry(outcome).or_default() += 1;
            statistics.latencies.push(completed.duration_since(created));
        }
        statistics.latencies.sort_unstable();
        statistics
    }

    fn format_percentile(&self, percent: usize) -> String {
        let latency = self.latencies.get(self.latencies.len() * percent / 100);
        latency.copied().map_or(UNKNOWN.into(), format_duration)
    }
}

#[derive(Deserialize)]
pub struct SampleForm {
    key: String,
    sample: Sample,
}

#[derive(Deserialize, PartialEq)]
enum Sample {
    Succeeds,
    Declined,
    OutOfStock,
    Cancelled,
}

pub async fn place_sample_order(
    console: Console,
    Form(form): Form<SampleForm>,
) -> ApiResult<Response> {
    let (customer, sku) = match form.sample {
        Sample::Succeeds => ("sample-ok", "emma"),
        Sample::Declined => ("sample-declined", "emma"),
        Sample::OutOfStock => ("sample-ok", "sold-out"),
        Sample::Cancelled => ("sample-slow", "emma"),
    };
    let body = json!({ "customer_id": customer, "lines": [{ "sku": sku, "quantity": 1 }] });
    let request = console
        .client
        .post("order-placement", &["orders"], &form.key, &body);
    let order_id = request.fetch_json::<Order>().await?.id.to_string();
    if form.sample == Sample::Cancelled {
        tokio::time::sleep(CANCEL_DELAY).await;
        let path = ["orders", &order_id, "cancel"];
        let request = console
            .client
            .post("order-placement", &path, &form.key, &json!({}));
        request.fetch_text().await?;
    }
    Ok(redirect_to("/", &[("id", &order_id)]))
}
