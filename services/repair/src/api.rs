//! `/parked`.

use crate::{
    case::Status,
    indexes::{Group, HistoryEntry},
    responses::DeadLetterResponse,
    rules::{DeadLetter, Input, Resolution},
};
use chassis::{
    Handle,
    http::{
        ApiRouter, Command, Json, NoBody, Path, Problem, Query, Request, State, StatusCode,
        WithETag,
        routing::{get_with, post_with},
        validate_choice, validate_text,
    },
    store::{ListQuery, Order, Page},
};
use contracts::{CallOutcome, Payload};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

const MAX_TEXT_CHARS: usize = 200;

type Repair = State<Handle<DeadLetter>>;
type Body = Json<DeadLetterResponse>;
type Accepted = Result<(StatusCode, Body), Problem>;

pub fn build_routes(repair: Handle<DeadLetter>) -> ApiRouter {
    let list = get_with(list_messages, |operation| {
        operation.summary("List parked messages, newest first")
    });
    let groups = get_with(list_groups, |operation| {
        operation.summary("List the groups of waiting messages")
    });
    let history = get_with(list_history, |operation| {
        operation.summary("List resolved messages, newest resolution first")
    });
    let get = get_with(get_message, |operation| {
        operation.summary("Get a parked message")
    });
    let resubmit = post_with(resubmit_message, |operation| {
        operation
            .summary("Have its service process it again")
            .response::<202, Body>()
    });
    let outcome = post_with(record_outcome, |operation| {
        operation
            .summary("Record whether a call took effect")
            .response::<202, Body>()
    });
    let discard = post_with(discard_message, |operation| {
        operation
            .summary("Have its service drop it")
            .response::<202, Body>()
    });
    ApiRouter::new()
        .api_route("/parked", list)
        .api_route("/parked/groups", groups)
        .api_route("/parked/history", history)
        .api_route("/parked/{id}", get)
        .api_route("/parked/{id}/resubmit", resubmit)
        .api_route("/parked/{id}/outcome", outcome)
        .api_route("/parked/{id}/discard", discard)
        .with_state(repair)
}

#[derive(Deserialize, JsonSchema)]
struct MessagePath {
    id: Uuid,
}

#[derive(Deserialize, JsonSchema)]
struct MessagesQuery {
    service: Option<String>,
    #[schemars(extend("enum" = Status::NAMES))]
    status: Option<String>,
    group: Option<Uuid>,
    cursor: Option<Uuid>,
}

#[derive(Deserialize, JsonSchema)]
struct CursorQuery {
    cursor: Option<String>,
}

impl CursorQuery {
    fn validate_cursor(&self) -> Result<Option<String>, Problem> {
        self.cursor
            .as_ref()
            .map(|cursor| validate_text("cursor", cursor, MAX_TEXT_CHARS))
            .transpose()
    }
}

async fn list_messages(
    repair: Repair,
    Query(query): Query<MessagesQuery>,
) -> Result<Json<Page<DeadLetterResponse>>, Problem> {
    let service = query
        .service
        .map(|service| validate_text("service", &service, MAX_TEXT_CHARS))
        .transpose()?;
    let group_id = query.group.map(|id| id.to_string());
    let cursor = query.cursor.map(|id| id.to_string());
    let list_query = ListQuery {
        before: cursor.as_deref(),
        owner: group_id.as_deref(),
        status: validate_choice("status", query.status.as_deref(), &Status::NAMES)?,
        order: Order::Descending,
        ..ListQuery::default()
    };
    let is_match = |DeadLetter(case): &DeadLetter| {
        service.is_none() || case.as_ref().map(|case| &case.parked.service) == service.as_ref()
    };
    let page = repair.store().search_states(list_query, is_match).await?;
    Ok(Json(
        page.filter_map(|(_, DeadLetter(case))| case.map(Into::into)),
    ))
}

