//! Commits the output, the offsets and the state in one Kafka transaction, so each result is published exactly once.

use crate::{
    assignment::Assignment,
    checkpoint,
    processor::Processor,
    record::{REKEYED_TOPIC, RekeyedRecord},
    windows::TimedEvent,
};
use chassis::{
    Message, Metadata,
    observability::start_trace,
    transport::kafka::{self, TIMEOUT, Wire},
};
use rdkafka::{
    Offset, TopicPartitionList,
    producer::{BaseProducer, BaseRecord, Producer},
};

pub struct TransactionWriter {
    producer: BaseProducer,
    wire: Wire,
}

impl TransactionWriter {
    /// The transactional id is unique, because the group's generation does the fencing.
    pub fn connect(wire: Wire) -> anyhow::Result<Self> {
        let transactional_id = format!("insights-{}", uuid::Uuid::now_v7());
        let producer = kafka::open_transactional_producer(&wire.cluster, &transactional_id)?;
        Ok(Self { producer, wire })
    }

    /// `positions` are the consumer's. After an error, `assignment` is ahead of the last commit and must be dropped.
    pub fn commit(
        &self,
        assignment: &mut Assignment,
        positions: TopicPartitionList,
    ) -> anyhow::Result<()> {
        let result = self.write_transaction(assignment, positions);
        if result.is_err()
            && let Err(error) = self.producer.abort_transaction(TIMEOUT)
        {
            tracing::warn!("cannot abort the transaction, so the broker will: {error}");
        }
        result
    }

    fn write_transaction(
        &self,
        assignment: &mut Assignment,
        positions: TopicPartitionList,
    ) -> anyhow::Result<()> {
        let output = std::mem::take(&mut assignment.processor.output);
        self.producer.begin_transaction()?;
        for record in &output.rekeyed_records {
            self.write_rekeyed_record(record, None)?;
        }
        let watermarks = RekeyedRecord::Watermarks(assignment.processor.list_watermarks());
        for partition in 0..assignment.rekeyed_partition_count {
            self.write_rekeyed_record(&watermarks, Some(partition as i32))?;
        }
        for result in output.results {
            self.write_result(result)?;
        }
        let offsets = build_offsets(&assignment.processor, positions)?;
        self.producer
            .send_offsets_to_transaction(&offsets, &assignment.generation, TIMEOUT)?;
        kafka::commit_transaction(&self.producer)
    }

    /// Without a `partition`, the record's key selects one.
    fn write_rekeyed_record(
        &self,
        record: &RekeyedRecord,
        partition: Option<i32>,
    ) -> anyhow::Result<()> {
        let key = record.key();
        let payload = serde_json::to_vec(record)?;
        let mut request = BaseRecord::to(REKEYED_TOPIC).payload(&payload);
        request.key = key.as_ref();
        request.partition = partition;
        Ok(self.producer.send(request).map_err(|(error, _)| error)?)
    }

    fn write_result(&self, TimedEvent { time, event }: TimedEvent) -> anyhow::Result<()> {
        let metadata = Metadata {
            trace: start_trace(),
            correlation_id: event.key.clone(),
            causation_id: event.key.clone(),
        };
        self.wire
            .write(&self.producer, &Message::new(event, time, metadata), ())
    }
}

/// On the private topic it commits the oldest offset that an open window needs, so the next owner rebuilds that window.
fn build_offsets(
    processor: &Processor,
    positions: TopicPartitionList,
) -> anyhow::Result<TopicPartitionList> {
    for mut element in positions.elements() {
        let key = (element.topic().to_owned(), element.partition());
        if let Some(source) = processor.sources.get(&key) {
            element.set_metadata(checkpoint::encode_watermark(source.watermark)?);
            element.set_offset(Offset::Offset(source.next_offset))?;
        } else if let Some(windows) = processor.windows.get(&element.partition()) {
            element.set_metadata(checkpoint::encode_closed_until(windows.closed_until())?);
            if let Some(oldest) = windows.find_oldest_offset() {
                element.set_offset(Offset::Offset(oldest))?;
            }
        }
    }
    Ok(positions)
}
