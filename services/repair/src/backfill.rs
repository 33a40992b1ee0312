//! Indexes the cases that release 0.1 stored. It runs at each start, and writes nothing once all are indexed.

use crate::rules::{DeadLetter, Input};
use chassis::{
    Handle,
    http::{Problem, Request},
    store::ListQuery,
};
use futures_util::future::try_join_all;
use std::time::Duration;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

pub async fn index_old_cases(repair: Handle<DeadLetter>) {
    let mut cursor = None;
    loop {
        match index_page(&repair, cursor.as_deref()).await {
            Ok(None) => return,
            Ok(next_cursor) => cursor = next_cursor,
            // The database is down or not yet migrated, which readiness reports.
            Err(_) => tokio::time::sleep(RETRY_INTERVAL).await,
        }
    }
}

/// Returns the next page's cursor.
async fn index_page(
    repair: &Handle<DeadLetter>,
    after: Option<&str>,
) -> Result<Option<String>, Problem> {
    let query = ListQuery {
        after,
        ..ListQuery::default()
    };
    let page = repair.store().list_states(query).await?;
    let request = Request::for_background_task();
    let mut commands = Vec::new();
    for (id, DeadLetter(case)) in &page.items {
        if case.as_ref().is_some_and(|case| case.group_id.is_empty()) {
            commands.push(repair.submit(id, Input::Index, &request));
        }
    }
    try_join_all(commands).await?;
    Ok(page.next_cursor)
}
