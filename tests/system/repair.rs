//! The dead-letter queue: parked messages, the messages blocked behind them, and their resolution.

use anyhow::{Context, Result};
use contracts::{MessageParked, OrderCancelled, OrderId, Payload, Reason};
use quadrille::{client::send_request, log, samples};
use reqwest::Method;
use serde_json::{Value, json};
use tests::{TestEnvironment, build_raw_order, ensure_that, wait_until};

/// Waits until `service` has parked a message with `key` for the `attempt`th time, and it has `status`.
pub async fn wait_for_parked(
    env: &TestEnvironment,
    service: &str,
    key: &str,
    attempt: u32,
    status: &str,
) -> Result<Value> {
    let path = format!("/parked?service={service}&status={status}");
    wait_until(async || {
        let page = env.client.get("repair", &path).await?;
        let mut items = page["items"].as_array().unwrap().iter();
        let item = items.find(|item| item["key"] == key && item["attempt"] == attempt);
        item.cloned()
            .with_context(|| format!("{key} is not {status}: {page:.500}"))
    })
    .await
}

/// Sends `resolution`, which is `resubmit`, `discard` or `outcome`, and returns the status code.
pub async fn resolve_parked(
    env: &TestEnvironment,
    item: &Value,
    resolution: &str,
    body: Value,
) -> Result<u16> {
    let path = format!("/parked/{}/{resolution}", item["id"].as_str().unwrap());
    let request = env.client.request(Method::POST, "repair", &path);
    let (status, _) = send_request(request.json(&body)).await?;
    Ok(status)
}

/// Discards what `service` has parked with `key`, so that later tests find no blocked messages behind it.
async fn discard_parked(env: &TestEnvironment, service: &str, key: &str) -> Result<()> {
    let item = wait_for_parked(env, service, key, 1, "waiting").await?;
    assert_eq!(resolve_parked(env, &item, "discard", json!({})).await?, 202);
    Ok(())
}

/// Waits until inventory's metrics report `expected` messages behind parked ones.
async fn wait_for_blocked_count(env: &TestEnvironment, expected: f64) -> Result<()> {
    wait_until(async || {
        let count = env.get_metric("inventory", "held_messages").await?;
        ensure_that(
            count == expected,
            &format!("{count} messages are blocked, not {expected}"),
        )
    })
    .await
}

pub async fn an_unambiguous_quantity_is_repaired_automatically(
    env: &TestEnvironment,
) -> Result<()> {
    let book = env.create_book(5).await?;
    let (id, order) = build_raw_order("sample-ok", &book, "2 COPIES".into());
    env.publish_event("order-created", &id, &order)?;
    let item = wait_for_parked(env, "inventory", &id, 1, "mended").await?;
    assert_eq!(
        item["changes"],
        json!(["lines[0].quantity: \"2 COPIES\" became 2"])
    );

    env.wait_for_quiescence().await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 2500"]);
    assert_eq!(env.get_available_stock(&book).await?, 3);
    assert_eq!(
        env.read_events("order-created", &id)?.len(),
        1,
        "nothing is republished"
    );
    Ok(())
}

pub async fn blocked_messages_follow_a_resubmitted_one(env: &TestEnvironment) -> Result<()> {
    wait_for_blocked_count(env, 0.0).await?;
    let book = env.create_book(5).await?;
    let (id, mut order) = build_raw_order("sample-ok", &book, "a few".into());
    env.publish_event("order-created", &id, &order)?;
    let item = wait_for_parked(env, "inventory", &id, 1, "waiting").await?;
    assert!(
        item["cause"]
            .as_str()
            .unwrap()
            .starts_with("lines[0].quantity"),
        "{item}"
    );
    assert_eq!(item["payload"], order.to_string());

    let cancelled = OrderCancelled {
        order_id: OrderId(id.parse()?),
        customer_id: "sample-ok".to_owned().try_into().unwrap(),
        ..contracts::samples::cancelled(Reason::TimedOut)
    };
    env.publish_event("order-cancelled", &id, &json!(cancelled))?;
    // Other keys are not blocked.
    env.place_confirmed_order("sample-ok", &book).await?;
    env.wait_for_quiescence().await?;
    wait_for_blocked_count(env, 1.0).await?;

    order["lines"][0]["quantity"] = 2.into();
    for _ in 0..2 {
        assert_eq!(
            resolve_parked(env, &item, "resubmit", json!({ "payload": order })).await?,
            202
        );
    }
    // If the cancellation had overtaken the order, nothing would have been reserved or released.
    env.wait_for_event("inventory-released", &id).await?;
    assert_eq!(env.read_events("inventory-reserved", &id)?.len(), 1);
    assert_eq!(env.get_available_stock(&book).await?, 4);
    discard_parked(env, "payment", &id).await
}

