//! Derives a service's entries in `contracts/services.json` and `contracts/asyncapi.yaml` from its descriptor.

use chassis::ServiceDescriptor;
use contracts::Topic;
use serde_json::{Value, json};

/// Builds the entry of `service` in `services.json`.
pub fn build_entry(service: &ServiceDescriptor) -> Value {
    let list_names = |topics: &[Topic]| Vec::from_iter(topics.iter().map(|topic| topic.name));
    json!({
        "name": service.name,
        "port": service.port,
        "reacts_to": list_names(&service.reacts_to),
        "replicates": list_names(&service.replicates),
        "announces": list_names(&service.announces),
        "consumes": list_names(&service.list_consumed_topics()),
        "produces": list_names(&service.list_produced_topics()),
    })
}

/// Adds an operation to the `asyncapi` document for each topic that `service` produces or consumes.
pub fn add_operations(asyncapi: &mut Value, service: &ServiceDescriptor) {
    let operations = [
        ("send", service.list_produced_topics()),
        ("receive", service.list_consumed_topics()),
    ];
    for (action, topics) in operations {
        for Topic { name, .. } in topics {
            asyncapi["operations"][format!("{}.{action}.{name}", service.name)] = json!({
                "action": action,
                "channel": { "$ref": format!("#/channels/{name}") },
            });
        }
    }
}
