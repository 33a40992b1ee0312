//! Tests one service with no other running: events in, events out. Copy this for a service of your own.

use contracts::{OrderCreated, PaymentApplied, samples};
use serde_json::json;
use std::process::ExitCode;
use tests::{TestEnvironment, tests};

const PORT_OFFSET: u16 = 12_000;

fn main() -> ExitCode {
    tests::run(
        PORT_OFFSET,
        &["payment"],
        tests![an_order_delivered_twice_is_charged_once],
    )
}

async fn an_order_delivered_twice_is_charged_once(env: &TestEnvironment) -> anyhow::Result<()> {
    let order = OrderCreated {
        expires_at: jiff::Timestamp::MAX,
        ..samples::created()
    };
    let id = order.order_id.to_string();

    env.publish_event("customer-updated", "sample", &json!(samples::customer(1)))?;
    env.publish_event("order-created", &id, &json!(order))?;
    env.publish_event("order-created", &id, &json!(order))?;
    env.wait_for_quiescence().await?;

    assert_eq!(env.read_ledger(&id).await?, ["charge 3998"]);
    let events = env.read_events("payment-applied", &id)?;
    assert_eq!(events.len(), 1);
    let expected = PaymentApplied {
        order_id: order.order_id,
        amount: order.total,
    };
    assert_eq!(chassis::json::parse(&events[0].value), Ok(expected));
    Ok(())
}
