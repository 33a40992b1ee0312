//! A Kafka client that shares no code or settings with the services, like `kcat` or another team's program.

use anyhow::{Result, ensure};
use quadrille::topology::Process;
use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    message::{Message, OwnedMessage},
    producer::{FutureProducer, FutureRecord},
};
use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};
use tests::{TestEnvironment, wait_until};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

fn build_config(env: &TestEnvironment) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set(
        "bootstrap.servers",
        env.addresses.authority(Process::first("kafka")),
    );
    config
}

/// Writes `record` with librdkafka's defaults, overridden by `properties`. Returns the record's partition.
pub async fn produce_record(
    env: &TestEnvironment,
    record: FutureRecord<'_, str, [u8]>,
    properties: &[(&str, &str)],
) -> Result<i32> {
    let mut config = build_config(env);
    for &(name, value) in properties {
        config.set(name, value);
    }
    let producer: FutureProducer = config.create()?;
    let delivery = producer.send(record, REQUEST_TIMEOUT).await;
    Ok(delivery.map_err(|(error, _)| error)?.partition)
}

/// Waits for the first record with `key` on `topic`.
pub async fn consume_record(env: &TestEnvironment, topic: &str, key: &str) -> Result<OwnedMessage> {
    let consumer: BaseConsumer = build_config(env)
        .set("group.id", "another-client")
        .set("enable.auto.commit", "false")
        .create()?;
    let metadata = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?;
    let mut assignment = TopicPartitionList::new();
    for partition in metadata.topics()[0].partitions() {
        assignment.add_partition_offset(topic, partition.id(), Offset::Beginning)?;
    }
    consumer.assign(&assignment)?;
    wait_until(async || {
        while let Some(record) = consumer.poll(Duration::ZERO).transpose()? {
            if record.key() == Some(key.as_bytes()) {
                return Ok(record.detach());
            }
        }
        anyhow::bail!("{topic} has no record with key {key}")
    })
    .await
}

/// Writes a record whose one header has the name `header_name`, to partition 0 of `topic`.
///
/// The `rdkafka` crate accepts only UTF-8 names, so this encodes a Produce request (version 3) itself.
pub fn produce_with_binary_header(
    env: &TestEnvironment,
    topic: &str,
    header_name: &[u8],
    payload: &[u8],
) -> Result<()> {
    let batch = encode_batch(header_name, payload);
    let partition = [
        &1_i32.to_be_bytes()[..],            // topic count
        &(topic.len() as i16).to_be_bytes(), // topic
        topic.as_bytes(),
        &1_i32.to_be_bytes(), // partition count
        &0_i32.to_be_bytes(), // partition
    ]
    .concat();
    let request = [
        &0_i16.to_be_bytes()[..],  // API key
        &3_i16.to_be_bytes(),      // API version
        &0_i32.to_be_bytes(),      // correlation id
        &(-1_i16).to_be_bytes(),   // client id: null
        &(-1_i16).to_be_bytes(),   // transactional id: null
        &(-1_i16).to_be_bytes(),   // acks: all
        &30_000_i32.to_be_bytes(), // timeout in milliseconds
        &partition,
        &prefix_length(&batch),
    ]
    .concat();
    let mut stream = TcpStream::connect(env.addresses.authority(Process::first("kafka")))?;
    stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    stream.write_all(&prefix_length(&request))?;

    // The response begins with its length, the correlation id, the partition and a two-byte error code.
    let mut response = vec![0; 8 + partition.len() + 2];
    stream.read_exact(&mut response)?;
    ensure!(
        response.ends_with(&[0, 0]),
        "Kafka rejected the record: {response:?}"
    );
    Ok(())
}

fn encode_batch(header_name: &[u8], payload: &[u8]) -> Vec<u8> {
    let record = [
        &[0, 0, 0][..],     // attributes, timestamp delta and offset delta
        &encode_varint(-1), // key: null
        &encode_varint(payload.len() as i64),
        payload,
        &encode_varint(1), // header count
        &encode_varint(header_name.len() as i64),
        header_name,
        &encode_varint(1),
        b"1",
    ]
    .concat();
    let timestamp = jiff::Timestamp::now().as_millisecond().to_be_bytes();
    let body = [
        &[0; 6][..], // attributes and last offset delta
        &timestamp,
        &timestamp,
        &[0xff; 14],          // producer id, epoch and sequence: none
        &1_i32.to_be_bytes(), // record count
        &encode_varint(record.len() as i64),
        &record,
    ]
    .concat();
    let leader_epoch_and_magic = [0xff, 0xff, 0xff, 0xff, 2];
    let batch = [
        &leader_epoch_and_magic[..],
        &compute_crc32c(&body).to_be_bytes(),
        &body,
    ]
    .concat();
    let base_offset = [0; 8];
    [&base_offset[..], &prefix_length(&batch)].concat()
}

fn prefix_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as i32).to_be_bytes(), bytes].concat()
}

/// Kafka's variable-length integers are Protocol Buffers' `sint64`.
fn encode_varint(value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(((value << 1) ^ (value >> 63)).cast_unsigned(), &mut bytes);
    bytes
}

fn compute_crc32c(bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    let mut crc = u32::MAX;
    for &byte in bytes {
        crc ^= u32::from(byte);
        for _ in 0..8 {
            crc = (crc >> 1) ^ (POLYNOMIAL * (crc & 1));
        }
    }
    !crc
}