async fn list_groups(
    repair: Repair,
    Query(query): Query<CursorQuery>,
) -> Result<Json<Page<Group>>, Problem> {
    let cursor = query.validate_cursor()?;
    let list_query = ListQuery {
        after: cursor.as_deref(),
        ..ListQuery::default()
    };
    let page = repair.store().list_shared(list_query).await?;
    Ok(Json(page.filter_map(|(_, group)| Some(group))))
}

async fn list_history(
    repair: Repair,
    Query(query): Query<CursorQuery>,
) -> Result<Json<Page<DeadLetterResponse>>, Problem> {
    let cursor = query.validate_cursor()?;
    let list_query = ListQuery {
        before: cursor.as_deref(),
        order: Order::Descending,
        ..ListQuery::default()
    };
    let entries = repair.store().list_shared(list_query).await?;
    let mut page = Page {
        items: Vec::new(),
        next_cursor: entries.next_cursor,
    };
    let mut byte_count = 0;
    for (key, HistoryEntry(id)) in entries.items {
        let message = build_response(repair.store().get_state(&id.to_string()).await?)?;
        byte_count += message.count_payload_bytes();
        page.items.push(message);
        if byte_count >= list_query.max_bytes {
            page.next_cursor = Some(key);
            break;
        }
    }
    Ok(Json(page))
}

async fn get_message(
    repair: Repair,
    Path(path): Path<MessagePath>,
) -> Result<WithETag<DeadLetterResponse>, Problem> {
    let body = build_response(repair.store().get_state(&path.id.to_string()).await?)?;
    Ok(WithETag {
        version: body.version,
        body,
    })
}

#[derive(Deserialize, JsonSchema)]
struct ResubmitRequest {
    /// The corrected message: JSON, or a string that contains it. Omit it to retry the message unchanged.
    payload: Option<Value>,
}

async fn resubmit_message(
    repair: Repair,
    Path(path): Path<MessagePath>,
    Command(body, request): Command<ResubmitRequest, { Payload::MAX }>,
) -> Accepted {
    let resolution = match body.payload {
        Some(payload) => Resolution::Edit(validate_payload(payload)?),
        None => Resolution::Retry,
    };
    submit_resolution(&repair, path.id, resolution, &request).await
}

fn validate_payload(payload: Value) -> Result<Payload, Problem> {
    let text = match payload {
        Value::String(text) => text,
        json => json.to_string(),
    };
    if text.trim().is_empty() {
        return Err(Problem::invalid("payload", "must not be empty"));
    }
    if text.len() > Payload::MAX {
        return Err(Problem::invalid(
            "payload",
            format!("may have at most {} bytes", Payload::MAX),
        ));
    }
    match text.parse::<Value>() {
        Ok(_) => Ok(Payload(text.into())),
        Err(error) => Err(Problem::invalid("payload", format!("not JSON: {error}"))),
    }
}

async fn record_outcome(
    repair: Repair,
    Path(path): Path<MessagePath>,
    Command(mut outcome, request): Command<CallOutcome>,
) -> Accepted {
    if let Some(reference) = &mut outcome.reference {
        *reference = validate_text("reference", reference, MAX_TEXT_CHARS)?;
    }
    submit_resolution(
        &repair,
        path.id,
        Resolution::RecordOutcome(outcome),
        &request,
    )
    .await
}

async fn discard_message(
    repair: Repair,
    Path(path): Path<MessagePath>,
    Command(NoBody {}, request): Command<NoBody>,
) -> Accepted {
    submit_resolution(&repair, path.id, Resolution::Discard, &request).await
}

async fn submit_resolution(
    repair: &Repair,
    id: Uuid,
    resolution: Resolution,
    request: &Request,
) -> Accepted {
    let input = Input::Resolve {
        resolution,
        expected_version: request.if_match,
    };
    let applied = repair.submit(&id.to_string(), input, request).await?;
    Ok((StatusCode::ACCEPTED, Json(build_response(applied.state)?)))
}

fn build_response(DeadLetter(case): DeadLetter) -> Result<DeadLetterResponse, Problem> {
    case.map(Into::into)
        .ok_or_else(|| Problem::not_found("there is no such parked message"))
}
