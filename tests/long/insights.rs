//! The results of insights, as a `read_committed` consumer sees them.

use anyhow::{Result, ensure};
use contracts::{EmailVolumeMeasured, Event, SuspiciousActivityDetected};
use jiff::Timestamp;
use quadrille::{
    log::{self, Group, Reader, StartPosition},
    runtime::{
        Action::{Freeze, Kill, Stop, Thaw},
        run_command,
    },
    topology::find_service,
};
use rdkafka::{
    admin::{AdminClient, AdminOptions},
    message::{Header, OwnedHeaders},
    producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer},
};
use serde_json::json;
use std::time::Duration;
use tests::{TestEnvironment, ensure_that, wait_until};
use uuid::Uuid;

const MINUTE_MS: i64 = 60_000;
const HISTORY_MINUTES: i64 = 40;
/// One in this many events is written twice, as an outbox may do.
const DUPLICATE_PERIOD: i64 = 7;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(60);

/// The output of insights, sorted. Times are in milliseconds since 1970.
#[derive(Debug, Default, PartialEq)]
struct Results {
    /// The start of each window, and its number of emails.
    volumes: Vec<(i64, i64)>,
    /// Each suspicious customer, and the time of the alert.
    alerts: Vec<(String, i64)>,
}

struct EventWriter(ThreadedProducer<DefaultProducerContext>);

impl EventWriter {
    fn new(env: &TestEnvironment) -> Result<Self> {
        let cluster = env.addresses.kafka_cluster();
        Ok(Self(
            cluster
                .build_config(&[("queue.buffering.max.messages", "0")])
                .create()?,
        ))
    }

    /// `number` determines the event's id. The body is valid on both of insights' input topics.
    fn write_event(&self, topic: &str, number: i64, time_ms: i64, customer: &str) {
        let id = Uuid::from_u128(number as u128).to_string();
        let time = Timestamp::from_millisecond(time_ms).unwrap().to_string();
        let body = json!({ "order_id": id, "kind": "refunded", "customer_id": customer, "customer_version": 1 });
        let body = body.to_string();
        let copy_count = if number % DUPLICATE_PERIOD == 0 { 2 } else { 1 };
        for _ in 0..copy_count {
            let headers = OwnedHeaders::new()
                .insert(Header {
                    key: "ce_id",
                    value: Some(&id),
                })
                .insert(Header {
                    key: "ce_time",
                    value: Some(&time),
                });
            let record = BaseRecord::to(topic)
                .key(&id)
                .payload(&body)
                .headers(headers);
            self.0.send(record).unwrap();
        }
    }

    /// Writes `HISTORY_MINUTES` of events from `start_ms` on, and returns the expected results.
    fn write_history(&self, start_ms: i64) -> Result<Results> {
        let mut expected = Results::default();
        for minute in 0..HISTORY_MINUTES {
            let window_start = start_ms + minute * MINUTE_MS;
            let email_count = 2000 + minute;
            for index in 0..email_count {
                self.write_event(
                    "email-sent",
                    minute * 10_000 + index,
                    window_start + index * 29,
                    "",
                );
            }
            expected.volumes.push((window_start, email_count));

            // Three denials cause an alert. Two do not, even if one of them is duplicated.
            let customer = format!("sample-{minute:02}");
            let denial_count = 2 + minute % 2;
            for index in 0..denial_count {
                self.write_event(
                    "payment-denied",
                    minute * 10 + index,
                    window_start + index * 25_000,
                    &customer,
                );
            }
            if denial_count == 3 {
                expected.alerts.push((customer, window_start + 50_000));
            }
        }
        self.0.flush(FLUSH_TIMEOUT)?;
        Ok(expected)
    }
}

