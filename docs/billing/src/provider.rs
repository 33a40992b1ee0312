//! The client of a payment provider with the API of the shop's mock gateway.

use crate::subscription::{Charge, Input, Subscription};
use anyhow::{Context, anyhow};
use chassis::{CallContext, CallError, CallExecutor, CallOutcome, CallPolicy};

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct ProviderConfig {
    provider_url: String,
}

pub struct Provider {
    client: reqwest::Client,
    charges_url: reqwest::Url,
}

impl CallExecutor for Provider {
    type Rules = Subscription;
    type Config = ProviderConfig;

    const POLICY: CallPolicy = CallPolicy::DEFAULT;

    fn new(config: ProviderConfig) -> anyhow::Result<Self> {
        let charges_url = format!("{}/charges", config.provider_url.trim_end_matches('/'));
        Ok(Self {
            client: chassis::tls::build_http_client().build()?,
            charges_url: charges_url.parse().context("PROVIDER_URL is not valid")?,
        })
    }

    async fn call(&self, charge: Charge, context: CallContext<'_>) -> Result<Input, CallError> {
        let body = serde_json::json!({
            "order_id": context.idempotency_key,
            "amount": { "amount": charge.terms.cents, "currency": "EUR" },
            "payment_method": charge.terms.payment_method,
        });
        let request = self.client.post(self.charges_url.clone()).json(&body);
        let request = request.header("idempotency-key", context.idempotency_key);
        let response = request
            .send()
            .await
            .context("the provider did not respond")?;
        match response.status().as_u16() {
            200 | 201 => Ok(Input::Approved),
            402 => Ok(Input::Declined),
            status @ (400 | 422) => Err(CallError::Permanent(format!(
                "the provider responded with {status}"
            ))),
            status => Err(anyhow!("the provider responded with {status}").into()),
        }
    }

    fn convert_outcome(_: &str, outcome: &CallOutcome) -> Result<Option<Input>, String> {
        Ok(outcome.took_effect.then_some(Input::Approved))
    }
}
