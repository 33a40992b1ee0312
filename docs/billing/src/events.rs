//! What billing publishes. A larger system keeps these in a crate that depends only on `chassis-core`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One period of a subscription is paid.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InvoicePaid {
    pub subscription_id: String,
    pub account_id: String,
    pub period: u32,
    pub cents: u32,
}
chassis::event!(InvoicePaid, "invoice-paid", History, key = subscription_id);

/// A subscription will soon be charged for `period`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RenewalAnnounced {
    pub subscription_id: String,
    pub period: u32,
}
chassis::event!(
    RenewalAnnounced,
    "renewal-announced",
    History,
    key = subscription_id
);
