//! Delivery to a scripted server.

use super::{
    classify::FailureClass::*,
    mock_server::{DISCONNECT, END_OF_DATA, GREETING, HANG, MockServer},
    *,
};
use crate::email::Person;
use contracts::{EmailKind, samples};
use lettre::transport::smtp::authentication::Credentials;

const RECIPIENT: &str = "reader@example.com";
const HANG_TIMEOUT: Duration = Duration::from_secs(1);

fn build_config(server: &MockServer) -> ServerConfig {
    ServerConfig {
        host: "127.0.0.1".into(),
        port: server.port,
        requires_starttls: false,
        credentials: None,
    }
}

fn build_executor(config: ServerConfig, timeout: Duration) -> Smtp {
    Smtp {
        transport: Transport::Server(Box::new(SmtpClient::new(config, timeout).unwrap())),
        sender: config::DEFAULT_SENDER.parse().unwrap(),
    }
}

fn build_email(recipient: &str) -> Email {
    Email {
        order_id: samples::created().order_id,
        kind: EmailKind::Confirmed,
        to: Person {
            name: "Zoë Sample".into(),
            email: recipient.into(),
        },
        subject: "Your order".into(),
        body: "Dear Zoë,\n.\nThank you.\n".into(),
    }
}

async fn deliver_once(server: &MockServer, recipient: &str) -> Result<(), Failure> {
    let executor = build_executor(build_config(server), SMTP_TIMEOUT);
    executor.deliver_email(build_email(recipient)).await
}

#[tokio::test]
async fn a_failure_is_classified_by_the_stage_at_which_it_happens() {
    #[rustfmt::skip]
    let cases = [
        (GREETING, "554 5.3.2 Not accepting mail", Unavailable),
        ("MAIL", "550 5.4.5 Daily user sending quota exceeded", Unavailable),
        ("MAIL", "550 5.1.1 Unknown", Unavailable),
        ("MAIL", DISCONNECT, Unavailable),
        ("RCPT", "550 5.4.5 Daily quota exceeded", Unavailable),
        (END_OF_DATA, "550-5.4.5 Daily quota exceeded.\r\n550 5.4.5 See the help", Unavailable),
        ("RCPT", "550 5.1.1 <reader@example.com>: User unknown in relay recipient table", Bounced),
        ("RCPT", "556 5.1.10 Domain does not accept mail", Bounced),
        ("RCPT", "554 5.1.1 Unknown user", Bounced),
        ("RCPT", "554 5.7.1 <reader@example.com>: Access denied", Unclear),
        ("RCPT", "504 5.5.2 Need fully-qualified address", Unclear),
        ("RCPT", "450 4.2.0 <reader@example.com>: Greylisted", Deferred),
        ("RCPT", "reader@example.com is not a reply", Deferred),
        ("DATA", "250 OK", Deferred),
        (END_OF_DATA, DISCONNECT, Deferred),
    ];
    for (command, reply, expected) in cases {
        let server = MockServer::start(&[(command, reply)]).await;
        let failure = deliver_once(&server, RECIPIENT).await.unwrap_err();
        assert_eq!(failure.class, expected, "{reply} at {command}");
        assert!(!failure.cause.contains("reader"), "{}", failure.cause);
    }
}

#[tokio::test]
async fn a_hang_counts_against_the_server_only_before_the_recipient() {
    let check_hang = async |command, expected| {
        let server = MockServer::start(&[(command, HANG)]).await;
        let executor = build_executor(build_config(&server), HANG_TIMEOUT);
        let result = executor.deliver_email(build_email(RECIPIENT)).await;
        assert_eq!(result.unwrap_err().class, expected, "{command}");
    };
    tokio::join!(
        check_hang(GREETING, Unavailable),
        check_hang("MAIL", Unavailable),
        check_hang("RCPT", Deferred),
        check_hang("DATA", Deferred),
        check_hang(END_OF_DATA, Deferred),
    );
}

#[tokio::test]
async fn an_unspecified_address_error_bounces_only_if_another_recipient_is_accepted() {
    let reply = "550 5.1.0 Address rejected";
    for (command, expected) in [("RCPT TO:<reader", Bounced), ("RCPT", Unclear)] {
        let server = MockServer::start(&[(command, reply)]).await;
        let failure = deliver_once(&server, RECIPIENT).await.unwrap_err();
        assert_eq!(failure.class, expected);
        assert!(server.find_lines("DATA").is_empty());
    }
}

#[tokio::test]
async fn an_internationalised_domain_is_sent_as_punycode() {
    let server = MockServer::start(&[]).await;
    deliver_once(&server, "reader@bücher.example")
        .await
        .unwrap();
    assert_eq!(
        server.find_lines("RCPT"),
        ["RCPT TO:<reader@xn--bcher-kva.example>"]
    );
    assert!(server.find_lines("").concat().is_ascii());
}

#[tokio::test]
async fn a_non_ascii_local_part_needs_smtputf8() {
    let server = MockServer::start(&[]).await;
    let failure = deliver_once(&server, "zoë@example.com").await.unwrap_err();
    assert_eq!(failure.class, Bounced);

    let server = MockServer::start(&[("EHLO", "250-mock\r\n250-8BITMIME\r\n250 SMTPUTF8")]).await;
    deliver_once(&server, "zoë@example.com").await.unwrap();
    let expected = "MAIL FROM:<orders@quadrille.example> SMTPUTF8 BODY=8BITMIME";
    assert_eq!(server.find_lines("MAIL"), [expected]);
}

#[tokio::test]
async fn a_connection_is_reused_until_it_has_an_error() {
    let server = MockServer::start(&[("RCPT TO:<unknown", "550 5.1.1 Unknown")]).await;
    let executor = build_executor(build_config(&server), SMTP_TIMEOUT);
    for (recipient, is_accepted, connection_count) in [
        (RECIPIENT, true, 1),
        (RECIPIENT, true, 1),
        ("unknown@example.com", false, 1),
        (RECIPIENT, true, 2),
    ] {
        let result = executor.deliver_email(build_email(recipient)).await;
        assert_eq!(result.is_ok(), is_accepted, "{result:?}");
        assert_eq!(server.find_lines(GREETING).len(), connection_count);
    }
}

#[tokio::test]
async fn a_connection_that_the_server_closed_is_replaced() {
    let server = MockServer::start(&[(END_OF_DATA, "250 OK\r\n421 4.4.2 Idle timeout")]).await;
    let executor = build_executor(build_config(&server), SMTP_TIMEOUT);
    for _ in 0..2 {
        executor
            .deliver_email(build_email(RECIPIENT))
            .await
            .unwrap();
    }
    assert_eq!(server.find_lines(GREETING).len(), 2);
    assert_eq!(server.find_lines("RCPT").len(), 2);
}

#[tokio::test]
async fn a_password_is_never_sent_without_tls() {
    let server = MockServer::start(&[("EHLO", "250-mock\r\n250 AUTH PLAIN")]).await;
    let config = ServerConfig {
        credentials: Some(Credentials::new("shop".into(), "secret".into())),
        ..build_config(&server)
    };
    let executor = build_executor(config, SMTP_TIMEOUT);
    let result = executor.deliver_email(build_email(RECIPIENT)).await;
    assert_eq!(result.unwrap_err().class, Unavailable);
    assert!(server.find_lines("AUTH").is_empty());
}