fn read_results(env: &TestEnvironment) -> Result<Results> {
    let topics = [
        EmailVolumeMeasured::TOPIC,
        SuspiciousActivityDetected::TOPIC,
    ];
    let mut results = Results::default();
    Reader::open(env.addresses, &topics, StartPosition::Start)?.read_history(|event| {
        if event.topic == EmailVolumeMeasured::TOPIC {
            let volume: EmailVolumeMeasured = chassis::json::parse(&event.value).unwrap();
            results
                .volumes
                .push((volume.window_start.as_millisecond(), volume.count as i64));
        } else {
            let alert: SuspiciousActivityDetected = chassis::json::parse(&event.value).unwrap();
            results
                .alerts
                .push((event.key, alert.detected_at.as_millisecond()));
        }
    })?;
    results.volumes.sort();
    results.alerts.sort();
    Ok(results)
}

pub async fn each_result_is_published_once_despite_delays_and_faults(
    env: &TestEnvironment,
) -> Result<()> {
    // The history must be the first input of insights, and no other service needs to consume it.
    env.require_fresh_data().await?;
    env.apply_action(Kill, "console")?;
    env.apply_action(Kill, "order-placement")?;
    let writer = EventWriter::new(env)?;
    let start_ms = (Timestamp::now().as_millisecond() / MINUTE_MS - 24 * 60) * MINUTE_MS;
    let mut expected = writer.write_history(start_ms)?;

    check_history_under_faults(env, &expected).await?;
    check_open_windows_under_faults(env, &writer, start_ms, &mut expected).await?;

    let page = env.client.get("repair", "/parked?service=insights").await?;
    assert_eq!(page["items"].as_array().unwrap().len(), 1, "{page}");
    assert_eq!(page["items"][0]["cause"], "ce_time: is in the future");

    env.scale_service("insights", 1).await?;
    env.start_component("order-placement").await?;
    env.start_component("console").await?;
    wait_until(async || {
        let page = env.get_console_page("/insights").await?;
        ensure_that(page.contains("sample-now"), "the console shows no alert")
    })
    .await
}

/// Kills and freezes insights while it processes events that are a day old.
async fn check_history_under_faults(env: &TestEnvironment, expected: &Results) -> Result<()> {
    let group = Group::open(env.addresses, find_service("insights").unwrap())?;
    env.restart_with("insights", &[], None)?;
    wait_until(async || {
        let offsets = group.fetch_offsets()?.committed;
        ensure_that(
            offsets.values().any(|offset| *offset > 0),
            "no offset is committed",
        )
    })
    .await?;
    env.apply_action(Kill, "insights")?;
    env.start_component("insights").await?;
    env.apply_action(Freeze, "insights")?;
    env.start_component("insights.2").await?;
    wait_until(async || {
        let results = read_results(env)?;
        ensure!(results == *expected, "unexpected results: {results:?}");
        Ok(())
    })
    .await?;
    env.apply_action(Thaw, "insights.1")?;
    env.start_component("insights").await
}

/// Open windows must survive a crash, a zombie and a replay, and then close although no further event arrives.
async fn check_open_windows_under_faults(
    env: &TestEnvironment,
    writer: &EventWriter,
    history_start_ms: i64,
    expected: &mut Results,
) -> Result<()> {
    let now_ms = Timestamp::now().as_millisecond();
    for index in 1..=3 {
        writer.write_event("email-sent", 1_000_000 + index, now_ms, "");
        writer.write_event("payment-denied", 1_000_000 + index, now_ms, "sample-now");
    }
    // One event is too late for its window, and one is from the future.
    writer.write_event("email-sent", 2_000_000, history_start_ms, "");
    writer.write_event("email-sent", 3_000_000, now_ms + 100 * MINUTE_MS, "");
    writer.0.flush(FLUSH_TIMEOUT)?;
    expected.alerts.push(("sample-now".into(), now_ms));
    expected.volumes.push((now_ms / MINUTE_MS * MINUTE_MS, 3));
    let service = find_service("insights").unwrap();
    wait_until(async || {
        ensure_that(
            log::compute_lag(env.addresses, service)? == 0,
            "insights has lag",
        )
    })
    .await?;

    env.apply_action(Freeze, "insights.2")?;
    env.apply_action(Kill, "insights.1")?;
    env.start_component("insights.1").await?;
    wait_until(async || {
        ensure_that(
            read_results(env)?.alerts == expected.alerts,
            "the alerts differ",
        )
    })
    .await?;
    env.apply_action(Thaw, "insights.2")?;
    env.start_component("insights").await?;
    run_command(&mut env.build_command(&["replay", "insights"]))?;
    wait_until(async || {
        let window_count = read_results(env)?.volumes.len();
        ensure_that(
            window_count >= expected.volumes.len(),
            "the last window is still open",
        )
    })
    .await?;
    assert_eq!(read_results(env)?, *expected);
    Ok(())
}

