//! One function for each of the nine guarantees. No I/O, so the simulation is checked by the same code.

use super::{
    evidence::{EntityVersions, Evidence, OrderHistory, Publication, Transfers},
    report::{AuditReport, GuaranteeResult},
};
use crate::topology::SERVICES;
use contracts::*;
use order_placement::order::Status;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The orders that guarantees 1, 2, 4 and 7 apply to.
type CoveredOrders<'a> = [(&'a OrderId, &'a OrderHistory)];

pub fn check_guarantees(evidence: &Evidence) -> AuditReport {
    let exempt_keys = evidence.list_exempt_keys();
    let mut exceptions: Vec<String> = exempt_keys
        .iter()
        .map(|key| format!("{key} has a parked or discarded message"))
        .collect();
    for (service, failures) in &evidence.failures {
        if failures.unreadable > 0 {
            let key_count = failures.unreadable;
            exceptions.push(format!(
                "{service} has {key_count} keys that wait for an unreadable row"
            ));
        }
    }
    let mut orders = Vec::new();
    for (id, order) in &evidence.orders {
        if is_exempt(id, &exempt_keys) {
            continue;
        }
        if order.status.is_some() || order.accepted || order.has_event::<OrderConfirmed>() {
            orders.push((id, order));
        } else {
            exceptions.push(format!("{id} is an order that no service created"));
        }
    }
    let guarantees = vec![
        check_orders_settle(&orders),
        check_charges(&orders),
        check_stock_conservation(evidence, &exempt_keys),
        check_atomic_publication(evidence, &orders),
        check_idempotent_consumers(evidence),
        check_dead_letters(evidence),
        check_emails(evidence, &orders),
        check_replicas(evidence),
        check_database_isolation(evidence),
    ];
    AuditReport {
        holds: guarantees.iter().all(|guarantee| guarantee.violated == 0),
        outstanding: Vec::new(),
        guarantees,
        exceptions,
    }
}

fn is_exempt(id: &OrderId, exempt_keys: &BTreeSet<&str>) -> bool {
    // The first condition avoids formatting every id in the usual case.
    !exempt_keys.is_empty() && exempt_keys.contains(id.to_string().as_str())
}

fn check_orders_settle(orders: &CoveredOrders) -> GuaranteeResult {
    let guarantee = "Every accepted order ends as confirmed or cancelled";
    let mut result = GuaranteeResult::new(1, guarantee, "orders");
    for (id, order) in orders {
        let problem = match order.status {
            None => Some("order-placement does not have it"),
            Some(Status::Pending { .. }) => Some("it is still pending"),
            Some(Status::Confirmed | Status::Shipped | Status::Cancelled(_)) => None,
        };
        result.record_check(id, problem.map(String::from));
    }
    result
}

fn check_charges(orders: &CoveredOrders) -> GuaranteeResult {
    let guarantee = "A confirmed order is charged once; a cancelled one costs nothing";
    let mut result = GuaranteeResult::new(2, guarantee, "orders");
    for (id, order) in orders {
        // An order without a status already violates guarantee 1.
        if let Some(status) = order.status {
            result.record_check(id, find_charge_problem(order, status));
        }
    }
    result
}

fn find_charge_problem(order: &OrderHistory, status: Status) -> Option<String> {
    let OrderHistory {
        charges,
        refunds,
        total,
        ..
    } = *order;
    let is_correct = match status {
        Status::Pending { .. } => charges.count <= 1,
        Status::Confirmed | Status::Shipped => {
            charges
                == Transfers {
                    count: 1,
                    sum: total,
                }
                && refunds.count == 0
        }
        Status::Cancelled(_) => charges.count <= 1 && charges == refunds,
    };
    if is_correct {
        return None;
    }
    Some(format!(
        "it is {} with a total of {total}, but has {} charges that sum to {} and {} refunds that sum to {}",
        status.name(),
        charges.count,
        charges.sum,
        refunds.count,
        refunds.sum
    ))
}

