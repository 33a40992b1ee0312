//! Typed reads outside a batch. They take no locks, and every list is bounded in rows and in bytes.

use super::{
    interface::{Backlog, FailureCounts, Order, RowQuery, Store, StoreError, Table},
    work::{CallStatus, Work},
};
use crate::{
    key::{RowKey, split_key},
    rules::{Rules, SharedRow, Versioned, parse_stored},
};
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

/// Sorts after every key.
const HIGHEST_KEY: &str = "\u{10FFFF}";
/// How many unreadable rows are each logged once. Further ones are only counted.
const MAX_LOGGED_ROWS: usize = 1000;
/// How many pages one search reads before it returns what it has found, with a cursor.
const MAX_SEARCHED_PAGES: usize = 200;

/// Reads what a service has committed. Handlers get one from [`Handle::store`](crate::Handle::store).
#[derive(Clone)]
pub struct StoreReader {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) skipped_rows: Counter,
    logged_keys: Arc<Mutex<HashSet<String>>>,
}

/// Which rows to list. The default is the first 100, in ascending order of their ids.
#[derive(Clone, Copy, Debug)]
pub struct ListQuery<'a> {
    /// Only ids above this one.
    pub after: Option<&'a str>,
    /// Only ids below this one.
    pub before: Option<&'a str>,
    /// Only states with this [label](crate::Labels).
    pub owner: Option<&'a str>,
    /// Only states with this [label](crate::Labels).
    pub status: Option<&'a str>,
    /// The order of the ids.
    pub order: Order,
    /// The most rows on the page.
    pub max_rows: usize,
    /// The page ends with the row that reaches this many bytes of stored JSON.
    pub max_bytes: usize,
}

impl Default for ListQuery<'_> {
    fn default() -> Self {
        Self {
            after: None,
            before: None,
            owner: None,
            status: None,
            order: Order::Ascending,
            max_rows: 100,
            max_bytes: 1_000_000,
        }
    }
}

/// One page of a list.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Page<T> {
    /// The rows. A page can be short, or empty, and still not be the last.
    pub items: Vec<T>,
    /// The last id on this page, from which the next one continues. Null on the last page.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Converts each item, and omits those for which `convert` returns `None`.
    pub fn filter_map<U>(self, convert: impl FnMut(T) -> Option<U>) -> Page<U> {
        Page {
            items: self.items.into_iter().filter_map(convert).collect(),
            next_cursor: self.next_cursor,
        }
    }
}

/// A pending call, without its body.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CallSummary {
    /// Identifies the call within its key.
    pub id: String,
    /// The kind of call.
    pub name: String,
    /// Where it stands.
    pub status: CallStatus,
    /// How many attempts have started.
    pub attempt_count: u32,
    /// Whether an attempt may have taken effect.
    pub is_outcome_unknown: bool,
    /// Why the last attempt failed.
    pub last_error: Option<String>,
    /// Its dead letter, while it is parked.
    pub dead_letter_id: Option<uuid::Uuid>,
}

