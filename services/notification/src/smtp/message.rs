//! Formats an email. SMTP has no idempotency key, so a duplicate carries the same Message-ID.

use crate::email::Email;
use contracts::{EmailKind, OrderId};
use lettre::{
    Address, Message,
    address::Envelope,
    message::{Mailbox, header::ContentType},
};

/// An email as it goes on the wire. Both addresses have ASCII domains.
pub struct OutgoingEmail {
    pub sender: Address,
    pub recipient: Address,
    pub content: Vec<u8>,
}

/// Returns the Message-ID of an order's email, without angle brackets.
pub fn message_id(order: OrderId, kind: EmailKind) -> String {
    format!("{order}.{}@quadrille.example", kind.name())
}

/// Parses an address with an optional display name, and encodes its domain.
pub fn parse_sender(text: &str) -> anyhow::Result<Mailbox> {
    let sender: Mailbox = text.parse()?;
    Ok(Mailbox::new(sender.name, encode_domain(sender.email)?))
}

/// Converts an internationalised domain to punycode, which needs no SMTPUTF8.
fn encode_domain(address: Address) -> anyhow::Result<Address> {
    if address.domain().is_ascii() {
        return Ok(address);
    }
    let domain = idna::domain_to_ascii(address.domain())?;
    Ok(Address::new(address.user(), domain)?)
}

/// Fails if the recipient's address is not valid. `sender` comes from [`parse_sender`].
pub fn format_email(sender: &Mailbox, email: Email) -> anyhow::Result<OutgoingEmail> {
    let recipient = encode_domain(email.to.email.parse()?)?;
    let name = email.to.name.replace(char::is_control, " ");
    // Without an envelope, the builder would parse one from the headers, where a name could add a recipient.
    let envelope = Envelope::new(Some(sender.email.clone()), vec![recipient.clone()])?;
    let message = Message::builder()
        .envelope(envelope)
        .from(sender.clone())
        .to(Mailbox::new(Some(name), recipient.clone()))
        .subject(email.subject)
        .message_id(Some(format!(
            "<{}>",
            message_id(email.order_id, email.kind)
        )))
        .header(ContentType::TEXT_PLAIN)
        .body(email.body)?;
    Ok(OutgoingEmail {
        sender: sender.email.clone(),
        recipient,
        content: message.formatted(),
    })
}