fn check_stock_conservation(evidence: &Evidence, exempt_keys: &BTreeSet<&str>) -> GuaranteeResult {
    let mut reserved_by_sku = BTreeMap::<&Sku, u64>::new();
    for (id, order) in &evidence.orders {
        // Inventory may not have processed all events of an exempt order, so its own state is used.
        let is_reserved = if is_exempt(id, exempt_keys) {
            order.is_reserved
        } else {
            order.has_event::<InventoryReserved>() && !order.has_event::<OrderCancelled>()
        };
        if is_reserved && order.status.is_some() {
            for (sku, quantity) in &order.lines {
                *reserved_by_sku.entry(sku).or_default() += quantity;
            }
        }
    }
    let mut result =
        GuaranteeResult::new(3, "Stock is never negative, and is conserved", "products");
    for (sku, stock) in &evidence.stock {
        let reserved = reserved_by_sku.get(sku).unwrap_or(&0) + stock.reserved_for_unknown_orders;
        let available = stock.available;
        let restocked = stock.restocked;
        let is_conserved =
            available >= 0 && i128::from(available) + i128::from(reserved) == i128::from(restocked);
        let describe =
            || format!("{restocked} restocked, but {available} available and {reserved} reserved");
        result.record_check(sku, (!is_conserved).then(describe));
    }
    result
}

fn check_atomic_publication(evidence: &Evidence, orders: &CoveredOrders) -> GuaranteeResult {
    let guarantee = "State changes and their events happen together";
    let mut result = GuaranteeResult::new(4, guarantee, "orders and entities");
    let has_shipping = evidence.services.contains(&"shipping");
    for (id, order) in orders {
        let mismatch =
            find_status_mismatch(order, has_shipping).or_else(|| find_effect_mismatch(order));
        result.record_check(id, mismatch.map(|pair| format!("{pair} disagree")));
    }
    for (key, versions) in &evidence.entities {
        let (noun, id) = key.split_once('/').unwrap_or_default();
        let stored = versions.owner;
        let published = versions.highest_in_log;
        let describe =
            || format!("the {noun} has version {stored}, but the log only has {published}");
        result.record_check(id, (stored > published).then(describe));
    }
    result
}

/// Compares the status in order-placement with the topics, and names the first pair that differs.
fn find_status_mismatch(order: &OrderHistory, has_shipping: bool) -> Option<&'static str> {
    let is_shipped = order.status == Some(Status::Shipped);
    let is_undeliverable = order.status == Some(Status::Cancelled(Reason::Undeliverable));
    let was_confirmed = order.status == Some(Status::Confirmed) || is_shipped || is_undeliverable;
    let is_cancelled = matches!(order.status, Some(Status::Cancelled(_)));
    let has_shipping_result =
        order.has_event::<OrderShipped>() || order.has_event::<ShipmentFailed>();
    let has_prerequisites =
        order.has_event::<PaymentApplied>() && order.has_event::<InventoryReserved>();

    if order.status.is_some() != order.has_event::<OrderCreated>() {
        Some("the stored order and order-created")
    } else if was_confirmed != order.has_event::<OrderConfirmed>() {
        Some("the status and order-confirmed")
    } else if (was_confirmed && has_shipping) != has_shipping_result {
        Some("the confirmation and shipping's events")
    } else if is_shipped != order.has_event::<OrderShipped>() {
        Some("the status and order-shipped")
    } else if is_undeliverable != order.has_event::<ShipmentFailed>() {
        Some("the status and shipment-failed")
    } else if is_cancelled != order.has_event::<OrderCancelled>() {
        Some("the status and order-cancelled")
    } else if was_confirmed && !has_prerequisites {
        Some("the confirmation and the events of payment and inventory")
    } else {
        None
    }
}

