//! Every path that an order can take.

use anyhow::Result;
use chassis::transport::Bus;
use futures_util::future::try_join_all;
use quadrille::{client::send_request, runtime::Action, samples, topology};
use reqwest::Method;
use rusqlite::{Connection, OpenFlags};
use serde_json::json;
use tests::{TestEnvironment, ensure_that, wait_until};

/// Waits for an order's email of `kind`, and checks that its text contains `expected`.
async fn assert_email_contains(
    env: &TestEnvironment,
    id: &str,
    kind: &str,
    expected: &str,
) -> Result<()> {
    let email = env.wait_for_email(id, kind).await?;
    assert!(
        email["Text"].as_str().unwrap().contains(expected),
        "{email}"
    );
    Ok(())
}

pub async fn an_order_is_confirmed_charged_and_emailed(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    let book = env.create_book(5).await?;
    let (id, outcome) = env.place_order_and_wait(&customer, &book, 2).await?;
    assert_eq!(outcome, "confirmed");
    assert_eq!(env.read_ledger(&id).await?, ["charge 2500"]);
    assert_eq!(env.get_available_stock(&book).await?, 3);

    let email = env.wait_for_email(&id, "confirmed").await?;
    assert_eq!(email["To"][0]["Address"], format!("{customer}@example.com"));
    assert_email_contains(env, &id, "confirmed", &id).await?;
    assert_email_contains(env, &id, "confirmed", "25.00 EUR").await?;
    env.wait_for_event("email-sent", &id).await?;
    env.wait_for_email(&id, "shipped").await?;

    env.wait_until_shipped(&id).await?;
    let cancel = env.client.request(
        Method::POST,
        "order-placement",
        &format!("/orders/{id}/cancel"),
    );
    assert_eq!(cancel.send().await?.status(), 409);
    Ok(())
}

pub async fn a_declined_card_releases_the_books(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    let (id, outcome) = env
        .place_order_and_wait("sample-declined", &book, 1)
        .await?;
    assert_eq!(outcome, "payment_denied");
    assert_email_contains(env, &id, "cancelled", "declined").await?;
    env.wait_for_quiescence().await?;
    assert_eq!(env.get_available_stock(&book).await?, 5);
    assert_eq!(env.read_ledger(&id).await?.len(), 0);
    Ok(())
}

pub async fn an_order_without_stock_is_refunded(env: &TestEnvironment) -> Result<()> {
    // Inventory is frozen until the card is charged, so that there is a charge to refund.
    env.apply_action(Action::Freeze, "inventory")?;
    let id = env.place_order("sample-ok", "sold-out").await?;
    env.wait_for_event("payment-applied", &id).await?;
    env.apply_action(Action::Thaw, "inventory")?;
    assert_eq!(env.wait_for_outcome(&id).await?, "out_of_stock");
    assert_email_contains(env, &id, "refunded", "9.99 EUR").await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 999", "refund 999"]);
    Ok(())
}

pub async fn cancelling_during_a_charge_refunds_it(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    env.apply_action(Action::Freeze, "gateway")?;
    let id = env.place_order("sample-slow", &book).await?;
    env.wait_for_event("inventory-reserved", &id).await?;
    let find_charge = format!("SELECT FROM state WHERE key = '{id}' AND state LIKE '%Charging%'");
    wait_until(async || {
        let rows = env.run_sql("payment", &find_charge).await?;
        ensure_that(!rows.is_empty(), "payment has not started the charge")
    })
    .await?;

    let cancel_path = format!("/orders/{id}/cancel");
    let order = env
        .client
        .post("order-placement", &cancel_path, json!({}))
        .await?;
    assert_eq!(order["reason"], "customer_request");
    env.wait_for_event("inventory-released", &id).await?;
    env.apply_action(Action::Thaw, "gateway")?;
    env.wait_for_event("payment-refunded", &id).await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 1250", "refund 1250"]);
    assert_eq!(env.get_available_stock(&book).await?, 5);
    Ok(())
}

pub async fn a_failed_shipment_is_compensated(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    let id = env.place_order("sample-nowhere", &book).await?;
    env.wait_for_email(&id, "confirmed").await?;
    assert_email_contains(env, &id, "cancelled", "undeliverable").await?;
    env.wait_for_email(&id, "refunded").await?;
    env.wait_for_event("inventory-released", &id).await?;
    assert_eq!(env.read_ledger(&id).await?, ["charge 1250", "refund 1250"]);
    assert_eq!(env.wait_for_outcome(&id).await?, "undeliverable");
    assert_eq!(env.get_available_stock(&book).await?, 5);
    Ok(())
}

pub async fn lost_responses_and_transient_errors_charge_once(env: &TestEnvironment) -> Result<()> {
    for customer in ["sample-lost-reply", "sample-flaky"] {
        let id = env.place_confirmed_order(customer, "emma").await?;
        assert_eq!(env.read_ledger(&id).await?, ["charge 899"]);
    }
    Ok(())
}

