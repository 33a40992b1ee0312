"""Exports topics, records and group offsets as JSON lines."""

import api
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource
from runtime import SERVICES, write_json_lines

SCHEMA_ID_PREFIX_LENGTH = 5


def create_consumer(group):
    settings = {"group.id": group, "enable.auto.commit": False, "enable.partition.eof": True}
    return Consumer(settings | {"bootstrap.servers": api.get_address("kafka")})


def describe_topics():
    admin = AdminClient({"bootstrap.servers": api.get_address("kafka")})
    for name, topic in sorted(admin.list_topics(timeout=api.TIMEOUT_SECONDS).topics.items()):
        if name.startswith("__"):
            continue
        [future] = admin.describe_configs([ConfigResource("topic", name)]).values()
        entries = future.result().values()
        config = {e.name: e.value for e in entries if e.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value}
        yield {"name": name, "partition_count": len(topic.partitions), "config": config}


def read_records(partitions):
    consumer = create_consumer("export")
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for topic, partition in partitions])
    unfinished = set(partitions)
    records = []
    while unfinished:
        record = consumer.poll(api.TIMEOUT_SECONDS)
        if record.error() is None:
            records.append(record)
        else:
            assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
            unfinished.discard((record.topic(), record.partition()))
    consumer.close()
    return sorted(records, key=lambda record: (record.topic(), record.partition(), record.offset()))


def describe_record(record):
    value = record.value()
    schema_id = None
    if value[0] == 0:
        schema_id = int.from_bytes(value[1:SCHEMA_ID_PREFIX_LENGTH])
        value = value[SCHEMA_ID_PREFIX_LENGTH:]
    return {
        "topic": record.topic(),
        "partition": record.partition(),
        "key": record.key().decode(),
        "headers": [[name, (data or b"").decode()] for name, data in record.headers() or []],
        "schema_id": schema_id,
        "value": value.decode(),
    }


def describe_offsets(group, partitions, records):
    """Counts records and not offsets, because transaction markers take offsets and cannot be restored."""
    consumer = create_consumer(group)
    for committed in consumer.committed([TopicPartition(*each) for each in partitions], api.TIMEOUT_SECONDS):
        if committed.offset < 0:
            continue
        partition = (committed.topic, committed.partition)
        offsets = [record.offset() for record in records if (record.topic(), record.partition()) == partition]
        yield {
            "group": group,
            "topic": committed.topic,
            "partition": committed.partition,
            "consumed_count": sum(offset < committed.offset for offset in offsets),
        }
    consumer.close()


def export(output_directory):
    topics = list(describe_topics())
    partitions = [(topic["name"], index) for topic in topics for index in range(topic["partition_count"])]
    records = read_records(partitions)
    offsets = [offset for group in SERVICES for offset in describe_offsets(group, partitions, records)]
    write_json_lines(output_directory / "topics.jsonl", topics)
    write_json_lines(output_directory / "records.jsonl", map(describe_record, records))
    write_json_lines(output_directory / "offsets.jsonl", offsets)
