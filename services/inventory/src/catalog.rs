//! The commands that list and restock a product. Each responds with the product as it committed it.

use crate::product::Product;
use chassis::{Decision, Facts, Halt, NoCall, Rules};
use contracts::{Money, ProductListed, Quantity, Sku, StockChange};
use serde::{Deserialize, Serialize};

/// The largest count that any JSON reader holds exactly.
const MAX_COPIES: u64 = (1 << 53) - 1;

/// Has no state of its own: it changes the shared [`Product`] rows. Its key is the SKU.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog;

#[derive(Clone, Debug)]
pub enum CatalogCommand {
    List {
        sku: Sku,
        title: String,
        price: Money,
    },
    Restock {
        sku: Sku,
        quantity: Quantity,
    },
}

/// The result of a [`CatalogCommand`].
#[derive(Debug, Serialize, Deserialize)]
pub struct CatalogResult {
    pub is_created: bool,
    pub product: Product,
}

impl Rules for Catalog {
    type Input = CatalogCommand;
    type Call = NoCall;

    const NAMESPACE: &'static str = "catalog";

    fn react(&self, command: &CatalogCommand, facts: &Facts) -> Result<Decision<Self>, Halt> {
        match command {
            CatalogCommand::List { sku, title, price } => list_product(sku, title, *price, facts),
            CatalogCommand::Restock { sku, quantity } => restock_product(sku, *quantity, facts),
        }
    }
}

fn list_product(
    sku: &Sku,
    title: &str,
    price: Money,
    facts: &Facts,
) -> Result<Decision<Catalog>, Halt> {
    let stored = facts.shared::<Product>(sku)?;
    let is_created = stored.is_none();
    let product = match stored {
        Some(product) if product.title == title && product.price == price => {
            return Ok(Decision::stay().respond(CatalogResult {
                is_created,
                product,
            }));
        }
        Some(product) => Product {
            title: title.into(),
            price,
            version: product.version + 1,
            ..product
        },
        None => Product {
            sku: sku.clone(),
            title: title.into(),
            price,
            version: 1,
            available: 0,
            restocked: 0,
            stock_version: 0,
        },
    };
    let listed = ProductListed {
        sku: sku.clone(),
        version: product.version,
        title: title.into(),
        price,
    };
    Ok(Decision::stay()
        .share(sku, product.clone())
        .announce(listed)
        .respond(CatalogResult {
            is_created,
            product,
        }))
}

fn restock_product(
    sku: &Sku,
    quantity: Quantity,
    facts: &Facts,
) -> Result<Decision<Catalog>, Halt> {
    let mut product = Product::load(sku, facts)?;
    product.set_available(product.available + quantity.0);
    product.restocked += quantity.0;
    if product.restocked > MAX_COPIES {
        let cause = format!("a product may have at most {MAX_COPIES} copies");
        return Err(Halt::invalid("quantity", cause));
    }
    Ok(Decision::stay()
        .share(sku, product.clone())
        .announce(product.build_update(StockChange::Restocked))
        .respond(CatalogResult {
            is_created: false,
            product,
        }))
}
