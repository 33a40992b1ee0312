//! A product's row is shared by every order for it, so the chassis locks it.

use chassis::{Facts, Halt, SharedRow};
use contracts::{InventoryUpdated, Money, Sku, StockChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Product {
    pub sku: Sku,
    pub title: String,
    pub price: Money,
    /// Increases when the title or the price changes.
    pub version: u64,
    pub available: u64,
    /// All copies ever taken in.
    pub restocked: u64,
    /// Increases when `available` changes.
    #[serde(default)]
    pub stock_version: u64,
}

impl SharedRow for Product {
    const NAMESPACE: &'static str = "";
}

impl Product {
    /// Reads and locks the product `sku`, which must exist.
    pub fn load(sku: &Sku, facts: &Facts) -> Result<Self, Halt> {
        let product = facts.shared(sku)?;
        product.ok_or_else(|| Halt::NotFound(format!("there is no product {sku}")))
    }

    pub fn set_available(&mut self, available: u64) {
        self.available = available;
        self.stock_version += 1;
    }

    pub fn build_update(&self, change: StockChange) -> InventoryUpdated {
        InventoryUpdated {
            sku: self.sku.clone(),
            change,
            available: self.available,
            restocked: self.restocked,
            version: Some(self.stock_version),
        }
    }
}
