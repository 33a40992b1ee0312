//! Makes payment's calls to the card gateway.

mod client;
mod response;

use crate::{
    charge::ChargeId,
    payment::{Call, Input, Payment},
};
use chassis::{CallContext, CallError, CallExecutor, CallOutcome, CallPolicy};
use client::{GatewayClient, GatewayConfig};

pub struct Gateway {
    client: GatewayClient,
}

impl CallExecutor for Gateway {
    type Rules = Payment;
    type Config = GatewayConfig;

    const POLICY: CallPolicy = CallPolicy {
        max_in_flight: 10_000,
        ..CallPolicy::DEFAULT
    };

    fn new(config: GatewayConfig) -> anyhow::Result<Self> {
        let client = GatewayClient::new(config, Self::POLICY.timeout)?;
        Ok(Self { client })
    }

    async fn call(&self, call: Call, context: CallContext<'_>) -> Result<Input, CallError> {
        let response = self.client.post(&call, context).await?;
        response::classify_response(&call, &response)
    }

    fn convert_outcome(call_name: &str, outcome: &CallOutcome) -> Result<Option<Input>, String> {
        match (call_name, outcome.took_effect, &outcome.reference) {
            (Call::CHARGE, true, Some(id)) => Ok(Some(Input::Approved(ChargeId(id.clone())))),
            (Call::CHARGE, true, None) => {
                Err("reference must be the gateway's id of the charge, which a refund needs".into())
            }
            (Call::REFUND, true, _) => Ok(Some(Input::RefundApproved)),
            _ => Ok(None),
        }
    }
}
