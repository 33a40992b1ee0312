//! What notification announces.

use crate::{OrderId, event};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The mail server accepted an email about an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EmailSent {
    pub order_id: OrderId,
    pub kind: EmailKind,
}
event!(EmailSent, "email-sent", History, key = order_id);

/// The customer's address was refused for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EmailBounced {
    pub order_id: OrderId,
    pub kind: EmailKind,
}
event!(EmailBounced, "email-bounced", History, key = order_id);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EmailKind {
    Confirmed,
    Cancelled,
    Refunded,
    Shipped,
}

impl EmailKind {
    pub const ALL: [Self; 4] = [
        Self::Confirmed,
        Self::Cancelled,
        Self::Refunded,
        Self::Shipped,
    ];

    /// The name that the kind has in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
