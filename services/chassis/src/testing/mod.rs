//! Tests a service with no I/O. [`Model`] runs the real engine on a memory store, with a virtual clock.

mod calls;
mod inspection;
mod model;
mod outcome;
mod shuffle;

pub use model::Model;
pub use outcome::{CallAttempt, Outcome};
pub use shuffle::{for_each_delivery_order, shuffle_with_duplicates};
