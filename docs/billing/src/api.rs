//! Two commands and one query.

use crate::{
    account::Account,
    subscription::{Input, Subscription, Terms},
};
use chassis::{
    Handle,
    http::{ApiRouter, Command, Json, NoBody, Path, Problem, State, StatusCode, routing},
};
use std::collections::BTreeMap;

type Billing = State<Handle<Subscription>>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct IdPath {
    id: String,
}

pub fn build_routes(handle: Handle<Subscription>) -> ApiRouter {
    ApiRouter::new()
        .api_route(
            "/subscriptions/{id}",
            routing::post(start_subscription).delete(cancel_subscription),
        )
        .api_route("/accounts/{id}/totals", routing::get(get_totals))
        .with_state(handle)
}

async fn start_subscription(
    billing: Billing,
    Path(path): Path<IdPath>,
    Command(terms, request): Command<Terms>,
) -> Result<StatusCode, Problem> {
    // The id becomes part of the provider's Idempotency-Key header.
    if path.id.len() > 64 || !path.id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Problem::invalid(
            "id",
            "must be at most 64 visible ASCII characters",
        ));
    }
    billing
        .submit(&path.id, Input::Start(terms), &request)
        .await?;
    Ok(StatusCode::ACCEPTED)
}

async fn cancel_subscription(
    billing: Billing,
    Path(path): Path<IdPath>,
    Command(_, request): Command<NoBody>,
) -> Result<StatusCode, Problem> {
    billing.submit(&path.id, Input::Cancel, &request).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn get_totals(
    billing: Billing,
    Path(path): Path<IdPath>,
) -> Result<Json<BTreeMap<String, u64>>, Problem> {
    let account: Account = billing.store().get_state(&path.id).await?;
    Ok(Json(account.cents_by_month))
}
