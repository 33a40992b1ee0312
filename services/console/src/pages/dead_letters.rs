//! `/parked`: the dead letter queue by group, the messages of one group, and the history of resolutions.

use crate::{
    bulk::{BulkAction, BulkJob, BulkRequest},
    client::ApiResult,
    format::{format_count, format_time},
    paging::CursorStack,
    resources::{DeadLetter, DeadLetterGroup, Page},
    response::{redirect_to, render_page},
    state::Console,
};
use askama::Template;
use axum::{
    Form,
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;
use uuid::Uuid;

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct GroupsPage {
    rows: ApiResult<Vec<GroupRow>>,
}

struct GroupRow {
    group: DeadLetterGroup,
    job: Option<BulkJob>,
}

impl GroupRow {
    fn accepts_actions(&self) -> bool {
        self.group.count > 0 && !self.job.as_ref().is_some_and(BulkJob::is_running)
    }
}

#[derive(Template)]
#[template(path = "dead_letter_list.html")]
struct MessagesPage {
    is_history: bool,
    cursor: CursorStack,
    messages: ApiResult<Page<DeadLetter>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DeadLettersQuery {
    cursor: CursorStack,
    /// `/parked?id=` is another URL for `/parked/{id}`.
    id: Option<Uuid>,
}

pub async fn list_groups(console: Console, Query(query): Query<DeadLettersQuery>) -> Response {
    if let Some(id) = query.id {
        return redirect_to(&format!("/parked/{id}"), &[]);
    }
    let rows = load_group_rows(&console).await;
    render_page(GroupsPage { rows })
}

async fn load_group_rows(console: &Console) -> ApiResult<Vec<GroupRow>> {
    let mut jobs = console.bulk_jobs.list_recent();
    let mut rows = Vec::new();
    for group in DeadLetterGroup::fetch_all(&console.client).await? {
        let job = jobs.remove(&group.id);
        rows.push(GroupRow { group, job });
    }
    // A group that a job has emptied keeps its row, which shows the result.
    for job in jobs.into_values() {
        let group = DeadLetterGroup {
            count: 0,
            ..job.group.clone()
        };
        rows.push(GroupRow {
            group,
            job: Some(job),
        });
    }
    rows.sort_by_cached_key(|GroupRow { group, .. }| {
        (
            !group.is_refund(),
            group.topic.clone(),
            group.error_kind.clone(),
            group.service.clone(),
            group.id,
        )
    });
    Ok(rows)
}

pub async fn list_members(
    console: Console,
    Path(group_id): Path<String>,
    Query(query): Query<DeadLettersQuery>,
) -> Response {
    let messages =
        DeadLetter::fetch_group(&console.client, &group_id, query.cursor.get_current()).await;
    render_page(MessagesPage {
        is_history: false,
        messages,
        cursor: query.cursor,
    })
}

pub async fn list_history(console: Console, Query(query): Query<DeadLettersQuery>) -> Response {
    let parameters = [("cursor", query.cursor.get_current())];
    let request = console
        .client
        .get("repair", &["parked", "history"])
        .query(&parameters);
    render_page(MessagesPage {
        is_history: true,
        messages: request.fetch_json().await,
        cursor: query.cursor,
    })
}

pub async fn resolve_group(
    console: Console,
    Path(group_id): Path<Uuid>,
    Form(request): Form<BulkRequest>,
) -> ApiResult<Response> {
    console
        .bulk_jobs
        .start_job(&console.client, group_id, request)
        .await?;
    Ok(redirect_to("/parked", &[]))
}
