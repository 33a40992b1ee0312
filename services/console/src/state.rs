//! The state that all request handlers share.

use crate::{
    bulk::BulkJobs, client::ApiClient, config::ConsoleConfig, monitor::Monitor, view::EventRow,
};
use chassis::Handle;
use std::sync::Arc;

pub type Console = axum::extract::State<Arc<AppState>>;

pub struct AppState {
    pub view: Handle<EventRow>,
    pub client: ApiClient,
    pub monitor: Monitor,
    pub bulk_jobs: BulkJobs,
}

impl AppState {
    pub fn get_config(&self) -> &ConsoleConfig {
        self.view.config()
    }
}
