//! Finds orders by the start of their id or of their customer's id, in any letter case, using indexes only.

use crate::{order::Placement, replicas::Buyer};
use chassis::{
    Replica,
    store::{ListQuery, Page, StoreError, StoreReader},
};
use contracts::CustomerId;

/// When more customers match, scanning the orders is cheaper than one query for each.
const MAX_CUSTOMERS: usize = 20;
/// Sorts after every character of an id.
const PREFIX_END: char = '~';

type Orders = Page<(String, Placement)>;

/// `query` must be descending and have no owner. A `text` that is exactly a customer's id matches only that customer.
pub async fn search_orders(
    store: &StoreReader,
    query: ListQuery<'_>,
    text: &str,
) -> Result<Orders, StoreError> {
    // Every order id has the form of a customer id too.
    if CustomerId::try_from(text.to_owned()).is_err() {
        return Ok(merge_pages(Vec::new(), query.max_rows));
    }
    let prefix = text.to_ascii_lowercase();
    let customer_ids = find_customers(store, text).await?;
    if customer_ids.iter().any(|id| id == text) {
        return store
            .list_states(ListQuery {
                owner: Some(text),
                ..query
            })
            .await;
    }
    if customer_ids.len() > MAX_CUSTOMERS {
        let is_match = |Placement(order): &Placement| {
            order.as_ref().is_some_and(|order| {
                let ids = [
                    order.placed.order_id.to_string(),
                    order.placed.customer_id.to_string(),
                ];
                ids.iter()
                    .any(|id| id.to_ascii_lowercase().starts_with(&prefix))
            })
        };
        return store.search_states(query, is_match).await;
    }
    let (after, end) = get_prefix_range(&prefix);
    let before = query.before.map_or(end.as_str(), |cursor| cursor.min(&end));
    let by_id = ListQuery {
        after: Some(&after),
        before: Some(before),
        ..query
    };
    let mut pages = vec![store.list_states(by_id).await?];
    for id in &customer_ids {
        pages.push(
            store
                .list_states(ListQuery {
                    owner: Some(id),
                    ..query
                })
                .await?,
        );
    }
    Ok(merge_pages(pages, query.max_rows))
}

/// The ids that start with `prefix`: all of them, or at least [`MAX_CUSTOMERS`] + 1 for each spelling.
///
/// The index is case-sensitive, so this extends each spelling that exists by one character at a time.
async fn find_customers(store: &StoreReader, prefix: &str) -> Result<Vec<String>, StoreError> {
    let mut spellings = vec![String::new()];
    let mut ids = Vec::new();
    for character in prefix.chars() {
        let mut cases = vec![
            character.to_ascii_lowercase(),
            character.to_ascii_uppercase(),
        ];
        cases.dedup();
        ids.clear();
        for spelling in std::mem::take(&mut spellings) {
            for case in &cases {
                let extended = format!("{spelling}{case}");
                let matches = list_customers(store, &extended).await?;
                if !matches.is_empty() {
                    spellings.push(extended);
                    ids.extend(matches);
                }
            }
        }
    }
    Ok(ids)
}

async fn list_customers(store: &StoreReader, prefix: &str) -> Result<Vec<String>, StoreError> {
    let (after, before) = get_prefix_range(&Buyer::of(prefix));
    let query = ListQuery {
        after: Some(&after),
        before: Some(&before),
        max_rows: MAX_CUSTOMERS + 1,
        ..ListQuery::default()
    };
    let key_prefix = Buyer::of("");
    let page = store.list_replicas(query).await?;
    Ok(page
        .filter_map(|(key, _)| key.strip_prefix(&key_prefix).map(String::from))
        .items)
}

/// Exclusive bounds around the keys that start with `prefix`, which is ASCII and not empty.
fn get_prefix_range(prefix: &str) -> (String, String) {
    let (head, last) = prefix.split_at(prefix.len() - 1);
    let preceding = char::from(last.as_bytes()[0] - 1);
    (
        format!("{head}{preceding}{PREFIX_END}"),
        format!("{prefix}{PREFIX_END}"),
    )
}

/// Merges descending pages. The result stops where the first of them does, so that its cursor skips nothing.
fn merge_pages(pages: Vec<Orders>, max_rows: usize) -> Orders {
    let mut next_cursor = pages
        .iter()
        .filter_map(|page| page.next_cursor.clone())
        .max();
    let mut items: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
    items.retain(|(id, _)| next_cursor.as_ref().is_none_or(|cursor| id >= cursor));
    items.sort_by(|(left, _), (right, _)| right.cmp(left));
    items.dedup_by(|(left, _), (right, _)| left == right);
    if items.len() > max_rows {
        items.truncate(max_rows);
        next_cursor = items.last().map(|(id, _)| id.clone());
    }
    Page { items, next_cursor }
}

#[cfg(test)]
mod tests;
