//! Accesses the topics, the gateway's ledger, the mail server, the databases, the metrics and the console.

use super::TestEnvironment;
use crate::wait::{TIMEOUT, wait_until};
use anyhow::{Context, anyhow};
use chassis::Message;
use quadrille::{
    audit,
    log::{self, Reader, StartPosition},
    topology::GATEWAY,
};
use reqwest::Method;
use serde_json::Value;
use tokio_postgres::{NoTls, Row};

impl TestEnvironment {
    /// Returns the events with `key` that are on `topic` now.
    pub fn read_events(&self, topic: &str, key: &str) -> anyhow::Result<Vec<Message>> {
        let mut events = Vec::new();
        Reader::open(self.addresses, &[topic], StartPosition::Start)?.read_history(|event| {
            if event.key == key {
                events.push(event);
            }
        })?;
        Ok(events)
    }

    /// Waits for the first event with `key` on `topic`, and returns its body.
    pub async fn wait_for_event(&self, topic: &str, key: &str) -> anyhow::Result<Value> {
        let event = wait_until(async || {
            let first = self.read_events(topic, key)?.into_iter().next();
            first.with_context(|| format!("{topic} has no event with key {key}"))
        })
        .await?;
        chassis::json::parse(&event.value).map_err(anyhow::Error::msg)
    }

    pub fn publish_event(&self, topic: &str, key: &str, body: &Value) -> anyhow::Result<()> {
        log::write_record(self.addresses, topic, key, body.to_string().as_bytes())
    }

    /// Returns the ledger entries of an order, each in the form `charge 1250`.
    pub async fn read_ledger(&self, order_id: &str) -> anyhow::Result<Vec<String>> {
        let ledger = self.get_text(GATEWAY, "/ledger").await?;
        let mut entries = Vec::new();
        for line in ledger.lines().filter(|line| line.contains(order_id)) {
            let entry: Value = serde_json::from_str(line)?;
            let kind = entry["kind"].as_str().context("the entry has no kind")?;
            entries.push(format!("{kind} {}", entry["amount"]));
        }
        Ok(entries)
    }

    /// Waits for an order's email of `kind`, and returns it in the format of Mailpit's API.
    pub async fn wait_for_email(&self, order_id: &str, kind: &str) -> anyhow::Result<Value> {
        let search_path = format!("/api/v1/search?query=message-id:{order_id}.{kind}@");
        wait_until(async || {
            let results = self.client.get("mailpit", &search_path).await?;
            let id = results["messages"][0]["ID"]
                .as_str()
                .with_context(|| format!("order {order_id} has no {kind:?} email"))?;
            self.client
                .get("mailpit", &format!("/api/v1/message/{id}"))
                .await
        })
        .await
    }

    /// Runs `query` in the database of `service`, with that service's role.
    pub async fn run_sql(&self, service: &str, query: &str) -> anyhow::Result<Vec<Row>> {
        let url = self.addresses.database_url(service);
        let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
        tokio::spawn(connection);
        Ok(client.query(query, &[]).await?)
    }

    /// `name` is the metric's name without the prefix `quadrille_`.
    pub async fn get_metric(&self, service: &'static str, name: &str) -> anyhow::Result<f64> {
        let metrics = self.get_text(service, "/metrics").await?;
        let value = metrics
            .lines()
            .find_map(|line| line.strip_prefix(&format!("quadrille_{name} ")))
            .with_context(|| format!("{service} has no metric {name}"))?;
        Ok(value.parse()?)
    }

    pub async fn get_console_page(&self, path: &str) -> anyhow::Result<String> {
        self.get_text("console", path).await
    }

    async fn get_text(&self, component: &'static str, path: &str) -> anyhow::Result<String> {
        let response = self
            .client
            .request(Method::GET, component, path)
            .send()
            .await?;
        Ok(response.error_for_status()?.text().await?)
    }

    /// Waits until no service has outstanding work.
    pub async fn wait_for_quiescence(&self) -> anyhow::Result<()> {
        match audit::wait_for_quiescence(self.addresses, TIMEOUT).await {
            Ok(_) => Ok(()),
            Err(outstanding) => Err(anyhow!("work is still outstanding: {outstanding:?}")),
        }
    }
}
