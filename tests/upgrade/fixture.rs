//! Reads a fixture's files, and restores the part that both runtimes share.

use anyhow::{Context, Result};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor, address::Envelope};
use quadrille::topology::SMTP_PORT;
use serde::{Deserialize, de::DeserializeOwned};
use std::path::{Path, PathBuf};
use tests::TestEnvironment;

/// The released services that have a database.
pub const SERVICES: [&str; 8] = [
    "order-placement",
    "customer",
    "inventory",
    "payment",
    "shipping",
    "notification",
    "repair",
    "console",
];

pub struct Fixture {
    directory: PathBuf,
}

#[derive(Deserialize)]
struct Email {
    content: String,
}

impl Fixture {
    pub fn open(runtime: &str) -> Self {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("upgrade/fixtures");
        Self {
            directory: fixtures.join(runtime),
        }
    }

    pub fn read_text(&self, file_name: &str) -> Result<String> {
        let path = self.directory.join(file_name);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn read_json<T: DeserializeOwned>(&self, file_name: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.read_text(file_name)?)?)
    }

    pub fn read_json_lines<T: DeserializeOwned>(&self, file_name: &str) -> Result<Vec<T>> {
        let text = self.read_text(file_name)?;
        let values: Result<_, _> = text.lines().map(serde_json::from_str).collect();
        Ok(values?)
    }

    /// Returns the SQL dump of `service`, with its idempotency records dated now because they expire after a day.
    pub fn read_dump(&self, service: &str) -> Result<String> {
        let dump = self.read_text(&format!("{service}.sql"))?;
        let now = jiff::Timestamp::now().as_millisecond();
        Ok(format!("{dump}UPDATE receipts SET created = {now};"))
    }

    /// Delivers to Mailpit the emails that the released version had sent.
    pub async fn restore_emails(&self, env: &TestEnvironment) -> Result<()> {
        let transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous("127.0.0.1")
            .port(SMTP_PORT + env.addresses.offset)
            .build::<Tokio1Executor>();
        let envelope = Envelope::new(None, vec!["sample@example.com".parse()?])?;
        for email in self.read_json_lines::<Email>("emails.jsonl")? {
            transport
                .send_raw(&envelope, email.content.as_bytes())
                .await?;
        }
        Ok(())
    }
}
