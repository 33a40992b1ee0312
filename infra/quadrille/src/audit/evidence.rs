//! The facts that the guarantees are checked against, aggregated while streaming to about 200 bytes per order. No I/O.

use chassis::{Message, json::parse, store::FailureCounts};
use contracts::*;
use inventory::reservation::Reservation;
use order_placement::order::Status;
use payment::payment::Payment;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};
use uuid::Uuid;

/// The topics on which an order has at most one event.
const ORDER_TOPICS: [&str; 11] = [
    OrderCreated::TOPIC,
    OrderConfirmed::TOPIC,
    OrderCancelled::TOPIC,
    PaymentApplied::TOPIC,
    PaymentDenied::TOPIC,
    PaymentRefunded::TOPIC,
    InventoryReserved::TOPIC,
    InventoryRejected::TOPIC,
    InventoryReleased::TOPIC,
    OrderShipped::TOPIC,
    ShipmentFailed::TOPIC,
];

#[derive(Default)]
pub struct Evidence {
    /// The services that have been started at least once. No work is expected of the others.
    pub services: Vec<&'static str>,
    pub orders: BTreeMap<OrderId, OrderHistory>,
    /// By the key of their replicas: `customer/ID` or `product/SKU`.
    pub entities: BTreeMap<String, EntityVersions>,
    pub stock: BTreeMap<Sku, Stock>,
    pub dead_letters: BTreeMap<Uuid, DeadLetter>,
    /// The records that cannot be parsed, without their payloads, by a hash of the payload.
    pub invalid_messages: HashMap<u64, Message>,
    /// The numbers of parked and blocked messages in each service's database.
    pub failures: BTreeMap<&'static str, FailureCounts>,
    pub access_attempts: Vec<AccessAttempt>,
}

/// What each source says about one order.
#[derive(Default)]
pub struct OrderHistory {
    /// The client received a 2xx response.
    pub accepted: bool,

    // From the topics.
    /// One for each of `ORDER_TOPICS`.
    publications: [Publication; ORDER_TOPICS.len()],
    pub customer: Option<CustomerId>,
    pub total: u64,
    pub lines: Box<[(Sku, u64)]>,
    pub sent_emails: EmailKinds,
    pub bounced_emails: EmailKinds,

    // From the gateway's ledger.
    pub charges: Transfers,
    pub refunds: Transfers,

    // From the mail server.
    pub delivered_emails: EmailKinds,

    // From the services' databases.
    pub status: Option<Status>,
    pub is_paid: bool,
    pub is_reserved: bool,
}

/// How an order's event appears on one topic.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Publication {
    #[default]
    Absent,
    /// Only in records that no service produced, such as those written with `kcat`.
    Manual,
    /// A service produced it under one id, possibly several times. The array is a short hash of the id.
    Unique([u8; 2]),
    /// A service produced it under two ids, so it made the same decision twice.
    Conflicting,
}

/// A set of email kinds.
#[derive(Clone, Copy, Default)]
pub struct EmailKinds([bool; EmailKind::ALL.len()]);

/// An order's charges, or its refunds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Transfers {
    pub count: u32,
    pub sum: u64,
}

#[derive(Default)]
pub struct EntityVersions {
    /// The version in the database of the service that owns the entity.
    pub owner: u64,
    pub highest_in_log: u64,
    pub last_in_log: u64,
    pub was_erased: bool,
    /// The version of each service's replica.
    pub replicas: Vec<(&'static str, u64)>,
}

#[derive(Default)]
pub struct Stock {
    /// From the log.
    pub restocked: u64,
    pub available: i64,
    /// Copies reserved for orders that order-placement does not know. Only inventory has their lines.
    pub reserved_for_unknown_orders: u64,
}

/// A parked message, according to the dead-letter topics.
#[derive(Default)]
pub struct DeadLetter {
    pub service: String,
    pub key: String,
    pub topic: String,
    /// A hash of the original payload. `None` if the dead letter omits it, as it does for personal data.
    pub payload_hash: Option<u64>,
    pub last_attempt: u32,
    pub last_resolved_attempt: u32,
    pub discarded: bool,
}

/// An attempt to connect to one service's database with another service's role.
pub struct AccessAttempt {
    pub role: &'static str,
    pub database: &'static str,
    pub connected: bool,
}

impl DeadLetter {
    pub fn is_unresolved(&self) -> bool {
        self.last_attempt > self.last_resolved_attempt
    }
}

impl EmailKinds {
    pub fn contains(self, kind: EmailKind) -> bool {
        self.0[kind as usize]
    }

