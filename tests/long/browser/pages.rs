//! What every page guarantees: text stays text, outages are reported while they last, and links work.

use super::driver::run_in_browser;
use anyhow::{Result, ensure};
use contracts::{MessageParked, TopicKind, samples};
use fantoccini::Locator::Css;
use quadrille::{log::write_record, runtime::Action};
use serde_json::{Value, json};
use tests::{TestEnvironment, wait_until};
use uuid::Uuid;

const MARKUP: &str = "</textarea></pre><img src=x onerror=alert(1)><script>alert(2)</script>";

pub async fn markup_stays_text(env: &TestEnvironment) -> Result<()> {
    let book = env.create_book(1).await?;
    let order_id = Uuid::now_v7().to_string();
    run_in_browser(env, "/shop", async |browser| {
        let ensure_text = async || {
            wait_until(async || {
                let text = browser
                    .find_element("main")
                    .await?
                    .prop("textContent")
                    .await?;
                ensure!(
                    text.unwrap_or_default().contains(MARKUP),
                    "the text is missing"
                );
                Ok(())
            })
            .await?;
            let elements = browser
                .client
                .find_all(Css("main img, main script"))
                .await?;
            ensure!(elements.is_empty(), "the text became markup");
            Ok(())
        };
        // The open page gets it as a live update, and the others as they load.
        let listing = json!({ "title": MARKUP, "price": { "amount": 1250, "currency": "EUR" } });
        env.client
            .put("inventory", &format!("/products/{book}"), listing)
            .await?;
        ensure_text().await?;
        write_record(
            env.addresses,
            "payment-applied",
            &order_id,
            MARKUP.as_bytes(),
        )?;
        for path in [
            "/shop",
            &format!("/shop?customer={MARKUP}&q=\">{MARKUP}"),
            &format!("/orders/{order_id}"),
        ] {
            browser.open_page(path).await?;
            ensure_text().await?;
        }
        browser.click_element("#warnings a").await?;
        browser.find_element("[name=payload]").await?;
        ensure_text().await
    })
    .await
}

pub async fn the_live_view_outlasts_a_restart(env: &TestEnvironment) -> Result<()> {
    run_in_browser(env, "/", async |browser| {
        browser.wait_for_text("#service-payment", "ready").await?;
        env.apply_action(Action::Kill, "console")?;
        browser
            .wait_for_text("#connection", "not responding")
            .await?;
        env.wait_for_quiescence().await?;
        env.apply_action(Action::Stop, "payment")?;
        for _ in 0..7 {
            env.place_order("sample-ok", "emma").await?;
        }
        env.start_component("console").await?;
        browser.wait_for_text("#service-payment", "down").await?;
        browser.wait_for_text("#service-payment .lag", "7").await?;
        env.start_component("payment").await?;
        browser.wait_for_text("#service-payment .lag", "0").await
    })
    .await
}

pub async fn an_outage_is_reported_while_it_lasts(env: &TestEnvironment) -> Result<()> {
    env.start_component("insights").await?;
    run_in_browser(env, "/insights", async |browser| {
        let wait_for_no_notice = async || {
            wait_until(async || {
                let notices = browser.client.find_all(Css("main .notice")).await?;
                ensure!(notices.is_empty(), "a notice remains");
                Ok(())
            })
            .await
        };
        env.apply_action(Action::Stop, "insights")?;
        browser.wait_for_text("#outage", "Insights is down").await?;
        ensure!(!browser.get_text("main").await?.contains("None so far"));
        env.start_component("insights").await?;
        wait_for_no_notice().await?;

        browser.open_page("/").await?;
        env.apply_action(Action::Stop, "order-placement")?;
        browser.click_control("", "succeeds").await?;
        browser
            .wait_for_text(".samples output", "No response from order-placement")
            .await?;
        env.start_component("order-placement").await?;
        wait_for_no_notice().await
    })
    .await
}

pub async fn unknown_urls_and_cross_site_links_lead_to_pages(env: &TestEnvironment) -> Result<()> {
    run_in_browser(env, "/shop?customer=ghost", async |browser| {
        browser
            .wait_for_text("#customer-error", "there is no customer ghost")
            .await?;
        ensure!(browser.get_value("select[name=customer]").await? == "ghost");
        for path in ["/nope", "/orders/abc", "/parked/abc"] {
            browser.open_page(path).await?;
            browser.wait_for_text("h1", "Page not found").await?;
        }
        // A data URL has an origin of its own, so the browser marks its requests as cross-site.
        let orders_url = env.addresses.url("console", "/orders");
        browser
            .client
            .goto(&format!("data:text/html,<a href='{orders_url}'>link</a>"))
            .await?;
        browser.click_element("a").await?;
        browser.wait_for_text("h1", "Orders").await
    })
    .await
}

pub async fn every_example_is_accepted_verbatim(env: &TestEnvironment) -> Result<()> {
    // The examples contradict each other, so no audit could pass afterwards.
    env.discard_data_after_test();
    env.start_component("insights").await?;
    let initial_ids = list_dead_letter_ids(env).await?;
    run_in_browser(env, "/events", async |browser| {
        for topic in contracts::topics() {
            browser
                .click_element(&format!("#{} summary", topic.name))
                .await?;
            let command = browser.get_text(&format!("#{} pre", topic.name)).await?;
            let key = command.split_once(" -k ").map_or("", |(_, key)| key);
            ensure!(
                key.is_empty() != (topic.kind == TopicKind::Compacted),
                "{command}"
            );
            let example = browser
                .get_text(&format!("#{} .example", topic.name))
                .await?;
            ensure!(example.lines().count() == 1, "kcat would split {example}");
            write_record(env.addresses, topic.name, key, example.as_bytes())?;
            if topic.name == "order-created" {
                env.wait_for_event("payment-applied", &samples::ORDER.to_string())
                    .await?;
            }
        }
        Ok(())
    })
    .await?;
    env.wait_for_quiescence().await?;
    let mut new_ids = list_dead_letter_ids(env).await?;
    new_ids.retain(|id| !initial_ids.contains(id));
    assert_eq!(new_ids, [json!(samples::sample::<MessageParked>().id)]);
    Ok(())
}

async fn list_dead_letter_ids(env: &TestEnvironment) -> Result<Vec<Value>> {
    env.wait_for_quiescence().await?;
    let mut ids = Vec::new();
    let mut path = "/parked".to_owned();
    loop {
        let page = env.client.get("repair", &path).await?;
        let messages = page["items"].as_array().into_iter().flatten();
        ids.extend(messages.map(|message| message["id"].clone()));
        match page["next_cursor"].as_str() {
            Some(cursor) => path = format!("/parked?cursor={cursor}"),
            None => return Ok(ids),
        }
    }
}
