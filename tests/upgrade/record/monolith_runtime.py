"""Runs the released monolith, and exports its SQLite files as SQL."""

import contextlib
import sqlite3

import api
from runtime import SERVICES, Runtime

PUBLISHERS = {"order-created": "order-placement", "payment-applied": "payment", "customer-updated": "customer"}
# The postcard encoding of a time of 0 and of empty metadata: trace id, parent, sampled, correlation and cause.
EMPTY_METADATA = bytes(6)


def encode_string(text):
    """Returns the postcard encoding of `text`: its length as a varint, then its bytes."""
    data = text.encode()
    length = len(data)
    prefix = bytearray()
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    prefix.append(length)
    return bytes(prefix) + data


class MonolithRuntime(Runtime):
    def set_up(self):
        self.start_services(SERVICES)

    def tear_down(self):
        self.kill_services()

    def start_services(self, services, **settings):
        self.stop_services()
        command = ["quadrille", "monolith", "--data", self.data_directory, "--only", ",".join(services)]
        self.spawn(command, settings | {"QUADRILLE_PORT_OFFSET": str(api.PORT_OFFSET)})
        api.wait_until_ready("monolith")

    def connect(self, service):
        return contextlib.closing(sqlite3.connect(self.data_directory / f"{service}.sqlite", autocommit=True))

    def count_rows(self, service, table_and_filter):
        with self.connect(service) as database:
            return database.execute(f"SELECT count(*) FROM {table_and_filter}").fetchone()[0]

    def publish(self, topic, key, value):
        """Appends a record to its publisher's outbox, because the monolith has no other way to receive one."""
        fields = [topic, key, value, f"{topic}-{key}"]
        messages = b"\x01" + b"".join(map(encode_string, fields)) + EMPTY_METADATA
        insert = "INSERT INTO outbox SELECT ?1, max(position) + 1, NULL, ?2 FROM outbox WHERE topic = ?1"
        with self.connect(PUBLISHERS[topic]) as database:
            database.execute(insert, (topic, messages))

    def wait_until_published(self, services):
        """Does nothing: a committed event is already in the log."""

    def park_charges(self):
        """Parks none: the monolith's gateway URL is fixed, so no proxy can reject a charge."""
        return {}

    def leave_charge_in_backoff(self, **settings):
        """Kills the process between the gateway's lost response and the retry."""
        self.start_services(SERVICES, **settings)
        order_id = api.place_order("sample-lost-reply")
        api.wait_until("the charge fails", lambda: self.count_rows("payment", "state WHERE retrying"))
        self.kill_services()
        return order_id

    def stop_publishing(self):
        """Does nothing: the modules that would read the events are not running."""

    def export(self):
        for service in SERVICES:
            with self.connect(service) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                statements = [*database.iterdump(), f"PRAGMA user_version = {version};"]
            (self.output_directory / f"{service}.sql").write_text("\n".join(statements) + "\n")
        self.export_external_state(self.data_directory / "ledger.ndjson")