pub async fn a_changed_customer_is_emailed_at_the_new_address(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_declined").await?;
    let mut details = samples::build_customer("moved@example.com", "tok_ok");
    details["name"] = "Zoë \"Sample\" <other@example.com>,\r\nBcc: third@example.com".into();
    let saved = env.save_customer(&customer, details).await?;

    let mut request = samples::build_order(&customer, "emma", 1);
    request["customer_version"] = saved["version"].clone();
    let order = env
        .client
        .post("order-placement", "/orders", request)
        .await?;
    let email = env
        .wait_for_email(order["id"].as_str().unwrap(), "confirmed")
        .await?;
    assert_eq!(email["To"].as_array().unwrap().len(), 1);
    assert_eq!(email["To"][0]["Address"], "moved@example.com");
    assert_eq!(email["Bcc"].as_array().map_or(0, Vec::len), 0);
    Ok(())
}

pub async fn an_erased_customer_is_gone_from_every_database(env: &TestEnvironment) -> Result<()> {
    const PAYMENT_METHOD: &str = "tok_personal";
    let customer = env.create_customer(PAYMENT_METHOD).await?;
    env.wait_for_quiescence().await?;
    let path = format!("/customers/{customer}");
    let response = env
        .client
        .request(Method::DELETE, "customer", &path)
        .send()
        .await?;
    assert_eq!(response.status(), 204);
    env.wait_for_quiescence().await?;
    assert_eq!(env.client.get_status("customer", &path).await?, 404);

    for service in topology::list_services_with_databases() {
        let text = dump_rows(env, service).await?;
        assert!(!text.contains(&format!("{customer}@")), "{service}");
        assert!(!text.contains(PAYMENT_METHOD), "{service}");
    }
    // The old record is compacted although nothing else is written to the topic.
    wait_until(async || {
        let events = env.read_events("customer-updated", &customer)?;
        let mut values = events
            .iter()
            .map(|event| String::from_utf8_lossy(&event.value));
        ensure_that(
            values.all(|value| !value.contains(PAYMENT_METHOD)),
            "the topic is not compacted",
        )
    })
    .await?;
    let (status, problem) = send_request(env.build_order_request(&customer, "emma", 1)).await?;
    assert_eq!(status, 422);
    assert_eq!(problem["field"], "customer_id");
    Ok(())
}

/// Returns the states, pending calls and replicas of `service` as one text.
async fn dump_rows(env: &TestEnvironment, service: &str) -> Result<String> {
    const QUERY: &str = "SELECT coalesce(string_agg(document, ''), '') FROM \
        (SELECT concat(state, work) AS document FROM state UNION ALL SELECT value FROM replicas) AS documents";
    let Some(monolith) = env.addresses.monolith else {
        return Ok(env.run_sql(service, QUERY).await?[0].get(0));
    };
    let file = Bus::get_path(&monolith.data, service);
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    Ok(connection.query_row(QUERY, [], |row| row.get(0))?)
}

pub async fn a_rejected_address_bounces(env: &TestEnvironment) -> Result<()> {
    let id = env.place_confirmed_order("sample-bounce", "emma").await?;
    wait_until(async || {
        let bounces = env.read_events("email-bounced", &id)?;
        ensure_that(bounces.len() >= 2, "fewer than two emails have bounced")
    })
    .await?;
    assert!(env.read_events("email-sent", &id)?.is_empty());
    Ok(())
}

pub async fn fifty_orders_race_for_one_copy(env: &TestEnvironment) -> Result<()> {
    env.scale_service("inventory", 3).await?;
    let book = env.create_book(1).await?;
    let orders =
        try_join_all((0..50).map(|_| env.place_order_and_wait("sample-ok", &book, 1))).await?;
    let count_outcomes = |expected| {
        orders
            .iter()
            .filter(|(_, outcome)| outcome == expected)
            .count()
    };
    assert_eq!(count_outcomes("confirmed"), 1);
    assert_eq!(count_outcomes("out_of_stock"), 49);
    assert_eq!(env.get_available_stock(&book).await?, 0);
    Ok(())
}

pub async fn the_deadline_cancels_and_releases(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    env.reconfigure("order-placement", &[("ORDER_DEADLINE_SECONDS", "1")])
        .await?;
    env.apply_action(Action::Stop, "payment")?;
    let (id, outcome) = env.place_order_and_wait("sample-ok", &book, 1).await?;
    assert_eq!(outcome, "timed_out");

    env.start_component("payment").await?;
    env.wait_for_quiescence().await?;
    assert_eq!(env.get_available_stock(&book).await?, 5);
    assert_eq!(env.read_ledger(&id).await?.len(), 0);
    Ok(())
}
