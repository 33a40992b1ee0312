//! `/insights`: the newest results of stream processing.

use crate::{format::format_time, response::render_page, state::Console, view::load_results};
use askama::Template;
use axum::response::Response;
use contracts::{EmailKind, EmailVolumeMeasured, SuspiciousActivityDetected};
use jiff::Timestamp;
use std::{collections::BTreeMap, time::Duration};

const MAX_VOLUMES: usize = 120;
const MAX_ALERTS: usize = 30;
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// For each minute, the count of each kind of email.
type EmailCounts = BTreeMap<Timestamp, [u64; EmailKind::ALL.len()]>;

#[derive(Template)]
#[template(path = "insights.html")]
struct InsightsPage {
    /// Why results may be missing.
    outage: Option<&'static str>,
    email_counts: EmailCounts,
    alerts: Vec<SuspiciousActivityDetected>,
}

pub async fn show_insights(console: Console) -> Response {
    let store = console.view.store();
    let probe = console
        .client
        .get("insights", &["readyz"])
        .timeout(PROBE_TIMEOUT);
    let (volumes, alerts, readiness) = tokio::join!(
        load_results(store, MAX_VOLUMES),
        load_results(store, MAX_ALERTS),
        probe.fetch_text()
    );
    let is_absent = readiness.is_err()
        && console
            .monitor
            .get_snapshot()
            .await
            .is_some_and(|metrics| metrics.is_absent("insights"));
    let outage = if is_absent {
        Some("Insights needs Kafka, so it does not run in the monolith.")
    } else if volumes.is_err() || alerts.is_err() {
        Some("The database is not responding, so results cannot be shown.")
    } else if readiness.is_err() {
        Some(
            "Insights is down or not ready, so recent results are missing. Try “quadrille start insights”.",
        )
    } else {
        None
    };
    render_page(InsightsPage {
        outage,
        email_counts: count_by_minute(&volumes.unwrap_or_default()),
        alerts: alerts.unwrap_or_default(),
    })
}

fn count_by_minute(volumes: &[EmailVolumeMeasured]) -> EmailCounts {
    let mut counts = EmailCounts::new();
    for volume in volumes {
        counts.entry(volume.window_start).or_default()[volume.kind as usize] = volume.count;
    }
    // The limit may have cut off part of the oldest minute, whose missing counts would read as zeros.
    if volumes.len() == MAX_VOLUMES {
        counts.pop_first();
    }
    counts
}

#[test]
fn a_minute_that_the_limit_cuts_through_is_omitted() {
    let kind_count = EmailKind::ALL.len();
    // The newest minute has one kind only, so the oldest lacks one.
    let volumes: Vec<_> = (kind_count - 1..)
        .take(MAX_VOLUMES)
        .map(|index| EmailVolumeMeasured {
            kind: EmailKind::ALL[index % kind_count],
            window_start: Timestamp::constant(-60 * (index / kind_count) as i64, 0),
            count: 7,
        })
        .collect();
    let counts = count_by_minute(&volumes);
    assert_eq!(counts.len(), MAX_VOLUMES / kind_count);
    assert!(
        counts
            .values()
            .rev()
            .skip(1)
            .flatten()
            .all(|count| *count == 7)
    );
    assert_eq!(count_by_minute(&volumes[..2]).len(), 2);
}
