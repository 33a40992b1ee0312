//! A message as a Kafka record: JSON in the Confluent wire format, with CloudEvents headers.

use super::{cluster::Cluster, registry::Registry, schema_ids::SchemaIds};
use crate::observability::{SpanKind, start_span, start_trace};
use anyhow::Context;
use chassis_core::{Message, Metadata, Topic, Trace, sanitize_label};
use jiff::Timestamp;
use rdkafka::{
    Message as _,
    message::{BorrowedMessage, Header, Headers, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, ProducerContext},
};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

/// Only a compressed record can be longer. Truncated it is dead-lettered, but whole it could stall every batch.
const MAX_VALUE_BYTES: usize = 2 << 20;

/// What is needed to write one service's events.
#[derive(Clone)]
pub struct Wire {
    /// The service's client settings.
    pub cluster: Cluster,
    schema_ids: Arc<SchemaIds>,
}

impl Wire {
    pub(super) async fn register(
        cluster: Cluster,
        registry: &Registry,
        topics: &[Topic],
    ) -> anyhow::Result<Self> {
        let schema_ids = SchemaIds::register(registry, topics).await?;
        Ok(Self {
            cluster,
            schema_ids,
        })
    }

    /// Queues `message` in `producer`, whose delivery report will have `opaque`.
    ///
    /// # Errors
    ///
    /// If the topic is not one of the service's, or the producer refuses the record.
    pub fn write<C: ProducerContext>(
        &self,
        producer: &BaseProducer<C>,
        message: &Message,
        opaque: C::DeliveryOpaque,
    ) -> anyhow::Result<()> {
        let Message {
            topic,
            key,
            value,
            id,
            time,
            metadata,
        } = message;
        let schema_id = self.schema_ids.get_id(topic);
        let schema_id =
            schema_id.with_context(|| format!("the service does not publish to {topic}"))?;
        let framed = [&[0], &schema_id.to_be_bytes()[..], value].concat();
        let mut trace = metadata.trace;
        let _span = start_span(&mut trace, SpanKind::Send, topic, key, id);
        let header_values = [
            ("ce_specversion", "1.0"),
            ("ce_id", id),
            ("ce_type", topic),
            ("ce_source", self.cluster.client_id),
            ("ce_time", &time.to_string()),
            ("content-type", "application/json"),
            ("ce_correlationid", &metadata.correlation_id),
            ("ce_causationid", &metadata.causation_id),
            ("traceparent", &trace.to_string()),
        ];
        let mut headers = OwnedHeaders::new_with_capacity(header_values.len());
        for (key, value) in header_values {
            headers = headers.insert(Header {
                key,
                value: Some(value),
            });
        }
        let record = BaseRecord::with_opaque_to(topic, opaque)
            .key(key)
            .payload(&framed)
            .headers(headers);
        Ok(producer.send(record).map_err(|(error, _)| error)?)
    }
}

#[derive(Default)]
struct ParsedHeaders {
    id: Option<String>,
    time: Option<Timestamp>,
    correlation_id: Option<String>,
    causation_id: Option<String>,
    trace: Option<Trace>,
}

/// Reads any record at all. One without headers gets its id and its time from its place in the log.
pub fn read_record(record: &BorrowedMessage<'_>) -> Message {
    let mut headers = ParsedHeaders::default();
    // rdkafka panics on a header whose name is not UTF-8. The headers before it are kept.
    catch_unwind(AssertUnwindSafe(|| parse_headers(record, &mut headers))).ok();
    let value = record.payload().unwrap_or_default();
    let get_record_time = || Timestamp::from_millisecond(record.timestamp().to_millis()?).ok();
    let build_id = || {
        format!(
            "{}-{}-{}",
            record.topic(),
            record.partition(),
            record.offset()
        )
    };
    Message {
        topic: record.topic().to_owned(),
        key: sanitize_label(record.key().unwrap_or_default()),
        value: value[..value.len().min(MAX_VALUE_BYTES)].to_vec(),
        id: headers.id.unwrap_or_else(build_id),
        time: headers.time.or_else(get_record_time).unwrap_or_default(),
        metadata: Metadata {
            trace: headers.trace.unwrap_or_else(start_trace),
            correlation_id: headers.correlation_id.unwrap_or_default(),
            causation_id: headers.causation_id.unwrap_or_default(),
        },
    }
}

fn parse_headers(record: &BorrowedMessage<'_>, parsed: &mut ParsedHeaders) {
    for Header { key, value } in record.headers().iter().flat_map(|headers| headers.iter()) {
        let value = value.filter(|value| !value.is_empty());
        match key {
            "ce_id" => parsed.id = value.map(sanitize_label),
            "ce_time" => parsed.time = value.and_then(parse_time),
            "ce_correlationid" => parsed.correlation_id = value.map(sanitize_label),
            "ce_causationid" => parsed.causation_id = value.map(sanitize_label),
            "traceparent" => parsed.trace = value.and_then(Trace::parse),
            _ => {}
        }
    }
}

/// A time before 1970 is ignored, because not every store can hold it.
fn parse_time(value: &[u8]) -> Option<Timestamp> {
    let time: Timestamp = str::from_utf8(value).ok()?.parse().ok()?;
    (time >= Timestamp::UNIX_EPOCH).then_some(time)
}
