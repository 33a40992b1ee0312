//! What the producer and the consumers of an event must agree on. This crate has no I/O.
//!
//! A crate of event types depends on this crate alone, and declares each event with [`event!`].
//! The `chassis` crate runs the services, and re-exports everything here.

#![deny(missing_docs)]

mod dead_letter;
mod event;
pub mod json;
mod message;
mod topic;
mod trace;

pub use dead_letter::{
    CallOutcome, FAILED_TIMER, MessageDiscarded, MessageParked, MessageRepaired, Payload,
    REFUSED_CALL, Resolutions,
};
pub use event::{Entity, Event, TopicKind};
#[doc(hidden)]
pub use event::{KeyValue, parse_key_field};
pub use message::{Announcement, Message, Metadata, hash, sanitize_label};
pub use topic::Topic;
pub use trace::Trace;
