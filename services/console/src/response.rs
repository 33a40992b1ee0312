//! HTML responses: pages, and the results of actions.
//!
//! The script shows an action's result beside its control. Without the script, the result is a page of its own.
//! A result is never part of a URL, so it does not outlive its cause and no link can forge one.

use crate::client::ApiError;
use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use uuid::Uuid;

#[derive(Template)]
#[template(path = "result.html")]
struct ResultPage<'a> {
    message: &'a str,
    is_error: bool,
    is_stale: bool,
}

#[derive(Template)]
#[template(path = "not_found.html")]
struct NotFoundPage;

pub fn render_page(template: impl Template) -> Response {
    match template.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

pub fn render_not_found() -> Response {
    (StatusCode::NOT_FOUND, render_page(NotFoundPage)).into_response()
}

pub fn render_success(message: &str) -> Response {
    render_page(ResultPage {
        message,
        is_error: false,
        is_stale: false,
    })
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let page = ResultPage {
            message: &self.message,
            is_error: true,
            is_stale: self.is_stale(),
        };
        (self.status, render_page(page)).into_response()
    }
}

/// For an action whose result is shown by the page at `path`. Parameters with an empty value are omitted.
pub fn redirect_to(path: &str, parameters: &[(&str, &str)]) -> Response {
    let mut url: reqwest::Url = "http://console".parse().expect("a valid URL");
    for (name, value) in parameters.iter().filter(|(_, value)| !value.is_empty()) {
        url.query_pairs_mut().append_pair(name, value);
    }
    match url.query() {
        Some(query) => Redirect::to(&format!("{path}?{query}")).into_response(),
        None => Redirect::to(path).into_response(),
    }
}

/// The idempotency key of a form that must not take effect twice.
pub fn generate_form_key() -> Uuid {
    Uuid::now_v7()
}
