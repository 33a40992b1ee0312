//! Rows and transactions for the conformance checks.

use crate::{
    key::RowKey,
    store::{
        ChangeSet, LoadRequest, LoadedRows, Schedule, StateRow, StateWrite, Store, StoreError,
    },
};
use jiff::Timestamp;

/// A time that is `second` seconds after the start of 2001.
pub fn build_time(second: i64) -> Timestamp {
    Timestamp::constant(978_307_200 + second, 0)
}

pub fn build_state(namespace: &str, id: &str, version: i64) -> StateWrite {
    let row = StateRow {
        key: RowKey::new(namespace, id),
        version,
        state: Some(format!(r#"{{"text":"'é\"{version}"}}"#)),
        work: None,
        owner: None,
        status: None,
        blocked_count: 0,
        last_error: None,
    };
    StateWrite {
        row,
        schedule: Schedule::default(),
    }
}

pub async fn try_commit(
    store: &dyn Store,
    fill: impl FnOnce(&mut ChangeSet),
) -> Result<(), StoreError> {
    let mut changes = ChangeSet {
        now: build_time(0),
        ..ChangeSet::default()
    };
    fill(&mut changes);
    store.begin().await?.commit(&changes).await?;
    Ok(())
}

pub async fn commit(store: &dyn Store, fill: impl FnOnce(&mut ChangeSet)) {
    try_commit(store, fill).await.expect("a commit");
}

pub async fn expect_conflict(store: &dyn Store, fill: impl FnOnce(&mut ChangeSet)) {
    let result = try_commit(store, fill).await;
    assert!(
        matches!(result, Err(StoreError::Conflict)),
        "expected a conflict: {result:?}"
    );
}

pub async fn load(store: &dyn Store, fill: impl FnOnce(&mut LoadRequest)) -> LoadedRows {
    let mut request = LoadRequest::default();
    fill(&mut request);
    let mut transaction = store.begin().await.expect("a transaction");
    transaction.load(&request).await.expect("a load")
}

pub async fn get_state(store: &dyn Store, key: &RowKey) -> Option<StateRow> {
    store.get_state(key).await.expect("a query")
}
