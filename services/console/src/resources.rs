//! The resources of the services' APIs, with the fields that the console reads.

use crate::client::{ApiClient, ApiResult};
use contracts::{CallOutcome, Details, Event, Line, Money, OrderCreated, Resolutions, Sku};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

#[derive(Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct Customer {
    pub version: u64,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Deserialize)]
pub struct Product {
    pub sku: Sku,
    pub title: String,
    pub price: Money,
    pub available: u64,
}

#[derive(Deserialize)]
pub struct Order {
    pub id: Uuid,
    pub customer_id: String,
    pub lines: Vec<Line>,
    pub total: Money,
    pub status: String,
    pub reason: Option<String>,
    pub waiting_for: Vec<String>,
    pub created_at: Option<Timestamp>,
    pub expires_at: Timestamp,
    pub trace_id: Option<String>,
}

impl Order {
    pub async fn fetch(client: &ApiClient, id: Uuid) -> ApiResult<Self> {
        let path = ["orders", &id.to_string()];
        client.get("order-placement", &path).fetch_json().await
    }

    /// `None` if `id` is not a UUID.
    pub async fn fetch_optional(client: &ApiClient, id: &str) -> Option<ApiResult<Self>> {
        Some(Self::fetch(client, id.parse().ok()?).await)
    }

    pub fn is_pending(&self) -> bool {
        self.status == "pending"
    }

    /// Why the order was cancelled, or which services it is waiting for.
    pub fn describe_status(&self) -> String {
        match &self.reason {
            Some(reason) => reason.replace('_', " "),
            None if self.waiting_for.is_empty() => String::new(),
            None => format!("waiting for {}", self.waiting_for.join(" and ")),
        }
    }
}

/// A call to an external system that has no result yet.
#[derive(Deserialize)]
pub struct PendingCall {
    pub name: String,
    pub attempt_count: u32,
    pub last_error: Option<String>,
    pub dead_letter_id: Option<Uuid>,
}

#[derive(Deserialize)]
pub struct DeadLetter {
    pub id: Uuid,
    pub version: u64,
    pub attempt: u32,
    pub service: String,
    pub topic: String,
    pub key: String,
    pub cause: String,
    /// The name of the call, if this is an external call.
    pub call: Option<String>,
    pub payload: String,
    pub status: String,
    pub changes: Vec<String>,
    pub resolved_at: Option<Timestamp>,
    pub resubmitted_payload: Option<String>,
    pub resolutions: Resolutions,
    pub outcome: Option<CallOutcome>,
}

impl DeadLetter {
    /// A page of the waiting messages in the group `group_id`, newest first.
    pub async fn fetch_group(
        client: &ApiClient,
        group_id: &str,
        cursor: &str,
    ) -> ApiResult<Page<Self>> {
        let parameters = [
            ("group", group_id),
            ("status", "waiting"),
            ("cursor", cursor),
        ];
        client
            .get("repair", &["parked"])
            .query(&parameters)
            .fetch_json()
            .await
    }

    pub fn is_waiting(&self) -> bool {
        self.status == "waiting"
    }

    pub fn is_refund(&self) -> bool {
        is_refund(self.call.as_deref())
    }

    pub fn get_order_id(&self) -> Option<Uuid> {
        self.key.parse().ok()
    }

    pub fn get_latest_payload(&self) -> &str {
        self.resubmitted_payload.as_ref().unwrap_or(&self.payload)
    }

    pub fn can_retry(&self) -> bool {
        can_retry(self.resolutions, &self.cause)
    }

    /// The order's deadline, if this is an `order-created` that payment ignores because it is, or was resubmitted, too late.
    pub fn get_missed_deadline(&self) -> Option<Timestamp> {
        if self.topic != OrderCreated::TOPIC || self.status == "discarded" {
            return None;
        }
        let order: Value = serde_json::from_str(self.get_latest_payload()).ok()?;
        let deadline: Timestamp = order["expires_at"].as_str()?.parse().ok()?;
        let resubmitted_at = if self.is_waiting() {
            Timestamp::now()
        } else {
            self.resolved_at?
        };
        (deadline < resubmitted_at).then_some(deadline)
    }
}

/// The waiting dead letters that have the same service, topic and kind of error.
#[derive(Clone, Deserialize)]
pub struct DeadLetterGroup {
    pub id: Uuid,
    pub service: String,
    pub topic: String,
    pub call: Option<String>,
    pub error_kind: String,
    pub resolutions: Resolutions,
    pub count: usize,
    /// No member has a greater id.
    pub newest: Uuid,
}

impl DeadLetterGroup {
    pub async fn fetch_all(client: &ApiClient) -> ApiResult<Vec<Self>> {
        let mut groups = Vec::new();
        let mut next_cursor = Some(String::new());
        while let Some(cursor) = next_cursor {
            let request = client
                .get("repair", &["parked", "groups"])
                .query(&[("cursor", &cursor)]);
            let page: Page<Self> = request.fetch_json().await?;
            groups.extend(page.items);
            next_cursor = page.next_cursor;
        }
        Ok(groups)
    }

    pub fn is_refund(&self) -> bool {
        is_refund(self.call.as_deref())
    }

    pub fn can_retry(&self) -> bool {
        can_retry(self.resolutions, &self.error_kind)
    }
}

fn is_refund(call: Option<&str>) -> bool {
    call == Some("refund")
}

/// A newer version of a service may accept an unchanged message, but none accepts invalid JSON.
fn can_retry(resolutions: Resolutions, cause: &str) -> bool {
    resolutions.retry && !cause.starts_with("not JSON")
}
