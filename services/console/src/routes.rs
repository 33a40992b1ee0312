//! The console's URLs, and the headers of every response.

use crate::{
    bulk::BulkJobs,
    client::ApiClient,
    live,
    monitor::Monitor,
    pages::{dead_letter, dead_letters, events, insights, order, orders, overview, shop},
    response::render_not_found,
    state::AppState,
    view::EventRow,
};
use axum::{
    Router,
    http::{HeaderValue, header},
    middleware,
    response::Response,
    routing::{MethodRouter, get, post},
};
use chassis::{Handle, http::ApiRouter};
use std::sync::Arc;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const STYLESHEET: &str = include_str!("../assets/console.css");
const SCRIPT: &str = include_str!("../assets/console.js");
const ICON: &str = include_str!("../assets/icon.svg");

pub fn build_routes(view: Handle<EventRow>) -> anyhow::Result<ApiRouter> {
    let client = ApiClient::new(view.config())?;
    let state = AppState {
        monitor: Monitor::start(view.offsets().clone(), client.clone()),
        bulk_jobs: BulkJobs::default(),
        view,
        client,
    };
    let router = Router::new()
        .route(
            "/",
            get(overview::show_overview).post(overview::place_sample_order),
        )
        .route("/shop", get(shop::show_shop).post(shop::place_order))
        .route("/shop/restock", post(shop::restock_book))
        .route("/shop/customer", post(shop::save_customer))
        .route("/orders", get(orders::list_orders))
        .route("/orders/{id}", get(order::show_order))
        .route("/orders/{id}/cancel", post(order::cancel_order))
        .route("/parked", get(dead_letters::list_groups))
        .route("/parked/history", get(dead_letters::list_history))
        .route(
            "/parked/groups/{id}",
            get(dead_letters::list_members).post(dead_letters::resolve_group),
        )
        .route(
            "/parked/{id}",
            get(dead_letter::show_dead_letter).post(dead_letter::resolve_dead_letter),
        )
        .route("/insights", get(insights::show_insights))
        .route("/events", get(events::list_events))
        .route("/{*path}", get(async || render_not_found()))
        .layer(middleware::from_fn(live::stream_page))
        .route("/console.css", serve_asset("text/css", STYLESHEET))
        .route("/console.js", serve_asset("text/javascript", SCRIPT))
        .route("/icon.svg", serve_asset("image/svg+xml", ICON))
        .layer(middleware::map_response(add_security_headers));
    Ok(ApiRouter::from(router.with_state(Arc::new(state))))
}

fn serve_asset(content_type: &'static str, body: &'static str) -> MethodRouter<Arc<AppState>> {
    get(async move || ([(header::CONTENT_TYPE, content_type)], body))
}

async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
