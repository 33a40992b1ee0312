//! `/shop`: order books, restock them, and edit a customer.
//!
//! The customer, the search and the basket are all in the URL, so paging, Back and a reload keep them consistent.

use crate::{
    client::{ApiClient, ApiError, ApiResult},
    paging::CursorStack,
    resources::{Customer, Order, Page, Product},
    response::{generate_form_key, redirect_to, render_page, render_success},
    state::Console,
};
use askama::Template;
use axum::{Form, extract::Query, http::StatusCode, response::Response};
use contracts::{
    MAX_LINES,
    samples::{BOOKS, CUSTOMERS},
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const RESTOCK_QUANTITY: u64 = 10;

#[derive(Template)]
#[template(path = "shop.html")]
struct ShopPage {
    form: ShopForm,
    books: ApiResult<Page<Product>>,
    basket: Vec<BasketLine>,
    customer: ApiResult<Customer>,
    placed_order: Option<ApiResult<Order>>,
}

impl ShopPage {
    fn is_customer_unknown(&self) -> bool {
        self.customer
            .as_ref()
            .is_err_and(|error| error.status.is_client_error())
    }
}

struct BasketLine {
    sku: String,
    title: String,
    quantity: String,
    /// Whether the table has an input for this book. If not, a hidden input keeps it in the form.
    is_on_page: bool,
}

/// The page's query string, and the body of an order.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ShopForm {
    key: String,
    customer: String,
    q: String,
    cursor: CursorStack,
    /// The order that was just placed.
    id: String,
    /// Each book's quantity, under the name `/<sku>`.
    #[serde(flatten)]
    quantities: BTreeMap<String, String>,
}

impl ShopForm {
    /// The SKU and quantity of each book in the basket.
    fn list_lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.quantities
            .iter()
            .filter_map(|(name, quantity)| Some((name.strip_prefix('/')?, quantity.trim())))
            .filter(|(_, quantity)| !quantity.trim_start_matches('0').is_empty())
    }

    fn has_sample_customer(&self) -> bool {
        CUSTOMERS.iter().any(|(id, _)| *id == self.customer)
    }

    fn get_quantity(&self, sku: &str) -> &str {
        let line = self.list_lines().find(|(line_sku, _)| *line_sku == sku);
        line.map_or("", |(_, quantity)| quantity)
    }
}

pub async fn show_shop(console: Console, Query(mut form): Query<ShopForm>) -> Response {
    if form.customer.is_empty() {
        form.customer = CUSTOMERS[0].0.into();
    }
    let client = &console.client;
    let (books, customer, placed_order) = tokio::join!(
        fetch_books(client, &form),
        client
            .get("customer", &["customers", &form.customer])
            .fetch_json(),
        Order::fetch_optional(client, &form.id),
    );
    let listed_books = books.as_ref().map_or(&[][..], |page| &page.items);
    let basket = build_basket(client, &form, listed_books).await;
    render_page(ShopPage {
        form,
        books,
        basket,
        customer,
        placed_order,
    })
}

/// Without a search, the sample books are at the top of the first page.
async fn fetch_books(client: &ApiClient, form: &ShopForm) -> ApiResult<Page<Product>> {
    let search = form.q.trim();
    let cursor = form.cursor.get_current();
    let request = client
        .get("inventory", &["products"])
        .query(&[("q", search), ("cursor", cursor)]);
    let mut page: Page<Product> = request.fetch_json().await?;
    if search.is_empty() {
        let sample_skus = BOOKS.map(|book| book.sku);
        page.items
            .retain(|book| !sample_skus.contains(&book.sku.as_ref()));
        if cursor.is_empty() {
            let samples = join_all(sample_skus.map(|sku| fetch_book(client, sku))).await;
            page.items.splice(..0, samples.into_iter().flatten());
        }
    }
    Ok(page)
}

async fn fetch_book(client: &ApiClient, sku: &str) -> ApiResult<Product> {
    client
        .get("inventory", &["products", sku])
        .fetch_json()
        .await
}

async fn build_basket(
    client: &ApiClient,
    form: &ShopForm,
    listed_books: &[Product],
) -> Vec<BasketLine> {
    let build_line = async |(sku, quantity): (&str, &str)| {
        let listed_book = listed_books.iter().find(|book| book.sku.as_ref() == sku);
        let title = match listed_book {
            Some(book) => book.title.clone(),
            None => fetch_book(client, sku)
                .await
                .map_or(sku.into(), |book| book.title),
        };
        BasketLine {
            sku: sku.into(),
            title,
            quantity: quantity.into(),
            is_on_page: listed_book.is_some(),
        }
    };
    // One line more than an order may have is enough for order-placement to reject it.
    let lines: Vec<_> = form
        .list_lines()
        .take(MAX_LINES + 1)
        .map(build_line)
        .collect();
    join_all(lines).await
}

pub async fn place_order(console: Console, Form(form): Form<ShopForm>) -> ApiResult<Response> {
    // A quantity that is not a number is passed on as text, so that order-placement reports the error.
    let to_json = |(sku, quantity): (&str, &str)| match quantity.parse::<u64>() {
        Ok(quantity) => json!({ "sku": sku, "quantity": quantity }),
        Err(_) => json!({ "sku": sku, "quantity": quantity }),
    };
    let lines: Vec<Value> = form.list_lines().map(to_json).collect();
    if lines.is_empty() {
        let message = "The basket is empty. Enter a quantity for a book.";
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, message));
    }
    let body = json!({ "customer_id": form.customer, "lines": lines });
    let request = console
        .client
        .post("order-placement", &["orders"], &form.key, &body);
    let order: Order = request.fetch_json().await?;
    let parameters = [
        ("customer", form.customer.as_str()),
        ("q", &form.q),
        ("cursor", form.cursor.as_str()),
        ("id", &order.id.to_string()),
    ];
    Ok(redirect_to("/shop", &parameters))
}

#[derive(Deserialize)]
pub struct RestockForm {
    key: String,
    restock: String,
}

pub async fn restock_book(console: Console, Form(form): Form<RestockForm>) -> ApiResult<Response> {
    let path = ["products", &form.restock, "restocks"];
    let body = json!({ "quantity": RESTOCK_QUANTITY });
    console
        .client
        .post("inventory", &path, &form.key, &body)
        .fetch_text()
        .await?;
    Ok(render_success(&format!("Added {RESTOCK_QUANTITY}")))
}

#[derive(Deserialize)]
pub struct CustomerForm {
    customer: String,
    version: u64,
    name: String,
    email: String,
    address: String,
    payment_method: String,
}

pub async fn save_customer(
    console: Console,
    Form(form): Form<CustomerForm>,
) -> ApiResult<Response> {
    let body = json!({
        "name": form.name,
        "email": form.email,
        "address": form.address,
        "payment_method": form.payment_method,
    });
    let request = console
        .client
        .put("customer", &["customers", &form.customer], &body);
    match request
        .if_match(form.version)
        .fetch_json::<Customer>()
        .await
    {
        Ok(saved) => Ok(render_success(&format!(
            "Saved. The next email goes to {}.",
            saved.details.email
        ))),
        Err(error) if error.is_stale() => {
            let message = "Conflict: this customer was changed while you were editing. Your edits were not saved.";
            Err(ApiError::new(error.status, message))
        }
        Err(error) => Err(error),
    }
}
