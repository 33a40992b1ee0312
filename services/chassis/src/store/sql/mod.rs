//! The queries that PostgreSQL and SQLite share.

use super::{Order, RowQuery, Table};
use std::borrow::Cow;

pub const FIND_DUE_KEYS: &str = include_str!("find_due_keys.sql");
pub const FIND_DUE_CALLS: &str = include_str!("find_due_calls.sql");
pub const COUNT_BACKLOG: &str = include_str!("count_backlog.sql");
pub const COUNT_FAILURES: &str = include_str!("count_failures.sql");
pub const GET_START_TIME: &str = include_str!("get_start_time.sql");
pub const GET_SHARED: &str = "SELECT value FROM shared WHERE key = $1";

/// Chooses the statement that has an index for `query`. All take the same parameters.
pub fn select_list_statement(query: &RowQuery) -> Cow<'static, str> {
    let descending = match query.table {
        Table::State if !query.owner.is_empty() => include_str!("list_states_by_owner.sql"),
        Table::State if !query.status.is_empty() => include_str!("list_states_by_status.sql"),
        Table::State => include_str!("list_states.sql"),
        Table::Shared => include_str!("list_shared.sql"),
        Table::Replicas => include_str!("list_replicas.sql"),
    };
    match query.order {
        Order::Descending => descending.into(),
        Order::Ascending => descending.replace("key DESC", "key ASC").into(),
    }
}
