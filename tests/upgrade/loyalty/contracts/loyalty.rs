use crate::{OrderId, event};

/// An order earned its customer points.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct PointsAwarded {
    pub order_id: OrderId,
    pub points: u64,
}
event!(PointsAwarded, "points-awarded", History, key = order_id);