    fn insert(&mut self, kind: EmailKind) {
        self.0[kind as usize] = true;
    }
}

impl Publication {
    fn record_id(&mut self, message_id: &str) {
        // Services generate version 7 UUIDs. A record that a person copies gets a different kind of id.
        let is_from_service = Uuid::try_parse(message_id).is_ok_and(|id| id.get_version_num() == 7);
        let unique = Self::Unique((compute_hash(message_id) as u16).to_le_bytes());
        *self = match *self {
            Self::Absent if !is_from_service => Self::Manual,
            Self::Absent | Self::Manual if is_from_service => unique,
            Self::Unique(_) if is_from_service && *self != unique => Self::Conflicting,
            unchanged => unchanged,
        };
    }
}

impl OrderHistory {
    /// Lists the order's events, each with its topic.
    pub fn list_events(&self) -> impl Iterator<Item = (&'static str, Publication)> {
        let events = ORDER_TOPICS.into_iter().zip(self.publications);
        events.filter(|(_, publication)| *publication != Publication::Absent)
    }

    pub fn has_event<E: Event>(&self) -> bool {
        self.list_events().any(|(topic, _)| topic == E::TOPIC)
    }
}

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The field that the events of all `ORDER_TOPICS` have.
#[derive(Deserialize)]
struct OrderReference {
    order_id: OrderId,
}

impl Evidence {
    /// Returns the entry of order `id`, which is created if necessary.
    pub fn order(&mut self, id: OrderId) -> &mut OrderHistory {
        self.orders.entry(id).or_default()
    }

    /// Returns the entry of entity `id`, which is created if necessary.
    pub fn entity<E: Entity>(&mut self, id: &str) -> &mut EntityVersions {
        self.entities
            .entry(format!("{}/{id}", E::NOUN))
            .or_default()
    }

    pub fn record_event(&mut self, mut message: Message) {
        if self.parse_and_record(&message).is_err() {
            let payload = std::mem::take(&mut message.value);
            self.invalid_messages.insert(compute_hash(payload), message);
        }
    }

    fn parse_and_record(&mut self, message: &Message) -> Result<(), String> {
        let payload = &message.value;
        match message.topic.as_str() {
            CustomerUpdated::TOPIC => {
                let customer: CustomerUpdated = parse(payload)?;
                self.record_version(&customer).was_erased |= customer.details.is_none();
            }
            ProductListed::TOPIC => {
                self.record_version(&parse::<ProductListed>(payload)?);
            }
            InventoryUpdated::TOPIC => {
                let event: InventoryUpdated = parse(payload)?;
                let stock = self.stock.entry(event.sku).or_default();
                stock.restocked = stock.restocked.max(event.restocked);
            }
            EmailSent::TOPIC => {
                let event: EmailSent = parse(payload)?;
                self.order(event.order_id).sent_emails.insert(event.kind);
            }
            EmailBounced::TOPIC => {
                let event: EmailBounced = parse(payload)?;
                self.order(event.order_id).bounced_emails.insert(event.kind);
            }
            MessageParked::TOPIC => self.record_dead_letter(parse(payload)?),
            MessageRepaired::TOPIC => {
                let event: MessageRepaired = parse(payload)?;
                self.record_resolution(event.id, event.attempt);
            }
            MessageDiscarded::TOPIC => {
                let event: MessageDiscarded = parse(payload)?;
                self.record_resolution(event.id, event.attempt).discarded = true;
            }
            _ => self.record_order_event(message)?,
        }
        Ok(())
    }

