//! The mock gateway's ledger is evidence for the audit, so it must be correct too.

use anyhow::Result;
use futures_util::future::try_join_all;
use quadrille::{client::send_request, runtime::Action, topology::GATEWAY};
use reqwest::Method;
use serde_json::{Value, json};
use tests::TestEnvironment;

async fn post_with_key(
    env: &TestEnvironment,
    path: &str,
    key: String,
    body: Value,
) -> Result<(u16, Value)> {
    let request = env.client.request(Method::POST, GATEWAY, path);
    send_request(request.header("idempotency-key", key).json(&body)).await
}

pub async fn concurrent_duplicates_move_money_once_and_survive_a_crash(
    env: &TestEnvironment,
) -> Result<()> {
    let order_id = env.generate_id("direct");
    let charge = |amount: u64| {
        let body = json!({
            "order_id": order_id,
            "amount": { "amount": amount, "currency": "EUR" },
            "payment_method": "tok_lost_reply",
        });
        post_with_key(env, "/charges", order_id.clone(), body)
    };
    assert!(charge(5).await.is_err(), "the first response must be lost");
    let responses = try_join_all((0..10).map(|_| charge(5))).await?;
    let (status, body) = &responses[0];
    assert_eq!(*status, 201);
    assert!(responses.iter().all(|response| *response == responses[0]));

    let refund = |index| {
        let key = format!("{order_id}.{index}");
        post_with_key(env, "/refunds", key, json!({ "charge_id": body["id"] }))
    };
    let refunds = try_join_all((0..10).map(refund)).await?;
    assert_eq!(
        refunds.iter().filter(|(status, _)| *status == 201).count(),
        1
    );

    env.apply_action(Action::Kill, GATEWAY)?;
    env.start_component(GATEWAY).await?;
    assert_eq!(charge(5).await?, responses[0]);
    assert_eq!(charge(6).await?.0, 422);
    assert_eq!(env.read_ledger(&order_id).await?, ["charge 5", "refund 5"]);
    Ok(())
}
