//! The HTTP routes on the monolith's own port.

use crate::topology::MonolithInfo;
use axum::{Json, Router, extract::Query, response::IntoResponse, routing::get};
use chassis::{
    Settings,
    http::{build_metrics_route, build_probe_routes},
    observability::{GaugeReading, Metrics, Readiness},
    transport::Bus,
};
use contracts::{EmailKind, OrderId};
use serde::Deserialize;
use std::{fs, path::Path, sync::Arc};

/// The query of Mailpit's search page, so that links to an order's emails have one form on every runtime.
#[derive(Deserialize)]
struct SearchQuery {
    #[serde(rename = "q")]
    order_id: OrderId,
}

pub fn build_routes(
    info: MonolithInfo,
    bus: Arc<Bus>,
    settings: &Settings,
) -> anyhow::Result<Router> {
    let readiness = Arc::new(Readiness::default());
    let metrics = Arc::new(Metrics::new(settings, Some("quadrille"))?);
    let gauges = move || std::future::ready(read_gauges(&bus));
    let email_directory = info.email_directory();
    let search =
        async move |Query(SearchQuery { order_id })| read_emails(&email_directory, order_id);
    Ok(build_probe_routes(readiness.clone())
        .merge(build_metrics_route(metrics, readiness, gauges))
        .route("/", get(async move || Json(info)))
        .route("/search", get(search)))
}

fn read_emails(directory: &Path, order_id: OrderId) -> impl IntoResponse + use<> {
    let emails: Vec<String> = EmailKind::ALL
        .into_iter()
        .map(|kind| directory.join(format!("{}.eml", notification::message_id(order_id, kind))))
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect();
    let text = if emails.is_empty() {
        "This order has no email yet.\n".into()
    } else {
        emails.join(&format!("\n\n{:-<72}\n", ""))
    };
    ([("x-content-type-options", "nosniff")], text)
}

fn read_gauges(bus: &Bus) -> Vec<GaugeReading> {
    match bus.count_unconsumed_events() {
        Ok(count) => {
            let help = "Events on topics to which no service subscribes";
            vec![GaugeReading::new("unheard_events", help, count as f64)]
        }
        Err(error) => {
            tracing::warn!("cannot count the unconsumed events: {error:#}");
            Vec::new()
        }
    }
}
