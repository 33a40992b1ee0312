//! Each change of an order causes one email, unless its customer has been erased.

use crate::templates::OrderUpdate;
use chassis::{Call, Decision, Facts, Halt, Replica, Rules};
use contracts::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The kinds of email that have been sent, or are being sent, for one order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mailing(BTreeSet<EmailKind>);

#[derive(Clone, Debug)]
pub enum Input {
    Confirmed(OrderConfirmed),
    Cancelled(OrderCancelled),
    Refunded(PaymentRefunded),
    Shipped(OrderShipped),
    Accepted(EmailSent),
    Refused(EmailBounced),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Email {
    pub order_id: OrderId,
    pub kind: EmailKind,
    pub to: Person,
    pub subject: String,
    pub body: String,
}

impl Rules for Mailing {
    type Input = Input;
    type Call = Email;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        match input {
            Input::Confirmed(order) => self.send_once(order.into(), facts),
            Input::Cancelled(order) => self.send_once(order.into(), facts),
            Input::Refunded(refund) => self.send_once(refund.into(), facts),
            Input::Shipped(order) => self.send_once(order.into(), facts),
            Input::Accepted(sent) => Ok(Decision::stay().announce(sent.clone())),
            Input::Refused(bounced) => Ok(Decision::stay().announce(bounced.clone())),
        }
    }

    fn replicas(input: &Input) -> Vec<String> {
        match input {
            Input::Confirmed(OrderConfirmed { customer_id, .. })
            | Input::Cancelled(OrderCancelled { customer_id, .. })
            | Input::Shipped(OrderShipped { customer_id, .. })
            | Input::Refunded(PaymentRefunded { customer_id, .. }) => {
                vec![Contact::of(customer_id)]
            }
            Input::Accepted(_) | Input::Refused(_) => Vec::new(),
        }
    }
}

impl Mailing {
    fn send_once(&self, update: OrderUpdate<'_>, facts: &Facts) -> Result<Decision<Self>, Halt> {
        if self.0.contains(&update.kind) {
            return Ok(Decision::stay());
        }
        let mut next = self.clone();
        next.0.insert(update.kind);
        let Contact(Some(to)) = facts
            .replica(update.customer_id, update.customer_version)?
            .value
        else {
            return Ok(Decision::to(next));
        };
        Ok(Decision::to(next).call(Email {
            order_id: update.order_id,
            kind: update.kind,
            subject: update.format_subject(),
            body: update.format_body(&to.name),
            to,
        }))
    }
}

impl Call for Email {
    fn name(&self) -> &'static str {
        self.kind.name()
    }
}

/// All that notification keeps of a customer, until they are erased.
#[derive(Serialize, Deserialize)]
pub struct Contact(Option<Person>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub email: String,
}

impl Replica for Contact {
    type Of = CustomerUpdated;

    fn keep(customer: CustomerUpdated) -> Self {
        Self(
            customer
                .details
                .map(|Details { name, email, .. }| Person { name, email }),
        )
    }
}
