//! The audit must fail when a guarantee is violated, and name the subject.

use crate::kafka_client::produce_record;
use anyhow::{Result, ensure};
use quadrille::{client::send_checked, runtime::Action, topology::GATEWAY};
use rdkafka::{
    message::{Header, OwnedHeaders},
    producer::FutureRecord,
};
use reqwest::Method;
use serde_json::{Value, json};
use tests::TestEnvironment;

/// Runs `quadrille audit --json` with `timeout_flag`, and checks that its exit code matches its report.
fn run_audit(env: &TestEnvironment, timeout_flag: &str) -> Result<Value> {
    let output = env
        .build_command(&["audit", "--json", timeout_flag])
        .output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    assert_eq!(report["holds"], output.status.success());
    Ok(report)
}

pub async fn the_audit_lists_outstanding_work(env: &TestEnvironment) -> Result<()> {
    env.wait_for_quiescence().await?;
    env.apply_action(Action::Stop, "notification")?;
    let id = env.place_confirmed_order("sample-ok", "emma").await?;
    env.wait_for_event("order-shipped", &id).await?;

    // This is the released name of `--timeout`.
    let report = run_audit(env, "--patience=1")?;
    assert_eq!(report["holds"], false);
    let outstanding = report["outstanding"].to_string();
    assert!(
        outstanding.contains("notification has 2 events to read"),
        "{report}"
    );
    Ok(())
}

pub async fn the_audit_reports_each_planted_fault(env: &TestEnvironment) -> Result<()> {
    const PARKED_KEY: &str = "invalid-order";
    // A charge cannot be removed from the ledger.
    env.discard_data_after_test();
    let customer = env.create_customer("tok_ok").await?;
    let book = env.create_book(9).await?;
    let charged_twice = env.place_confirmed_order(&customer, &book).await?;
    let (unrefunded, _) = env
        .place_order_and_wait("sample-declined", &book, 1)
        .await?;
    let pending = env.place_confirmed_order(&customer, &book).await?;
    let without_email = env.place_confirmed_order(&customer, &book).await?;
    let reserved_twice = env.place_confirmed_order(&customer, &book).await?;
    env.publish_event("order-created", PARKED_KEY, &json!("invalid"))?;
    let report = run_audit(env, "--timeout=60")?;
    assert_eq!(report["holds"], true, "{report}");

    make_order_pending(env, &pending).await?;
    charge_order(env, &charged_twice).await?;
    charge_order(env, &unrefunded).await?;
    make_stock_negative(env, &book).await?;
    publish_second_reservation(env, &reserved_twice).await?;
    delete_parked_message(env, PARKED_KEY).await?;
    delete_confirmation_email(env, &without_email).await?;
    make_replica_stale(env, &customer).await?;
    env.run_sql("customer", "GRANT CONNECT ON DATABASE customer TO payment")
        .await?;

    let report = run_audit(env, "--timeout=60")?;
    let expected_subjects: [&[&str]; 9] = [
        &[&pending],
        &[&charged_twice, &unrefunded],
        &[&book],
        &[&unrefunded, &pending],
        &[&reserved_twice],
        &["inventory"],
        &[&without_email],
        &[&customer],
        &["payment"],
    ];
    for (index, expected) in expected_subjects.into_iter().enumerate() {
        let guarantee = &report["promises"][index];
        let violations = guarantee["violations"].as_array().unwrap().iter();
        let subjects = Vec::from_iter(violations.map(|violation| &violation["subject"]));
        assert_eq!(subjects, expected, "{guarantee}");
    }
    let first_event = &report["promises"][1]["violations"][0]["history"][0];
    assert!(first_event.as_str().unwrap().contains("order-created"));
    Ok(())
}

/// Runs a statement that must change exactly one row.
async fn modify_row(env: &TestEnvironment, service: &str, statement: &str) -> Result<()> {
    let rows = env
        .run_sql(service, &format!("{statement} RETURNING 1"))
        .await?;
    ensure!(
        rows.len() == 1,
        "{} rows changed by: {statement}",
        rows.len()
    );
    Ok(())
}

async fn make_order_pending(env: &TestEnvironment, id: &str) -> Result<()> {
    let state = r#"replace(state, '"Shipped"', '{"Pending":{"paid":true,"reserved":false}}')"#;
    let statement = format!("UPDATE state SET state = {state} WHERE key = '{id}'");
    modify_row(env, "order-placement", &statement).await
}

async fn charge_order(env: &TestEnvironment, id: &str) -> Result<()> {
    let charge = json!({
        "order_id": id,
        "amount": { "amount": 1250, "currency": "EUR" },
        "payment_method": "tok_ok",
    });
    env.client.post(GATEWAY, "/charges", charge).await?;
    Ok(())
}

async fn make_stock_negative(env: &TestEnvironment, sku: &str) -> Result<()> {
    let value = r#"replace(value, '"available":5', '"available":-1')"#;
    let statement = format!("UPDATE shared SET value = {value} WHERE key = '{sku}'");
    modify_row(env, "inventory", &statement).await
}

async fn publish_second_reservation(env: &TestEnvironment, id: &str) -> Result<()> {
    let payload = json!({ "order_id": id }).to_string();
    let headers = OwnedHeaders::new().insert(Header {
        key: "ce_id",
        value: Some(&uuid::Uuid::now_v7().to_string()),
    });
    let record = FutureRecord::to("inventory-reserved")
        .key(id)
        .payload(payload.as_bytes())
        .headers(headers);
    produce_record(env, record, &[]).await?;
    Ok(())
}

async fn delete_parked_message(env: &TestEnvironment, key: &str) -> Result<()> {
    modify_row(
        env,
        "inventory",
        &format!("DELETE FROM blocked_messages WHERE key = '{key}'"),
    )
    .await
}

async fn delete_confirmation_email(env: &TestEnvironment, id: &str) -> Result<()> {
    let email = env.wait_for_email(id, "confirmed").await?;
    let request = env
        .client
        .request(Method::DELETE, "mailpit", "/api/v1/messages");
    send_checked(request.json(&json!({ "IDs": [email["ID"]] }))).await?;
    Ok(())
}

async fn make_replica_stale(env: &TestEnvironment, customer: &str) -> Result<()> {
    let statement = format!("UPDATE replicas SET version = 0 WHERE key = 'customer/{customer}'");
    modify_row(env, "payment", &statement).await
}
