//! Retries or discards a group of dead letters in the background, and records the progress.
//!
//! A job covers exactly the messages that the page counted, each at the version that it had when the job started.
//! Jobs are in memory: after a restart, the messages that one did not reach are still waiting in their group.

use crate::{
    client::{ApiClient, ApiError, ApiResult},
    resources::{DeadLetter, DeadLetterGroup},
};
use axum::http::StatusCode;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};
use uuid::Uuid;

const CONCURRENT_REQUESTS: usize = 100;
/// How long a finished job's result stays on the page.
const RESULT_RETENTION: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum BulkAction {
    Retry,
    Discard,
}

/// An action on a group, with the group's `count` and `newest` id as the page showed them.
#[derive(Deserialize)]
pub struct BulkRequest {
    verb: BulkAction,
    count: usize,
    newest: Uuid,
}

#[derive(Clone)]
pub struct BulkJob {
    pub group: DeadLetterGroup,
    pub action: BulkAction,
    pub total_count: usize,
    pub resolved_count: usize,
    /// Orders that were past their deadline, so that retrying them cannot complete them.
    pub expired_count: usize,
    /// The first error, which ends the job.
    pub error: Option<ApiError>,
    finished_at: Option<Instant>,
}

impl BulkJob {
    pub fn is_running(&self) -> bool {
        self.finished_at.is_none()
    }
}

struct Member {
    id: Uuid,
    version: u64,
    is_expired: bool,
}

/// The latest job of each group.
#[derive(Clone, Default)]
pub struct BulkJobs(Arc<Mutex<HashMap<Uuid, BulkJob>>>);

impl BulkJobs {
    pub fn list_recent(&self) -> HashMap<Uuid, BulkJob> {
        let mut jobs = self.lock();
        jobs.retain(|_, job| {
            job.finished_at
                .is_none_or(|time| time.elapsed() < RESULT_RETENTION)
        });
        jobs.clone()
    }

    pub async fn start_job(
        &self,
        client: &ApiClient,
        group_id: Uuid,
        request: BulkRequest,
    ) -> ApiResult<()> {
        let groups = DeadLetterGroup::fetch_all(client).await?;
        let group = groups.into_iter().find(|group| group.id == group_id);
        let members = list_members(client, group_id, request.newest).await?;
        let Some(group) = group.filter(|_| members.len() == request.count) else {
            let message = "Nothing was done: the group has changed since it was counted.";
            return Err(ApiError::new(StatusCode::PRECONDITION_FAILED, message));
        };
        let mut jobs = self.lock();
        if jobs.get(&group_id).is_some_and(BulkJob::is_running) {
            let message = "Nothing was done: another action on this group is in progress.";
            return Err(ApiError::new(StatusCode::CONFLICT, message));
        }
        let job = BulkJob {
            group,
            action: request.verb,
            total_count: members.len(),
            resolved_count: 0,
            expired_count: 0,
            error: None,
            finished_at: None,
        };
        jobs.insert(group_id, job.clone());
        tokio::spawn(self.clone().run_job(client.clone(), job, members));
        Ok(())
    }

    async fn run_job(self, client: ApiClient, mut job: BulkJob, members: Vec<Member>) {
        for chunk in members.chunks(CONCURRENT_REQUESTS) {
            let requests = chunk
                .iter()
                .map(|member| resolve_member(&client, member, job.action));
            for (member, result) in chunk.iter().zip(join_all(requests).await) {
                match result {
                    Ok(()) => {
                        job.resolved_count += 1;
                        job.expired_count += usize::from(member.is_expired);
                    }
                    Err(error) => job.error = job.error.or(Some(error)),
                }
            }
            if job.error.is_some() {
                break;
            }
            self.lock().insert(job.group.id, job.clone());
        }
        job.finished_at = Some(Instant::now());
        self.lock().insert(job.group.id, job);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Uuid, BulkJob>> {
        self.0
            .lock()
            .expect("no code panics while it holds the lock")
    }
}

/// The group's waiting messages with ids up to `newest`.
async fn list_members(client: &ApiClient, group_id: Uuid, newest: Uuid) -> ApiResult<Vec<Member>> {
    let group_id = group_id.to_string();
    let mut members = Vec::new();
    let mut next_cursor = Some(String::new());
    while let Some(cursor) = next_cursor {
        let page = DeadLetter::fetch_group(client, &group_id, &cursor).await?;
        for message in page.items.iter().filter(|message| message.id <= newest) {
            members.push(Member {
                id: message.id,
                version: message.version,
                is_expired: message.get_missed_deadline().is_some(),
            });
        }
        next_cursor = page.next_cursor;
    }
    Ok(members)
}

async fn resolve_member(client: &ApiClient, member: &Member, action: BulkAction) -> ApiResult<()> {
    let endpoint = match action {
        BulkAction::Retry => "resubmit",
        BulkAction::Discard => "discard",
    };
    let path = ["parked", &member.id.to_string(), endpoint];
    let request = client.post("repair", &path, &member.version.to_string(), &json!({}));
    request.if_match(member.version).fetch_text().await?;
    Ok(())
}
