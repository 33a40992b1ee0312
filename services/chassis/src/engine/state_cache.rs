//! Rows as this instance last wrote them, so that the next input for a busy key needs no read.
//!
//! A stale entry is harmless: a cached row is always written, and its old version then conflicts.

use super::snapshot::Row;
use crate::key::RowKey;
use std::collections::HashMap;

/// Rows that another instance finishes are never taken, so they accumulate until this limit.
const MAX_ROWS: usize = 20_000;

#[derive(Default)]
pub(crate) struct StateCache(HashMap<RowKey, Row>);

impl StateCache {
    /// Removes the row, so that a batch that fails reads it from the database on its next attempt.
    pub(super) fn take(&mut self, key: &RowKey) -> Option<Row> {
        self.0.remove(key)
    }

    pub(super) fn extend(&mut self, rows: Vec<(RowKey, Row)>) {
        if self.0.len() > MAX_ROWS {
            self.0.clear();
        }
        self.0.extend(rows);
    }
}
