//! How messages travel between services: through [`kafka`], or through an in-process `Bus`.

#[cfg(feature = "sqlite")]
mod in_process;
mod interface;
pub mod kafka;
mod offsets;

#[cfg(feature = "sqlite")]
pub use in_process::Bus;
pub(crate) use interface::{CommittedEvents, Consumer, GroupMonitor, GroupStatus, Publisher};
pub use offsets::{GroupOffsets, OffsetReader, Offsets, Partition};
