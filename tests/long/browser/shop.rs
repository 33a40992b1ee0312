//! The shop acts on the books and the customer that it shows, once.

use super::driver::run_in_browser;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tests::{TestEnvironment, wait_until};

const PAGE_SIZE: usize = 100;

/// Waits until `customer` has `count` orders, and returns them, newest first.
async fn wait_for_orders(
    env: &TestEnvironment,
    customer: &str,
    count: usize,
) -> Result<Vec<Value>> {
    let path = format!("/orders?customer_id={customer}");
    wait_until(async || {
        let page = env.client.get("order-placement", &path).await?;
        let orders = page["items"].as_array().cloned().unwrap_or_default();
        ensure!(orders.len() == count, "expected {count} orders: {page}");
        Ok(orders)
    })
    .await
}

fn format_lines(order: &Value) -> String {
    let lines = order["lines"].as_array().into_iter().flatten();
    let lines: Vec<_> = lines
        .map(|line| {
            format!(
                "{} {}",
                line["quantity"],
                line["sku"].as_str().unwrap_or_default()
            )
        })
        .collect();
    lines.join(", ")
}

async fn count_restocked_copies(env: &TestEnvironment) -> Result<u64> {
    let page = env.client.get("inventory", "/products").await?;
    let books = page["items"].as_array().into_iter().flatten();
    Ok(books.filter_map(|book| book["restocked"].as_u64()).sum())
}

pub async fn a_double_click_buys_one_book(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_slow").await?;
    let book = env.create_book(5).await?;
    run_in_browser(
        env,
        &format!("/shop?customer={customer}"),
        async |browser| {
            browser
                .fill_field("[name=email]", "moved@example.com")
                .await?;
            browser.click_control("", "Save").await?;
            browser
                .wait_for_text("#details output", "goes to moved@example.com")
                .await?;

            browser
                .fill_field(&format!("#book-{book} [type=number]"), "1")
                .await?;
            browser
                .client
                .execute("window.isSamePage = true", vec![])
                .await?;
            browser
                .double_click(&browser.find_control("", "Place the order").await?)
                .await?;
            // The charge is slow, so these arrive as live updates.
            browser.wait_for_text("#placed", "shipped").await?;
            browser
                .wait_for_text(&format!("#book-{book} .stock"), "4")
                .await?;
            let is_same_page = browser
                .client
                .execute("return window.isSamePage", vec![])
                .await?;
            ensure!(is_same_page == true, "the page was reloaded");
            Ok(())
        },
    )
    .await?;
    let orders = wait_for_orders(env, &customer, 1).await?;
    let email = env
        .wait_for_email(orders[0]["id"].as_str().unwrap(), "confirmed")
        .await?;
    assert_eq!(email["To"][0]["Address"], "moved@example.com");
    Ok(())
}

pub async fn a_double_click_restocks_one_book(env: &TestEnvironment) -> Result<()> {
    env.create_book(5).await?;
    let book = env.create_book(5).await?;
    let initial_count = count_restocked_copies(env).await?;
    run_in_browser(env, "/shop", async |browser| {
        let button = browser
            .find_element(&format!("#book-{book} button"))
            .await?;
        browser.move_pointer_to(&button).await?;
        let initial_position = button.rectangle().await?;
        browser.double_click(&button).await?;
        browser
            .wait_for_text(&format!("#book-{book} .stock"), "15")
            .await?;
        env.wait_for_quiescence().await?;
        let added_count = count_restocked_copies(env).await? - initial_count;
        ensure!(added_count == 10, "{added_count} copies were added");
        ensure!(
            button.rectangle().await? == initial_position,
            "the button moved"
        );
        Ok(())
    })
    .await
}

