//! The list of services, each with its descriptor and its entry point.

use anyhow::ensure;
use chassis::{Backend, Rules, Service, ServiceDescriptor, ServiceFuture, Settings, StorageKind};
use std::sync::LazyLock;
use tokio_util::sync::CancellationToken;

type EntryPoint = dyn Fn(Backend, Settings, CancellationToken) -> ServiceFuture + Send + Sync;

struct Program {
    descriptor: ServiceDescriptor,
    entry_point: Box<EntryPoint>,
}

static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    vec![
        Program::from_service(order_placement::service),
        Program::from_service(payment::service),
        Program::from_service(inventory::service),
        Program::from_service(shipping::service),
        Program::from_service(notification::service),
        Program::from_service(customer::service),
        Program {
            descriptor: insights::declaration(),
            entry_point: Box::new(|_, settings, stop| Box::pin(insights::run(settings, stop))),
        },
        Program::from_service(repair::service),
        Program::from_service(console::service),
        // `quadrille new-service` adds to this list.
    ]
});

/// The descriptors of all services.
pub static SERVICES: LazyLock<Vec<ServiceDescriptor>> = LazyLock::new(|| {
    PROGRAMS
        .iter()
        .map(|program| program.descriptor.clone())
        .collect()
});

impl Program {
    fn from_service<R: Rules>(service: fn() -> Service<R>) -> Self {
        Self {
            descriptor: service().descriptor().clone(),
            entry_point: Box::new(move |backend, settings, stop| {
                service().run(backend, settings, stop)
            }),
        }
    }
}

/// Returns the future that runs the service `name` in this process, or `None` if no service has that name.
pub fn run_service(
    name: &str,
    backend: Backend,
    settings: Settings,
    stop: CancellationToken,
) -> Option<ServiceFuture> {
    let program = PROGRAMS
        .iter()
        .find(|program| program.descriptor.name == name)?;
    Some((program.entry_point)(backend, settings, stop))
}

pub fn find_service(name: &str) -> Option<&'static ServiceDescriptor> {
    SERVICES.iter().find(|service| service.name == name)
}

pub fn list_services() -> Vec<&'static str> {
    SERVICES.iter().map(|service| service.name).collect()
}

pub fn list_services_with_databases() -> impl Iterator<Item = &'static str> {
    SERVICES
        .iter()
        .filter(|service| service.storage != StorageKind::None)
        .map(|service| service.name)
}

/// Returns the services in `names`, or all services if `names` is empty.
pub fn select_services(names: &[String]) -> anyhow::Result<Vec<&'static str>> {
    let mut services = list_services();
    for name in names {
        ensure!(
            services.contains(&name.trim()),
            "unknown service {name:?}; the services are {}",
            services.join(", ")
        );
    }
    if !names.is_empty() {
        services.retain(|service| names.iter().any(|name| name.trim() == *service));
    }
    Ok(services)
}
