//! Components are stopped, killed and frozen.

use anyhow::{Result, ensure};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use quadrille::{
    client::send_request,
    log,
    runtime::Action::{Freeze, Kill, Stop, Thaw},
    topology::{self, ORDER_FLOW_SERVICES, Process},
};

use reqwest::Method;
use serde_json::json;
use tests::{TestEnvironment, ensure_that, wait_until};
use tokio_postgres::NoTls;

/// Waits until `/readyz` of `service` responds with 503, and names `cause`.
async fn wait_until_unready(
    env: &TestEnvironment,
    service: &'static str,
    cause: &str,
) -> Result<()> {
    wait_until(async || {
        let (status, problem) =
            send_request(env.client.request(Method::GET, service, "/readyz")).await?;
        let names_cause = problem["detail"]
            .as_str()
            .is_some_and(|detail| detail.contains(cause));
        ensure!(status == 503 && names_cause, "{status} {problem}");
        Ok(())
    })
    .await
}

pub async fn orders_and_emails_continue_without_the_customer_service(
    env: &TestEnvironment,
) -> Result<()> {
    env.apply_action(Stop, "customer")?;
    let last_line = env.deployment.tail_log(Process::first("customer"), 1);
    assert!(
        last_line.contains("has stopped"),
        "SIGTERM must stop it gracefully: {last_line}"
    );

    let id = env.place_confirmed_order("sample-ok", "emma").await?;
    env.wait_for_email(&id, "confirmed").await?;
    Ok(())
}

pub async fn without_kafka_orders_are_accepted_up_to_a_backlog(
    env: &TestEnvironment,
) -> Result<()> {
    // The pending orders of an earlier test would count toward the backlog.
    env.wait_for_quiescence().await?;
    env.reconfigure("order-placement", &[("MAX_BACKLOG", "5")])
        .await?;
    env.apply_action(Kill, "kafka")?;
    let mut ids = try_join_all((0..4).map(|_| env.place_order("sample-ok", "emma"))).await?;
    wait_until(async || {
        let (status, order) = send_request(env.build_order_request("sample-ok", "emma", 1)).await?;
        if let Some(id) = order["id"].as_str() {
            ids.push(id.to_owned());
        }
        ensure_that(status == 503, "orders are still accepted")
    })
    .await?;
    assert!(
        env.get_metric("order-placement", "oldest_unpublished_seconds")
            .await?
            > 0.0
    );
    wait_until_unready(env, "order-placement", "Kafka").await?;

    // The producer's buffer is lost, so only the outbox can deliver these orders.
    env.apply_action(Kill, "order-placement")?;
    env.start_component("kafka").await?;
    env.start_component("order-placement").await?;
    for id in ids {
        assert_eq!(env.wait_for_outcome(&id).await?, "confirmed");
    }
    Ok(())
}

pub async fn without_the_database_the_response_is_503(env: &TestEnvironment) -> Result<()> {
    env.apply_action(Kill, "postgres")?;
    let response = env
        .build_order_request("sample-ok", "emma", 1)
        .send()
        .await?;
    assert_eq!(response.status(), 503);
    assert!(response.headers().contains_key("retry-after"));
    wait_until_unready(env, "payment", "database").await?;

    env.start_component("postgres").await?;
    for service in topology::list_services() {
        env.start_component(service).await?;
    }
    env.place_confirmed_order("sample-ok", "emma").await?;
    Ok(())
}

pub async fn events_published_before_the_deadline_take_precedence(
    env: &TestEnvironment,
) -> Result<()> {
    // The charge takes most of the time allowed, so no service may have a backlog.
    env.wait_for_quiescence().await?;
    env.reconfigure("order-placement", &[("ORDER_DEADLINE_SECONDS", "4")])
        .await?;
    let id = env.place_order("sample-slow", "emma").await?;
    let created = env.wait_for_event("order-created", &id).await?;
    let expires_at: Timestamp = created["expires_at"].as_str().unwrap().parse()?;

    env.apply_action(Stop, "order-placement")?;
    env.wait_for_event("payment-applied", &id).await?;
    wait_until(async || ensure_that(Timestamp::now() > expires_at, "the deadline has not passed"))
        .await?;
    env.start_component("order-placement").await?;
    assert_eq!(env.wait_for_outcome(&id).await?, "confirmed");
    Ok(())
}

