//! What other programs see: Jaeger, another Kafka client and the schema registry.

use crate::kafka_client::{consume_record, produce_record, produce_with_binary_header};
use anyhow::{Context, Result, ensure};
use chassis::Trace;
use quadrille::{client::send_checked, runtime::run_command, samples, topology::Process};
use rdkafka::{
    message::{Headers, Message},
    producer::FutureRecord,
};
use serde_json::{Value, json};
use std::{
    collections::{BTreeSet, HashMap},
    process::Command,
};
use tests::{TestEnvironment, build_raw_order, wait_until};

/// A zero byte and a four-byte schema id.
const FRAME_HEADER_LENGTH: usize = 5;

pub async fn an_order_is_one_connected_trace(env: &TestEnvironment) -> Result<()> {
    let parent = Trace::random(true);
    // With this customer's card, the trace also passes through stored retries.
    let request = env.build_order_request("sample-flaky", "emma", 1);
    let order = send_checked(request.header("traceparent", parent.to_string())).await?;
    assert_eq!(
        order["trace_id"].as_str(),
        parent.get_sampled_id().as_deref()
    );

    let path = format!("/api/traces/{}", parent.get_sampled_id().unwrap());
    wait_until(async || check_trace(&env.client.get("jaeger", &path).await?["data"][0])).await
}

fn check_trace(trace: &Value) -> Result<()> {
    let spans = trace["spans"]
        .as_array()
        .context("the trace has no spans")?;
    let count_spans = |name: &str| {
        spans
            .iter()
            .filter(|span| span["operationName"] == name)
            .count()
    };
    let counts = ["call charge", "process order-created", "send email-sent"].map(count_spans);
    ensure!(counts == [3, 2, 2], "unexpected span counts: {counts:?}");

    let processes = trace["processes"].as_object().unwrap().values();
    let services =
        BTreeSet::from_iter(processes.map(|process| process["serviceName"].as_str().unwrap()));
    let expected = [
        "inventory",
        "notification",
        "order-placement",
        "payment",
        "shipping",
    ];
    ensure!(
        services == BTreeSet::from(expected),
        "unexpected services: {services:?}"
    );

    let has_parent = |span: &Value| {
        let parent_id = &span["references"][0]["spanID"];
        spans.iter().any(|other| other["spanID"] == *parent_id)
    };
    let roots: Vec<_> = spans
        .iter()
        .filter(|span| !has_parent(span))
        .map(|span| &span["operationName"])
        .collect();
    ensure!(
        roots == ["POST /orders"],
        "unexpected root spans: {roots:?}"
    );
    Ok(())
}

pub async fn another_client_reads_the_services_records(env: &TestEnvironment) -> Result<()> {
    const TOPIC: &str = "inventory-reserved";
    let id = env.place_confirmed_order("sample-ok", "emma").await?;
    let cause_id = env.read_events("order-created", &id)?.remove(0).id;
    let record = consume_record(env, TOPIC, &id).await?;

    let mut headers = HashMap::new();
    for header in record.headers().unwrap().iter() {
        headers.insert(header.key, str::from_utf8(header.value.unwrap())?);
    }
    assert_eq!(headers["ce_specversion"], "1.0");
    assert_eq!(headers["ce_type"], TOPIC);
    assert_eq!(headers["ce_source"], "inventory");
    assert_eq!(headers["ce_correlationid"], id);
    assert_eq!(headers["ce_causationid"], cause_id);
    assert_eq!(headers["content-type"], "application/json");
    assert!(headers["traceparent"].starts_with("00-"));
    headers["ce_id"].parse::<uuid::Uuid>()?;
    assert!(
        headers["ce_time"]
            .parse::<jiff::Timestamp>()?
            .to_string()
            .starts_with('2')
    );

    let (frame_header, body) = record.payload().unwrap().split_at(FRAME_HEADER_LENGTH);
    assert_eq!(frame_header[0], 0);
    assert_eq!(
        serde_json::from_slice::<Value>(body)?,
        json!({ "order_id": id })
    );
    let schema_id = u32::from_be_bytes(frame_header[1..].try_into()?);
    let entry = query_registry(env, &format!("schemas/ids/{schema_id}")).await?;
    let schema: Value = serde_json::from_str(entry["schema"].as_str().unwrap())?;
    assert_eq!(schema["title"], "InventoryReserved");
    let config = query_registry(env, &format!("config/{TOPIC}-value")).await?;
    assert_eq!(config["compatibilityLevel"], "BACKWARD_TRANSITIVE");

    // The Java client's partitioner chooses the same partition for the same key.
    let copy = FutureRecord::to(TOPIC).key(id.as_str()).payload(body);
    let partition = produce_record(env, copy, &[("partitioner", "murmur2")]).await?;
    assert_eq!(partition, record.partition());
    Ok(())
}

async fn query_registry(env: &TestEnvironment, path: &str) -> Result<Value> {
    env.client
        .get("registry", &format!("/apis/ccompat/v6/{path}"))
        .await
}

pub async fn the_services_read_another_clients_records(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    let (id, order) = build_raw_order("sample-ok", &book, 2.into());
    let payload = order.to_string();
    let build_record = || FutureRecord::to("order-created").payload(payload.as_bytes());

    // No record has a key. The second is compressed, and the third has a header whose name is not UTF-8.
    produce_record(env, build_record(), &[]).await?;
    produce_record(env, build_record(), &[("compression.type", "zstd")]).await?;
    produce_with_binary_header(env, "order-created", b"\xff", payload.as_bytes())?;

    env.wait_for_quiescence().await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 2500"]);
    assert_eq!(env.get_available_stock(&book).await?, 3);
    Ok(())
}

pub async fn a_replica_ignores_an_older_version(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_declined").await?;
    let old_event = env.wait_for_event("customer-updated", &customer).await?;
    env.save_customer(
        &customer,
        samples::build_customer("new@example.com", "tok_ok"),
    )
    .await?;
    env.wait_for_quiescence().await?;

    env.publish_event("customer-updated", &customer, &old_event)?;
    env.wait_for_quiescence().await?;
    let result = env.place_confirmed_order(&customer, "emma").await;

    // A log that ends with an old version violates guarantee 8, which would fail a later test's audit.
    env.save_customer(
        &customer,
        samples::build_customer("newer@example.com", "tok_ok"),
    )
    .await?;
    result?;
    Ok(())
}

pub async fn the_request_reply_example_runs(env: &TestEnvironment) -> Result<()> {
    let mut example = Command::new(env.native_runtime().binaries.join("examples/request_reply"));
    example.env(
        "KAFKA_BOOTSTRAP_SERVERS",
        env.addresses.authority(Process::first("kafka")),
    );
    let output = run_command(&mut example)?;
    assert!(output.contains("Temporary reply topic"), "{output}");
    assert!(output.contains("no reply within"), "{output}");
    Ok(())
}
