"""Prints each confirmed order, as one more step of its trace. It ends after ten quiet seconds."""

import os

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind

NAME = "python-listener"
TOPIC = "order-confirmed"

traces = TracerProvider(resource=Resource.create({"service.name": NAME}))
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = traces.get_tracer(NAME)

# With no schema of its own, it checks each event against the one that the event names in the registry.
registry = SchemaRegistryClient({"url": os.environ["SCHEMA_REGISTRY_URL"]})
read = JSONDeserializer(None, schema_registry_client=registry)

consumer = Consumer(
    {
        "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        "group.id": NAME,
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
    }
)
consumer.subscribe([TOPIC])
try:
    while (message := consumer.poll(10)) is not None:
        if message.error():
            raise KafkaException(message.error())
        headers = {
            name: value.decode() for name, value in dict(message.headers() or []).items() if isinstance(value, bytes)
        }
        with tracer.start_as_current_span(f"process {TOPIC}", extract(headers), SpanKind.CONSUMER):
            order = read(message.value(), SerializationContext(TOPIC, MessageField.VALUE))
            print(order)
        # Only now, so that a crash repeats an event and never loses one. A real effect must tell the repeat.
        consumer.store_offsets(message)
finally:
    consumer.close()
    traces.shutdown()
