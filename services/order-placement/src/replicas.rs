//! What order placement keeps of other services' entities.

use chassis::Replica;
use contracts::{CustomerUpdated, Money, ProductListed};
use serde::{Deserialize, Serialize};

/// Whether a customer may order. It has no personal data.
#[derive(Serialize, Deserialize)]
pub struct Buyer {
    pub erased: bool,
}

impl Replica for Buyer {
    type Of = CustomerUpdated;

    fn keep(customer: CustomerUpdated) -> Self {
        Self {
            erased: customer.details.is_none(),
        }
    }
}

/// A product's unit price.
#[derive(Serialize, Deserialize)]
pub struct Price(pub Money);

impl Replica for Price {
    type Of = ProductListed;

    fn keep(product: ProductListed) -> Self {
        Self(product.price)
    }
}
