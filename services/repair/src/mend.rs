//! Automatic correction of a count that has exactly one possible meaning. An amount of money is never corrected.

use chassis::json;
use contracts::{
    CustomerId, Event, Line, MessageParked, Money, OrderCreated, OrderId, Payload, Quantity, Sku,
};
use serde::Deserialize;
use serde_json::Value;

const VERSION_UNITS: &[&str] = &[""];
const QUANTITY_UNITS: &[&str] = &["", "copy", "copies"];

/// As strict as [`OrderCreated`], except about counts.
#[derive(Deserialize)]
struct LenientOrder {
    order_id: OrderId,
    customer_id: CustomerId,
    customer_version: Value,
    lines: Vec<LenientLine>,
    total: Money,
    expires_at: jiff::Timestamp,
}

#[derive(Deserialize)]
struct LenientLine {
    sku: Sku,
    quantity: Value,
    unit_price: Money,
}

/// The corrected payload and a description of each change, if the changes make the whole message valid.
pub fn mend_payload(parked: &MessageParked) -> Option<(Payload, Vec<String>)> {
    if parked.topic != OrderCreated::TOPIC {
        return None;
    }
    let order: LenientOrder = json::parse(&parked.payload.0).ok()?;
    let mut changes = Vec::new();
    let mut read_count = |field: &str, value: &Value, units| {
        if let Some(count) = value.as_u64() {
            return Some(count);
        }
        let count = parse_count(value, units)?;
        changes.push(format!("{field}: {value} became {count}"));
        Some(count)
    };
    let customer_version = read_count("customer_version", &order.customer_version, VERSION_UNITS)?;
    let mut lines = Vec::new();
    for (index, line) in order.lines.into_iter().enumerate() {
        let quantity = read_count(
            &format!("lines[{index}].quantity"),
            &line.quantity,
            QUANTITY_UNITS,
        )?;
        lines.push(Line {
            sku: line.sku,
            quantity: Quantity(quantity),
            unit_price: line.unit_price,
        });
    }
    let corrected = json::to_string(&OrderCreated {
        order_id: order.order_id,
        customer_id: order.customer_id,
        customer_version,
        lines,
        total: order.total,
        expires_at: order.expires_at,
    });
    let is_valid = json::parse::<OrderCreated>(corrected.as_bytes()).is_ok();
    (is_valid && !changes.is_empty()).then(|| (Payload(corrected.into()), changes))
}

/// Accepts digits followed by one of `units`. "2 boxes" and "1.000" are ambiguous.
fn parse_count(value: &Value, units: &[&str]) -> Option<u64> {
    let text = value.as_str()?.trim().to_lowercase();
    let unit = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let digits = text.strip_suffix(unit)?;
    digits.parse().ok().filter(|_| units.contains(&unit.trim()))
}
