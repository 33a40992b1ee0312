//! Runs both stages on the partitions of one assignment, and buffers their output for the next transaction. No I/O.

use crate::{
    NAME,
    metrics::StreamMetrics,
    record::{PerSource, REKEYED_TOPIC, RekeyedRecord, Watermark},
    rekey::{RekeyResult, SourcePartition},
    windows::{TimedEvent, Windows},
};
use chassis::{
    Announcement, Message, MessageParked, Resolutions,
    transport::{Offsets, Partition},
};
use jiff::Timestamp;
use std::collections::BTreeMap;

/// Insights keeps no copy of a dead letter, and its window closes without it.
const DISCARD_ONLY: Resolutions = Resolutions {
    retry: false,
    edit: false,
    discard: true,
    record_outcome: false,
};

pub struct Processor {
    pub sources: BTreeMap<Partition, SourcePartition>,
    /// By partition of the private topic.
    pub windows: BTreeMap<i32, Windows>,
    /// Of the whole topics, whether assigned or not.
    pub source_partition_counts: PerSource<usize>,
    pub output: Output,
}

/// What the next transaction writes.
#[derive(Default)]
pub struct Output {
    pub rekeyed_records: Vec<RekeyedRecord>,
    pub results: Vec<TimedEvent>,
    /// Whether a source's offset or watermark has changed.
    has_progress: bool,
}

/// Where and when a record was written.
#[derive(Clone, Copy)]
pub struct RecordPosition {
    pub partition: i32,
    pub offset: i64,
    pub written_at: Timestamp,
}

impl Output {
    pub fn count_records(&self) -> usize {
        self.rekeyed_records.len() + self.results.len()
    }

    /// Reading the private topic alone needs no commit, or each commit's watermarks would cause the next.
    pub fn needs_commit(&self) -> bool {
        self.has_progress || self.count_records() > 0
    }
}

impl Processor {
    pub fn process_source_event(
        &mut self,
        message: &Message,
        position: RecordPosition,
        metrics: &StreamMetrics,
    ) {
        let key = (message.topic.clone(), position.partition);
        let Some(partition) = self.sources.get_mut(&key) else {
            return;
        };
        let now = Timestamp::now();
        match partition.rekey_event(message, position.written_at.min(now)) {
            RekeyResult::Rekeyed(record) => self.output.rekeyed_records.push(record),
            RekeyResult::Late => {
                metrics.late_events.inc();
            }
            RekeyResult::Invalid { cause } => self.output.results.push(TimedEvent {
                time: now,
                event: Announcement::of(&MessageParked::new(NAME, message, &cause, DISCARD_ONLY)),
            }),
        }
        partition.next_offset = position.offset + 1;
        self.output.has_progress = true;
    }

    pub fn process_rekeyed_record(
        &mut self,
        value: &[u8],
        position: RecordPosition,
        metrics: &StreamMetrics,
    ) {
        let RecordPosition {
            partition,
            offset,
            written_at,
        } = position;
        let Some(windows) = self.windows.get_mut(&partition) else {
            return;
        };
        match RekeyedRecord::decode(value, written_at, self.source_partition_counts) {
            Ok(record) => self
                .output
                .results
                .extend(windows.apply_record(offset, record)),
            Err(cause) => {
                tracing::error!(
                    partition,
                    offset,
                    "skipping a malformed record on {REKEYED_TOPIC}: {cause:.200?}"
                );
                metrics.malformed_records.inc();
            }
        }
    }

    /// Advances the watermarks of the partitions that were fully read at `time`, so that windows close without traffic.
    ///
    /// `positions` are the consumer's, which are also past any transaction marker. Returns the sources' lag.
    pub fn advance_idle_partitions(
        &mut self,
        positions: &Offsets,
        end_offsets: &Offsets,
        time: Timestamp,
    ) -> i64 {
        let mut lag = 0;
        for (key, partition) in &mut self.sources {
            if let Some(&position) = positions.get(key) {
                partition.next_offset = partition.next_offset.max(position);
            }
            let unread_count = end_offsets[key] - partition.next_offset;
            if unread_count > 0 {
                lag += unread_count;
            } else {
                partition.advance_watermark(time);
            }
            self.output.has_progress = true;
        }
        lag
    }

    pub fn list_watermarks(&self) -> Vec<Watermark> {
        let build_watermark = |((_, index), partition): (&Partition, &SourcePartition)| Watermark {
            source: partition.source,
            partition: *index as usize,
            partition_count: *self.source_partition_counts.get(partition.source),
            time: partition.watermark,
        };
        self.sources.iter().map(build_watermark).collect()
    }
}
