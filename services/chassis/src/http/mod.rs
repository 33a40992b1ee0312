//! What every HTTP API shares: the server, authentication, strict extractors, problem documents and OpenAPI.
//!
//! Routes are an [`ApiRouter`] of the `aide` crate, which derives `/openapi.json` from the handlers' types.

mod authentication;
mod body;
mod command;
mod connections;
mod etag;
mod idempotency;
mod openapi;
mod parameters;
mod probes;
mod problem;
mod server;
mod validation;

pub use crate::engine::IdempotencyKey;
pub use aide::axum::{ApiRouter, routing};
pub use authentication::build_auth_headers;
pub use axum::{Json, extract::State, http::StatusCode};
pub use command::{Command, NoBody, Request};
pub use etag::WithETag;
pub use openapi::finish_api;
pub use parameters::{Path, Query};
pub use probes::{build_metrics_route, build_probe_routes};
pub use problem::Problem;
pub(crate) use server::get_config_schemas;
pub use server::{DropConnection, Listener};
pub use validation::{validate_choice, validate_text};
