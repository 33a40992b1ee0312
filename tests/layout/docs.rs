//! The manual must match the code: its settings tables, and its links to files.

use crate::workspace::resolve_path;
use quadrille::{config::CommandConfig, topology::SERVICES};
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::PathBuf};

/// Documented variables that no `Config` type has, because a library, a tool or a test reads them.
const EXTERNAL_VARIABLES: [&str; 9] = [
    "IMAGE_OPT_LEVEL",
    "KAFKA_*",
    "MAVEN_OPTS",
    "OTEL_*",
    "QUADRILLE_ONLY",
    "SIMULATION_SEED",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TEST_SHUFFLE_SEED",
];

/// Returns the JSON Schema of each setting, by the name of its variable.
fn list_declared_settings() -> BTreeMap<String, Value> {
    let mut schemas = chassis::list_config_schemas();
    schemas.push(schemars::schema_for!(CommandConfig));
    schemas.push(schemars::schema_for!(gateway::GatewayConfig));
    for service in SERVICES.iter() {
        schemas.extend(service.config_schemas.iter().map(|get_schema| get_schema()));
    }
    let mut settings = BTreeMap::new();
    for schema in schemas {
        for (field, property) in schema.as_value()["properties"].as_object().unwrap() {
            settings.insert(field.to_uppercase(), property.clone());
        }
    }
    settings
}

/// Returns the rest of the table row, for each variable in the first column of a table in `operations.md`.
fn list_documented_settings() -> BTreeMap<String, String> {
    let page = fs::read_to_string(resolve_path("docs/operations.md")).unwrap();
    let mut settings = BTreeMap::new();
    for row in page.lines().filter_map(|line| line.strip_prefix('|')) {
        let (first_cell, other_cells) = row.split_once('|').unwrap();
        let code_spans = first_cell.split('`').skip(1).step_by(2);
        for name in code_spans.filter(|name| is_variable_name(name)) {
            settings.insert(name.to_owned(), other_cells.to_owned());
        }
    }
    settings
}

/// `NAME` is the argument of several commands.
fn is_variable_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || "_*".contains(c);
    text != "NAME" && text.chars().all(is_allowed)
}

#[test]
fn every_setting_is_documented_with_its_default() {
    let documented = list_documented_settings();
    let mut problems = Vec::new();
    for (name, schema) in list_declared_settings() {
        // OpenTelemetry's specification documents its standard variables.
        if name.starts_with("OTEL_") && !documented.contains_key(&name) {
            continue;
        }
        let Some(row) = documented.get(&name) else {
            problems.push(format!("{name} is missing"));
            continue;
        };
        let default = &schema["default"];
        let expected = default.to_string();
        let mut words = row.split(|c: char| !c.is_alphanumeric());
        if (default.is_number() || default.is_boolean()) && !words.any(|word| word == expected) {
            problems.push(format!("{name} lacks its default, {default}"));
        }
    }
    assert!(problems.is_empty(), "docs/operations.md: {problems:#?}");
}

#[test]
fn every_documented_setting_exists() {
    let declared = list_declared_settings();
    let mut unknown = Vec::from_iter(list_documented_settings().into_keys());
    unknown.retain(|name| {
        !declared.contains_key(name) && !EXTERNAL_VARIABLES.contains(&name.as_str())
    });
    assert!(
        unknown.is_empty(),
        "docs/operations.md has unknown settings: {unknown:?}"
    );
}

fn list_pages() -> Vec<PathBuf> {
    let mut pages = vec![resolve_path("README.md")];
    for entry in fs::read_dir(resolve_path("docs")).unwrap() {
        pages.push(entry.unwrap().path());
    }
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
}

/// Whether `page` has a heading for which GitHub generates `anchor`.
fn has_anchor(page: &str, anchor: &str) -> bool {
    let mut headings = page.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| {
        let mut text = heading.trim_start_matches(['#', ' ']).to_lowercase();
        text.retain(|c| c.is_alphanumeric() || " -_".contains(c));
        text.replace(' ', "-") == anchor
    })
}

#[test]
fn every_relative_link_has_a_target() {
    let mut broken_links = Vec::new();
    for page in list_pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() {
                page.clone()
            } else {
                page.with_file_name("").join(path)
            };
            let exists = match anchor {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(|text| has_anchor(&text, anchor)),
            };
            if !exists {
                broken_links.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken_links.is_empty(), "{broken_links:#?}");
}
