//! Executes notification's calls. An email is reported as bounced only if its recipient is certainly the cause.

mod classify;
mod client;
mod config;
mod connection;
mod directory;
mod failure;
mod message;

use crate::email::{Email, Input, Mailing};
use anyhow::{Context, anyhow};
use chassis::{CallContext, CallError, CallExecutor, CallPolicy, Credentials};
use classify::FailureClass;
use client::SmtpClient;
use config::EmailConfig;
use connection::ServerConfig;
use contracts::{EmailBounced, EmailSent};
use failure::Failure;
use lettre::message::Mailbox;
use std::{path::PathBuf, time::Duration};

pub use message::message_id;

/// Shorter than the chassis's timeout, which cannot tell at which stage the server hung.
const SMTP_TIMEOUT: Duration = Duration::from_secs(7);

pub struct Smtp {
    transport: Transport,
    sender: Mailbox,
}

enum Transport {
    Server(Box<SmtpClient>),
    Directory(PathBuf),
}

impl CallExecutor for Smtp {
    type Rules = Mailing;
    type Config = EmailConfig;

    const POLICY: CallPolicy = CallPolicy {
        timeout: Duration::from_secs(8),
        max_in_flight: 32,
        // RFC 5321 advises retrying for at least four days.
        max_age: Duration::from_hours(5 * 24),
        is_discardable: true,
        ..CallPolicy::DEFAULT
    };

    fn new(config: EmailConfig) -> anyhow::Result<Self> {
        let credentials =
            Credentials::from_pair("SMTP", config.smtp_username, config.smtp_password)?;
        let transport = match config.smtp_host {
            Some(host) => {
                let server = ServerConfig {
                    host,
                    port: config.smtp_port,
                    requires_starttls: config.smtp_starttls,
                    credentials: credentials.map(|login| (login.username, login.password).into()),
                };
                Transport::Server(Box::new(SmtpClient::new(server, SMTP_TIMEOUT)?))
            }
            None => Transport::Directory(config.email_folder.context("SMTP_HOST is not set")?),
        };
        let sender =
            message::parse_sender(&config.email_from).context("EMAIL_FROM is not valid")?;
        Ok(Self { transport, sender })
    }

    async fn call(&self, email: Email, _: CallContext<'_>) -> Result<Input, CallError> {
        let order_id = email.order_id;
        let kind = email.kind;
        let Err(Failure { class, cause }) = self.deliver_email(email).await else {
            return Ok(Input::Accepted(EmailSent { order_id, kind }));
        };
        match class {
            FailureClass::Bounced => Ok(Input::Refused(EmailBounced { order_id, kind })),
            FailureClass::Unavailable => Err(CallError::Unavailable {
                cause: anyhow!(cause),
                retry_after: None,
            }),
            FailureClass::Deferred => Err(CallError::Transient(anyhow!(cause))),
            FailureClass::Unclear => Err(CallError::Permanent(cause)),
        }
    }
}

impl Smtp {
    async fn deliver_email(&self, email: Email) -> Result<(), Failure> {
        let id = message_id(email.order_id, email.kind);
        let email = message::format_email(&self.sender, email).map_err(|_| Failure {
            class: FailureClass::Bounced,
            cause: "the recipient's address is not valid".into(),
        })?;
        match &self.transport {
            Transport::Server(client) => client.send_email(&email).await,
            Transport::Directory(path) => directory::save_email(path.clone(), id, email.content)
                .await
                .map_err(|error| Failure {
                    class: FailureClass::Unavailable,
                    cause: format!("cannot write to EMAIL_FOLDER: {error}"),
                }),
        }
    }
}

#[cfg(test)]
mod mock_server;
#[cfg(test)]
mod tests;
