//! `/orders/{id}`: one order, what it is waiting for, and its events in sequence.

use crate::{
    client::{ApiClient, ApiResult},
    diagram::{Card, Diagram, Row},
    format::{format_duration, format_time, indent_json},
    resources::{Order, PendingCall},
    response::{generate_form_key, redirect_to, render_not_found, render_page},
    state::Console,
    view::{self, StoredEvent},
};
use askama::Template;
use axum::{Form, extract::Path, response::Response};
use contracts::{
    Event, MessageDiscarded, MessageParked, MessageRepaired, Money, OrderCancelled, PaymentApplied,
    PaymentRefunded, REFUSED_CALL,
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};
use uuid::Uuid;

/// The services that call external systems.
const CALLING_SERVICES: [&str; 2] = ["payment", "notification"];
const CALLS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Template)]
#[template(path = "order.html")]
struct OrderPage<'a> {
    console: &'a Console,
    id: Uuid,
    order: ApiResult<Order>,
    /// `None` while the database is down.
    events: Option<&'a [StoredEvent]>,
    diagram: Diagram,
    pending_calls: Vec<(&'static str, ApiResult<Vec<PendingCall>>)>,
    unrefunded_amount: Option<Money>,
    dead_letters: Vec<UnprocessedMessage>,
}

/// A dead letter of this order that is waiting or was discarded.
struct UnprocessedMessage {
    parked: MessageParked,
    is_discarded: bool,
}

pub async fn show_order(console: Console, Path(id): Path<String>) -> Response {
    let Ok(id) = id.parse() else {
        return render_not_found();
    };
    let (order, events, pending_calls) = tokio::join!(
        Order::fetch(&console.client, id),
        view::load_order_events(console.view.store(), id),
        fetch_pending_calls(&console.client, id)
    );
    let known_events = events.as_deref().unwrap_or_default();
    let rows = known_events
        .iter()
        .map(|event| build_row(event, known_events));
    render_page(OrderPage {
        console: &console,
        id,
        order,
        events: events.as_deref().ok(),
        diagram: Diagram::new(
            "The order's events, in sequence",
            |_| Card::default(),
            rows.collect(),
        ),
        pending_calls,
        unrefunded_amount: find_unrefunded_amount(known_events),
        dead_letters: find_unprocessed_messages(known_events),
    })
}

async fn fetch_pending_calls(
    client: &ApiClient,
    order_id: Uuid,
) -> Vec<(&'static str, ApiResult<Vec<PendingCall>>)> {
    let fetch_calls = async |service| {
        let request = client.get(service, &["calls", &order_id.to_string()]);
        (service, request.timeout(CALLS_TIMEOUT).fetch_json().await)
    };
    join_all(CALLING_SERVICES.map(fetch_calls)).await
}

fn build_row(event: &StoredEvent, events: &[StoredEvent]) -> Row {
    let mut row = Row {
        topic: event.data.topic.clone(),
        link: format!("#event-{}", event.id),
        note: format!("+{}", format_duration(event.duration_since(&events[0]))),
        cause_index: events
            .iter()
            .position(|cause| cause.id == event.data.causation_id),
        ..Row::default()
    };
    // Only dead-letter events have this field.
    let payload: Value = event.data.payload.parse().unwrap_or_default();
    let service = payload["service"].as_str().map(String::from);
    if event.data.topic == MessageParked::TOPIC {
        row.publisher = service;
    } else {
        row.consumer = service;
    }
    row
}

/// What the customer has paid for an order that is cancelled and not refunded.
fn find_unrefunded_amount(events: &[StoredEvent]) -> Option<Money> {
    let has_event = |topic| events.iter().any(|event| event.data.topic == topic);
    let payment: PaymentApplied = events.iter().find_map(StoredEvent::parse)?;
    (has_event(OrderCancelled::TOPIC) && !has_event(PaymentRefunded::TOPIC))
        .then_some(payment.amount)
}

fn find_unprocessed_messages(events: &[StoredEvent]) -> Vec<UnprocessedMessage> {
    let mut latest_attempts = BTreeMap::new();
    for parked in events
        .iter()
        .filter_map(StoredEvent::parse::<MessageParked>)
    {
        latest_attempts.insert(parked.id, parked);
    }
    for repaired in events
        .iter()
        .filter_map(StoredEvent::parse::<MessageRepaired>)
    {
        latest_attempts
            .retain(|id, parked| *id != repaired.id || parked.attempt > repaired.attempt);
    }
    let discards: Vec<MessageDiscarded> = events.iter().filter_map(StoredEvent::parse).collect();
    let to_message = |parked: MessageParked| UnprocessedMessage {
        is_discarded: discards
            .iter()
            .any(|discard| discard.id == parked.id && discard.attempt == parked.attempt),
        parked,
    };
    latest_attempts.into_values().map(to_message).collect()
}

#[derive(Deserialize)]
pub struct CancelForm {
    key: String,
}

pub async fn cancel_order(
    console: Console,
    Path(id): Path<Uuid>,
    Form(form): Form<CancelForm>,
) -> ApiResult<Response> {
    let path = ["orders", &id.to_string(), "cancel"];
    let request = console
        .client
        .post("order-placement", &path, &form.key, &json!({}));
    request.fetch_text().await?;
    Ok(redirect_to(&format!("/orders/{id}"), &[]))
}
