//! Old and new code run side by side, so each must read what the other writes. Only a new optional field allows that.
//!
//! `released.jsonl` has each released topic's schema. `make release-contracts` writes it anew, if this test passes.

use serde_json::{Value, json};
use std::{collections::BTreeSet, fs};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/released.jsonl");

/// What would break a reader of either version, each with its field.
fn breaks(field: &str, old: &Value, new: &Value) -> Vec<String> {
    let names = |old: &Value, new: &Value| -> BTreeSet<String> {
        [old, new]
            .iter()
            .filter_map(|schema| schema.as_object())
            .flat_map(|object| object.keys().cloned())
            .collect()
    };
    let requires = |schema: &Value, name| {
        schema["required"]
            .as_array()
            .is_some_and(|all| all.contains(&json!(name)))
    };
    let mut found = Vec::new();
    for name in names(&old["properties"], &new["properties"]) {
        let (field, was, is) = (
            format!("{field}.{name}"),
            &old["properties"][&name],
            &new["properties"][&name],
        );
        match (requires(old, name.clone()), requires(new, name.clone())) {
            _ if is.is_null() => found.push(format!("{field} was removed")),
            (false, true) => found.push(format!("{field} is now required")),
            (true, false) => found.push(format!("{field} is no longer required")),
            _ if was.is_null() => {}
            _ => found.extend(breaks(&field, was, is)),
        }
    }
    for keyword in names(old, new) {
        let (was, is) = (&old[&keyword], &new[&keyword]);
        match (keyword.as_str(), was.as_array().zip(is.as_array())) {
            (
                "properties" | "required" | "title" | "description" | "examples" | "deprecated",
                _,
            ) => {}
            ("items", None) => found.extend(breaks(&format!("{field}[]"), was, is)),
            ("oneOf" | "anyOf", Some((was, is))) if was.len() == is.len() => {
                found.extend(
                    was.iter()
                        .zip(is)
                        .flat_map(|(was, is)| breaks(field, was, is)),
                );
            }
            _ => found.extend(
                (was != is).then(|| format!("{field} changed its {keyword} from {was} to {is}")),
            ),
        }
    }
    found
}

#[test]
fn no_released_event_is_broken() {
    let topics = contracts::topics();
    let mut found = Vec::new();
    for line in fs::read_to_string(FILE).unwrap().lines() {
        let (name, released): (String, Value) = serde_json::from_str(line).unwrap();
        match topics.iter().find(|topic| topic.name == name) {
            Some(topic) => found.extend(breaks(&name, &released, (topic.schema)().as_value())),
            None => found.push(format!("{name} was removed")),
        }
    }
    assert!(
        found.is_empty(),
        "see docs/changing-an-event.md:\n{}",
        found.join("\n")
    );
    if std::env::var_os("RELEASE_CONTRACTS").is_some() {
        let lines = topics
            .iter()
            .map(|topic| format!("{}\n", json!([topic.name, (topic.schema)()])));
        fs::write(FILE, String::from_iter(lines)).unwrap();
    }
}

#[test]
fn each_breaking_change_is_named() {
    let old = (contracts::Topic::of::<contracts::OrderCreated>().schema)().to_value();
    type Change = fn(&mut Value);
    let cases: [(Change, &[&str]); 7] = [
        (
            |new| new["properties"]["note"] = json!({ "type": ["string", "null"] }),
            &[],
        ),
        (
            |new| new["properties"]["total"]["description"] = "Other words".into(),
            &[],
        ),
        (
            |new| _ = new["properties"].as_object_mut().unwrap().remove("total"),
            &["order.total was removed"],
        ),
        (
            |new| _ = new["required"].as_array_mut().unwrap().remove(0),
            &["order.order_id is no longer required"],
        ),
        (
            |new| {
                new["properties"]["note"] = json!({ "type": "string" });
                new["required"].as_array_mut().unwrap().push("note".into());
            },
            &["order.note is now required"],
        ),
        (
            |new| {
                new["properties"]["lines"]["items"]["properties"]["quantity"]["type"] =
                    "string".into()
            },
            &[r#"order.lines[].quantity changed its type from "integer" to "string""#],
        ),
        (
            |new| new["properties"]["lines"]["maxItems"] = 200.into(),
            &["order.lines changed its maxItems from 100 to 200"],
        ),
    ];
    for (change, expected) in cases {
        let mut new = old.clone();
        change(&mut new);
        assert_eq!(breaks("order", &old, &new), expected);
    }
}
