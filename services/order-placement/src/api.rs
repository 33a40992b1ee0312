//! `/orders`.

use crate::{
    order::{Input, Order, Placement, Status},
    pricing::PlaceOrderRequest,
    search::search_orders,
};
use axum::http::{HeaderName, header};
use chassis::{
    Handle,
    http::{
        ApiRouter, Command, Json, NoBody, Path, Problem, Query, State, StatusCode,
        routing::{get_with, post_with},
        validate_choice,
    },
    store::{self, ListQuery, Page},
};
use contracts::{CustomerId, Line, Money, OrderId, Reason};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use strum::VariantNames;
use uuid::Uuid;

type Orders = State<Handle<Placement>>;
type Body = Json<OrderResponse>;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct OrderConfig {
    /// How long an order may stay pending.
    order_deadline_seconds: u32,
}

impl Default for OrderConfig {
    fn default() -> Self {
        Self {
            order_deadline_seconds: 120,
        }
    }
}

pub fn build_routes(orders: Handle<Placement>) -> anyhow::Result<ApiRouter> {
    let collection = post_with(place_order, |operation| {
        operation
            .summary("Place an order")
            .description("With `Prefer: wait=N`, responds once the order is settled, or after N seconds (at most 30).")
            .response_with::<201, Body, _>(|response| response.description("Settled"))
            .response_with::<202, Body, _>(|response| response.description("Stored"))
    })
    .get_with(list_orders, |operation| operation.summary("List orders, newest first"));
    let get = get_with(get_order, |operation| operation.summary("Get an order"));
    let cancel = post_with(cancel_order, |operation| {
        operation.summary("Cancel an order that is not yet confirmed")
    });
    Ok(ApiRouter::new()
        .api_route("/orders", collection)
        .api_route("/orders/{id}", get)
        .api_route("/orders/{id}/cancel", cancel)
        .with_state(orders))
}

async fn place_order(
    orders: Orders,
    Command(body, request): Command<PlaceOrderRequest>,
) -> Result<(StatusCode, [(HeaderName, String); 1], Body), Problem> {
    orders.admit()?;
    // Time-ordered ids keep the newest orders adjacent in every index.
    let id = OrderId(Uuid::now_v7());
    let config: &OrderConfig = orders.config();
    let input = Input::Place {
        id,
        request: Arc::new(body),
        timeout: SignedDuration::from_secs(config.order_deadline_seconds.into()),
        trace_id: request.trace.get_sampled_id(),
    };
    let applied = orders.submit_new(&id.to_string(), input, &request).await?;
    let location = format!("/orders/{}", applied.key);
    let order = build_response(orders.wait_until_settled(applied, request.wait).await)?;
    let status = if !request.wait.is_zero() && order.waiting_for.is_empty() {
        StatusCode::CREATED
    } else {
        StatusCode::ACCEPTED
    };
    Ok((status, [(header::LOCATION, location)], order))
}

#[derive(Deserialize, JsonSchema)]
struct OrderPath {
    id: OrderId,
}

async fn get_order(orders: Orders, Path(path): Path<OrderPath>) -> Result<Body, Problem> {
    build_response(orders.store().get_state(&path.id.to_string()).await?)
}

async fn cancel_order(
    orders: Orders,
    Path(path): Path<OrderPath>,
    Command(NoBody {}, request): Command<NoBody>,
) -> Result<Body, Problem> {
    let applied = orders
        .submit(&path.id.to_string(), Input::Cancel, &request)
        .await?;
    build_response(applied.state)
}

#[derive(Deserialize, JsonSchema)]
struct OrdersQuery {
    /// The start of an order's id or of its customer's id, in any letter case. Not with `customer_id`.
    q: Option<String>,
    customer_id: Option<CustomerId>,
    #[schemars(extend("enum" = Status::VARIANTS))]
    status: Option<String>,
    cursor: Option<OrderId>,
}

async fn list_orders(
    orders: Orders,
    Query(query): Query<OrdersQuery>,
) -> Result<Json<Page<OrderResponse>>, Problem> {
    let cursor = query.cursor.map(|id| id.to_string());
    let list_query = ListQuery {
        before: cursor.as_deref(),
        owner: query.customer_id.as_ref().map(AsRef::as_ref),
        status: validate_choice("status", query.status.as_deref(), Status::VARIANTS)?,
        order: store::Order::Descending,
        ..ListQuery::default()
    };
    let page = match query.q {
        None => orders.store().list_states(list_query).await?,
        Some(_) if query.customer_id.is_some() => {
            return Err(Problem::invalid("q", "cannot be combined with customer_id"));
        }
        Some(text) => search_orders(orders.store(), list_query, text.trim()).await?,
    };
    Ok(Json(
        page.filter_map(|(_, Placement(order))| order.map(Into::into)),
    ))
}

#[derive(Serialize, JsonSchema)]
#[schemars(title = "Order")]
struct OrderResponse {
    id: OrderId,
    customer_id: CustomerId,
    lines: Vec<Line>,
    total: Money,
    #[schemars(extend("enum" = Status::VARIANTS))]
    status: &'static str,
    reason: Option<Reason>,
    /// The services that a pending order is waiting for: `payment`, `inventory` or both.
    waiting_for: Vec<&'static str>,
    #[schemars(with = "Option<String>")]
    created_at: Option<Timestamp>,
    /// An order that is still pending at this time is cancelled.
    #[schemars(with = "String")]
    expires_at: Timestamp,
    /// Null if the order was not sampled for tracing.
    trace_id: Option<String>,
}

fn build_response(Placement(order): Placement) -> Result<Body, Problem> {
    order
        .map(|order| Json(order.into()))
        .ok_or_else(|| Problem::not_found("there is no such order"))
}

impl From<Order> for OrderResponse {
    fn from(order: Order) -> Self {
        let mut reason = None;
        let mut waiting_for = Vec::new();
        match order.status {
            Status::Pending { paid, reserved } => {
                if !paid {
                    waiting_for.push("payment");
                }
                if !reserved {
                    waiting_for.push("inventory");
                }
            }
            Status::Cancelled(cause) => reason = Some(cause),
            Status::Confirmed | Status::Shipped => {}
        }
        let placed = Arc::unwrap_or_clone(order.placed);
        Self {
            id: placed.order_id,
            customer_id: placed.customer_id,
            lines: placed.lines,
            total: placed.total,
            status: order.status.name(),
            reason,
            waiting_for,
            created_at: extract_creation_time(placed.order_id),
            expires_at: placed.expires_at,
            trace_id: order.trace_id,
        }
    }
}

/// A version 7 UUID begins with the time at which it was generated.
fn extract_creation_time(id: OrderId) -> Option<Timestamp> {
    let (seconds, nanoseconds) = id.0.get_timestamp()?.to_unix();
    Timestamp::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?).ok()
}