    fn record_order_event(&mut self, message: &Message) -> Result<(), String> {
        let Some(index) = ORDER_TOPICS
            .iter()
            .position(|topic| *topic == message.topic)
        else {
            return Ok(());
        };
        let order = if message.topic == OrderCreated::TOPIC {
            self.record_order_created(parse(&message.value)?)
        } else {
            self.order(parse::<OrderReference>(&message.value)?.order_id)
        };
        order.publications[index].record_id(&message.id);
        Ok(())
    }

    /// Like the services, this uses the first `order-created` of an order and ignores later ones.
    fn record_order_created(&mut self, event: OrderCreated) -> &mut OrderHistory {
        let order = self.order(event.order_id);
        if order.customer.is_none() {
            order.customer = Some(event.customer_id);
            order.total = event.total.amount;
            let lines = event.lines.into_iter();
            order.lines = lines.map(|line| (line.sku, line.quantity.0)).collect();
        }
        order
    }

    fn record_version<E: Entity>(&mut self, entity: &E) -> &mut EntityVersions {
        let versions = self.entity::<E>(&entity.key());
        versions.last_in_log = entity.version();
        versions.highest_in_log = versions.highest_in_log.max(entity.version());
        versions
    }

    fn record_dead_letter(&mut self, event: MessageParked) {
        let dead_letter = self.dead_letters.entry(event.id).or_default();
        dead_letter.service = event.service;
        dead_letter.key = event.key;
        dead_letter.last_attempt = dead_letter.last_attempt.max(event.attempt);
        dead_letter.topic = event.topic;
        if event.attempt == 1 && !event.payload.0.is_empty() {
            dead_letter.payload_hash = Some(compute_hash(&event.payload.0));
        }
    }

    fn record_resolution(&mut self, id: Uuid, attempt: u32) -> &mut DeadLetter {
        let dead_letter = self.dead_letters.entry(id).or_default();
        dead_letter.last_resolved_attempt = dead_letter.last_resolved_attempt.max(attempt);
        dead_letter
    }

    /// Records an entry of the gateway's ledger.
    pub fn record_transfer(&mut self, id: OrderId, kind: gateway::Kind, amount: u64) {
        let transfers = match kind {
            gateway::Kind::Charge => &mut self.order(id).charges,
            gateway::Kind::Refund => &mut self.order(id).refunds,
            gateway::Kind::Declined => return,
        };
        transfers.count += 1;
        transfers.sum = transfers.sum.saturating_add(amount);
    }

    /// Records an email that the mail server has. Ignores a `message_id` that notification does not generate.
    pub fn record_email(&mut self, message_id: &str) {
        let Some((prefix, _)) = message_id.split_once('.') else {
            return;
        };
        let Ok(id) = prefix.parse().map(OrderId) else {
            return;
        };
        for kind in EmailKind::ALL {
            if notification::message_id(id, kind) == message_id {
                self.order(id).delivered_emails.insert(kind);
            }
        }
    }

    pub fn record_payment(&mut self, id: OrderId, payment: &Payment) {
        self.order(id).is_paid = matches!(payment, Payment::Paid(..));
    }

    /// The statuses from order-placement must have been recorded first.
    pub fn record_reservation(&mut self, id: OrderId, reservation: Reservation) {
        let Reservation::Held(lines) = reservation else {
            return;
        };
        let order = self.order(id);
        order.is_reserved = true;
        if order.status.is_none() {
            for (sku, quantity) in lines {
                self.stock
                    .entry(sku)
                    .or_default()
                    .reserved_for_unknown_orders += quantity;
            }
        }
    }

    pub fn record_replica(&mut self, service: &'static str, key: &str, version: u64) {
        let versions = self.entities.entry(key.into()).or_default();
        versions.replicas.push((service, version));
    }

    /// Lists the keys that the guarantees do not cover, because one of their messages is parked or was discarded.
    pub fn list_exempt_keys(&self) -> BTreeSet<&str> {
        self.dead_letters
            .values()
            .filter(|dead_letter| dead_letter.is_unresolved() || dead_letter.discarded)
            .map(|dead_letter| dead_letter.key.as_str())
            .collect()
    }
}
