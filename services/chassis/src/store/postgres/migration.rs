//! Applies each migration once, in one transaction. A released migration never changes.

use super::{
    connection::{Connection, Statement},
    transaction::read_state,
    writes::{build_statements, encode},
};
use crate::store::{
    ChangeSet, StoreError,
    binary_message::{BinaryMessage, decode_messages},
    format_1::{OldKey, convert_key, describe_corrupt_blob},
};
use chassis_core::Message;
use jiff::Timestamp;
use tokio_postgres::Row;

const MIGRATION_COUNT: i64 = 3;
/// How many rows of format 1 are in memory at once.
const PAGE_SIZE: i64 = 200;

/// The lock makes instances that start together take turns.
const BEGIN: &str = "BEGIN;
    SET LOCAL transaction_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL client_min_messages = warning;
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)";

/// The connection is closed afterwards, because its prepared statements refer to dropped tables.
pub(super) async fn migrate(connection: Connection) -> Result<(), StoreError> {
    let client = connection.client();
    client.batch_execute(BEGIN).await?;
    let applied_count: i64 = client
        .query_one("SELECT count(*) FROM migrations", &[])
        .await?
        .get(0);
    if applied_count > MIGRATION_COUNT {
        return Err(StoreError::NewerFormat);
    }
    for number in applied_count + 1..=MIGRATION_COUNT {
        match number {
            1 => {
                client
                    .batch_execute(include_str!("../../../migrations/postgres/1.sql"))
                    .await?
            }
            2 => {
                client
                    .batch_execute(include_str!("../../../migrations/postgres/2.sql"))
                    .await?
            }
            _ => {
                client
                    .batch_execute(include_str!("../../../migrations/postgres/3.sql"))
                    .await?;
                convert_states(&connection).await?;
                convert_outbox(&connection).await?;
                convert_compacted_outbox(&connection).await?;
                client
                    .batch_execute(include_str!("../../../migrations/postgres/3_finish.sql"))
                    .await?;
            }
        }
        client
            .execute("INSERT INTO migrations VALUES ($1)", &[&(number as i32)])
            .await?;
    }
    Ok(client.batch_execute("COMMIT").await?)
}

async fn run(connection: &Connection, statement: Statement<'_>) -> Result<Vec<Row>, StoreError> {
    Ok(connection
        .run_without_timeout(None, vec![statement])
        .await?
        .remove(0))
}

async fn convert_states(connection: &Connection) -> Result<(), StoreError> {
    const NEXT_PAGE: &str =
        "SELECT key, version, state, work, owner, status, blocked_count, last_error, format_1_work,
            ARRAY(SELECT position FROM held WHERE held.key = state.key ORDER BY position),
            ARRAY(SELECT letter FROM held WHERE held.key = state.key ORDER BY position)
        FROM state WHERE key >= $1 AND format_1_work IS NOT NULL ORDER BY key LIMIT $2";
    let mut first_key = String::new();
    loop {
        let rows = run(
            connection,
            Statement::new(NEXT_PAGE).bind(&first_key).bind(PAGE_SIZE),
        )
        .await?;
        let Some(last_row) = rows.last() else {
            return Ok(());
        };
        first_key = get_successor(last_row.get(0));
        let mut changes = ChangeSet {
            now: Timestamp::now(),
            ..ChangeSet::default()
        };
        for row in &rows {
            let positions: Vec<i64> = row.get(9);
            let envelopes: Vec<Vec<u8>> = row.get(10);
            let old = OldKey {
                row: read_state(row),
                work: row.get(8),
                held: positions.into_iter().zip(envelopes).collect(),
            };
            convert_key(old, &mut changes);
        }
        connection
            .run_without_timeout(None, build_statements(&changes)?)
            .await?;
    }
}

/// The lowest text above `key`.
fn get_successor(key: &str) -> String {
    format!("{key}\u{1}")
}

async fn convert_outbox(connection: &Connection) -> Result<(), StoreError> {
    const NEXT_PAGE: &str =
        "SELECT id, messages FROM format_1_outbox WHERE id > $1 ORDER BY id LIMIT $2";
    const INSERT: &str = "INSERT INTO outbox (created_at, claimed_until, event_count, events)
        SELECT to_timestamp(created / 1000.0), now(), old.events, new.events
        FROM unnest($1::bigint[], $2::text[]) AS new (id, events) JOIN format_1_outbox AS old USING (id)
        ORDER BY id";
    let mut last_id = 0_i64;
    loop {
        let rows = run(
            connection,
            Statement::new(NEXT_PAGE).bind(last_id).bind(PAGE_SIZE),
        )
        .await?;
        let Some(last_row) = rows.last() else {
            return Ok(());
        };
        last_id = last_row.get(0);
        let insert = Statement::new(INSERT)
            .bind_column(&rows, |row| row.get::<_, i64>(0))
            .bind_column(&rows, |row| convert_events(row.get(1), decode_messages));
        run(connection, insert).await?;
    }
}

async fn convert_compacted_outbox(connection: &Connection) -> Result<(), StoreError> {
    const NEXT_PAGE: &str = "SELECT topic, key, message FROM latest WHERE (topic, key) > ($1, $2) ORDER BY topic, key LIMIT $3";
    const INSERT: &str = "INSERT INTO compacted_outbox (topic, key, event_id, next_attempt_at, needs_republish, events)
        SELECT old.topic, old.key, id, to_timestamp(due / 1000.0), echo, events
        FROM unnest($1::text[], $2::text[], $3::text[]) AS new (topic, key, events)
        JOIN latest AS old ON old.topic = new.topic AND old.key = new.key";
    let decode_one = |bytes: &[u8]| Ok(vec![postcard::from_bytes::<BinaryMessage>(bytes)?.into()]);
    let mut last_topic = String::new();
    let mut last_key = String::new();
    loop {
        let next_page = Statement::new(NEXT_PAGE)
            .bind(&last_topic)
            .bind(&last_key)
            .bind(PAGE_SIZE);
        let rows = run(connection, next_page).await?;
        let Some(last_row) = rows.last() else {
            return Ok(());
        };
        last_topic = last_row.get(0);
        last_key = last_row.get(1);
        let insert = Statement::new(INSERT)
            .bind_column(&rows, |row| row.get::<_, &str>(0))
            .bind_column(&rows, |row| row.get::<_, &str>(1))
            .bind_column(&rows, |row| convert_events(row.get(2), decode_one));
        run(connection, insert).await?;
    }
}

/// A corrupt blob is kept in base64, and the relay then reports its row.
fn convert_events(blob: &[u8], decode: fn(&[u8]) -> anyhow::Result<Vec<Message>>) -> String {
    let events = decode(blob)
        .ok()
        .and_then(|messages| encode(&messages).ok());
    events.unwrap_or_else(|| describe_corrupt_blob(blob))
}
