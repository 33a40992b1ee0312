//! The steps of a history.
//!
//! A step names an order, and its `choice` selects among the messages or calls of that order alone. So removing the
//! steps of other orders does not change its meaning, and a failing history shrinks well.

use proptest::prelude::*;

/// Orders are numbered from 1. This number selects the messages about customers and products instead.
pub const ENTITIES: u8 = 0;
const ORDER_COUNT: u8 = 6;
/// Two such steps pass an order's deadline, and one passes a call's lease and the wait for a replica.
const MAX_ADVANCE_SECONDS: usize = 90;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    PlaceOrder {
        order: u8,
        choice: usize,
    },
    CancelOrder {
        order: u8,
    },
    /// Delivers a message, or completes a call.
    Deliver {
        order: u8,
        choice: usize,
    },
    /// Delivers a message that was already delivered.
    Redeliver {
        order: u8,
        choice: usize,
    },
    /// Delivers invalid bytes instead of a message. An operator later resubmits the original.
    DeliverCorrupted {
        order: u8,
        choice: usize,
    },
    /// A call takes effect, but its response is lost.
    LoseResponse {
        order: u8,
    },
    /// An operator resolves the order's dead letters.
    Resolve {
        order: u8,
    },
    /// A service loses everything that it has not stored.
    Restart {
        choice: usize,
    },
    AdvanceTime {
        seconds: usize,
    },
    Restock {
        choice: usize,
    },
    UpdateCustomer {
        choice: usize,
    },
    EraseCustomer {
        choice: usize,
    },
}

pub fn generate_step() -> impl Strategy<Value = Step> {
    // The width of each range is the step's probability in percent.
    (0..100_u8, ENTITIES..=ORDER_COUNT, 0..256_usize).prop_map(|(percentile, order, choice)| {
        match percentile {
            0..15 => Step::PlaceOrder { order, choice },
            15..71 => Step::Deliver { order, choice },
            71..79 => Step::Redeliver { order, choice },
            79..84 => Step::LoseResponse { order },
            84..87 => Step::CancelOrder { order },
            87..89 => Step::DeliverCorrupted { order, choice },
            89..91 => Step::Resolve { order },
            91 => Step::Restart { choice },
            92..94 => Step::AdvanceTime {
                seconds: 1 + choice % MAX_ADVANCE_SECONDS,
            },
            94..97 => Step::Restock { choice },
            97..99 => Step::UpdateCustomer { choice },
            _ => Step::EraseCustomer { choice },
        }
    })
}
