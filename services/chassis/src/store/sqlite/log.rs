//! The outbox as an event log, and a service's offsets in the logs of others.
//!
//! With one writer, positions become visible in order.

use super::connection::{SharedConnection, execute, query};
use crate::store::{
    ChangeSet, StoreError,
    binary_message::{decode_messages, encode_messages},
};
use chassis_core::Message;
use rusqlite::{Connection, params};
use std::collections::BTreeMap;

/// One read stops after this many bytes.
const MAX_PAGE_BYTES: usize = 1 << 20;

const APPEND: &str = "REPLACE INTO outbox (topic, position, key, messages)
    VALUES ($1, (SELECT coalesce(max(position), 0) FROM outbox WHERE topic = $1) + $2, $3, $4)";

/// Adds one row for each history topic, and replaces the row of each compacted key.
pub(super) fn append_events(
    connection: &Connection,
    changes: &ChangeSet,
) -> Result<(), StoreError> {
    let append = |key: Option<&str>, messages: &[&Message]| {
        let parameters = params![
            messages[0].topic,
            messages.len() as i64,
            key,
            encode_messages(messages)
        ];
        execute(connection, APPEND, parameters)
    };
    let mut events: Vec<&Message> = changes.events.iter().collect();
    events.sort_by_key(|event| &event.topic);
    for topic_events in events.chunk_by(|one, other| one.topic == other.topic) {
        append(None, topic_events)?;
    }
    for event in changes.compacted_events.values() {
        append(Some(&event.message.key), &[&event.message])?;
    }
    Ok(())
}

#[derive(Clone)]
pub(crate) struct SqliteLog(SharedConnection);

impl SqliteLog {
    pub(super) fn new(connection: SharedConnection) -> Self {
        Self(connection)
    }

    pub fn get_end_position(&self, topic: &str) -> Result<i64, StoreError> {
        let statement = "SELECT coalesce(max(position), 0) FROM outbox WHERE topic = $1";
        Ok(query(&self.0.lock(), statement, params![topic], |row| row.get(0))?[0])
    }

    /// The next events after `position`, and the position after them.
    ///
    /// A corrupt row becomes one message that no subscriber can parse, so each dead-letters it and continues.
    pub fn read_page(&self, topic: &str, position: i64) -> Result<(Vec<Message>, i64), StoreError> {
        let connection = self.0.lock();
        let sql = "SELECT position, messages FROM outbox WHERE topic = $1 AND position > $2 ORDER BY position";
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query((topic, position))?;
        let mut messages = Vec::new();
        let mut next_position = position;
        let mut byte_count = 0;
        while byte_count < MAX_PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            next_position = row.get(0)?;
            let blob = row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?;
            byte_count += blob.len();
            match decode_messages(blob) {
                Ok(decoded) => messages.extend(decoded),
                Err(_) => messages.push(wrap_corrupt_row(topic, next_position, blob)),
            }
        }
        Ok((messages, next_position))
    }

    /// By topic and publisher.
    pub fn get_offsets(&self) -> Result<BTreeMap<(String, i32), i64>, StoreError> {
        let statement = "SELECT topic, publisher, position FROM offsets";
        let rows = query(&self.0.lock(), statement, &[], |row| {
            Ok(((row.get(0)?, row.get(1)?), row.get(2)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    pub fn commit_offsets(&self, offsets: &BTreeMap<(String, i32), i64>) -> Result<(), StoreError> {
        let mut connection = self.0.lock();
        let transaction = connection.transaction()?;
        for ((topic, publisher), position) in offsets {
            execute(
                &transaction,
                "REPLACE INTO offsets VALUES ($1, $2, $3)",
                params![topic, publisher, position],
            )?;
        }
        Ok(transaction.commit()?)
    }
}

fn wrap_corrupt_row(topic: &str, position: i64, blob: &[u8]) -> Message {
    Message {
        topic: topic.into(),
        key: String::new(),
        value: [b"corrupt outbox row: ", blob].concat(),
        id: format!("{topic}-{position}"),
        time: jiff::Timestamp::now(),
        metadata: Default::default(),
    }
}