pub async fn a_failed_repair_is_parked_again_and_can_be_discarded(
    env: &TestEnvironment,
) -> Result<()> {
    let (id, valid_order) = build_raw_order("sample-ok", "emma", 2.into());
    log::write_record(env.addresses, "order-created", &id, b"not JSON")?;
    env.publish_event("order-created", &id, &valid_order)?;
    let item = wait_for_parked(env, "payment", &id, 1, "waiting").await?;

    assert_eq!(
        resolve_parked(env, &item, "resubmit", json!({ "payload": "[]" })).await?,
        202
    );
    let second_attempt = wait_for_parked(env, "payment", &id, 2, "waiting").await?;
    assert_eq!(second_attempt["id"], item["id"]);
    assert_eq!(second_attempt["payload"], "[]");
    assert_eq!(env.read_ledger(&id).await?.len(), 0);

    assert_eq!(resolve_parked(env, &item, "discard", json!({})).await?, 202);
    assert_eq!(
        resolve_parked(env, &item, "resubmit", json!({})).await?,
        409
    );
    let payment = env.wait_for_event("payment-applied", &id).await?;
    assert_eq!(payment["amount"]["amount"], 2500);
    discard_parked(env, "inventory", &id).await
}

pub async fn arbitrary_bytes_are_parked_intact(env: &TestEnvironment) -> Result<()> {
    let mut large = vec![0; 1_040_000];
    fastrand::Rng::with_seed(1).fill(&mut large);
    let payloads = [
        ("binary", &b"\0\xff\0"[..]),
        ("deep", &[b'['; 100_000]),
        ("large", &large),
    ];
    for (key, payload) in payloads {
        log::write_record(env.addresses, "payment-applied", key, payload)?;
        let item = wait_for_parked(env, "order-placement", key, 1, "waiting").await?;
        let event = env
            .wait_for_event("message-parked", item["id"].as_str().unwrap())
            .await?;
        let event: MessageParked = serde_json::from_value(event)?;
        assert!(event.payload.0 == payload, "{key}");
        discard_parked(env, "order-placement", key).await?;
    }

    // No service is stopped by an unusual key, or by an invalid record on a replicated or a dead-letter topic.
    for topic in [
        "payment-applied",
        "customer-updated",
        "message-parked",
        "message-repaired",
    ] {
        log::write_record(env.addresses, topic, &"\0k".repeat(5000), b"{}")?;
    }
    let unusual = MessageParked {
        id: uuid::Uuid::now_v7(),
        attempt: 1,
        service: "a\0b".repeat(2000),
        topic: "\0".into(),
        key: "unusual".into(),
        cause: "\0".into(),
        payload: Payload(Vec::new()),
        resolutions: None,
    };
    env.publish_event("message-parked", "unusual", &json!(unusual))?;
    env.wait_for_quiescence().await?;
    let customer = env.create_customer("tok_ok").await?;
    env.place_confirmed_order(&customer, "emma").await?;
    Ok(())
}

pub async fn an_operator_retries_a_rejected_refund(env: &TestEnvironment) -> Result<()> {
    let customer = env.generate_id("c");
    let mut details = samples::build_customer("lost@example.com", "tok_refund_fails");
    details["address"] = samples::NOWHERE.into();
    env.save_customer(&customer, details).await?;
    let id = env.place_order(&customer, "emma").await?;
    let item = wait_for_parked(env, "payment", &id, 1, "waiting").await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 899"]);

    assert_eq!(
        resolve_parked(env, &item, "resubmit", json!({})).await?,
        202
    );
    env.wait_for_event("payment-refunded", &id).await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 899", "refund 899"]);
    Ok(())
}

pub async fn an_event_waits_for_its_replica_and_is_then_parked(
    env: &TestEnvironment,
) -> Result<()> {
    let customer = env.generate_id("c");
    let (id, order) = build_raw_order(&customer, "emma", 2.into());
    env.publish_event("order-created", &id, &order)?;
    let item = wait_for_parked(env, "payment", &id, 1, "waiting").await?;
    assert_eq!(item["cause"], format!("unknown customer {customer}"));

    env.save_customer(
        &customer,
        samples::build_customer("later@example.com", "tok_ok"),
    )
    .await?;
    env.wait_for_event("customer-updated", &customer).await?;
    assert_eq!(
        resolve_parked(env, &item, "resubmit", json!({})).await?,
        202
    );
    env.wait_for_event("payment-applied", &id).await?;
    Ok(())
}

pub async fn a_dead_letter_of_insights_can_only_be_discarded(env: &TestEnvironment) -> Result<()> {
    let key = env.generate_id("malformed");
    env.publish_event("email-sent", &key, &json!({ "kind": "unknown" }))?;
    let item = wait_for_parked(env, "insights", &key, 1, "waiting").await?;
    assert_eq!(
        resolve_parked(env, &item, "resubmit", json!({})).await?,
        409
    );
    discard_parked(env, "insights", &key).await
}
