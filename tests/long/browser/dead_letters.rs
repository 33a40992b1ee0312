//! The dead letter queue resolves only the messages that the user chose, and reports what happened to them.

use super::driver::run_in_browser;
use anyhow::{Context, Result, ensure};
use contracts::{MessageParked, Payload, REFUSED_CALL, Resolutions};
use quadrille::samples;
use serde_json::{Value, json};
use tests::{TestEnvironment, build_raw_order, wait_until};
use uuid::Uuid;

const DIALOG: &str = "dialog[open]";

/// Waits until `service` has parked a message with `key`, and returns the message's path in repair's API.
async fn wait_for_dead_letter(env: &TestEnvironment, service: &str, key: &str) -> Result<String> {
    wait_until(async || {
        let page = env
            .client
            .get("repair", &format!("/parked?service={service}"))
            .await?;
        let mut messages = page["items"].as_array().into_iter().flatten();
        let message = messages
            .find(|message| message["key"] == key)
            .context("not parked")?;
        Ok(format!(
            "/parked/{}",
            message["id"].as_str().context("no id")?
        ))
    })
    .await
}

/// Publishes a message on `topic` that `service` cannot read.
async fn park_message(env: &TestEnvironment, service: &str, topic: &str) -> Result<String> {
    let key = Uuid::now_v7().to_string();
    env.publish_event(topic, &key, &json!({}))?;
    wait_for_dead_letter(env, service, &key).await
}

/// Returns the id of an order that was charged and cancelled, and whose refund the gateway rejects once.
async fn place_order_with_rejected_refund(env: &TestEnvironment) -> Result<String> {
    let customer = env.generate_id("customer");
    let mut details = samples::build_customer("refund@example.com", "tok_refund_fails");
    details["address"] = samples::NOWHERE.into();
    env.save_customer(&customer, details).await?;
    env.place_order(&customer, "emma").await
}

async fn wait_for_field(
    env: &TestEnvironment,
    path: &str,
    field: &str,
    expected: Value,
) -> Result<()> {
    wait_until(async || {
        let message = env.client.get("repair", path).await?;
        ensure!(
            message[field] == expected,
            "{field} is not {expected}: {message}"
        );
        Ok(())
    })
    .await
}

async fn ensure_waiting(env: &TestEnvironment, path: &str) -> Result<()> {
    env.wait_for_quiescence().await?;
    let message = env.client.get("repair", path).await?;
    ensure!(
        message["status"] == "waiting",
        "the wrong message was resolved: {message}"
    );
    Ok(())
}

pub async fn a_double_click_on_discard_spares_a_refund(env: &TestEnvironment) -> Result<()> {
    let order_id = place_order_with_rejected_refund(env).await?;
    let refund = wait_for_dead_letter(env, "payment", &order_id).await?;
    let message = park_message(env, "notification", "payment-refunded").await?;
    run_in_browser(env, "/parked", async |browser| {
        browser
            .click_control("payment-refunded", "Retry all")
            .await?;
        browser.wait_for_text("main", "Retried").await?;
        wait_for_field(env, &message, "attempt", json!(2)).await?;
        browser.client.refresh().await?;
        browser
            .double_click(
                &browser
                    .find_control("payment-refunded", "Discard all")
                    .await?,
            )
            .await?;
        ensure_waiting(env, &refund).await?;
        ensure_waiting(env, &message).await?;

        browser.wait_for_text(DIALOG, "Discard 1 message?").await?;
        browser
            .double_click(&browser.find_element(&format!("{DIALOG} .danger")).await?)
            .await?;
        browser.wait_for_text("main", "Discarded 1 of 1").await?;
        wait_for_field(env, &message, "status", json!("discarded")).await?;

        browser.client.refresh().await?;
        browser.click_control("money owed", "Discard all").await?;
        browser
            .wait_for_text(DIALOG, "money owed to a customer")
            .await?;
        // The checkbox is not ticked.
        browser.click_element(&format!("{DIALOG} .danger")).await?;
        browser.wait_until_idle().await?;
        ensure_waiting(env, &refund).await
    })
    .await?;
    env.client
        .post("repair", &format!("{refund}/resubmit"), json!({}))
        .await?;
    env.wait_for_event("payment-refunded", &order_id).await?;
    Ok(())
}

