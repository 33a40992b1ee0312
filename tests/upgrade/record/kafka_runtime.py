"""Runs the released services on the native runtime, and exports the databases, topics and schemas as text."""

import os
import subprocess

import api
import kafka_export
import mocks
from confluent_kafka import Producer
from runtime import SERVICES, Runtime, write_json_lines

REGISTRY_PATH = "/apis/ccompat/v6"
IGNORED_LINE_PREFIXES = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")


def get_database_url(service):
    return f"postgres://{service}:{service}@{api.get_address('postgres')}/{service}?sslmode=disable"


def dump_database(service, section_flag):
    """Returns plain SQL statements, without comments, psql commands and session settings."""
    command = ["pg_dump", section_flag, "--inserts", "--no-owner", "--no-privileges", get_database_url(service)]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "".join(line + "\n" for line in lines if line and not line.startswith(IGNORED_LINE_PREFIXES))


class KafkaRuntime(Runtime):
    def run_command(self, *arguments):
        settings = {
            "QUADRILLE_RUNTIME": "native",
            "QUADRILLE_PORT_OFFSET": str(api.PORT_OFFSET),
            "QUADRILLE_DATA": str(self.data_directory),
        }
        subprocess.run([self.binary_directory / "quadrille", *arguments], env=os.environ | settings, check=True)

    def set_up(self):
        (self.data_directory / "emails").mkdir()
        # `up` needs one service. Shipping has no data yet, and is started again below with the clock set back.
        self.run_command("up", "--only", "shipping")
        self.run_command("stop", "shipping")
        self.start_services(SERVICES)
        self.run_command("seed")

    def tear_down(self):
        self.kill_services()
        self.run_command("reset")

    def start_services(self, services, **settings):
        self.stop_services()
        for service in services:
            addresses = {
                "PORT": str(api.PORTS[service] + api.PORT_OFFSET),
                "SERVICES_PORT_OFFSET": str(api.PORT_OFFSET),
                "DATABASE_URL": get_database_url(service),
                "KAFKA_BOOTSTRAP_SERVERS": api.get_address("kafka"),
                "SCHEMA_REGISTRY_URL": f"http://{api.get_address('registry')}{REGISTRY_PATH}",
                "GATEWAY_URL": f"http://{api.get_address('gateway')}",
                "EMAIL_FOLDER": str(self.data_directory / "emails"),
            }
            self.spawn([service], addresses | settings)
        for service in services:
            api.wait_until_ready(service)

    def count_rows(self, service, table_and_filter):
        command = ["psql", "-Atc", f"SELECT count(*) FROM {table_and_filter}", get_database_url(service)]
        return int(subprocess.check_output(command))

    def publish(self, topic, key, value):
        producer = Producer({"bootstrap.servers": api.get_address("kafka"), "partitioner": "murmur2_random"})
        producer.produce(topic, value, key)
        assert producer.flush(api.TIMEOUT_SECONDS) == 0, f"the record for {topic} was not delivered"

    def wait_until_published(self, services):
        api.wait_until("the outboxes are empty", lambda: not any(self.count_rows(name, "outbox") for name in services))

    def park_charges(self):
        orders = {}
        faults = {"parked_charge": mocks.Fault.REJECT, "parked_applied_charge": mocks.Fault.CHARGE_THEN_REJECT}
        for name, fault in faults.items():
            self.start_services(SERVICES, GATEWAY_URL=mocks.start_gateway_proxy(fault))
            orders[name] = api.place_order("sample-ok")
            api.wait_until_parked("payment", orders[name])
        return orders

    def leave_charge_in_backoff(self, **settings):
        self.start_services(SERVICES, GATEWAY_URL=mocks.start_gateway_proxy(mocks.Fault.LOSE_RESPONSE), **settings)
        order_id = api.place_order("sample-ok")
        api.wait_until("the charge fails", lambda: self.count_rows("payment", "state WHERE retrying"))
        self.stop_services()
        return order_id

    def stop_publishing(self):
        """Exports Kafka's data, then kills the broker so that later events stay in the outboxes."""
        kafka_export.export(self.output_directory)
        self.run_command("kill", "kafka")

    def export(self):
        (self.output_directory / "schema.sql").write_text(dump_database(SERVICES[0], "--schema-only"))
        for service in SERVICES:
            (self.output_directory / f"{service}.sql").write_text(dump_database(service, "--data-only"))
        subjects = api.get_json("registry", f"{REGISTRY_PATH}/subjects")
        versions = [api.get_json("registry", f"{REGISTRY_PATH}/subjects/{name}/versions/1") for name in subjects]
        schemas = [{name: version[name] for name in ("id", "subject", "schema")} for version in versions]
        write_json_lines(self.output_directory / "schemas.jsonl", sorted(schemas, key=lambda schema: schema["id"]))
        self.export_external_state(next(self.data_directory.glob("*/gateway/ledger.ndjson")))
