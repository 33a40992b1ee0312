//! `quadrille new-service`: writes a service from `template/`, and adds it to every list of services.
//!
//! All files are generated before the first is written, so invalid input leaves the checkout unchanged.

use crate::{
    catalog,
    runtime::{find_checkout, run_command},
};
use anyhow::{Context, ensure};
use chassis::{ServiceDescriptor, StorageKind};
use contracts::{Event, MessageDiscarded, MessageRepaired, Topic};
use serde_json::Value;
use std::{fs, path::Path, process::Command};

const MAX_NAME_LENGTH: usize = 40;
/// Rust's keywords, and other names that have a meaning to Cargo, PostgreSQL, YAML or this project.
const RESERVED_NAMES: &str = "abstract alloc as async await become bench box break build const continue core crashable \
    crate deps do dyn else enum examples extern false final fn for gen if impl in incremental let lib loop macro \
    main match mod monolith move mut none null override priv proc-macro pub public ref return self sh sleep static \
    std struct super template0 template1 test trace-bridge trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// The files of the new crate: each path and its template.
const CRATE_FILES: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("../../template/Cargo.toml.in")),
    ("src/lib.rs", include_str!("../../template/lib.rs.in")),
    ("src/main.rs", include_str!("../../template/main.rs.in")),
    ("src/%crate%.rs", include_str!("../../template/rules.rs.in")),
    ("src/tests.rs", include_str!("../../template/tests.rs.in")),
];

/// A template that is inserted into an existing file, before the first occurrence of `marker`.
struct Insertion {
    path: &'static str,
    marker: &'static str,
    template: &'static str,
}

const INSERTIONS: [Insertion; 3] = [
    Insertion {
        path: "docker-compose.yml",
        marker: "  # The outside world",
        template: include_str!("../../template/compose.yml.in"),
    },
    Insertion {
        path: "infra/quadrille/Cargo.toml",
        marker: "# `quadrille new-service`",
        template: r#"%name%.path = "../../services/%name%""#,
    },
    Insertion {
        path: "infra/quadrille/src/topology/services.rs",
        marker: "        // `quadrille new-service`",
        template: "        Program::from_service(::%crate%::service),",
    },
];

#[derive(clap::Args)]
pub struct Options {
    /// The name of the service, such as loyalty or gift-cards
    name: String,
    /// The events that it consumes, such as order-confirmed,order-cancelled
    #[arg(long, required = true, value_delimiter = ',', value_name = "EVENTS")]
    reacts_to: Vec<String>,
}

struct GeneratedFile {
    /// Relative to the root of the checkout.
    path: String,
    text: String,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let root = find_checkout()?;
    let service = build_descriptor(&root, &options)?;
    let files = generate_files(&root, &service)?;
    fs::create_dir_all(root.join("services").join(service.name).join("src"))?;
    for GeneratedFile { path, text } in files {
        fs::write(root.join(&path), text).with_context(|| format!("cannot write {path}"))?;
        println!("Wrote {path}");
    }
    let mut cargo = Command::new("cargo");
    run_command(cargo.args(["update", "--workspace"]).current_dir(root)).context(
        "the service is written, but Cargo.lock lacks it: run `cargo update --workspace`",
    )?;
    println!(
        "\n`make up` starts {} on port {}. For the next steps, see docs/adding-a-service.md.",
        service.name, service.port
    );
    Ok(())
}

fn build_descriptor(root: &Path, options: &Options) -> anyhow::Result<ServiceDescriptor> {
    let name = options.name.trim().to_lowercase().replace('_', "-");
    validate_name(root, &name)?;
    let highest_port = read_catalog(root)?
        .iter()
        .filter_map(|service| service["port"].as_u64()?.try_into().ok())
        .fold(gateway::PORT, u16::max);
    let mut service = ServiceDescriptor::new(name.leak(), highest_port + 1, StorageKind::State);
    for event in &options.reacts_to {
        let topic = find_topic(event)?;
        service
            .reacts_to
            .retain(|earlier| earlier.name != topic.name);
        service.reacts_to.push(topic);
    }
    ensure!(
        service.has_dead_letters() || service.reacts_to.len() == 1,
        "a service that consumes message-parked cannot park messages, so it must consume nothing else"
    );
    Ok(service)
}

