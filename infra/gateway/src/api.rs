//! Charges and refunds. A repeated `Idempotency-Key` gets the first request's response.

use crate::ledger::{Entry, Kind, Ledger};
use axum::{
    Extension,
    body::Body,
    response::{IntoResponse, Response},
};
use chassis::http::{
    ApiRouter, Command, DropConnection, Json, Problem, Request, State, StatusCode,
    routing::{get_with, post_with},
};
use contracts::Money;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};
use uuid::Uuid;

/// Any other payment method is declined.
const APPROVED_TOKENS: [&str; 5] = [
    "tok_ok",
    "tok_slow",
    "tok_flaky",
    "tok_lost_reply",
    "tok_refund_fails",
];
const SLOW_CHARGE_DURATION: Duration = Duration::from_secs(3);
const FLAKY_FAILURE_COUNT: u8 = 2;

struct Gateway {
    ledger: Ledger,
    delay: Duration,
}

#[derive(Deserialize, JsonSchema)]
struct ChargeRequest {
    order_id: String,
    amount: Money,
    payment_method: String,
}

#[derive(Deserialize, JsonSchema)]
struct RefundRequest {
    charge_id: String,
}

#[derive(Serialize, JsonSchema)]
struct TransferResponse {
    id: String,
}

pub fn build_routes(ledger: Ledger, delay: Duration) -> ApiRouter {
    let gateway = Gateway { ledger, delay };
    let charges = post_with(create_charge, |operation| {
        operation
            .summary("Charge a card, or respond with 402")
            .response::<201, Json<TransferResponse>>()
    });
    let refunds = post_with(create_refund, |operation| {
        operation
            .summary("Refund a charge in full, or respond with 402")
            .response::<201, Json<TransferResponse>>()
    });
    let ledger = get_with(list_transfers, |operation| {
        operation.summary("Every charge and refund, one JSON object a line")
    });
    ApiRouter::new()
        .api_route("/charges", charges)
        .api_route("/refunds", refunds)
        .api_route("/ledger", ledger)
        .with_state(Arc::new(gateway))
}

async fn create_charge(
    State(gateway): State<Arc<Gateway>>,
    Command(charge, request): Command<ChargeRequest>,
) -> Result<Response, Problem> {
    let (id, fingerprint) = identify_request(request);
    let token = APPROVED_TOKENS
        .into_iter()
        .find(|token| *token == charge.payment_method);
    let entry = Entry {
        kind: if token.is_some() {
            Kind::Charge
        } else {
            Kind::Declined
        },
        order_id: charge.order_id,
        amount: charge.amount.amount,
        currency: charge.amount.currency,
        id,
        fingerprint,
        payment_method: charge.payment_method,
        charge_id: None,
    };
    let is_new = || !gateway.ledger.contains(&entry.id);
    match token {
        Some("tok_slow") if is_new() => {
            // A separate task, because a provider continues after its client times out.
            let task = tokio::spawn(async move {
                tokio::time::sleep(SLOW_CHARGE_DURATION).await;
                gateway.record_entry(entry).await
            });
            task.await.map_err(|_| Problem::unavailable("stopping"))?
        }
        Some("tok_flaky")
            if is_new()
                && let Some(id) = gateway.find_next_failure_id(&entry.id) =>
        {
            let failure = Entry {
                kind: Kind::Declined,
                id,
                ..entry
            };
            gateway.ledger.append_once(failure).await?;
            Err(Problem::unavailable("try again"))
        }
        Some("tok_lost_reply") if is_new() => {
            gateway.record_entry(entry).await?;
            Ok(Extension(DropConnection).into_response())
        }
        _ => gateway.record_entry(entry).await,
    }
}

async fn create_refund(
    State(gateway): State<Arc<Gateway>>,
    Command(refund, request): Command<RefundRequest>,
) -> Result<Response, Problem> {
    let (id, fingerprint) = identify_request(request);
    let charge = gateway.ledger.get(&refund.charge_id).await?;
    let Some(charge) = charge.filter(|entry| entry.kind == Kind::Charge) else {
        return Err(Problem::invalid("charge_id", "there is no such charge"));
    };
    // There is no await between this check and the append, so two refunds cannot both pass it.
    let is_refunded = gateway.ledger.has_refund_entry(&charge.id, Kind::Refund);
    let is_first_attempt = !gateway.ledger.has_refund_entry(&charge.id, Kind::Declined);
    let is_declined =
        is_refunded || (charge.payment_method == "tok_refund_fails" && is_first_attempt);
    let entry = Entry {
        kind: if is_declined {
            Kind::Declined
        } else {
            Kind::Refund
        },
        id,
        fingerprint,
        charge_id: Some(refund.charge_id),
        ..charge
    };
    gateway.record_entry(entry).await
}

async fn list_transfers(State(gateway): State<Arc<Gateway>>) -> Result<Response, Problem> {
    let body = Body::from_stream(gateway.ledger.stream_transfers().await?);
    Ok(([("content-type", "application/x-ndjson")], body).into_response())
}

/// Returns the entry's id and the request's hash. A request with no `Idempotency-Key` is always new.
fn identify_request(request: Request) -> (String, String) {
    match request.idempotency {
        Some(key) => (key.id, key.request_hash),
        None => (Uuid::now_v7().to_string(), String::new()),
    }
}

impl Gateway {
    async fn record_entry(&self, entry: Entry) -> Result<Response, Problem> {
        let fingerprint = entry.fingerprint.clone();
        let first = self.ledger.append_once(entry).await?;
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        if first.fingerprint != fingerprint {
            return Err(Problem::invalid(
                "Idempotency-Key",
                "this key was already used with another body",
            ));
        }
        match first.kind {
            Kind::Declined => Err(Problem::new(StatusCode::PAYMENT_REQUIRED, "declined")),
            Kind::Charge | Kind::Refund => {
                Ok((StatusCode::CREATED, Json(TransferResponse { id: first.id })).into_response())
            }
        }
    }

    /// Returns the id under which to record the next failure of the `tok_flaky` charge `id`, if it has one left.
    /// Failures are in the ledger, so that a restart does not repeat them.
    fn find_next_failure_id(&self, id: &str) -> Option<String> {
        let derive_id =
            |number| chassis::hash(format!("{id}.failure-{number}").as_bytes()).to_string();
        let mut failure_ids = (1..=FLAKY_FAILURE_COUNT).map(derive_id);
        failure_ids.find(|failure_id| !self.ledger.contains(failure_id))
    }
}
