//! `/orders`: the list of orders.

use crate::{
    client::{ApiClient, ApiResult},
    format::format_time,
    paging::CursorStack,
    resources::{DeadLetter, DeadLetterGroup, Order, Page},
    response::render_page,
    state::Console,
};
use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;
use std::time::Duration;
use uuid::Uuid;

const STATUSES: [&str; 4] = ["pending", "confirmed", "shipped", "cancelled"];
/// The list does not wait longer for repair.
const REFUND_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Template)]
#[template(path = "orders.html")]
struct OrdersPage {
    query: OrdersQuery,
    orders: ApiResult<Page<Order>>,
    rejected_refunds: Vec<Uuid>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OrdersQuery {
    q: String,
    status: String,
    cursor: CursorStack,
}

pub async fn list_orders(console: Console, Query(query): Query<OrdersQuery>) -> Response {
    let request = console.client.get("order-placement", &["orders"]).query(&[
        ("q", query.q.trim()),
        ("status", &query.status),
        ("cursor", query.cursor.get_current()),
    ]);
    let (orders, rejected_refunds) = tokio::join!(
        request.fetch_json(),
        tokio::time::timeout(
            REFUND_LOOKUP_TIMEOUT,
            list_rejected_refunds(&console.client)
        )
    );
    render_page(OrdersPage {
        query,
        orders,
        rejected_refunds: rejected_refunds
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default(),
    })
}

/// The orders of the newest page of each group of waiting refunds.
async fn list_rejected_refunds(client: &ApiClient) -> ApiResult<Vec<Uuid>> {
    let mut order_ids = Vec::new();
    let groups = DeadLetterGroup::fetch_all(client).await?;
    for group in groups.iter().filter(|group| group.is_refund()) {
        let refunds = DeadLetter::fetch_group(client, &group.id.to_string(), "").await?;
        order_ids.extend(refunds.items.iter().filter_map(DeadLetter::get_order_id));
    }
    Ok(order_ids)
}
