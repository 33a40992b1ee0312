//! The customers, products and orders of a load run.

use super::options::Load;
use crate::{
    client::{Client, send_checked},
    samples,
};
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

const SEED_CONCURRENCY: usize = 50;
/// On a busy machine, a service that has just started may respond with 503 for a moment.
const SEED_RETRIES: usize = 5;
const BASE_PRICE: u64 = 500;
const STOCK: u64 = 100_000_000;
/// With `--edge-cases`, this product sells out.
const SCARCE_PRODUCT: u32 = 99;
const SCARCE_STOCK: u64 = 20;

impl Load {
    /// Creates the customers and products that the orders refer to.
    pub async fn seed(&self, client: &Client) -> anyhow::Result<()> {
        stream::iter(0..self.customers)
            .map(Ok)
            .try_for_each_concurrent(SEED_CONCURRENCY, |index| {
                self.create_customer(client, index)
            })
            .await?;
        stream::iter(0..self.products)
            .map(Ok)
            .try_for_each_concurrent(SEED_CONCURRENCY, |index| self.create_product(client, index))
            .await
    }

    async fn create_customer(&self, client: &Client, index: u32) -> anyhow::Result<()> {
        let email = format!("load-{index}@example.com");
        let mut details = samples::build_customer(&email, self.choose_payment_method(index));
        if self.edge_cases && index % 50 == 4 {
            details["address"] = samples::NOWHERE.into();
        }
        let authority = self.authority(client, "customer");
        let url = format!("http://{authority}/customers/load-{index}");
        send_with_retries(client, Method::PUT, &url, &details).await
    }

    async fn create_product(&self, client: &Client, index: u32) -> anyhow::Result<()> {
        let authority = self.authority(client, "inventory");
        let url = format!("http://{authority}/products/load-{index}");
        let book = samples::build_book(
            &format!("Sample Book {index}"),
            BASE_PRICE + u64::from(index),
        );
        send_with_retries(client, Method::PUT, &url, &book).await?;

        let is_scarce = self.edge_cases && index == SCARCE_PRODUCT;
        let restock = json!({ "quantity": if is_scarce { SCARCE_STOCK } else { STOCK } });
        send_with_retries(client, Method::POST, &format!("{url}/restocks"), &restock).await
    }

    pub(super) fn choose_payment_method(&self, customer_index: u32) -> &'static str {
        match customer_index % 100 {
            remainder if remainder % 20 == 19 => "tok_declined",
            1 if self.edge_cases => "tok_slow",
            2 if self.edge_cases => "tok_flaky",
            3 if self.edge_cases => "tok_lost_reply",
            _ => "tok_ok",
        }
    }

    /// Generates the body of a `POST /orders` request.
    pub(super) fn generate_order(&self, random: &mut fastrand::Rng) -> Bytes {
        let mut lines = Vec::new();
        for _ in 0..random.u32(1..=self.lines) {
            // A Zipf distribution: the nth product is ordered about 1/n as often as the first.
            let product = f64::from(self.products + 1).powf(random.f64()) as u32 - 1;
            lines.push(json!({ "sku": format!("load-{product}"), "quantity": random.u8(1..=2) }));
        }
        let customer = format!("load-{}", random.u32(0..self.customers));
        let order = json!({ "customer_id": customer, "lines": lines });
        order.to_string().into()
    }
}

async fn send_with_retries(
    client: &Client,
    method: Method,
    url: &str,
    body: &Value,
) -> anyhow::Result<()> {
    let send = || send_checked(client.http.request(method.clone(), url).json(body));
    send.retry(ConstantBuilder::new().with_max_times(SEED_RETRIES))
        .await?;
    Ok(())
}