/// Compares the ledger and the states of payment and inventory with the topics, and names the first pair that differs.
fn find_effect_mismatch(order: &OrderHistory) -> Option<&'static str> {
    let was_charged = order.has_event::<PaymentApplied>();
    let was_refunded = order.has_event::<PaymentRefunded>();
    let is_reserved =
        order.has_event::<InventoryReserved>() && !order.has_event::<InventoryReleased>();

    if (order.charges.count > 0) != was_charged {
        Some("the ledger and payment-applied")
    } else if (order.refunds.count > 0) != was_refunded {
        Some("the ledger and payment-refunded")
    } else if order.is_paid != (was_charged && !was_refunded) {
        Some("payment's state and its events")
    } else if order.is_reserved != is_reserved {
        Some("inventory's state and its events")
    } else {
        None
    }
}

/// A consumer that applies a duplicate again publishes its result again, under a new id. So this checks the id of
/// each order's event on each topic. Guarantees 2 and 3 detect a repeated charge or reservation.
fn check_idempotent_consumers(evidence: &Evidence) -> GuaranteeResult {
    let guarantee = "An event delivered twice takes effect once";
    let mut result = GuaranteeResult::new(5, guarantee, "order events");
    for (id, order) in &evidence.orders {
        for (topic, publication) in order.list_events() {
            let describe = || format!("{topic} was published twice, under two ids");
            result.record_check(id, (publication == Publication::Conflicting).then(describe));
        }
    }
    result
}

fn check_dead_letters(evidence: &Evidence) -> GuaranteeResult {
    let mut result = GuaranteeResult::new(6, "A message that can't be handled is kept", "messages");
    let dead_letters = || evidence.dead_letters.values();
    let mut parked_payloads = HashSet::new();
    let mut keys_without_payload = HashSet::new();
    for dead_letter in dead_letters() {
        match dead_letter.payload_hash {
            Some(hash) => parked_payloads.insert(hash),
            None => keys_without_payload.insert((&dead_letter.topic, &dead_letter.key)),
        };
    }
    for (payload_hash, message) in &evidence.invalid_messages {
        let is_parked = parked_payloads.contains(payload_hash)
            || keys_without_payload.contains(&(&message.topic, &message.key));
        let is_lost = !is_parked && must_be_parked(evidence, &message.topic);
        let describe = || format!("the invalid message {} was never parked", message.id);
        result.record_check(&message.key, is_lost.then(describe));
    }
    for (service, failures) in &evidence.failures {
        let published = dead_letters()
            .filter(|dead_letter| dead_letter.service == *service && dead_letter.is_unresolved())
            .count();
        result.checked += published as u64;
        if published as i64 != failures.parked {
            let stored = failures.parked;
            let problem =
                format!("published {published} unresolved parked messages, but stores {stored}");
            result.record_violation(service, problem);
        }
    }
    result
}

/// Whether some service has parsed every message of `topic`. One with blocked messages has not parsed those yet.
fn must_be_parked(evidence: &Evidence, topic: &str) -> bool {
    SERVICES
        .iter()
        .filter(|service| service.has_dead_letters())
        .filter(|service| {
            service
                .list_consumed_topics()
                .iter()
                .any(|consumed| consumed.name == topic)
        })
        .filter_map(|service| evidence.failures.get(service.name))
        .any(|failures| failures.blocked == 0)
}

fn check_emails(evidence: &Evidence, orders: &CoveredOrders) -> GuaranteeResult {
    let mut result = GuaranteeResult::new(7, "Every email due is sent", "emails");
    if !evidence.services.contains(&"notification") {
        return result;
    }
    for (id, order) in orders {
        let was_erased = was_customer_erased(evidence, order);
        for kind in EmailKind::ALL {
            let is_delivered = order.delivered_emails.contains(kind);
            let is_published = order.sent_emails.contains(kind);
            let is_excused = was_erased || order.bounced_emails.contains(kind);
            let problem = match (is_email_due(order, kind), is_delivered, is_published) {
                (false, false, false) => continue,
                (false, _, _) => Some("was sent without a cause"),
                (true, true, true) => None,
                // An erasure drops an email whose response was lost, so its outcome is never published.
                (true, true, false) if was_erased => None,
                (true, true, false) => Some("has no email-sent event"),
                (true, false, false) if is_excused => None,
                (true, false, _) => Some("never reached the mail server"),
            };
            let describe = |problem| format!("its {:?} email {problem}", kind.name());
            result.record_check(id, problem.map(describe));
        }
    }
    result
}