pub async fn new_messages_do_not_change_what_is_discarded(env: &TestEnvironment) -> Result<()> {
    let chosen = park_message(env, "order-placement", "inventory-reserved").await?;
    run_in_browser(env, "/parked", async |browser| {
        browser
            .move_pointer_to(
                &browser
                    .find_control("inventory-reserved", "Discard all")
                    .await?,
            )
            .await?;
        // This group sorts directly above the chosen one.
        let other_group = park_message(env, "order-placement", "inventory-rejected").await?;
        wait_until(async || {
            let text = browser.get_text("body").await?;
            ensure!(text.contains("The list has changed") || text.contains("inventory-rejected"));
            Ok(())
        })
        .await?;
        browser.click_in_place().await?;
        ensure_waiting(env, &other_group).await?;
        browser.wait_for_text(DIALOG, "inventory-reserved").await?;

        let uncounted = park_message(env, "order-placement", "inventory-reserved").await?;
        browser
            .find_control("inventory-reserved", "2 messages waiting")
            .await?;
        browser.wait_for_text(DIALOG, "Discard 1 message?").await?;
        browser.click_element(&format!("{DIALOG} .danger")).await?;
        wait_for_field(env, &chosen, "status", json!("discarded")).await?;
        ensure_waiting(env, &uncounted).await
    })
    .await
}

