//! Describes a failed delivery attempt without personal data, so that the description can be logged.

use super::classify::{
    AUTHENTICATION_REQUIRED, AUTHENTICATION_TOO_WEAK, CREDENTIALS_INVALID, FailureClass, Reply,
    Stage, classify_failure,
};
use lettre::transport::smtp;
use std::error::Error;

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub class: FailureClass,
    pub cause: String,
}

impl Failure {
    pub fn from_error(stage: Stage, error: &smtp::Error) -> Self {
        let Some(reply) = extract_reply(error) else {
            return match stage {
                // Names the network or TLS error. The server cannot have quoted the recipient yet.
                Stage::Connect | Stage::Auth => {
                    Self::without_reply(stage, &format!("failed ({error})"))
                }
                Stage::MailFrom | Stage::RcptTo | Stage::Data => {
                    Self::without_reply(stage, "gave no valid reply")
                }
            };
        };
        let cause = match reply.code {
            AUTHENTICATION_REQUIRED => {
                "the mail server requires SMTP_STARTTLS or SMTP_USERNAME".into()
            }
            AUTHENTICATION_TOO_WEAK | CREDENTIALS_INVALID => {
                "the mail server refused SMTP_USERNAME and its password".into()
            }
            _ => format!("the mail server replied {reply} at {stage}"),
        };
        Self {
            class: classify_failure(stage, Some(reply)),
            cause,
        }
    }

    /// `problem` completes "the mail server ...".
    pub fn without_reply(stage: Stage, problem: &str) -> Self {
        Self {
            class: classify_failure(stage, None),
            cause: format!("the mail server {problem} at {stage}"),
        }
    }
}

/// Returns the 4xx or 5xx reply in `error`, if it has one.
pub fn extract_reply(error: &smtp::Error) -> Option<Reply> {
    let code = error.status()?;
    let text = error.source().map(ToString::to_string).unwrap_or_default();
    Some(Reply::parse(code.into(), &text))
}
