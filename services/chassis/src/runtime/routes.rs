//! A service's own routes, and those that the chassis adds: probes, metrics and pending calls.

use crate::{
    handle::ServiceContext,
    http::{
        ApiRouter, Json, Path, Problem, State, build_metrics_route, build_probe_routes, finish_api,
        routing::get_with,
    },
    observability::GaugeReading,
    store::CallSummary,
};
use axum::Router;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;

pub(crate) type RouteBuilder =
    Box<dyn FnOnce(Arc<ServiceContext>) -> anyhow::Result<ApiRouter> + Send + Sync>;

pub(super) fn build_routes(
    context: &Arc<ServiceContext>,
    build_own_routes: Option<RouteBuilder>,
) -> anyhow::Result<Router> {
    let descriptor = &context.program.wiring.descriptor;
    let api = finish_api(descriptor.name, || {
        let mut api = build_own_routes
            .map(|build| build(context.clone()))
            .transpose()?
            .unwrap_or_default();
        if descriptor.has_calls {
            let list = get_with(list_calls, |operation| {
                operation.summary("List a key's pending external calls")
            });
            api = api.merge(
                ApiRouter::new()
                    .api_route("/calls/{key}", list)
                    .with_state(context.clone()),
            );
        }
        Ok(api)
    })?;
    context.metrics.register(
        "skipped_rows",
        "Unreadable rows that a list omitted",
        context.store.skipped_rows.clone(),
    );
    let gauge_context = context.clone();
    let read_gauges = move || read_gauges(gauge_context.clone());
    Ok(api
        .merge(build_probe_routes(context.readiness.clone()))
        .merge(build_metrics_route(
            context.metrics.clone(),
            context.readiness.clone(),
            read_gauges,
        )))
}

#[derive(Deserialize, JsonSchema)]
struct KeyPath {
    key: String,
}

async fn list_calls(
    context: State<Arc<ServiceContext>>,
    Path(path): Path<KeyPath>,
) -> Result<Json<Vec<CallSummary>>, Problem> {
    let mut calls = Vec::new();
    for executor in &context.program.wiring.executors {
        calls.extend(
            context
                .store
                .list_calls(executor.namespace, &path.key)
                .await?,
        );
    }
    Ok(Json(calls))
}

/// The gauges that come from the database are omitted while it is down.
async fn read_gauges(context: Arc<ServiceContext>) -> Vec<GaugeReading> {
    let count = |name, help, value: i64| GaugeReading::new(name, help, value as f64);
    let mut readings = vec![count(
        "consumer_lag",
        "Records that the group has yet to commit",
        context.progress.get_lag(),
    )];
    let Ok((backlog, failures)) = tokio::try_join!(
        context.store.count_backlog(),
        context.store.count_failures()
    ) else {
        return readings;
    };
    let now = backlog.database_time.unwrap_or_else(Timestamp::now);
    let oldest_age = backlog.oldest_unpublished.map_or(0.0, |created_at| {
        now.duration_since(created_at).as_secs_f64()
    });
    readings.extend([
        count(
            "unpublished_events",
            "Events in the outbox",
            backlog.unpublished_events,
        ),
        GaugeReading::new(
            "oldest_unpublished_seconds",
            "Age of the oldest event in the outbox",
            oldest_age,
        ),
        count(
            "failed_events",
            "Events in the outbox that cannot be read, or that Kafka rejects",
            backlog.failed_events,
        ),
        count(
            "busy_keys",
            "Keys with a deadline, a call, a due timer or a wait for a replica",
            backlog.count_busy_keys(),
        ),
        count(
            "retrying_calls",
            "Keys with a call that failed and will be retried",
            backlog.retrying_keys,
        ),
        count(
            "parked_messages",
            "Dead letters that wait for a resolution",
            failures.parked,
        ),
        count(
            "held_messages",
            "Messages behind a dead letter, or waiting for a row",
            failures.blocked,
        ),
        count(
            "unreadable_rows",
            "Keys that wait because a stored row cannot be read",
            failures.unreadable,
        ),
    ]);
    readings
}