pub async fn a_stale_payload_form_shows_a_conflict(env: &TestEnvironment) -> Result<()> {
    let message = park_message(env, "order-placement", "shipment-failed").await?;
    run_in_browser(
        env,
        &message.replace("/parked/", "/parked?id="),
        async |browser| {
            browser
                .fill_field("[name=payload]", r#"{"edit": "stale"}"#)
                .await?;
            let other_edit = json!({ "payload": { "edit": "other" } });
            env.client
                .post("repair", &format!("{message}/resubmit"), other_edit)
                .await?;
            wait_for_field(env, &message, "attempt", json!(2)).await?;

            browser.click_control("", "Resubmit as edited").await?;
            browser.find_element("main .notice").await?;
            env.wait_for_quiescence().await?;
            let payload = env.client.get("repair", &message).await?["payload"].take();
            ensure!(
                payload == r#"{"edit":"other"}"#,
                "overwritten with {payload}"
            );
            browser.wait_for_text("#message output", "Conflict").await
        },
    )
    .await
}

pub async fn a_group_has_an_exact_total_and_is_resolved_as_a_whole(
    env: &TestEnvironment,
) -> Result<()> {
    // More than one page of the API, each with another invalid value.
    for index in 0..120 {
        let event = json!({ "order_id": index });
        env.publish_event("order-shipped", &Uuid::now_v7().to_string(), &event)?;
    }
    env.wait_for_quiescence().await?;
    run_in_browser(env, "/parked", async |browser| {
        browser
            .find_control("notification order-shipped", "120 messages waiting")
            .await?;
        browser
            .click_control("notification order-shipped", "Discard all")
            .await?;
        browser.click_element(&format!("{DIALOG} .danger")).await?;
        browser
            .wait_for_text("#groups", "Discarded 120 of 120")
            .await?;
        browser
            .find_control("order-placement order-shipped", "120 messages waiting")
            .await?;
        browser
            .click_control("order-placement order-shipped", "Discard all")
            .await?;
        browser.click_element(&format!("{DIALOG} .danger")).await?;
        browser
            .find_control("order-placement order-shipped", "0 messages waiting")
            .await?;

        browser.click_control("", "History").await?;
        browser
            .wait_for_text("tbody tr", "order-shipped in order-placement")
            .await?;
        browser.click_control("", "Older").await?;
        browser
            .wait_for_text("tbody tr:last-child", "order-shipped in notification")
            .await
    })
    .await
}

pub async fn a_resubmission_shows_its_outcome(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(5).await?;
    let (order_id, mut order) = build_raw_order("sample-ok", &book, "a few".into());
    env.publish_event("order-created", &order_id, &order)?;
    let in_payment = wait_for_dead_letter(env, "payment", &order_id).await?;
    let in_inventory = wait_for_dead_letter(env, "inventory", &order_id).await?;
    order["lines"][0]["quantity"] = 2.into();
    run_in_browser(env, &in_inventory, async |browser| {
        browser.click_control("", "Retry unchanged").await?;
        browser.wait_for_text("#outcome", "failed 2 times").await?;
        for (payload, expected) in [(" ", "must not be empty"), ("{\n  oops", "line 2 column 3")] {
            browser.fill_field("[name=payload]", payload).await?;
            browser.click_control("", "Resubmit as edited").await?;
            browser.wait_for_text("#message output", expected).await?;
        }
        browser
            .fill_field("[name=payload]", &order.to_string())
            .await?;
        browser.click_control("", "Resubmit as edited").await?;
        browser
            .wait_for_text("#outcome", "then published inventory-reserved")
            .await?;

        browser.open_page(&in_payment).await?;
        order["expires_at"] = "2020-01-01T00:00:00Z".into();
        browser
            .fill_field("[name=payload]", &order.to_string())
            .await?;
        browser.click_control("", "Resubmit as edited").await?;
        browser
            .wait_for_text("#outcome", "resubmitted too late")
            .await
    })
    .await
}

pub async fn an_order_with_a_rejected_refund_says_so(env: &TestEnvironment) -> Result<()> {
    let order_id = place_order_with_rejected_refund(env).await?;
    run_in_browser(env, &format!("/orders?q={order_id}"), async |browser| {
        browser.wait_for_text("tbody", "still charged").await?;
        browser.click_control("", &order_id).await?;
        browser
            .wait_for_text("#warnings", "still charged 8.99 EUR")
            .await?;
        browser.wait_for_text("#warnings", "refund (402)").await?;
        browser.click_element("#warnings a").await?;
        browser
            .wait_for_text("#outcome", "retried, but not edited")
            .await?;
        browser.click_control("", "Retry unchanged").await?;
        browser
            .wait_for_text("#outcome", "then published payment-refunded")
            .await?;
        browser.click_control("", &order_id).await?;
        browser
            .wait_for_text("#payloads", "payment-refunded")
            .await?;
        let warnings = browser.get_text("#warnings").await?;
        ensure!(
            !warnings.contains("payment") && !warnings.contains("charged"),
            "{warnings}"
        );
        Ok(())
    })
    .await
}

pub async fn a_call_with_an_unknown_outcome_offers_no_discard(env: &TestEnvironment) -> Result<()> {
    let id = Uuid::now_v7();
    let parked = MessageParked {
        id,
        attempt: 1,
        service: "payment".into(),
        topic: REFUSED_CALL.into(),
        key: id.to_string(),
        cause: "outcome unknown: the call reached its age limit".into(),
        payload: Payload(r#"{"call":"charge"}"#.into()),
        resolutions: Some(Resolutions {
            record_outcome: true,
            ..Resolutions::default()
        }),
    };
    env.publish_event("message-parked", &parked.key, &json!(parked))?;
    let message = wait_for_dead_letter(env, "payment", &parked.key).await?;
    run_in_browser(env, &message, async |browser| {
        let buttons = browser.get_text("#resolution .buttons").await?;
        ensure!(
            buttons == "Record the outcome…",
            "the page offers {buttons}"
        );
        browser.click_control("", "Record the outcome").await?;
        browser.fill_field("[name=reference]", "charge-7").await?;
        browser.click_control("", "It took effect").await?;
        browser
            .wait_for_text("#outcome", "The call took effect")
            .await
    })
    .await?;
    let repaired = env.wait_for_event("message-repaired", &parked.key).await?;
    assert_eq!(
        repaired["outcome"],
        json!({ "took_effect": true, "reference": "charge-7" })
    );
    Ok(())
}
