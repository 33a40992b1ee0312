//! Creates customers, books and orders through the HTTP APIs.

use super::TestEnvironment;
use crate::wait::wait_until;
use anyhow::{Context, ensure};
use quadrille::{
    client::{send_checked, send_request},
    samples,
};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use uuid::Uuid;

impl TestEnvironment {
    /// Returns an id that no other test uses.
    pub fn generate_id(&self, prefix: &str) -> String {
        format!("{prefix}-{}", Uuid::now_v7().simple())
    }

    /// Creates a customer, and returns the id. The email address is the id at example.com.
    pub async fn create_customer(&self, payment_method: &str) -> anyhow::Result<String> {
        let id = self.generate_id("c");
        let details = samples::build_customer(&format!("{id}@example.com"), payment_method);
        self.save_customer(&id, details).await?;
        Ok(id)
    }

    pub async fn save_customer(&self, id: &str, details: Value) -> anyhow::Result<Value> {
        self.client
            .put("customer", &format!("/customers/{id}"), details)
            .await
    }

    /// Creates a book that costs 12.50 EUR, and returns its SKU.
    pub async fn create_book(&self, stock: u64) -> anyhow::Result<String> {
        let sku = self.generate_id("b");
        let path = format!("/products/{sku}");
        self.client
            .put("inventory", &path, samples::build_book("Sample Book", 1250))
            .await?;
        let restock = json!({ "quantity": stock });
        self.client
            .post("inventory", &format!("{path}/restocks"), restock)
            .await?;
        Ok(sku)
    }

    pub async fn get_available_stock(&self, sku: &str) -> anyhow::Result<Value> {
        let mut product = self
            .client
            .get("inventory", &format!("/products/{sku}"))
            .await?;
        Ok(product["available"].take())
    }

    pub async fn get_order(&self, id: &str) -> anyhow::Result<Value> {
        self.client
            .get("order-placement", &format!("/orders/{id}"))
            .await
    }

    pub fn build_order_request(&self, customer: &str, sku: &str, quantity: u64) -> RequestBuilder {
        let request = self
            .client
            .request(Method::POST, "order-placement", "/orders");
        request.json(&samples::build_order(customer, sku, quantity))
    }

    /// Places an order for one copy, and returns its id.
    pub async fn place_order(&self, customer: &str, sku: &str) -> anyhow::Result<String> {
        get_id(&send_checked(self.build_order_request(customer, sku, 1)).await?)
    }

    /// Places an order, and returns its id and its outcome: `confirmed`, or the reason for its cancellation.
    pub async fn place_order_and_wait(
        &self,
        customer: &str,
        sku: &str,
        quantity: u64,
    ) -> anyhow::Result<(String, String)> {
        let request = self.build_order_request(customer, sku, quantity);
        let (status, order) = send_request(request.header("prefer", "wait=30")).await?;
        ensure!(status == 201, "expected status 201, got {status}: {order}");
        Ok((get_id(&order)?, get_outcome(&order)))
    }

    /// Places an order for one copy, fails unless it is confirmed, and returns its id.
    pub async fn place_confirmed_order(&self, customer: &str, sku: &str) -> anyhow::Result<String> {
        let (id, outcome) = self.place_order_and_wait(customer, sku, 1).await?;
        ensure!(
            outcome == "confirmed",
            "order {id} was not confirmed: {outcome}"
        );
        Ok(id)
    }

    /// Waits until order `id` has settled, and returns `confirmed` or the reason for its cancellation.
    pub async fn wait_for_outcome(&self, id: &str) -> anyhow::Result<String> {
        wait_until(async || {
            let order = self.get_order(id).await?;
            ensure!(
                order["status"] != "pending",
                "the order is still pending: {order}"
            );
            Ok(get_outcome(&order))
        })
        .await
    }

    pub async fn wait_until_shipped(&self, id: &str) -> anyhow::Result<()> {
        wait_until(async || {
            let order = self.get_order(id).await?;
            ensure!(
                order["status"] == "shipped",
                "the order has not shipped: {order}"
            );
            Ok(())
        })
        .await
    }
}

fn get_id(order: &Value) -> anyhow::Result<String> {
    let id = order["id"].as_str().context("the order has no id")?;
    Ok(id.to_owned())
}

/// An order ships within milliseconds of its confirmation, so `shipped` counts as `confirmed`.
fn get_outcome(order: &Value) -> String {
    match order["reason"].as_str().or(order["status"].as_str()) {
        Some("shipped") => "confirmed".into(),
        outcome => outcome.unwrap_or_default().into(),
    }
}