fn is_email_due(order: &OrderHistory, kind: EmailKind) -> bool {
    match kind {
        EmailKind::Confirmed => order.has_event::<OrderConfirmed>(),
        EmailKind::Cancelled => order.has_event::<OrderCancelled>(),
        EmailKind::Refunded => order.has_event::<PaymentRefunded>(),
        EmailKind::Shipped => order.has_event::<OrderShipped>(),
    }
}

fn was_customer_erased(evidence: &Evidence, order: &OrderHistory) -> bool {
    let Some(id) = &order.customer else {
        return false;
    };
    let versions = evidence
        .entities
        .get(&format!("{}/{id}", CustomerUpdated::NOUN));
    versions.is_some_and(|versions| versions.was_erased)
}

fn check_replicas(evidence: &Evidence) -> GuaranteeResult {
    let guarantee = "Every replica has its owner's newest version";
    let mut result = GuaranteeResult::new(8, guarantee, "replicas");
    for (key, versions) in &evidence.entities {
        let (noun, id) = key.split_once('/').unwrap_or_default();
        let topic = if noun == CustomerUpdated::NOUN {
            CustomerUpdated::TOPIC
        } else {
            ProductListed::TOPIC
        };
        for service in SERVICES.iter() {
            let has_replica = service
                .replicates
                .iter()
                .any(|replicated| replicated.name == topic);
            if has_replica && evidence.services.contains(&service.name) {
                result.record_check(id, find_replica_problem(service.name, noun, versions));
            }
        }
    }
    result
}

fn find_replica_problem(service: &str, noun: &str, versions: &EntityVersions) -> Option<String> {
    let replica = versions.replicas.iter().find(|(name, _)| *name == service);
    let replicated = replica.map_or(0, |(_, version)| *version);
    let highest = versions.highest_in_log;
    let last = versions.last_in_log;
    if replicated != highest {
        Some(format!(
            "{service} has version {replicated} of the {noun}, not {highest}"
        ))
    } else if last != highest {
        Some(format!(
            "the log ends with version {last}, so compaction will delete version {highest}"
        ))
    } else {
        None
    }
}

fn check_database_isolation(evidence: &Evidence) -> GuaranteeResult {
    let mut result = GuaranteeResult::new(9, "Services share no tables", "pairs of services");
    for attempt in &evidence.access_attempts {
        let describe = || format!("can connect to the database of {}", attempt.database);
        result.record_check(attempt.role, attempt.connected.then(describe));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use chassis::{Announcement, Message, Metadata};

    /// Builds a message with a new id.
    fn build_message(event: &impl Event) -> Message {
        Message::new(
            Announcement::of(event),
            jiff::Timestamp::UNIX_EPOCH,
            Metadata::default(),
        )
    }

    #[test]
    fn guarantee_5_counts_only_the_events_that_it_compares() {
        let order_id = samples::created().order_id;
        let mut evidence = Evidence::default();
        let created = build_message(&samples::created());
        evidence.record_event(created.clone());
        evidence.record_event(created);
        evidence.record_event(build_message(&InventoryReserved { order_id }));
        evidence.record_event(build_message(&samples::customer(1)));

        let result = &check_guarantees(&evidence).guarantees[4];
        assert_eq!(
            result.checked, 2,
            "one order-created and one inventory-reserved"
        );
        assert_eq!(result.violated, 0);
    }

    #[test]
    fn guarantee_5_reports_each_event_that_has_two_ids() {
        let order_id = samples::created().order_id;
        let mut evidence = Evidence::default();
        for _ in 0..2 {
            evidence.record_event(build_message(&samples::created()));
            evidence.record_event(build_message(&InventoryReserved { order_id }));
        }

        let result = &check_guarantees(&evidence).guarantees[4];
        assert_eq!(result.checked, 2);
        assert_eq!(result.violated, 2);
    }
}