pub async fn any_instance_responds_to_a_waiting_client(env: &TestEnvironment) -> Result<()> {
    env.scale_service("order-placement", 2).await?;
    try_join_all((0..30).map(|_| env.place_confirmed_order("sample-ok", "middlemarch"))).await?;
    Ok(())
}

pub async fn each_service_is_killed_under_load(env: &TestEnvironment) -> Result<()> {
    let traffic = env.start_traffic().await?;
    for service in ORDER_FLOW_SERVICES {
        env.wait_for_confirmations().await?;
        env.apply_action(Kill, service)?;
        env.start_component(service).await?;
    }
    // A zombie: its partitions move to a new instance, and it then resumes in the middle of its work.
    env.apply_action(Freeze, "inventory")?;
    env.start_component("inventory.2").await?;
    env.wait_for_confirmations().await?;
    env.apply_action(Thaw, "inventory")?;
    env.wait_for_confirmations().await?;
    env.stop_traffic_and_audit(traffic).await?;
    Ok(())
}

pub async fn an_offset_is_committed_only_after_its_event_is_stored(
    env: &TestEnvironment,
) -> Result<()> {
    let service = topology::find_service("order-placement").unwrap();
    env.apply_action(Stop, "payment")?;
    env.apply_action(Stop, "inventory")?;
    let id = env.place_order("sample-ok", "emma").await?;
    env.wait_for_event("order-created", &id).await?;

    // While the order's row is locked, order-placement can consume inventory-reserved, but cannot store it.
    let (client, connection) =
        tokio_postgres::connect(&env.addresses.database_url(service.name), NoTls).await?;
    tokio::spawn(connection);
    client
        .batch_execute(&format!(
            "BEGIN; SELECT FROM state WHERE key = '{id}' FOR UPDATE"
        ))
        .await?;
    env.start_component("inventory").await?;
    wait_until(async || {
        let waiting = env
            .run_sql(service.name, "SELECT FROM pg_locks WHERE NOT granted")
            .await?;
        ensure_that(
            !waiting.is_empty(),
            "order-placement is not waiting for the row",
        )
    })
    .await?;
    // A graceful stop commits every offset that the service has marked as processed.
    env.apply_action(Stop, service.name)?;
    assert!(log::compute_lag(env.addresses, service)? > 0);
    client.batch_execute("ROLLBACK").await?;

    env.start_component(service.name).await?;
    wait_until(async || {
        ensure_that(
            log::compute_lag(env.addresses, service)? == 0,
            "an offset is not committed",
        )
    })
    .await?;
    assert_eq!(env.get_order(&id).await?["waiting_for"], json!(["payment"]));
    env.start_component("payment").await?;
    assert_eq!(env.wait_for_outcome(&id).await?, "confirmed");
    Ok(())
}

pub async fn an_unreadable_row_delays_only_its_own_order(env: &TestEnvironment) -> Result<()> {
    env.apply_action(Stop, "payment")?;
    let id = env.place_order("sample-ok", "emma").await?;
    // A new version makes the service read the row instead of its cached copy.
    let set_state = async |expression| {
        let statement = format!(
            "UPDATE state SET state = {expression}, version = version + 1 WHERE key = '{id}'"
        );
        env.run_sql("order-placement", &statement).await
    };
    set_state("'?' || state").await?;
    env.start_component("payment").await?;
    let result = async {
        wait_until(async || {
            let log = env
                .deployment
                .tail_log(Process::first("order-placement"), 100);
            ensure_that(
                log.contains(&format!("{id} cannot be read")),
                "no log line names the row",
            )
        })
        .await?;
        env.place_confirmed_order("sample-ok", "emma").await
    }
    .await;

    set_state("substr(state, 2)").await?;
    result?;
    assert_eq!(env.wait_for_outcome(&id).await?, "confirmed");
    Ok(())
}
