//! Replaces the monolith's data directory with a fixture's.

use crate::fixture::{Fixture, SERVICES};
use anyhow::{Context, Result};
use quadrille::{runtime::Action, topology::MONOLITH};
use std::fs;
use tests::TestEnvironment;

/// Leaves the monolith stopped.
pub async fn restore_fixture(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    env.apply_action(Action::Kill, MONOLITH)?;
    let directory = &env.addresses.monolith.context("not a monolith")?.data;
    fs::remove_dir_all(directory)?;
    fs::create_dir(directory)?;
    for service in SERVICES {
        let database = rusqlite::Connection::open(directory.join(format!("{service}.sqlite")))?;
        database.execute_batch(&fixture.read_dump(service)?)?;
    }
    let ledger = fixture.read_text("ledger.jsonl")?;
    fs::write(directory.join("ledger.ndjson"), ledger)?;
    fixture.restore_emails(env).await
}