fn validate_name(root: &Path, name: &str) -> anyhow::Result<()> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric())
    };
    ensure!(
        name.len() <= MAX_NAME_LENGTH && name.split('-').all(is_word),
        "{name:?} can't be a name: use words of a-z and 0-9 that begin with a letter, \
         as in gift-cards, up to {MAX_NAME_LENGTH} characters"
    );
    ensure!(
        !root.join("services").join(name).exists(),
        "services/{name} already exists, and was not changed"
    );
    let is_reserved = RESERVED_NAMES.split(' ').any(|word| word == name);
    let lock_file = read_file(root, "Cargo.lock")?.replace('_', "-");
    let is_crate = lock_file.contains(&format!("name = \"{name}\"\n"));
    let is_container = read_file(root, "docker-compose.yml")?.contains(&format!("\n  {name}:\n"));
    ensure!(
        !is_reserved && !is_crate && !is_container,
        "the name {name} is taken by a keyword, a crate or a container: choose another"
    );
    Ok(())
}

/// Accepts `order-confirmed`, `order_confirmed` or `OrderConfirmed`.
fn find_topic(event: &str) -> anyhow::Result<Topic> {
    let normalize = |name: &str| name.trim().to_lowercase().replace(['-', '_'], "");
    let compute_distance =
        |topic: &Topic| strsim::damerau_levenshtein(&normalize(topic.name), &normalize(event));
    let nearest = contracts::topics()
        .into_iter()
        .min_by_key(compute_distance)
        .context("there are no events")?;
    let name = nearest.name;
    ensure!(
        compute_distance(&nearest) == 0,
        "unknown event {event:?}: did you mean {name}?"
    );
    ensure!(
        ![MessageRepaired::TOPIC, MessageDiscarded::TOPIC].contains(&name),
        "{name} is reserved for the chassis, which consumes it in every service"
    );
    Ok(nearest)
}

fn generate_files(root: &Path, service: &ServiceDescriptor) -> anyhow::Result<Vec<GeneratedFile>> {
    let mut files = Vec::new();
    let mut add_file = |path: &str, text| {
        let path = path.to_owned();
        files.push(GeneratedFile { path, text });
    };
    for (path, template) in CRATE_FILES {
        let path = replace_placeholders(&format!("services/%name%/{path}"), service);
        add_file(&path, render_template(template, service));
    }
    for Insertion {
        path,
        marker,
        template,
    } in INSERTIONS
    {
        let mut text = read_file(root, path)?;
        let index = text
            .find(marker)
            .with_context(|| format!("{path} lacks the marker {:?}", marker.trim()))?;
        text.insert_str(index, &render_template(template, service));
        add_file(path, text);
    }

    let mut services = read_catalog(root)?;
    services.push(catalog::build_entry(service));
    add_file(
        "contracts/services.json",
        format!("{:#}\n", Value::from(services)),
    );

    let mut asyncapi = yaml_serde::from_str(&read_file(root, "contracts/asyncapi.yaml")?)?;
    catalog::add_operations(&mut asyncapi, service);
    add_file("contracts/asyncapi.yaml", yaml_serde::to_string(&asyncapi)?);
    Ok(files)
}

/// A line that contains `%Event%` is repeated for each consumed event, with the name of its type.
fn render_template(template: &str, service: &ServiceDescriptor) -> String {
    let mut output = String::new();
    for line in replace_placeholders(template, service).lines() {
        if !line.contains("%Event%") {
            output.extend([line, "\n"]);
            continue;
        }
        for topic in &service.reacts_to {
            let schema = (topic.schema)();
            let type_name = schema.as_value()["title"].as_str().unwrap_or_default();
            output.extend([&line.replace("%Event%", type_name), "\n"]);
        }
    }
    output
}

fn replace_placeholders(template: &str, service: &ServiceDescriptor) -> String {
    let topics = Vec::from_iter(service.reacts_to.iter().map(|topic| topic.name));
    template
        .replace("%name%", service.name)
        .replace("%crate%", &service.name.replace('-', "_"))
        .replace("%port%", &service.port.to_string())
        .replace("%topics%", &topics.join(", "))
}

/// Reads the services of the checkout, which may be more than this executable was built with.
fn read_catalog(root: &Path) -> anyhow::Result<Vec<Value>> {
    let text = read_file(root, "contracts/services.json")?;
    serde_json::from_str(&text).context("contracts/services.json is not valid")
}

fn read_file(root: &Path, path: &str) -> anyhow::Result<String> {
    fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))
}