pub async fn back_restores_the_customer_and_the_filter(env: &TestEnvironment) -> Result<()> {
    run_in_browser(env, "/shop?customer=sample-flaky", async |browser| {
        browser.choose_option("customer", "sample-declined").await?;
        browser.client.back().await?;
        browser.fill_field("#book-emma [type=number]", "1").await?;
        let displayed_customer = browser.get_value("select[name=customer]").await?;
        let edited_customer = browser
            .get_value("[action='/shop/customer'] [name=customer]")
            .await?;
        ensure!(
            edited_customer == displayed_customer,
            "the page shows {displayed_customer}, but edits {edited_customer}"
        );
        browser.click_control("", "Place the order").await?;
        browser.click_control("", "Follow this order").await?;
        browser
            .wait_for_text("#summary", &displayed_customer)
            .await?;

        browser.open_page("/orders?status=shipped").await?;
        browser.choose_option("status", "cancelled").await?;
        browser.client.back().await?;
        browser.wait_for_text("tbody", "shipped").await?;
        let filter = browser.get_value("[name=status]").await?;
        ensure!(filter == "shipped", "shipped orders are listed as {filter}");
        Ok(())
    })
    .await
}

pub async fn a_stale_customer_form_shows_a_conflict(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    let path = format!("/customers/{customer}");
    run_in_browser(
        env,
        &format!("/shop?customer={customer}"),
        async |browser| {
            browser
                .fill_field("[name=email]", "stale@example.com")
                .await?;
            let other_edit = quadrille::samples::build_customer("other@example.com", "tok_ok");
            env.client.put("customer", &path, other_edit).await?;
            // Once this book appears, the page has had a live update with the other edit in it.
            let book = env.create_book(1).await?;
            browser.find_element(&format!("#book-{book}")).await?;

            browser.click_control("", "Save").await?;
            browser.find_element("main .notice").await?;
            let email = env.client.get("customer", &path).await?["email"].take();
            ensure!(email == "other@example.com", "overwritten with {email}");
            browser.wait_for_text("#details output", "Conflict").await?;
            ensure!(browser.get_value("[name=email]").await? == "stale@example.com");

            browser
                .click_control("", "Load the current version")
                .await?;
            browser.find_element("[value='other@example.com']").await?;
            browser
                .fill_field("[name=email]", "final@example.com")
                .await?;
            browser.click_control("", "Save").await?;
            browser
                .wait_for_text("#details output", "goes to final@example.com")
                .await
        },
    )
    .await
}

pub async fn an_order_empties_the_basket(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    run_in_browser(
        env,
        &format!("/shop?customer={customer}"),
        async |browser| {
            for sku in ["emma", "moby-dick"] {
                browser
                    .fill_field(&format!("#book-{sku} [type=number]"), "1")
                    .await?;
                browser.click_control("", "Place the order").await?;
                browser.wait_for_text("#placed", "shipped").await?;
                browser.wait_until_idle().await?;
            }
            let lines = format_lines(&wait_for_orders(env, &customer, 2).await?[0]);
            ensure!(lines == "1 moby-dick", "the second order is for {lines}");
            Ok(())
        },
    )
    .await
}

pub async fn the_basket_survives_paging_search_and_a_change_of_customer(
    env: &TestEnvironment,
) -> Result<()> {
    for index in 0..=PAGE_SIZE {
        let book = json!({ "title": format!("Volume {index:03}"), "price": { "amount": 100, "currency": "EUR" } });
        env.client
            .put("inventory", &format!("/products/volume-{index:03}"), book)
            .await?;
    }
    run_in_browser(env, "/shop", async |browser| {
        browser.fill_field("#book-emma [type=number]", "2").await?;
        browser
            .choose_option("customer", "sample-lost-reply")
            .await?;
        let quantity = browser.get_value("#book-emma [type=number]").await?;
        ensure!(quantity == "2", "the quantity became {quantity:?}");
        browser.click_control("", "More books").await?;
        browser.wait_for_url("cursor=").await?;
        browser.fill_field("[name=q]", "MOBY\n").await?;
        browser
            .fill_field("#book-moby-dick [type=number]", "1")
            .await?;
        browser
            .wait_for_text("#basket-lines", "2 × Emma\n1 × Moby-Dick")
            .await?;
        browser.click_control("", "Place the order").await?;
        browser.click_control("", "Follow this order").await?;
        browser
            .wait_for_text("#summary", "sample-lost-reply")
            .await?;
        browser
            .wait_for_text("#summary", "2 × emma, 1 × moby-dick")
            .await
    })
    .await
}
