//! Decides what an SMTP failure means from its stage and its codes. The reply's text is never used:
//! it differs between servers, and it may quote the recipient. No I/O.

use std::fmt;

/// The step of the SMTP dialogue that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The TCP connection, TLS, the greeting and `EHLO`.
    Connect,
    Auth,
    MailFrom,
    RcptTo,
    /// The `DATA` command and the message's content.
    Data,
}

/// A 4xx or 5xx reply, without its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reply {
    pub code: u16,
    pub status: Option<EnhancedStatus>,
}

/// The subject and detail of an enhanced status code (RFC 3463). Its class is the reply code's first digit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EnhancedStatus {
    subject: u16,
    detail: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureClass {
    /// The recipient's address can never receive this email.
    Bounced,
    /// The server or our sender account is unavailable, so every email would fail.
    Unavailable,
    /// This email alone fails for now.
    Deferred,
    /// A permanent failure that may be the recipient's or ours. An operator decides.
    Unclear,
}

const SERVICE_CLOSING: u16 = 421;
pub const AUTHENTICATION_REQUIRED: u16 = 530;
pub const AUTHENTICATION_TOO_WEAK: u16 = 534;
pub const CREDENTIALS_INVALID: u16 = 535;
const ENCRYPTION_REQUIRED: u16 = 538;
const USER_NOT_LOCAL: u16 = 551;
const DOMAIN_ACCEPTS_NO_MAIL: u16 = 556;

impl EnhancedStatus {
    /// Mailpit uses it for a recipient. Postfix uses it for a sender, which it also reports at `RCPT TO`.
    pub const OTHER_ADDRESS_STATUS: Self = Self::new(1, 0);

    const ABOUT_SENDER: [Self; 4] = [
        Self::new(1, 7), // bad sender mailbox syntax
        Self::new(1, 8), // bad sender domain
        Self::new(4, 5), // congestion, which providers use for the sender's daily quota
        Self::new(7, 8), // invalid credentials
    ];
    const ABOUT_RECIPIENT_ADDRESS: [Self; 6] = [
        Self::new(1, 1),  // no such mailbox
        Self::new(1, 2),  // no such domain
        Self::new(1, 3),  // bad mailbox syntax
        Self::new(1, 4),  // ambiguous mailbox
        Self::new(1, 6),  // the mailbox has moved
        Self::new(1, 10), // the domain has a null MX
    ];
    /// These are about the recipient only at `RCPT TO`. After `DATA` they may be about the sender.
    const ABOUT_MAILBOX: [Self; 3] = [
        Self::new(2, 1), // disabled
        Self::new(2, 2), // full
        Self::new(6, 7), // a non-ASCII address is not permitted
    ];

    const fn new(subject: u16, detail: u16) -> Self {
        Self { subject, detail }
    }

    /// Parses the first word of `text`, if it is a status code of the given `class`.
    fn parse(class: u16, text: &str) -> Option<Self> {
        let first_word = text.split_whitespace().next()?;
        let numbers: Vec<Option<u16>> = first_word.split('.').map(|n| n.parse().ok()).collect();
        match numbers[..] {
            [Some(own_class), Some(subject), Some(detail)] if own_class == class => {
                Some(Self::new(subject, detail))
            }
            _ => None,
        }
    }
}

impl Reply {
    /// `text` is what follows the reply code.
    pub fn parse(code: u16, text: &str) -> Self {
        Self {
            code,
            status: EnhancedStatus::parse(code / 100, text),
        }
    }

    fn is_permanent(self) -> bool {
        self.code >= 500
    }
}

/// Classifies a failure at `stage`. `reply` is `None` after a timeout or a broken connection.
pub fn classify_failure(stage: Stage, reply: Option<Reply>) -> FailureClass {
    // The server has not seen the recipient yet.
    if let Stage::Connect | Stage::Auth | Stage::MailFrom = stage {
        return FailureClass::Unavailable;
    }
    let Some(reply) = reply else {
        return FailureClass::Deferred;
    };
    match reply.code {
        SERVICE_CLOSING
        | AUTHENTICATION_REQUIRED
        | AUTHENTICATION_TOO_WEAK
        | CREDENTIALS_INVALID
        | ENCRYPTION_REQUIRED => FailureClass::Unavailable,
        _ if reply.is_permanent() => classify_permanent_reply(stage, reply),
        _ => FailureClass::Deferred,
    }
}

