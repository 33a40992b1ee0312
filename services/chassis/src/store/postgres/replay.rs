//! Rebuilds what a service derives from its topics.

use super::{
    connection::{Connection, Statement},
    pool::PostgresStore,
    writes::write_replicas,
};
use crate::{descriptor::ReplicaUpdate, store::StoreError};
use std::collections::BTreeMap;

const BEGIN_REFILL: &str = "BEGIN;
    SET LOCAL transaction_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    TRUNCATE replicas";

/// A transaction that has emptied the replicas. The service waits for it, so it never sees an old version.
pub struct ReplicaRefill(Connection);

impl PostgresStore {
    /// Locks and empties the replicas, until the returned transaction ends.
    pub async fn begin_replica_refill(&self) -> Result<ReplicaRefill, StoreError> {
        let connection = self.connect().await?;
        connection
            .run_pipeline(Some(BEGIN_REFILL), Vec::new())
            .await?;
        Ok(ReplicaRefill(connection))
    }

    /// Deletes every state. It is only for a stopped service that keeps [a view](crate::StorageKind::View).
    pub async fn truncate_view(&self) -> Result<(), StoreError> {
        self.query(Statement::new("TRUNCATE state, blocked_messages"))
            .await?;
        Ok(())
    }
}

impl ReplicaRefill {
    /// Writes `updates`. The highest version of each key wins.
    pub async fn add(&self, mut updates: Vec<ReplicaUpdate>) -> Result<(), StoreError> {
        updates.sort_by_key(|update| update.row.version);
        let mut newest = BTreeMap::new();
        for update in updates {
            newest.insert(update.key, update.row);
        }
        self.0
            .run_pipeline(None, vec![write_replicas(&newest)])
            .await?;
        Ok(())
    }

    /// Makes the new replicas visible.
    pub async fn commit(self) -> Result<(), StoreError> {
        self.0.run_pipeline(Some("COMMIT"), Vec::new()).await?;
        Ok(())
    }
}
