//! Sends one email, command by command, so that every failure and timeout has a stage.

use super::{
    classify::{EnhancedStatus, FailureClass, Stage},
    connection::{ConnectionPool, ServerConfig, close_connection},
    failure::{Failure, extract_reply},
    message::OutgoingEmail,
};
use lettre::transport::smtp::{
    self,
    client::AsyncSmtpConnection,
    commands::{Data, Mail, Rcpt},
    extension::{Extension, MailBodyParameter, MailParameter},
    response::{Response, Severity},
};
use std::time::Duration;

pub struct SmtpClient {
    pool: ConnectionPool,
    timeout: Duration,
}

impl SmtpClient {
    /// `timeout` limits one whole attempt.
    pub fn new(config: ServerConfig, timeout: Duration) -> anyhow::Result<Self> {
        Ok(Self {
            pool: ConnectionPool::new(config)?,
            timeout,
        })
    }

    /// Returns `Ok` once the server has accepted the email.
    pub async fn send_email(&self, email: &OutgoingEmail) -> Result<(), Failure> {
        let mut attempt = Attempt {
            pool: &self.pool,
            email,
            stage: Stage::Connect,
        };
        match tokio::time::timeout(self.timeout, attempt.run()).await {
            Ok(result) => result,
            Err(_) => Err(Failure::without_reply(attempt.stage, "timed out")),
        }
    }
}

struct Attempt<'a> {
    pool: &'a ConnectionPool,
    email: &'a OutgoingEmail,
    /// The stage in progress, which outlives a timeout.
    stage: Stage,
}

impl Attempt<'_> {
    async fn run(&mut self) -> Result<(), Failure> {
        let mut connection = self.begin_transaction().await?;
        let result = self.finish_transaction(&mut connection).await;
        match result {
            Ok(()) => self.pool.return_connection(connection),
            // Servers slow down a session that has had errors, which would delay other recipients.
            Err(_) => close_connection(connection),
        }
        result
    }

    /// Returns a connection on which the server has accepted `MAIL FROM`.
    async fn begin_transaction(&mut self) -> Result<AsyncSmtpConnection, Failure> {
        // Servers close idle connections and limit the emails on one, so only a new connection's failure counts.
        if let Some(mut connection) = self.pool.take_idle_connection() {
            match self.send_sender(&mut connection).await {
                Ok(()) => return Ok(connection),
                Err(_) => close_connection(connection),
            }
        }
        self.stage = Stage::Connect;
        let mut connection = self.pool.open_connection().await?;
        if let Err(failure) = self.send_sender(&mut connection).await {
            close_connection(connection);
            return Err(failure);
        }
        Ok(connection)
    }

    async fn finish_transaction(
        &mut self,
        connection: &mut AsyncSmtpConnection,
    ) -> Result<(), Failure> {
        self.send_recipient(connection).await?;
        self.stage = Stage::Data;
        let result = connection.command(Data).await;
        self.check_reply(result, Severity::PositiveIntermediate)?;
        let result = connection.message(&self.email.content).await;
        self.check_reply(result, Severity::PositiveCompletion)
    }

    async fn send_sender(&mut self, connection: &mut AsyncSmtpConnection) -> Result<(), Failure> {
        self.stage = Stage::MailFrom;
        let parameters = select_mail_parameters(self.email, connection)?;
        let command = Mail::new(Some(self.email.sender.clone()), parameters);
        let result = connection.command(command).await;
        self.check_reply(result, Severity::PositiveCompletion)
    }

    async fn send_recipient(
        &mut self,
        connection: &mut AsyncSmtpConnection,
    ) -> Result<(), Failure> {
        self.stage = Stage::RcptTo;
        let command = Rcpt::new(self.email.recipient.clone(), Vec::new());
        let result = connection.command(command).await;
        let reply = result.as_ref().err().and_then(extract_reply);
        let Err(mut failure) = self.check_reply(result, Severity::PositiveCompletion) else {
            return Ok(());
        };
        // 5.1.0 does not say which address is wrong. If the server accepts another recipient from the
        // same sender, it is this recipient's. No DATA follows, so nothing is sent to that address.
        let status = reply.and_then(|reply| reply.status);
        if failure.class == FailureClass::Unclear
            && status == Some(EnhancedStatus::OTHER_ADDRESS_STATUS)
        {
            let command = Rcpt::new(self.email.sender.clone(), Vec::new());
            if connection.command(command).await.is_ok() {
                failure.class = FailureClass::Bounced;
            }
        }
        Err(failure)
    }

    fn check_reply(
        &self,
        result: Result<Response, smtp::Error>,
        expected: Severity,
    ) -> Result<(), Failure> {
        let response = result.map_err(|error| Failure::from_error(self.stage, &error))?;
        if response.code().severity != expected {
            let problem = format!("unexpectedly replied {}", response.code());
            return Err(Failure::without_reply(self.stage, &problem));
        }
        Ok(())
    }
}

/// Domains are in punycode and bodies are encoded, so only a non-ASCII local part needs an extension.
fn select_mail_parameters(
    email: &OutgoingEmail,
    connection: &AsyncSmtpConnection,
) -> Result<Vec<MailParameter>, Failure> {
    let is_sender_ascii = email.sender.user().is_ascii();
    if is_sender_ascii && email.recipient.user().is_ascii() {
        return Ok(Vec::new());
    }
    if connection
        .server_info()
        .supports_feature(Extension::SmtpUtfEight)
    {
        // RFC 6531 requires such a server to support 8BITMIME too.
        let body = MailParameter::Body(MailBodyParameter::EightBitMime);
        return Ok(vec![MailParameter::SmtpUtfEight, body]);
    }
    if !is_sender_ascii {
        return Err(Failure {
            class: FailureClass::Unavailable,
            cause: "EMAIL_FROM needs SMTPUTF8, which the mail server does not support".into(),
        });
    }
    Err(Failure {
        class: FailureClass::Bounced,
        cause: "the recipient needs SMTPUTF8, which the mail server does not support".into(),
    })
}
