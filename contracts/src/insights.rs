//! What insights announces. It writes in transactions, so read these with `isolation.level=read_committed`.

use crate::{CustomerId, EmailKind, OrderId, event};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A minute has closed in which emails of this kind were sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EmailVolumeMeasured {
    pub kind: EmailKind,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub window_start: Timestamp,
    pub count: u64,
}
event!(
    EmailVolumeMeasured,
    "email-volume-measured",
    History,
    key = kind
);

/// Three of one customer's payments were denied within a minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuspiciousActivityDetected {
    pub customer_id: CustomerId,
    pub order_ids: Vec<OrderId>,
    /// The time of the third denial.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub detected_at: Timestamp,
}
event!(
    SuspiciousActivityDetected,
    "suspicious-activity-detected",
    History,
    key = customer_id
);
