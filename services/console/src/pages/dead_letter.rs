//! `/parked/{id}`: one dead letter, its resolution, and what followed from that.

use crate::{
    catalog,
    client::{ApiError, ApiResult},
    format::{format_count, format_time, indent_json},
    resources::DeadLetter,
    response::{generate_form_key, redirect_to, render_not_found, render_page},
    state::Console,
    view,
};
use askama::Template;
use axum::{Form, extract::Path, response::Response};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

#[derive(Template)]
#[template(path = "dead_letter.html")]
struct DeadLetterPage {
    message: ApiResult<DeadLetter>,
    /// What the service has published for the order since the resolution, or `None` if they cannot be looked up.
    later_topics: Option<Vec<String>>,
}

pub async fn show_dead_letter(console: Console, Path(id): Path<String>) -> Response {
    let Ok(id) = id.parse::<Uuid>() else {
        return render_not_found();
    };
    let request = console.client.get("repair", &["parked", &id.to_string()]);
    let message: ApiResult<DeadLetter> = request.fetch_json().await;
    let later_topics = match &message {
        Ok(message) => load_later_topics(&console, message).await,
        Err(_) => None,
    };
    render_page(DeadLetterPage {
        message,
        later_topics,
    })
}

async fn load_later_topics(console: &Console, message: &DeadLetter) -> Option<Vec<String>> {
    let events = view::load_order_events(console.view.store(), message.get_order_id()?)
        .await
        .ok()?;
    let resolved_at = message.resolved_at?.as_millisecond();
    let is_own_topic = |topic: &String| {
        catalog::find_services(topic, |service| &service.announces)
            .contains(&message.service.as_str())
    };
    let later_events = events
        .into_iter()
        .filter(|event| event.data.time >= resolved_at);
    Some(
        later_events
            .map(|event| event.data.topic)
            .filter(is_own_topic)
            .collect(),
    )
}

#[derive(Deserialize)]
pub struct ResolutionForm {
    key: String,
    version: u64,
    verb: Resolution,
    #[serde(default)]
    payload: String,
    #[serde(default)]
    reference: String,
}

#[derive(Deserialize)]
enum Resolution {
    Resubmit,
    Retry,
    TookEffect,
    HadNoEffect,
    Discard,
}

pub async fn resolve_dead_letter(
    console: Console,
    Path(id): Path<Uuid>,
    Form(form): Form<ResolutionForm>,
) -> ApiResult<Response> {
    let (endpoint, body) = match form.verb {
        Resolution::Resubmit => ("resubmit", json!({ "payload": form.payload })),
        Resolution::Retry => ("resubmit", json!({})),
        Resolution::TookEffect => (
            "outcome",
            json!({ "took_effect": true, "reference": form.reference }),
        ),
        Resolution::HadNoEffect => ("outcome", json!({ "took_effect": false })),
        Resolution::Discard => ("discard", json!({})),
    };
    let path = ["parked", &id.to_string(), endpoint];
    let request = console.client.post("repair", &path, &form.key, &body);
    match request.if_match(form.version).fetch_text().await {
        Ok(_) => Ok(redirect_to(&format!("/parked/{id}"), &[])),
        Err(error) if error.is_stale() => {
            let message = "Conflict: this message was resolved elsewhere after you opened it. Nothing was sent.";
            Err(ApiError::new(error.status, message))
        }
        Err(error) => Err(error),
    }
}
