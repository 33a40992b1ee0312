//! The checked-in schemas are those of the types. `make contracts` writes them anew.

use std::{collections::BTreeMap, fs, path::Path};

#[test]
fn the_checked_in_schemas_are_current() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
    let generate = |topic: contracts::Topic| {
        (
            format!("{}.json", topic.name),
            format!("{:#}\n", (topic.schema)().as_value()),
        )
    };
    let generated: BTreeMap<String, String> =
        contracts::topics().into_iter().map(generate).collect();
    if std::env::var_os("UPDATE_CONTRACTS").is_some() {
        generated
            .iter()
            .for_each(|(name, schema)| fs::write(directory.join(name), schema).unwrap());
    }
    for (name, schema) in &generated {
        let stored = fs::read_to_string(directory.join(name)).unwrap_or_default();
        assert!(stored == *schema, "{name} is stale: run `make contracts`");
    }
    assert_eq!(
        fs::read_dir(directory).unwrap().count(),
        generated.len(),
        "a schema has no type"
    );
}
