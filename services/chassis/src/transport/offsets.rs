//! The one definition of consumer lag.

use std::collections::BTreeMap;

/// A topic's name and a partition's number.
pub type Partition = (String, i32);
/// For each partition, the offset of the next record.
pub type Offsets = BTreeMap<Partition, i64>;

/// How far a consumer group has got in its topics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupOffsets {
    /// Where the group would resume.
    pub committed: Offsets,
    /// Where each partition ends.
    pub ends: Offsets,
}

impl GroupOffsets {
    /// How many offsets the group has yet to commit. In Kafka, transaction markers count too.
    pub fn compute_lag(&self) -> i64 {
        self.compute_lag_to(&self.ends)
    }

    /// As [`compute_lag`](Self::compute_lag), but up to `ends` that were read earlier.
    pub fn compute_lag_to(&self, ends: &Offsets) -> i64 {
        let lags = self
            .committed
            .iter()
            .filter_map(|(partition, offset)| Some(ends.get(partition)? - offset));
        lags.map(|lag| lag.max(0)).sum()
    }
}

/// Reads any group's offsets without joining it. Its methods block, and omit topics that do not exist.
pub trait OffsetReader: Send + Sync {
    /// Where each partition of `topics` ends.
    fn fetch_end_offsets(&self, topics: &[&str]) -> anyhow::Result<Offsets>;

    /// How far the service `group` has got in `topics`. It is empty for a service that cannot run on this transport.
    fn fetch_group_offsets(&self, group: &str, topics: &[&str]) -> anyhow::Result<GroupOffsets>;
}
