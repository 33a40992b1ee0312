//! Finding an order, following it, and cancelling it.

use super::driver::run_in_browser;
use anyhow::{Result, ensure};
use quadrille::runtime::Action;
use tests::TestEnvironment;

const PAGE_SIZE: usize = 100;

pub async fn a_declined_order_shows_its_events(env: &TestEnvironment) -> Result<()> {
    run_in_browser(env, "/", async |browser| {
        browser.click_control("", "is declined").await?;
        browser.wait_for_text("#placed", "payment denied").await?;
        browser
            .find_element("[aria-label=payment-denied] .highlighted")
            .await?;
        browser.click_control("", "Follow this order").await?;
        for topic in [
            "order-created",
            "payment-denied",
            "order-cancelled",
            "email-sent",
        ] {
            browser.wait_for_text("#sequence", topic).await?;
        }
        browser
            .wait_for_text("#payloads", "because of payment-denied")
            .await?;
        browser
            .click_element("[aria-label=order-cancelled] .topic")
            .await?;
        browser
            .wait_for_text("#payloads [open] pre", "payment_denied")
            .await
    })
    .await
}

pub async fn a_pending_order_shows_its_retries_and_can_be_cancelled(
    env: &TestEnvironment,
) -> Result<()> {
    env.apply_action(Action::Stop, "gateway")?;
    let order_id = env.place_order("sample-ok", "emma").await?;
    run_in_browser(env, &format!("/orders/{order_id}"), async |browser| {
        browser.wait_for_text("#deadline", "UTC").await?;
        browser
            .wait_for_text("#warnings", "retrying its charge call")
            .await?;
        browser.click_control("", "Cancel the order").await?;
        browser.wait_for_text("#summary", "customer request").await
    })
    .await?;
    env.start_component("gateway").await?;
    env.wait_for_quiescence().await
}

pub async fn orders_are_searched_paged_and_paused(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_declined").await?;
    let mut order_ids = Vec::new();
    for _ in 0..=PAGE_SIZE {
        order_ids.push(env.place_order(&customer, "sold-out").await?);
    }
    let oldest_id = &order_ids[0];
    let newest_id = &order_ids[PAGE_SIZE];
    let prefix = customer[..customer.len() - 1].to_uppercase();
    run_in_browser(env, &format!("/orders?q={prefix}"), async |browser| {
        browser.wait_for_text("tbody tr", newest_id).await?;
        browser.wait_for_text("tbody tr", "UTC").await?;
        browser.click_control("", "Older").await?;
        browser.wait_for_text("tbody tr", oldest_id).await?;
        browser.click_control("", "Newer").await?;
        browser.wait_for_text("tbody tr", newest_id).await?;

        browser.click_element("#pause").await?;
        let later_id = env.place_order(&customer, "sold-out").await?;
        env.wait_for_quiescence().await?;
        ensure!(
            !browser.get_text("tbody").await?.contains(&later_id),
            "the list changed while paused"
        );
        browser.click_element("#pause").await?;
        browser.wait_for_text("tbody tr", &later_id).await?;

        browser
            .fill_field("[name=q]", &format!("{}\n", oldest_id[..30].to_uppercase()))
            .await?;
        browser.wait_for_text("tbody tr", oldest_id).await?;
        browser.fill_field("[name=q]", "not an id!\n").await?;
        browser.wait_for_text("tbody", "No order matches").await
    })
    .await
}
