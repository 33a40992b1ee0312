//! Writes single records to Kafka.

use crate::topology::Addresses;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use std::time::Duration;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);

/// Writes a record without headers or schema id, as a person does with `kcat`.
pub fn write_record(
    addresses: Addresses,
    topic: &str,
    key: &str,
    value: &[u8],
) -> anyhow::Result<()> {
    let properties = [
        ("partitioner", "murmur2_random"),
        ("message.max.bytes", "2097152"),
        ("enable.idempotence", "true"),
    ];
    let producer: BaseProducer = addresses
        .kafka_cluster()
        .build_config(&properties)
        .create()?;
    let record = BaseRecord::to(topic).key(key).payload(value);
    producer.send(record).map_err(|(error, _)| error)?;
    Ok(producer.flush(FLUSH_TIMEOUT)?)
}
