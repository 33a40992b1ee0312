//! `/products`.

use crate::{
    catalog::{Catalog, CatalogCommand, CatalogResult},
    product::Product,
};
use chassis::{
    Handle,
    http::{
        ApiRouter, Command, Json, Path, Problem, Query, State, StatusCode,
        routing::{get_with, post_with},
        validate_text,
    },
    store::{ListQuery, Page},
};
use contracts::{Money, Quantity, Sku};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_TITLE_CHARS: usize = 500;

type Inventory = State<Handle<Catalog>>;

pub fn build_routes(inventory: Handle<Catalog>) -> ApiRouter {
    let list = get_with(list_products, |operation| {
        operation.summary("List products by SKU")
    });
    let product = get_with(get_product, |operation| operation.summary("Get a product")).put_with(
        save_product,
        |operation| {
            operation
                .summary("Create a product, or change its title and price")
                .response::<200, Json<Product>>()
                .response::<201, Json<Product>>()
        },
    );
    let restock = post_with(restock_product, |operation| operation.summary("Add stock"));
    ApiRouter::new()
        .api_route("/products", list)
        .api_route("/products/{sku}", product)
        .api_route("/products/{sku}/restocks", restock)
        .with_state(inventory)
}

#[derive(Deserialize, JsonSchema)]
struct ProductPath {
    sku: Sku,
}

#[derive(Deserialize, JsonSchema)]
struct ProductsQuery {
    /// Part of the title or the SKU, in any letter case.
    q: Option<String>,
    cursor: Option<Sku>,
}

async fn list_products(
    inventory: Inventory,
    Query(query): Query<ProductsQuery>,
) -> Result<Json<Page<Product>>, Problem> {
    let search = query.q.unwrap_or_default().trim().to_lowercase();
    let is_match = |product: &Product| {
        let texts = [product.title.as_str(), product.sku.as_ref()];
        texts
            .iter()
            .any(|text| text.to_lowercase().contains(&search))
    };
    let list_query = ListQuery {
        after: query.cursor.as_ref().map(Sku::as_ref),
        ..ListQuery::default()
    };
    let page = inventory
        .store()
        .search_shared(list_query, is_match)
        .await?;
    Ok(Json(page.filter_map(|(_, product)| Some(product))))
}

async fn get_product(
    inventory: Inventory,
    Path(ProductPath { sku }): Path<ProductPath>,
) -> Result<Json<Product>, Problem> {
    load_product(&inventory, &sku).await
}

#[derive(Deserialize, JsonSchema)]
struct SaveProductRequest {
    title: String,
    price: Money,
}

async fn save_product(
    inventory: Inventory,
    Path(ProductPath { sku }): Path<ProductPath>,
    Command(body, request): Command<SaveProductRequest>,
) -> Result<(StatusCode, Json<Product>), Problem> {
    if !sku.is_addressable() {
        return Err(Problem::invalid("sku", "must not be '.' or '..'"));
    }
    let input = CatalogCommand::List {
        sku: sku.clone(),
        title: validate_text("title", &body.title, MAX_TITLE_CHARS)?,
        price: body.price,
    };
    let applied = inventory.submit(sku.as_ref(), input, &request).await?;
    let result: CatalogResult = applied.parse_result()?;
    let status = if result.is_created {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    Ok((status, Json(result.product)))
}

#[derive(Deserialize, JsonSchema)]
struct RestockRequest {
    quantity: Quantity,
}

async fn restock_product(
    inventory: Inventory,
    Path(ProductPath { sku }): Path<ProductPath>,
    Command(RestockRequest { quantity }, request): Command<RestockRequest>,
) -> Result<Json<Product>, Problem> {
    let input = CatalogCommand::Restock {
        sku: sku.clone(),
        quantity,
    };
    let applied = inventory.submit(sku.as_ref(), input, &request).await?;
    match applied.parse_result::<Option<CatalogResult>>()? {
        Some(result) => Ok(Json(result.product)),
        // Release 0.1 stored no result with an idempotency key.
        None => load_product(&inventory, &sku).await,
    }
}

async fn load_product(inventory: &Inventory, sku: &Sku) -> Result<Json<Product>, Problem> {
    let product = inventory.store().get_shared(sku.as_ref()).await?;
    product
        .map(Json)
        .ok_or_else(|| Problem::not_found(format!("there is no product {sku}")))
}
