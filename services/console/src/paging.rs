//! Paging in both directions over APIs that only give the next page's cursor.

use crate::{client::ApiResult, resources::Page};
use serde::Deserialize;

/// Bounds the URL's length. Going back from the oldest remembered page leads to the first page.
const MAX_CURSORS: usize = 100;
/// No API cursor contains it.
const SEPARATOR: &str = ",";

/// The cursors of the pages that led to this one, oldest first. It is empty on the first page.
#[derive(Default, Deserialize)]
pub struct CursorStack(String);

impl CursorStack {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The API cursor of this page.
    pub fn get_current(&self) -> &str {
        self.0.rsplit(SEPARATOR).next().unwrap_or_default()
    }

    pub fn get_previous_page(&self) -> Option<&str> {
        let (previous, _) = self.0.rsplit_once(SEPARATOR).unwrap_or_default();
        (!self.0.is_empty()).then_some(previous)
    }

    pub fn get_next_page<T>(&self, page: &ApiResult<Page<T>>) -> Option<String> {
        let mut cursors: Vec<&str> = self.0.split_terminator(SEPARATOR).collect();
        cursors.push(page.as_ref().ok()?.next_cursor.as_deref()?);
        Some(cursors[cursors.len().saturating_sub(MAX_CURSORS)..].join(SEPARATOR))
    }
}

#[test]
fn paging_back_retraces_the_pages() {
    let build_page = |next_cursor: Option<&str>| {
        Ok(Page::<()> {
            items: Vec::new(),
            next_cursor: next_cursor.map(String::from),
        })
    };
    let advance = |stack: &CursorStack, cursor: &str| {
        CursorStack(stack.get_next_page(&build_page(Some(cursor))).unwrap())
    };
    let first = CursorStack::default();
    let second = advance(&first, "a");
    let third = advance(&second, "b");
    assert_eq!(
        [&first, &second, &third].map(CursorStack::get_current),
        ["", "a", "b"]
    );
    assert_eq!(third.get_previous_page(), Some(second.as_str()));
    assert_eq!(second.get_previous_page(), Some(first.as_str()));
    assert_eq!(first.get_previous_page(), None);
    assert_eq!(third.get_next_page(&build_page(None)), None);
}
