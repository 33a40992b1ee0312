//! `/events`: the event catalog, from the same types and declarations as `contracts/asyncapi.yaml`.

use crate::{catalog, response::render_page};
use askama::Template;
use axum::response::Response;
use contracts::{Topic, TopicKind};
use serde_json::Value;
use std::sync::LazyLock;

static ENTRIES: LazyLock<Vec<Entry>> =
    LazyLock::new(|| contracts::topics().into_iter().map(build_entry).collect());

#[derive(Template)]
#[template(path = "events.html")]
struct EventsPage {
    entries: &'static [Entry],
}

struct Entry {
    topic: &'static str,
    description: String,
    roles: [(&'static str, Vec<&'static str>); 3],
    /// On one line, because `kcat` publishes each line as a record.
    example: String,
    /// Kafka rejects a record without a key on a compacted topic.
    example_key: Option<String>,
    schema: String,
}

pub async fn list_events() -> Response {
    render_page(EventsPage { entries: &ENTRIES })
}

fn build_entry(topic: Topic) -> Entry {
    let schema = Value::from((topic.schema)());
    let publishers = catalog::find_services(topic.name, |service| &service.produces);
    let replicators = catalog::find_services(topic.name, |service| &service.replicates);
    let mut consumers = catalog::find_services(topic.name, |service| &service.consumes);
    consumers.retain(|consumer| !replicators.contains(consumer));
    let example = contracts::samples::example(topic.name).unwrap_or_default();
    let entity_id = example["customer_id"].as_str().or(example["sku"].as_str());
    Entry {
        topic: topic.name,
        description: schema["description"].as_str().unwrap_or_default().into(),
        roles: [
            ("Published by", publishers),
            ("Consumed by", consumers),
            ("Replicated by", replicators),
        ],
        example: example.to_string(),
        example_key: entity_id
            .filter(|_| topic.kind == TopicKind::Compacted)
            .map(String::from),
        schema: format!("{schema:#}"),
    }
}
