//! Data that is derived from the log: replicas, and the console's view.

use anyhow::Result;
use chassis::transport::Offsets;
use quadrille::{
    log::{Reader, StartPosition},
    runtime::run_command,
};
use reqwest::Method;
use tests::{TestEnvironment, ensure_that, wait_until};

/// Payment's tables, and the end of the topics on which a repeated effect would appear.
#[derive(PartialEq)]
struct Snapshot {
    replicas: String,
    states: String,
    end_offsets: Offsets,
}

async fn take_snapshot(env: &TestEnvironment) -> Result<Snapshot> {
    env.wait_for_quiescence().await?;
    let dump_table = async |table: &str| {
        let query = format!("SELECT string_agg(t::text, '' ORDER BY key) FROM {table} t");
        anyhow::Ok(env.run_sql("payment", &query).await?[0].get(0))
    };
    let reader = Reader::open(
        env.addresses,
        &["payment-applied", "email-sent"],
        StartPosition::Start,
    )?;
    Ok(Snapshot {
        replicas: dump_table("replicas").await?,
        states: dump_table("state").await?,
        end_offsets: reader.into_end_offsets(),
    })
}

pub async fn replay_restores_a_replica_and_repeats_no_effect(env: &TestEnvironment) -> Result<()> {
    let id = env.place_confirmed_order("sample-ok", "emma").await?;
    let before = take_snapshot(env).await?;

    for statement in [
        "DELETE FROM replicas WHERE key <> 'customer/sample-ok'",
        "UPDATE replicas SET version = 99, value = 'null'",
        "INSERT INTO replicas VALUES ('customer/nobody', 1, 'null')",
    ] {
        env.run_sql("payment", statement).await?;
    }
    for service in ["payment", "notification", "inventory"] {
        run_command(&mut env.build_command(&["replay", service]))?;
    }

    assert!(take_snapshot(env).await? == before);
    assert_eq!(env.read_ledger(&id).await?.len(), 1);
    env.place_confirmed_order("sample-ok", "emma").await?;
    Ok(())
}

pub async fn replay_restores_the_consoles_view(env: &TestEnvironment) -> Result<()> {
    let id = env.place_confirmed_order("sample-ok", "emma").await?;
    let has_shipment = async || {
        let page = env.get_console_page(&format!("/orders/{id}")).await?;
        anyhow::Ok(page.contains("order-shipped"))
    };
    wait_until(async || ensure_that(has_shipment().await?, "the page lacks order-shipped")).await?;

    let corrupt_view = "UPDATE state SET state = replace(state, 'order-shipped', 'corrupted')";
    env.run_sql("console", corrupt_view).await?;
    assert!(!has_shipment().await?);
    run_command(&mut env.build_command(&["replay", "console"]))?;
    assert!(has_shipment().await?);
    Ok(())
}

pub async fn the_console_guards_its_pages_and_orders_once_for_one_form(
    env: &TestEnvironment,
) -> Result<()> {
    for path in ["/", "/shop", "/orders", "/parked", "/insights", "/events"] {
        let response = env
            .client
            .request(Method::GET, "console", path)
            .send()
            .await?;
        assert_eq!(response.status(), 200, "{path}");
        let policy = response.headers()["content-security-policy"].to_str()?;
        assert!(policy.starts_with("default-src 'none'"), "{path}");
    }
    let customer = env.create_customer("tok_ok").await?;
    let build_form = || {
        env.client
            .request(Method::POST, "console", "/shop")
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!(
                "key=one&customer={customer}&cursor=&%2Femma=+1+&%2Fmoby-dick="
            ))
    };
    let cross_site = build_form()
        .header("origin", "https://example.com")
        .send()
        .await?;
    assert_eq!(cross_site.status(), 403);
    for _ in 0..2 {
        let page = build_form().send().await?.text().await?;
        assert!(page.contains("Follow this order of 8.99 EUR"), "{page}");
    }
    let orders = env
        .get_console_page(&format!("/orders?q={customer}"))
        .await?;
    assert_eq!(orders.matches("8.99 EUR").count(), 1);
    Ok(())
}
