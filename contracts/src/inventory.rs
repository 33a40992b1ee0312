//! What inventory announces.

use crate::{Entity, Money, OrderId, Sku, event};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Every line of the order is set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryReserved {
    pub order_id: OrderId,
}
event!(
    InventoryReserved,
    "inventory-reserved",
    History,
    key = order_id
);

/// A line of the order can't be met, so nothing is set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryRejected {
    pub order_id: OrderId,
    /// The first product that fell short.
    pub sku: Sku,
}
event!(
    InventoryRejected,
    "inventory-rejected",
    History,
    key = order_id
);

/// A cancelled order's books are back on the shelf.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryReleased {
    pub order_id: OrderId,
}
event!(
    InventoryReleased,
    "inventory-released",
    History,
    key = order_id
);

/// A product was restocked, ran low or ran out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryUpdated {
    pub sku: Sku,
    pub change: StockChange,
    pub available: u64,
    /// All copies ever taken in. A total, so that a repeat of this event adds nothing.
    pub restocked: u64,
    /// Increases with every change of the product's stock. Events about one product can be
    /// published out of order, so a reader keeps the one with the highest version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}
event!(InventoryUpdated, "inventory-updated", History, key = sku);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StockChange {
    Restocked,
    RanLow,
    RanOut,
}

/// A product was listed, or its title or price changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProductListed {
    pub sku: Sku,
    pub version: u64,
    pub title: String,
    pub price: Money,
}
event!(ProductListed, "product-listed", Compacted, key = sku);

impl Entity for ProductListed {
    const NOUN: &'static str = "product";

    fn version(&self) -> u64 {
        self.version
    }
}
