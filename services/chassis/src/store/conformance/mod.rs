//! What every store must do. Unit tests run it on memory and SQLite, and a system test on PostgreSQL.

mod builders;
mod queries;
mod writes;

use super::StoreReader;

/// Migrates the empty database of `reader`, fills it with test rows, and checks its behaviour.
///
/// # Panics
///
/// If the store does not conform.
#[doc(hidden)]
pub async fn check_conformance(reader: &StoreReader) {
    let store = &*reader.store;
    store.migrate().await.expect("the first migration");
    store.migrate().await.expect("a repeated migration");
    // The first two count all rows.
    queries::check_due_work(store).await;
    writes::check_blocked_messages(store).await;
    writes::check_state_versions(store).await;
    writes::check_atomicity(store).await;
    writes::check_shared_rows(store).await;
    writes::check_replica_versions(store).await;
    writes::check_idempotency_records(store).await;
    queries::check_lists(store).await;
    queries::check_calls_to_erase(store).await;
    queries::check_start_times(store).await;
}

#[tokio::test]
async fn the_memory_store_conforms() {
    let store = super::MemoryStore::default();
    check_conformance(&StoreReader::new(std::sync::Arc::new(store))).await;
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn the_sqlite_store_conforms() {
    let directory = tempfile::tempdir().unwrap();
    let store = super::SqliteStore::open(&directory.path().join("test.sqlite")).unwrap();
    check_conformance(&store.into_reader()).await;
}
