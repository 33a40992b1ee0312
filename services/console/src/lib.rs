//! The web console. It consumes events into a read model, publishes none, and acts only through the services' public APIs.

mod bulk;
mod catalog;
mod client;
mod config;
mod diagram;
mod format;
mod live;
mod monitor;
mod pages;
mod paging;
mod resources;
mod response;
mod routes;
mod state;
mod view;

use chassis::Service;
use config::ConsoleConfig;
use contracts::{METRIC_PREFIX, TopicKind};

pub fn service() -> Service<view::EventRow> {
    // Compacted topics are about customers and books. Their owners' APIs show those, so no personal data is copied.
    let topics = contracts::topics()
        .into_iter()
        .filter(|topic| topic.kind != TopicKind::Compacted);
    Service::new("console", 8400)
        .metric_prefix(METRIC_PREFIX)
        .config::<ConsoleConfig>()
        .views(topics.collect(), view::project_message)
        .serves(routes::build_routes)
}