pub async fn no_result_is_repeated_after_the_offsets_expire(env: &TestEnvironment) -> Result<()> {
    env.require_fresh_data().await?;
    env.discard_data_after_test();
    for service in ["console", "order-placement"] {
        env.apply_action(Kill, service)?;
    }
    let writer = EventWriter::new(env)?;
    let yesterday_ms = (Timestamp::now().as_millisecond() / MINUTE_MS - 24 * 60) * MINUTE_MS;
    let mut expected = writer.write_history(yesterday_ms)?;
    env.reconfigure("insights", &[]).await?;
    wait_until(async || ensure_that(read_results(env)? == expected, "results are missing")).await?;

    env.apply_action(Stop, "insights")?;
    let admin: AdminClient<_> = env.addresses.kafka_cluster().build_config(&[]).create()?;
    wait_until(async || {
        let results = admin
            .delete_groups(&["insights"], &AdminOptions::new())
            .await?;
        ensure_that(results[0].is_ok(), "the group still has a member")
    })
    .await?;
    env.start_component("insights").await?;

    // The alert is published only after insights has read the whole history again.
    expected
        .alerts
        .push(cause_alert(env, &writer, "sample-now").await?);
    assert_eq!(read_results(env)?, expected);
    Ok(())
}

pub async fn a_malformed_rekeyed_record_is_skipped(env: &TestEnvironment) -> Result<()> {
    env.discard_data_after_test();
    env.reconfigure("insights", &[]).await?;
    // With the customer's id as their key, these reach the partition that holds the customer's window.
    let customer = "sample-malformed";
    let build_watermark = |partition: u64, partition_count: u64, time_ms: i64| json!({ "source": 1, "partition": partition, "partitions": partition_count, "time": time_ms });
    let tomorrow_ms = Timestamp::now().as_millisecond() + 24 * 60 * MINUTE_MS;
    let records = [
        json!("text"),
        json!({ "Clocks": [build_watermark(0, u64::MAX, 0)] }),
        json!({ "Clocks": [build_watermark(0, 4, 0)] }),
        json!({ "Clocks": ([0, 1, 2].map(|partition| build_watermark(partition, 3, tomorrow_ms))) }),
    ];
    for record in &records {
        env.publish_event("insights-rekeyed", customer, record)?;
    }
    cause_alert(env, &EventWriter::new(env)?, customer).await?;
    assert_eq!(
        env.get_metric("insights", "malformed_records_total")
            .await?,
        records.len() as f64
    );
    Ok(())
}

/// Writes three denials for `customer`, and waits for their alert.
async fn cause_alert(
    env: &TestEnvironment,
    writer: &EventWriter,
    customer: &str,
) -> Result<(String, i64)> {
    let now_ms = Timestamp::now().as_millisecond();
    for index in 0..3 {
        writer.write_event("payment-denied", now_ms + index, now_ms, customer);
    }
    writer.0.flush(FLUSH_TIMEOUT)?;
    let alert = (customer.to_owned(), now_ms);
    wait_until(async || ensure_that(read_results(env)?.alerts.contains(&alert), "no alert"))
        .await?;
    Ok(alert)
}
