//! What the engine needs from a transport.

use super::offsets::GroupOffsets;
use chassis_core::Message;
use futures_util::future::BoxFuture;

/// A service's place in its consumer group. Dropping it leaves the group.
pub(crate) trait Consumer: Send + Sync {
    /// Waits for the next message. It is safe to cancel.
    fn recv(&mut self) -> BoxFuture<'_, Message>;

    fn try_recv(&mut self) -> Option<Message>;

    /// Stops fetching `topics`, and resumes all others. Messages that are already fetched may still come.
    fn set_paused_topics(&mut self, topics: &[&'static str]);

    /// Call it only when every message received so far is committed to the store.
    fn commit_offsets(&mut self);
}

/// Is told of the events that a batch has committed to the outbox. It must not block.
pub(crate) trait Publisher: Send + Sync {
    fn publish(&self, committed: CommittedEvents);
}

pub(crate) struct CommittedEvents {
    /// The outbox row that has `events`, in a store that needs a relay.
    pub outbox_id: Option<i64>,
    pub events: Vec<Message>,
    pub has_compacted_events: bool,
}

/// Reads the state of the service's own consumer group.
pub(crate) trait GroupMonitor: Send {
    /// It blocks.
    fn fetch_status(&mut self) -> anyhow::Result<GroupStatus>;
}

pub(crate) struct GroupStatus {
    pub offsets: GroupOffsets,
    pub is_member: bool,
    /// No other instance has any of the group's partitions.
    pub is_only_member: bool,
}