fn classify_permanent_reply(stage: Stage, reply: Reply) -> FailureClass {
    if stage == Stage::RcptTo && reply.code == DOMAIN_ACCEPTS_NO_MAIL {
        return FailureClass::Bounced;
    }
    let Some(status) = reply.status else {
        // A bare 550 or 553 means "no such user" on one server and "relaying denied" on another.
        return match (stage, reply.code) {
            (Stage::RcptTo, USER_NOT_LOCAL) => FailureClass::Bounced,
            _ => FailureClass::Unclear,
        };
    };
    let is_about_mailbox =
        stage == Stage::RcptTo && EnhancedStatus::ABOUT_MAILBOX.contains(&status);
    if EnhancedStatus::ABOUT_SENDER.contains(&status) {
        FailureClass::Unavailable
    } else if is_about_mailbox || EnhancedStatus::ABOUT_RECIPIENT_ADDRESS.contains(&status) {
        FailureClass::Bounced
    } else {
        FailureClass::Unclear
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Connect => "the handshake",
            Self::Auth => "AUTH",
            Self::MailFrom => "MAIL FROM",
            Self::RcptTo => "RCPT TO",
            Self::Data => "DATA",
        })
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.code)?;
        if let Some(EnhancedStatus { subject, detail }) = self.status {
            write!(formatter, " {}.{subject}.{detail}", self.code / 100)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{FailureClass::*, Stage::*, *};

    #[rustfmt::skip]
    const CASES: &[(Stage, &str, FailureClass)] = &[
        (Connect, "554 5.7.1 Client host rejected", Unavailable),
        (Auth, "535 5.7.8 Authentication failed", Unavailable),
        (MailFrom, "550 5.1.1 No such sender", Unavailable),
        (MailFrom, "451 4.3.0 Try again", Unavailable),
        (RcptTo, "421 4.7.0 Too many errors", Unavailable),
        (RcptTo, "530 Authentication required", Unavailable),
        (RcptTo, "550 5.4.5 Daily user sending quota exceeded", Unavailable),
        (Data, "550 5.4.5 Daily user sending quota exceeded", Unavailable),
        (RcptTo, "550 5.1.8 Sender address rejected: Domain not found", Unavailable),

        (RcptTo, "450 4.2.0 Greylisted", Deferred),
        (RcptTo, "450 4.1.1 Unverified address", Deferred),
        (RcptTo, "450 5.1.1 The class contradicts the code", Deferred),
        (Data, "451 Local error", Deferred),

        (RcptTo, "550 5.1.1 User unknown in relay recipient table", Bounced),
        (RcptTo, "550 5.1.1 <sender@from.example>: password, authentication", Bounced),
        (RcptTo, "554 5.1.1 Unknown user", Bounced),
        (RcptTo, "556 5.1.10 Domain does not accept mail", Bounced),
        (RcptTo, "556 5.1.0 Domain does not accept mail", Bounced),
        (RcptTo, "551 User not local", Bounced),
        (RcptTo, "501 5.1.3 Bad recipient address syntax", Bounced),
        (RcptTo, "552 5.2.2 Mailbox full", Bounced),
        (Data, "550 5.1.1 Unknown user", Bounced),

        (RcptTo, "554 5.7.1 Relay access denied", Unclear),
        (RcptTo, "504 5.5.2 Need fully-qualified address", Unclear),
        (RcptTo, "550 5.1.0 Address rejected", Unclear),
        (RcptTo, "550 No such user", Unclear),
        (RcptTo, "550 See section 5.1.1", Unclear),
        (RcptTo, "550 5.1.1.7 is listed", Unclear),
        (RcptTo, "550 ", Unclear),
        (Data, "554 5.2.2 Mailbox full", Unclear),
        (Data, "552 5.3.4 Message too big", Unclear),
    ];

    #[test]
    fn replies_are_classified_by_stage_and_codes() {
        for &(stage, line, expected) in CASES {
            let (code, text) = line.split_once(' ').unwrap();
            let reply = Reply::parse(code.parse().unwrap(), text);
            let actual = classify_failure(stage, Some(reply));
            assert_eq!(actual, expected, "{line} at {stage}");
        }
    }

    #[test]
    fn a_missing_reply_is_classified_by_stage() {
        for stage in [Connect, Auth, MailFrom] {
            assert_eq!(classify_failure(stage, None), Unavailable);
        }
        for stage in [RcptTo, Data] {
            assert_eq!(classify_failure(stage, None), Deferred);
        }
    }
}
