//! A topic's description, derived from its event type.

use crate::event::{Event, TopicKind};
use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};

/// What is needed to create a topic and register its schema.
#[derive(Clone, Copy, Debug)]
pub struct Topic {
    /// The topic's name.
    pub name: &'static str,
    /// How it retains its records.
    pub kind: TopicKind,
    /// See [`Event::KEY_FIELD`].
    pub key_field: &'static str,
    /// See [`Event::HAS_PERSONAL_DATA`].
    pub has_personal_data: bool,
    /// Generates the JSON Schema of its values.
    pub schema: fn() -> Schema,
}

impl Topic {
    /// The topic of the event type `E`.
    pub fn of<E: Event>() -> Self {
        Self {
            name: E::TOPIC,
            kind: E::KIND,
            key_field: E::KEY_FIELD,
            has_personal_data: E::HAS_PERSONAL_DATA,
            schema: generate_schema::<E>,
        }
    }

    /// A [private](TopicKind::Private) topic, which has no schema.
    pub fn private(name: &'static str) -> Self {
        Self {
            name,
            kind: TopicKind::Private,
            key_field: "",
            has_personal_data: false,
            schema: || true.into(),
        }
    }
}

/// Draft 7, self-contained and closed: a registry accepts a new optional field only in a closed schema.
fn generate_schema<E: Event>() -> Schema {
    let close_object = |schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    };
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(close_object))
        .into_generator()
        .into_root_schema_for::<E>()
}
