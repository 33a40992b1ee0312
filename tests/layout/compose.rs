//! `docker-compose.yml` must match the topology, and work on a machine that has never run it.

use crate::workspace::resolve_path;
use quadrille::topology::{self, Addresses, POSTGRES_ARGUMENTS, Process, build_environment};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, fs, path::Path};

/// The variables that Docker copies from a user's configuration into each container that does not set them.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
];

/// Returns the containers by name, as compose sees them if no variable is set.
fn read_containers() -> Map<String, Value> {
    let text = fs::read_to_string(resolve_path("docker-compose.yml")).unwrap();
    let mut document: yaml_serde::Value =
        yaml_serde::from_str(&interpolate_defaults(&text)).unwrap();
    // One call resolves one level of `<<`, and an anchor may itself contain one.
    while yaml_serde::to_string(&document).unwrap().contains("<<:") {
        document.apply_merge().unwrap();
    }
    yaml_serde::from_value(document["services"].clone()).unwrap()
}

/// Replaces each `${NAME:-default}` with its default, and `$$` with `$`.
fn interpolate_defaults(text: &str) -> String {
    let mut segments = text.split("${");
    let mut output = segments.next().unwrap().to_owned();
    for segment in segments {
        let (reference, rest) = segment.split_once('}').unwrap();
        let (_, default) = reference.split_once(":-").unwrap();
        output.extend([default, rest]);
    }
    output.replace("$$", "$")
}

/// Returns the variables of `container`. An empty variable counts as unset.
fn get_environment(container: &Value) -> BTreeMap<&str, String> {
    let mut environment = BTreeMap::new();
    for (name, value) in container["environment"].as_object().into_iter().flatten() {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if !text.is_empty() {
            environment.insert(name.as_str(), text);
        }
    }
    environment
}

fn list_components() -> Vec<Process> {
    let mut components = topology::list_infrastructure();
    components.extend(topology::list_services().into_iter().map(Process::first));
    components
}

#[test]
fn each_container_has_the_environment_of_the_topology() {
    let containers = read_containers();
    let addresses = Addresses {
        in_compose: true,
        ..Default::default()
    };
    for process in list_components() {
        // Natively these take a file or arguments, which the next test compares.
        if ["kafka", "postgres"].contains(&process.component) {
            continue;
        }
        let expected = build_environment(process, addresses, Path::new("/data"));
        assert_eq!(
            get_environment(&containers[process.component]),
            expected.0,
            "{process}"
        );
    }
}

#[test]
fn kafka_and_postgres_have_the_settings_of_the_native_runtime() {
    let containers = read_containers();
    let kafka_environment = get_environment(&containers["kafka"]);
    let properties = fs::read_to_string(resolve_path("infra/native/kafka.properties")).unwrap();
    for line in properties.lines().filter(|line| !line.starts_with('#')) {
        let (property, value) = line.split_once('=').unwrap();
        // The container has an additional listener, for the compose network.
        if property != "listener.security.protocol.map" {
            let variable = format!("KAFKA_{}", property.to_uppercase().replace('.', "_"));
            let actual = kafka_environment.get(variable.as_str());
            assert_eq!(actual.map(String::as_str), Some(value), "{variable}");
        }
    }
    let postgres_command = containers["postgres"]["command"].as_array().unwrap();
    assert_eq!(postgres_command[1..], POSTGRES_ARGUMENTS);
}

#[test]
fn each_container_publishes_the_port_of_the_topology_on_loopback() {
    let containers = read_containers();
    for process in list_components() {
        // Kafka's listener for the host has the same port inside the container.
        let target = match process.component {
            "kafka" => process.port(),
            _ => process.container_port(),
        };
        let expected = format!("127.0.0.1:{}:{target}", process.port());
        assert_eq!(
            containers[process.component]["ports"][0], expected,
            "{process}"
        );
    }
}

#[test]
fn the_registry_starts_without_a_memory_cgroup() {
    let options = &read_containers()["registry"]["environment"]["JAVA_TOOL_OPTIONS"];
    assert!(
        options
            .as_str()
            .unwrap()
            .contains("-XX:-UseContainerSupport"),
        "{options}"
    );
}

#[test]
fn exactly_one_container_builds_the_image() {
    let containers = read_containers();
    let builders = containers
        .iter()
        .filter(|(_, container)| container.get("build").is_some());
    assert_eq!(
        Vec::from_iter(builders.map(|(name, _)| name)),
        ["databases"]
    );
}

#[test]
fn no_container_inherits_a_proxy() {
    for (name, container) in read_containers() {
        for variable in PROXY_VARIABLES {
            assert_eq!(
                container["environment"][variable], "",
                "{variable} of {name}"
            );
        }
    }
}
