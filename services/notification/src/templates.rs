//! The text of each kind of email.

use contracts::{
    CustomerId, EmailKind, OrderCancelled, OrderConfirmed, OrderId, OrderShipped, PaymentRefunded,
    Reason,
};

/// A change of an order, as its customer is told about it.
pub struct OrderUpdate<'a> {
    pub kind: EmailKind,
    pub order_id: OrderId,
    pub customer_id: &'a CustomerId,
    pub customer_version: u64,
    summary: String,
}

impl OrderUpdate<'_> {
    pub fn format_subject(&self) -> String {
        format!("Your order {} has been {}", self.order_id, self.kind.name())
    }

    pub fn format_body(&self, name: &str) -> String {
        let Self {
            summary, order_id, ..
        } = self;
        format!(
            "Dear {name},\n\n{summary}\n\nOrder number: {order_id}\n\nWith best wishes,\nQuadrille Books\n"
        )
    }
}

impl<'a> From<&'a OrderConfirmed> for OrderUpdate<'a> {
    fn from(order: &'a OrderConfirmed) -> Self {
        Self {
            kind: EmailKind::Confirmed,
            order_id: order.order_id,
            customer_id: &order.customer_id,
            customer_version: order.customer_version,
            summary: format!(
                "Thank you for your order. We have set your books aside, and charged {} to your card.",
                order.total
            ),
        }
    }
}

impl<'a> From<&'a OrderCancelled> for OrderUpdate<'a> {
    fn from(order: &'a OrderCancelled) -> Self {
        Self {
            kind: EmailKind::Cancelled,
            order_id: order.order_id,
            customer_id: &order.customer_id,
            customer_version: order.customer_version,
            summary: format!(
                "Your order of {} has been cancelled: {}.\nIf your card was charged, you will get all of it back.",
                order.total,
                describe_reason(order.reason)
            ),
        }
    }
}

impl<'a> From<&'a PaymentRefunded> for OrderUpdate<'a> {
    fn from(refund: &'a PaymentRefunded) -> Self {
        Self {
            kind: EmailKind::Refunded,
            order_id: refund.order_id,
            customer_id: &refund.customer_id,
            customer_version: refund.customer_version,
            summary: format!(
                "We have refunded {} to your card for your cancelled order.",
                refund.amount
            ),
        }
    }
}

impl<'a> From<&'a OrderShipped> for OrderUpdate<'a> {
    fn from(order: &'a OrderShipped) -> Self {
        Self {
            kind: EmailKind::Shipped,
            order_id: order.order_id,
            customer_id: &order.customer_id,
            customer_version: order.customer_version,
            summary: format!(
                "The books in your order of {} are on their way to you.",
                order.total
            ),
        }
    }
}

fn describe_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::PaymentDenied => "your payment was declined",
        Reason::OutOfStock => "a book in it is out of stock",
        Reason::CustomerRequest => "we stopped it at your request",
        Reason::TimedOut => "it timed out before we could complete it",
        Reason::Undeliverable => "it is undeliverable to your address",
    }
}
