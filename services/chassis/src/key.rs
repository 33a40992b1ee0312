//! Keys are namespaced by row type, so two types can use the same id in one table.

use chassis_core::hash;
use std::{fmt, sync::Arc};

/// PostgreSQL rejects an index entry above 2,704 bytes.
const MAX_ID_BYTES: usize = 2000;

/// The stored key of a state or a shared row: `id` in the default namespace, else `#namespace/id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowKey(Arc<str>);

impl RowKey {
    /// An `id` that a database would reject is replaced by its hash.
    pub fn new(namespace: &str, id: &str) -> Self {
        if id.len() > MAX_ID_BYTES || id.contains('\0') {
            Self::new(namespace, &hash(id.as_bytes()).to_string())
        } else if namespace.is_empty() && !id.starts_with('#') {
            Self(id.into())
        } else {
            Self(format!("#{namespace}/{id}").into())
        }
    }

    /// Wraps a key that was read from the store.
    pub fn from_stored(key: &str) -> Self {
        Self(key.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn namespace(&self) -> &str {
        split_key(&self.0).0
    }

    pub fn id(&self) -> &str {
        split_key(&self.0).1
    }
}

/// Splits a stored key into its namespace and its id.
pub(crate) fn split_key(key: &str) -> (&str, &str) {
    let namespaced = key.strip_prefix('#').and_then(|rest| rest.split_once('/'));
    namespaced.unwrap_or(("", key))
}

impl fmt::Display for RowKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[test]
fn no_id_can_name_a_row_of_another_namespace() {
    let namespaced = RowKey::new("total", "a/b");
    let lookalike = RowKey::new("", namespaced.as_str());
    assert_eq!((namespaced.namespace(), namespaced.id()), ("total", "a/b"));
    assert_eq!((lookalike.namespace(), lookalike.id()), ("", "#total/a/b"));
}
