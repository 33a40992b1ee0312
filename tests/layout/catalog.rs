//! `services.json` and `asyncapi.yaml` are generated from the services' descriptors. `make contracts` rewrites them.

use crate::workspace::resolve_path;
use contracts::Topic;
use quadrille::{
    catalog::{add_operations, build_entry},
    topology::SERVICES,
};
use serde_json::{Value, json};
use std::fs;

fn check_or_update(path: &str, generated: &str) {
    let file = resolve_path(path);
    if fs::read_to_string(&file).is_ok_and(|stored| stored == generated) {
        return;
    }
    let may_update = std::env::var_os("UPDATE_CONTRACTS").is_some();
    assert!(may_update, "{path} is stale: run `make contracts`");
    fs::write(file, generated).unwrap();
}

#[test]
fn the_list_of_services_is_current() {
    let services = Value::from_iter(SERVICES.iter().map(build_entry));
    check_or_update("contracts/services.json", &format!("{services:#}\n"));
}

#[test]
fn the_asyncapi_document_is_current() {
    let registry = json!({ "schemaRegistryUrl": "http://127.0.0.1:8081/apis/ccompat/v6" });
    let mut document = json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": "Quadrille",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The events of a bookshop. Each value is a zero byte, a four-byte big-endian schema id, and JSON.",
        },
        "defaultContentType": "application/json",
        "servers": {
            "demo": { "host": "127.0.0.1:9092", "protocol": "kafka", "bindings": { "kafka": registry } },
        },
        "components": { "schemas": { "headers": build_headers_schema() } },
    });
    for topic in contracts::topics() {
        let name = topic.name;
        let message = build_message(&topic);
        document["channels"][name] = json!({ "address": name, "messages": { name: message } });
    }
    for service in SERVICES.iter() {
        add_operations(&mut document, service);
    }
    check_or_update(
        "contracts/asyncapi.yaml",
        &yaml_serde::to_string(&document).unwrap(),
    );
}

/// The name and the description of each header of a record.
const HEADERS: [(&str, &str); 9] = [
    ("ce_specversion", "The version of CloudEvents: 1.0"),
    (
        "ce_id",
        "The event's id, which is the same in every duplicate",
    ),
    ("ce_type", "The topic's name"),
    ("ce_source", "The name of the service that published it"),
    ("ce_time", "When it happened, in RFC 3339"),
    ("content-type", "application/json"),
    (
        "ce_correlationid",
        "The key of the request from which it follows",
    ),
    (
        "ce_causationid",
        "The id of the event that caused it, or the key of the request that did",
    ),
    ("traceparent", "The W3C trace context"),
];

fn build_headers_schema() -> Value {
    let mut schema = json!({ "type": "object" });
    for (name, description) in HEADERS {
        schema["properties"][name] = json!({ "type": "string", "description": description });
    }
    schema
}

fn build_message(topic: &Topic) -> Value {
    let name = topic.name;
    let example =
        contracts::samples::example(name).unwrap_or_else(|| panic!("{name} has no example"));
    let key_field = topic.key_field;
    assert!(
        example.get(key_field).is_some(),
        "{name} has no key field {key_field:?}"
    );
    json!({
        "headers": { "$ref": "#/components/schemas/headers" },
        "correlationId": { "location": "$message.header#/ce_correlationid" },
        "payload": {
            "schemaFormat": "application/schema+json;version=draft-07",
            "schema": { "$ref": format!("./schemas/{name}.json") },
        },
        "bindings": {
            "kafka": {
                "key": { "type": "string", "description": format!("The field {key_field}, in UTF-8") },
                "schemaIdLocation": "payload",
                "schemaIdPayloadEncoding": "confluent",
                "schemaLookupStrategy": "TopicNameStrategy",
            },
        },
        "examples": [{ "payload": example }],
    })
}
