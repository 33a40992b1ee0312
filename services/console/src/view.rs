//! The console's read model: one row for each event, keyed `<stream>/<event id>` so that related events are adjacent.

use chassis::{
    Decision, Facts, Halt, Message, NoCall, Rules, json,
    store::{ListQuery, Order, StoreError, StoreReader},
};
use contracts::{
    CustomerUpdated, EmailVolumeMeasured, Event, MessageParked, MessageRepaired, REFUSED_CALL,
    SuspiciousActivityDetected,
};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use uuid::Uuid;

/// A longer payload is truncated.
const MAX_PAYLOAD_BYTES: usize = 32_768;
const MAX_EVENTS: usize = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventRow(Option<EventData>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventData {
    pub topic: String,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    #[serde(rename = "cause")]
    pub causation_id: String,
    pub payload: String,
}

pub struct StoredEvent {
    /// An order's id, or the topic and time of one of insights' results.
    pub stream: String,
    pub id: String,
    pub data: EventData,
}

impl StoredEvent {
    /// `None` if the event is not an `E`, or its payload is invalid or truncated.
    pub fn parse<E: Event>(&self) -> Option<E> {
        if self.data.topic != E::TOPIC {
            return None;
        }
        serde_json::from_str(&self.data.payload).ok()
    }

    pub fn duration_since(&self, earlier: &Self) -> SignedDuration {
        SignedDuration::from_millis(self.data.time.saturating_sub(earlier.data.time))
    }
}

impl Rules for EventRow {
    type Input = EventData;
    type Call = NoCall;

    fn react(&self, event: &EventData, _: &Facts) -> Result<Decision<Self>, Halt> {
        Ok(match self.0 {
            None => Decision::to(Self(Some(event.clone()))),
            Some(_) => Decision::stay(),
        })
    }
}

/// The row for `message` and its key, or `None` if no page shows it.
pub fn project_message(message: &Message) -> Option<(String, EventData)> {
    let json = json::strip_prefix(&message.value);
    let redacted = redact_call(message);
    let json = redacted.as_ref().map_or(json, String::as_bytes);
    let key = format!("{}/{}", choose_stream(message, json)?, message.id);
    let event = EventData {
        topic: message.topic.clone(),
        time: message.time.as_millisecond(),
        causation_id: message.metadata.causation_id.clone(),
        payload: String::from_utf8_lossy(&json[..json.len().min(MAX_PAYLOAD_BYTES)]).into_owned(),
    };
    Some((key, event))
}

/// In release 0.1, a dead-letter event for a call had the call as its payload, with a payment method or an address.
fn redact_call(message: &Message) -> Option<String> {
    if ![MessageParked::TOPIC, MessageRepaired::TOPIC].contains(&message.topic.as_str()) {
        return None;
    }
    let mut event: Value = json::parse(&message.value).ok()?;
    if event["topic"] != REFUSED_CALL || event.get("resolutions").is_some() {
        return None;
    }
    event["payload"] = "".into();
    Some(event.to_string())
}

fn choose_stream(message: &Message, json: &[u8]) -> Option<String> {
    /// An order's event, or a dead-letter event whose `key` is an order's id.
    #[derive(Deserialize)]
    struct OrderReference {
        #[serde(alias = "key")]
        order_id: Uuid,
        topic: Option<String>,
    }
    let topic = message.topic.as_str();
    if [
        EmailVolumeMeasured::TOPIC,
        SuspiciousActivityDetected::TOPIC,
    ]
    .contains(&topic)
    {
        return Some(format!("~{topic} {:015}", message.time.as_millisecond()));
    }
    match serde_json::from_slice::<OrderReference>(json) {
        // A dead letter from this topic has personal data, and its key is not an order's.
        Ok(reference) if reference.topic.as_deref() == Some(CustomerUpdated::TOPIC) => None,
        Ok(reference) => Some(reference.order_id.to_string()),
        Err(_) if topic.starts_with("message-") => None,
        Err(_) => Some(message.key.parse::<Uuid>().ok()?.to_string()),
    }
}

/// The events with keys between `after` and `before`, in descending key order.
async fn load_range(
    store: &StoreReader,
    after: &str,
    before: &str,
    limit: usize,
) -> Result<Vec<StoredEvent>, StoreError> {
    let to_event = |(key, EventRow(data)): (String, EventRow)| {
        let (stream, id) = key.split_once('/')?;
        Some(StoredEvent {
            stream: stream.into(),
            id: id.into(),
            data: data?,
        })
    };
    let query = ListQuery {
        after: Some(after),
        before: Some(before),
        order: Order::Descending,
        max_rows: limit,
        max_bytes: limit * MAX_PAYLOAD_BYTES,
        ..ListQuery::default()
    };
    Ok(store.list_states(query).await?.filter_map(to_event).items)
}

/// One order's events, oldest first.
pub async fn load_order_events(
    store: &StoreReader,
    order_id: Uuid,
) -> Result<Vec<StoredEvent>, StoreError> {
    // '0' is the character after '/'.
    let mut events = load_range(
        store,
        &format!("{order_id}/"),
        &format!("{order_id}0"),
        MAX_EVENTS,
    )
    .await?;
    events.sort_by(|left, right| (left.data.time, &left.id).cmp(&(right.data.time, &right.id)));
    Ok(events)
}

/// The events of the newest orders. An order's id begins with its creation time.
pub async fn load_recent_events(store: &StoreReader) -> Result<Vec<StoredEvent>, StoreError> {
    load_range(store, "", &Uuid::now_v7().to_string(), MAX_EVENTS).await
}

/// Insights' results on one topic, newest first.
pub async fn load_results<E: Event + DeserializeOwned>(
    store: &StoreReader,
    limit: usize,
) -> Result<Vec<E>, StoreError> {
    // '!' is the character after ' '.
    let events = load_range(
        store,
        &format!("~{} ", E::TOPIC),
        &format!("~{}!", E::TOPIC),
        limit,
    )
    .await?;
    Ok(events.iter().filter_map(StoredEvent::parse).collect())
}