impl StoreReader {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            skipped_rows: Counter::default(),
            logged_keys: Arc::default(),
        }
    }

    /// The state of `id`, or the default state if it has none.
    ///
    /// # Errors
    ///
    /// Every method fails if the database is unavailable. Those for one row also fail if it is unreadable.
    pub async fn get_state<R: Rules>(&self, id: &str) -> Result<R, StoreError> {
        let key = RowKey::new(R::NAMESPACE, id);
        match self.store.get_state(&key).await?.and_then(|row| row.state) {
            Some(state) => parse_row(key.as_str(), &state),
            None => Ok(R::default()),
        }
    }

    /// The shared row `id`.
    pub async fn get_shared<T: SharedRow>(&self, id: &str) -> Result<Option<T>, StoreError> {
        let key = RowKey::new(T::NAMESPACE, id);
        let value = self.store.get_shared(&key).await?;
        value
            .map(|value| parse_row(key.as_str(), &value))
            .transpose()
    }

    /// A page of states with their ids. Unreadable rows are skipped, logged once and counted.
    pub async fn list_states<R: Rules>(
        &self,
        query: ListQuery<'_>,
    ) -> Result<Page<(String, R)>, StoreError> {
        let page = self.list_rows(Table::State, R::NAMESPACE, query).await?;
        Ok(page.filter_map(|(id, row)| self.parse_or_skip(id, &row.value)))
    }

    /// A page of shared rows with their ids. Unreadable rows are skipped, logged once and counted.
    pub async fn list_shared<T: SharedRow>(
        &self,
        query: ListQuery<'_>,
    ) -> Result<Page<(String, T)>, StoreError> {
        let page = self.list_rows(Table::Shared, T::NAMESPACE, query).await?;
        Ok(page.filter_map(|(id, row)| self.parse_or_skip(id, &row.value)))
    }

    /// As [`list_states`](Self::list_states), but only the states for which `is_match` is true.
    ///
    /// It uses no index. After 200 times `max_rows` rows it returns a short page, from whose cursor the search continues.
    pub async fn search_states<R: Rules>(
        &self,
        query: ListQuery<'_>,
        is_match: impl Fn(&R) -> bool,
    ) -> Result<Page<(String, R)>, StoreError> {
        self.search_rows(Table::State, R::NAMESPACE, query, is_match)
            .await
    }

    /// As [`search_states`](Self::search_states), for shared rows.
    pub async fn search_shared<T: SharedRow>(
        &self,
        query: ListQuery<'_>,
        is_match: impl Fn(&T) -> bool,
    ) -> Result<Page<(String, T)>, StoreError> {
        self.search_rows(Table::Shared, T::NAMESPACE, query, is_match)
            .await
    }

    /// A page of replicas of every type, as JSON with their [stored keys](crate::Replica::of).
    pub async fn list_replicas(
        &self,
        query: ListQuery<'_>,
    ) -> Result<Page<(String, Versioned<String>)>, StoreError> {
        self.list_rows(Table::Replicas, "", query).await
    }

    /// The pending calls of `id` in the state type of `namespace`.
    pub async fn list_calls(
        &self,
        namespace: &str,
        id: &str,
    ) -> Result<Vec<CallSummary>, StoreError> {
        let key = RowKey::new(namespace, id);
        let Some(work) = self.store.get_state(&key).await?.and_then(|row| row.work) else {
            return Ok(Vec::new());
        };
        let work: Work = parse_row(key.as_str(), &work)?;
        let summaries = work.calls.into_iter().map(|call| CallSummary {
            id: call.id,
            name: call.name.into(),
            status: call.status,
            attempt_count: call.attempt_count,
            is_outcome_unknown: call.is_outcome_unknown,
            last_error: call.last_error,
            dead_letter_id: call
                .dead_letter
                .filter(|_| call.status == CallStatus::Parked)
                .map(|parked| parked.id),
        });
        Ok(summaries.collect())
    }

    /// What the service has yet to do.
    pub async fn count_backlog(&self) -> Result<Backlog, StoreError> {
        self.store.count_backlog(Timestamp::now()).await
    }

    /// What may need an operator.
    pub async fn count_failures(&self) -> Result<FailureCounts, StoreError> {
        self.store.count_failures().await
    }

    async fn search_rows<T: DeserializeOwned>(
        &self,
        table: Table,
        namespace: &str,
        query: ListQuery<'_>,
        is_match: impl Fn(&T) -> bool,
    ) -> Result<Page<(String, T)>, StoreError> {
        let mut items = Vec::new();
        let mut byte_count = 0;
        let mut next_cursor: Option<String> = None;
        for _ in 0..MAX_SEARCHED_PAGES {
            let mut page_query = query;
            match query.order {
                Order::Ascending => page_query.after = next_cursor.as_deref().or(query.after),
                Order::Descending => page_query.before = next_cursor.as_deref().or(query.before),
            }
            let page = self.list_rows(table, namespace, page_query).await?;
            for (id, row) in page.items {
                let Some(item) = self
                    .parse_or_skip(id, &row.value)
                    .filter(|(_, value)| is_match(value))
                else {
                    continue;
                };
                if items.len() >= query.max_rows || byte_count >= query.max_bytes {
                    let next_cursor = items.last().map(|(id, _): &(String, T)| id.clone());
                    return Ok(Page { items, next_cursor });
                }
                byte_count += row.value.len();
                items.push(item);
            }
            next_cursor = page.next_cursor;
            if next_cursor.is_none() || items.len() >= query.max_rows {
                break;
            }
        }
        Ok(Page { items, next_cursor })
    }

    async fn list_rows(
        &self,
        table: Table,
        namespace: &str,
        query: ListQuery<'_>,
    ) -> Result<Page<(String, Versioned<String>)>, StoreError> {
        let after = RowKey::new(namespace, query.after.unwrap_or_default());
        let before = RowKey::new(namespace, query.before.unwrap_or(HIGHEST_KEY));
        let row_query = RowQuery {
            table,
            namespace,
            after: after.as_str(),
            before: before.as_str(),
            owner: query.owner.unwrap_or_default(),
            status: query.status.unwrap_or_default(),
            order: query.order,
            // One more row shows whether another page follows.
            max_rows: query.max_rows as i64 + 1,
            max_bytes: query.max_bytes as i64,
        };
        let rows = self.store.list_rows(&row_query).await?;
        let row_count = rows.len();
        let mut items = Vec::new();
        for row in rows.into_iter().take(query.max_rows) {
            let Some(value) = row.value else { break };
            let version = row.version as u64;
            items.push((
                split_key(&row.key).1.to_owned(),
                Versioned { version, value },
            ));
        }
        let last_id = items.last().map(|(id, _)| id.clone());
        let next_cursor = last_id.filter(|_| items.len() < row_count);
        Ok(Page { items, next_cursor })
    }

    fn parse_or_skip<T: DeserializeOwned>(&self, id: String, json: &str) -> Option<(String, T)> {
        let error = match parse_row(&id, json) {
            Ok(value) => return Some((id, value)),
            Err(error) => error,
        };
        self.skipped_rows.inc();
        let mut logged_keys = self
            .logged_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if logged_keys.len() < MAX_LOGGED_ROWS && logged_keys.insert(id) {
            tracing::error!("lists omit a row: {error}");
        }
        None
    }
}

fn parse_row<T: DeserializeOwned>(key: &str, json: &str) -> Result<T, StoreError> {
    parse_stored(key, json).map_err(|halt| StoreError::Unreadable(halt.to_string()))
}
