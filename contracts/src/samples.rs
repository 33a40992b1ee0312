//! Sample events about one sample order, for tests and for the catalog.

use crate::*;

pub const ORDER: OrderId = OrderId(uuid::uuid!("0199a000-0000-7000-8000-000000000001"));
pub const TOTAL: Money = Money::cents(3998);

/// The customers that a new shop starts with, each with their card.
pub const CUSTOMERS: [(&str, &str); 8] = [
    ("sample-ok", "tok_ok"),
    ("sample-declined", "tok_declined"),
    ("sample-slow", "tok_slow"),
    ("sample-flaky", "tok_flaky"),
    ("sample-lost-reply", "tok_lost_reply"),
    ("sample-refund-fails", "tok_refund_fails"),
    ("sample-bounce", "tok_ok"),
    ("sample-nowhere", "tok_ok"),
];

pub fn customer_id() -> CustomerId {
    CustomerId::try_from("sample".to_owned()).expect("a valid id")
}

pub fn sku(id: &str) -> Sku {
    Sku::try_from(id.to_owned()).expect("a valid id")
}

pub fn customer(version: u64) -> CustomerUpdated {
    let details = Details {
        name: "Sample Customer".into(),
        email: format!("sample-{version}@example.com"),
        address: "1 Sample Street".into(),
        payment_method: "tok_ok".into(),
    };
    CustomerUpdated {
        customer_id: customer_id(),
        version,
        details: Some(details),
    }
}

pub fn erased(version: u64) -> CustomerUpdated {
    CustomerUpdated {
        details: None,
        ..customer(version)
    }
}

pub fn product() -> ProductListed {
    ProductListed {
        sku: sku("emma"),
        version: 1,
        title: "Emma".into(),
        price: Money::cents(1999),
    }
}

pub fn created() -> OrderCreated {
    let lines = vec![Line {
        sku: product().sku,
        quantity: Quantity(2),
        unit_price: product().price,
    }];
    let expires_at = jiff::Timestamp::constant(120, 0);
    OrderCreated {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
        lines,
        total: TOTAL,
        expires_at,
    }
}

pub fn confirmed() -> OrderConfirmed {
    OrderConfirmed {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
        total: TOTAL,
    }
}

pub fn cancelled(reason: Reason) -> OrderCancelled {
    OrderCancelled {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
        total: TOTAL,
        reason,
    }
}

pub fn denied() -> PaymentDenied {
    PaymentDenied {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
    }
}

pub fn refunded() -> PaymentRefunded {
    PaymentRefunded {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
        amount: TOTAL,
    }
}

pub fn shipped() -> OrderShipped {
    OrderShipped {
        order_id: ORDER,
        customer_id: customer_id(),
        customer_version: 1,
        total: TOTAL,
    }
}

pub fn sample<E: Event>() -> E {
    build_event(E::TOPIC)
        .and_then(|example| serde_json::from_value(example).ok())
        .expect("every event has an example")
}

/// An event of this topic that a running shop accepts: it is for one of [`CUSTOMERS`], and has not expired.
pub fn example(topic: &str) -> Option<serde_json::Value> {
    let mut event = build_event(topic)?;
    for (field, value) in event.as_object_mut()? {
        match field.as_str() {
            "customer_id" if topic != CustomerUpdated::TOPIC => *value = CUSTOMERS[0].0.into(),
            "expires_at" => *value = "2100-01-01T00:00:00Z".into(),
            "window_start" | "detected_at" => *value = "2027-01-01T12:00:00Z".into(),
            _ => {}
        }
    }
    Some(event)
}

/// An event of this topic for tests, whose clock starts at the Unix epoch.
fn build_event(topic: &str) -> Option<serde_json::Value> {
    fn of<E: Event>(event: E) -> (&'static str, serde_json::Value) {
        (E::TOPIC, serde_json::json!(event))
    }
    let (order_id, kind, time) = (ORDER, EmailKind::Confirmed, created().expires_at);
    let (id, service, key) = (
        uuid::uuid!("0199a000-0000-7000-8000-00000000000a"),
        || "payment".into(),
        || ORDER.to_string(),
    );
    let (about, payload) = (
        || OrderCreated::TOPIC.into(),
        |text: &str| Payload(text.into()),
    );
    let order_ids = (0..3)
        .map(|n| OrderId(uuid::Uuid::from_u128(ORDER.0.as_u128() + n)))
        .collect();
    let cause = "missing field `order_id`".into();
    let all = [
        of(created()),
        of(InventoryReserved { order_id }),
        of(InventoryRejected {
            order_id,
            sku: product().sku,
        }),
        of(PaymentApplied {
            order_id,
            amount: TOTAL,
        }),
        of(denied()),
        of(confirmed()),
        of(shipped()),
        of(ShipmentFailed { order_id }),
        of(cancelled(Reason::OutOfStock)),
        of(InventoryReleased { order_id }),
        of(refunded()),
        of(EmailSent { order_id, kind }),
        of(EmailBounced { order_id, kind }),
        of(EmailVolumeMeasured {
            kind,
            window_start: time,
            count: 42,
        }),
        of(SuspiciousActivityDetected {
            customer_id: customer_id(),
            order_ids,
            detected_at: time,
        }),
        of(customer(1)),
        of(product()),
        of(InventoryUpdated {
            sku: product().sku,
            change: StockChange::RanLow,
            available: 5,
            restocked: 100,
            version: Some(96),
        }),
        of(MessageParked {
            id,
            attempt: 1,
            service: service(),
            topic: about(),
            key: key(),
            cause,
            payload: payload("{}"),
            resolutions: Some(Resolutions {
                retry: true,
                edit: true,
                discard: true,
                record_outcome: false,
            }),
        }),
        of(MessageRepaired {
            id,
            attempt: 1,
            service: service(),
            topic: about(),
            key: key(),
            payload: Payload::default(),
            outcome: None,
        }),
        of(MessageDiscarded {
            id,
            attempt: 1,
            service: service(),
            key: key(),
        }),
    ];
    all.into_iter()
        .find(|(own, _)| *own == topic)
        .map(|(_, example)| example)
}

/// A book that a new shop starts with.
#[derive(Clone, Copy)]
pub struct SampleBook {
    pub sku: &'static str,
    pub title: &'static str,
    pub price: Money,
    pub stock: u64,
}

pub const BOOKS: [SampleBook; 5] = [
    SampleBook {
        sku: "emma",
        title: "Emma",
        price: Money::cents(899),
        stock: 1000,
    },
    SampleBook {
        sku: "moby-dick",
        title: "Moby-Dick",
        price: Money::cents(1250),
        stock: 1000,
    },
    SampleBook {
        sku: "middlemarch",
        title: "Middlemarch",
        price: Money::cents(1499),
        stock: 1000,
    },
    SampleBook {
        sku: "last-copy",
        title: "The Time Machine (last copy)",
        price: Money::cents(4500),
        stock: 1,
    },
    SampleBook {
        sku: "sold-out",
        title: "Frankenstein (sold out)",
        price: Money::cents(999),
        stock: 0,
    },
];
