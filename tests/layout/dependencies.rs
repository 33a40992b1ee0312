//! The chassis depends on nothing of the shop, and the services share only `contracts` and the chassis.

use crate::workspace::list_packages;
use quadrille::topology::SERVICES;

#[test]
fn dependencies_point_from_the_services_to_the_chassis() {
    let mut service_count = 0;
    for package in list_packages() {
        let name = package.name.as_str();
        let allowed: &[&str] = match name {
            "chassis-core" => &[],
            "chassis" | "contracts" => &["chassis-core"],
            _ if package
                .manifest_path
                .ends_with(format!("services/{name}/Cargo.toml")) =>
            {
                service_count += 1;
                &["contracts", "chassis"]
            }
            _ => continue,
        };
        for dependency in &package.dependencies {
            assert!(
                dependency.path.is_none() || allowed.contains(&dependency.name.as_str()),
                "{name} depends on {}",
                dependency.name
            );
        }
    }
    assert_eq!(service_count, SERVICES.len());
}

#[test]
fn every_topic_has_exactly_one_producer() {
    for topic in contracts::topics() {
        // Every service that parks messages produces this one.
        if topic.name == "message-parked" {
            continue;
        }
        let producers = SERVICES.iter().filter(|service| {
            service
                .announces
                .iter()
                .any(|produced| produced.name == topic.name)
        });
        assert_eq!(producers.count(), 1, "{}", topic.name);
    }
}
