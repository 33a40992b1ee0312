//! The sample books and customers. Seeding adds only what is missing, so a second `up` overwrites no edit.

use crate::client::{Client, send_checked, send_request};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

/// An address that shipping cannot deliver to.
pub const NOWHERE: &str = "1 Sample Street, Nowhere";

pub async fn seed_books(client: &Client) -> anyhow::Result<()> {
    for sample in contracts::samples::BOOKS {
        let path = format!("/products/{}", sample.sku);
        let request = client.request(Method::GET, "inventory", &path);
        let (status, mut book) = send_request(request).await?;
        if status == StatusCode::NOT_FOUND {
            book = client
                .put(
                    "inventory",
                    &path,
                    build_book(sample.title, sample.price.amount),
                )
                .await?;
        }
        if sample.stock > 0 && book["restocked"] == 0 {
            let restock = client
                .request(Method::POST, "inventory", &format!("{path}/restocks"))
                .header("idempotency-key", "sample")
                .json(&json!({ "quantity": sample.stock }));
            send_checked(restock).await?;
        }
    }
    Ok(())
}

pub async fn seed_customers(client: &Client) -> anyhow::Result<()> {
    for (id, payment_method) in contracts::samples::CUSTOMERS {
        let mut details = build_customer(&format!("{id}@example.com"), payment_method);
        match id {
            "sample-bounce" => details["email"] = format!("{id}@example.invalid").into(),
            "sample-nowhere" => details["address"] = NOWHERE.into(),
            _ => {}
        }
        let path = format!("/customers/{id}");
        if client.get_status("customer", &path).await? == StatusCode::NOT_FOUND {
            client.put("customer", &path, details).await?;
        }
    }
    Ok(())
}

/// Builds the body of `PUT /customers/{id}`.
pub fn build_customer(email: &str, payment_method: &str) -> Value {
    json!({
        "name": "Sample Customer",
        "email": email,
        "address": "1 Sample Street",
        "payment_method": payment_method,
    })
}

/// Builds the body of `PUT /products/{sku}`. `price` is in euro cents.
pub fn build_book(title: &str, price: u64) -> Value {
    json!({ "title": title, "price": build_money(price) })
}

/// Builds the body of `POST /orders`, with one line.
pub fn build_order(customer: &str, sku: &str, quantity: u64) -> Value {
    json!({ "customer_id": customer, "lines": [{ "sku": sku, "quantity": quantity }] })
}

/// Builds an `order-created` event as a person would type it, and returns its order id and its JSON.
///
/// The total is that of two copies. `quantity` may be any JSON value, so that the event can be invalid.
pub fn build_raw_order(customer: &str, sku: &str, quantity: Value) -> (String, Value) {
    let id = uuid::Uuid::now_v7().to_string();
    let event = json!({
        "order_id": id,
        "customer_id": customer,
        "customer_version": 1,
        "lines": [{ "sku": sku, "quantity": quantity, "unit_price": build_money(1250) }],
        "total": build_money(2500),
        "expires_at": "2100-01-01T00:00:00+01:00",
    });
    (id, event)
}

fn build_money(cents: u64) -> Value {
    json!({ "amount": cents, "currency": "EUR" })
}
