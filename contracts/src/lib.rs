//! Everything that services agree on: the events, their topics and the values inside them. No I/O.
//!
//! Readers ignore fields that they don't know, so a producer may add an optional one.

mod customers;
mod ids;
mod insights;
mod inventory;
mod money;
mod notifications;
mod orders;
mod payments;
pub mod samples;
mod shipping;

pub use chassis_core::{
    CallOutcome, Entity, Event, FAILED_TIMER, MessageDiscarded, MessageParked, MessageRepaired,
    Payload, REFUSED_CALL, Resolutions, Topic, TopicKind, event,
};
pub use customers::*;
pub use ids::*;
pub use insights::*;
pub use inventory::*;
pub use money::*;
pub use notifications::*;
pub use orders::*;
pub use payments::*;
pub use shipping::*;

/// The prefix of the shop's metric names.
pub const METRIC_PREFIX: &str = "quadrille";

/// Every topic in the system, with causes before their effects.
pub fn topics() -> Vec<Topic> {
    vec![
        Topic::of::<OrderCreated>(),
        Topic::of::<InventoryReserved>(),
        Topic::of::<InventoryRejected>(),
        Topic::of::<PaymentApplied>(),
        Topic::of::<PaymentDenied>(),
        Topic::of::<OrderConfirmed>(),
        Topic::of::<OrderShipped>(),
        Topic::of::<ShipmentFailed>(),
        Topic::of::<OrderCancelled>(),
        Topic::of::<InventoryReleased>(),
        Topic::of::<PaymentRefunded>(),
        Topic::of::<EmailSent>(),
        Topic::of::<EmailBounced>(),
        Topic::of::<EmailVolumeMeasured>(),
        Topic::of::<SuspiciousActivityDetected>(),
        Topic::of::<CustomerUpdated>(),
        Topic::of::<ProductListed>(),
        Topic::of::<InventoryUpdated>(),
        Topic::of::<MessageParked>(),
        Topic::of::<MessageRepaired>(),
        Topic::of::<MessageDiscarded>(),
    ]
}
