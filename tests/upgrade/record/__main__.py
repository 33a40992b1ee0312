"""Records an upgrade fixture: drives released binaries into every kind of unfinished work, then exports their data."""

import argparse
import json
import pathlib
import tempfile
import uuid

import api
import mocks
from kafka_runtime import KafkaRuntime
from monolith_runtime import MonolithRuntime
from runtime import SERVICES

RUNTIMES = {"kafka": KafkaRuntime, "monolith": MonolithRuntime}
PRICE = {"amount": 899, "currency": "EUR"}


def complete_orders(runtime):
    api.save_customer("erased", "tok_ok")
    api.save_customer("undeliverable", "tok_refund_fails", "1 Sample Street, Nowhere")
    orders = {
        "shipped": api.place_order("sample-ok", {"idempotency-key": "before-upgrade"}),
        "declined": api.place_order("sample-declined"),
        "erased_customer": api.place_order("erased"),
        "parked_refund": api.place_order("undeliverable"),
    }
    api.wait_for_status(orders["shipped"], "shipped")
    api.wait_for_status(orders["declined"], "cancelled")
    api.wait_for_status(orders["erased_customer"], "shipped")
    api.wait_until_parked("payment", orders["parked_refund"])
    email_directory = runtime.data_directory / "emails"
    api.wait_until("7 emails are sent", lambda: len(list(email_directory.glob("*.eml"))) == 7)
    api.send_request("DELETE", "customer", "/customers/erased")
    erased_replica = "replicas WHERE key = 'customer/erased' AND version = 2"
    api.wait_until("the erasure is replicated", lambda: runtime.count_rows("notification", erased_replica))
    return orders


def park_malformed_messages(runtime):
    """Parks a customer-updated, and a payment-applied with the order's real events blocked behind it."""
    services = ["order-placement", "repair"]
    runtime.start_services(services)
    order_id = api.place_order("sample-ok")
    runtime.stop_services()
    runtime.publish("payment-applied", order_id, json.dumps({"order_no": order_id, "amount": PRICE}))
    runtime.publish("customer-updated", "sample-slow", json.dumps({"customer_id": "sample-slow", "version": 2}))
    runtime.start_services(services)
    api.wait_until_parked("order-placement", order_id)
    runtime.start_services(SERVICES)
    for service in ["order-placement", "payment", "shipping", "notification"]:
        api.wait_until_parked(service, "sample-slow")
    blocked = f"held WHERE key = '{order_id}' AND NOT parked"
    api.wait_until("2 events are blocked", lambda: runtime.count_rows("order-placement", blocked) == 2)
    return {"parked_message": order_id}


def leave_retries(runtime):
    """Leaves emails and a charge in backoff, and an order-created that waits for its customer's replica."""
    smtp_port = mocks.start_unavailable_smtp_server().server_address[1]
    settings = {"SMTP_HOST": "127.0.0.1", "SMTP_PORT": str(smtp_port)}
    waiting_id = str(uuid.uuid7())
    created = {
        "order_id": waiting_id,
        "customer_id": "unpublished",
        "customer_version": 1,
        "lines": [{"sku": "emma", "quantity": 1, "unit_price": PRICE}],
        "total": PRICE,
        "expires_at": "2200-01-01T00:00:00Z",
    }
    runtime.stop_services()
    runtime.publish("order-created", waiting_id, json.dumps(created))
    runtime.start_services(SERVICES, **settings)
    emailed_id = api.place_order("sample-ok")
    api.wait_for_status(emailed_id, "shipped")
    api.wait_until("an email fails", lambda: runtime.count_rows("notification", "state WHERE retrying"))
    api.wait_until("the order waits", lambda: runtime.count_rows("payment", f"held WHERE key = '{waiting_id}'"))
    return {
        "email_in_backoff": emailed_id,
        "waiting_for_replica": waiting_id,
        "charge_in_backoff": runtime.leave_charge_in_backoff(**settings),
    }


def leave_unconsumed_events(runtime):
    services = ["order-placement", "customer"]
    runtime.start_services(services, ORDER_DEADLINE_SECONDS="3600")
    orders = {"expired": api.place_order("sample-ok")}
    runtime.start_services(services)
    orders["pending"] = api.place_order("sample-ok")
    runtime.wait_until_published(services)
    runtime.stop_publishing()
    orders["unpublished"] = api.place_order("sample-ok")
    api.save_customer("unpublished", "tok_ok")
    runtime.kill_services()
    return orders


def record_fixture(runtime):
    runtime.set_up()
    orders = complete_orders(runtime)
    orders |= runtime.park_charges()
    orders |= park_malformed_messages(runtime)
    orders |= leave_retries(runtime)
    orders |= leave_unconsumed_events(runtime)
    assert runtime.count_rows("payment", "state WHERE retrying") == 1, "the charge was retried too soon: run again"
    runtime.export()
    (runtime.output_directory / "orders.json").write_text(json.dumps(orders, indent=2) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=RUNTIMES)
    parser.add_argument("binary_directory", type=pathlib.Path)
    parser.add_argument("output_directory", type=pathlib.Path)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        data_directory = pathlib.Path(directory)
        # PostgreSQL runs as another user when this script runs as root.
        data_directory.chmod(0o755)
        runtime = RUNTIMES[arguments.runtime](arguments.binary_directory, data_directory, arguments.output_directory)
        try:
            record_fixture(runtime)
        finally:
            runtime.tear_down()


main()
