"""Calls the HTTP APIs of the released services."""

import json
import time
import urllib.error
import urllib.request

PORT_OFFSET = 21000
PORTS = {
    "console": 8400,
    "order-placement": 8401,
    "customer": 8402,
    "inventory": 8403,
    "payment": 8404,
    "notification": 8405,
    "shipping": 8406,
    "repair": 8408,
    "monolith": 8409,
    "gateway": 8410,
    "registry": 8081,
    "postgres": 5433,
    "kafka": 9092,
}
TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 0.01


def get_address(component):
    return f"127.0.0.1:{PORTS[component] + PORT_OFFSET}"


def send_request(method, component, path, body=None, headers=None):
    """Returns the response body as text. Raises HTTPError unless the status is 2xx."""
    data = None if body is None else json.dumps(body).encode()
    url = f"http://{get_address(component)}{path}"
    request = urllib.request.Request(url, data, headers or {}, method=method)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return response.read().decode()


def get_json(component, path):
    return json.loads(send_request("GET", component, path))


def wait_until(description, condition):
    """Polls `condition` until it returns a true value, and returns that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except urllib.error.URLError, ConnectionError:
            pass
        time.sleep(POLL_INTERVAL_SECONDS)
    raise TimeoutError(f"timed out waiting until {description}")


def wait_until_ready(component):
    wait_until(f"{component} is ready", lambda: send_request("GET", component, "/readyz") is not None)


def save_customer(customer_id, payment_method, address="1 Sample Street"):
    details = {
        "name": "Sample Customer",
        "email": f"{customer_id}@example.com",
        "address": address,
        "payment_method": payment_method,
    }
    send_request("PUT", "customer", f"/customers/{customer_id}", details)


def place_order(customer_id, headers=None):
    body = {"customer_id": customer_id, "lines": [{"sku": "emma", "quantity": 1}]}
    return json.loads(send_request("POST", "order-placement", "/orders", body, headers))["id"]


def wait_for_status(order_id, status):
    path = f"/orders/{order_id}"
    wait_until(f"{order_id} is {status}", lambda: get_json("order-placement", path)["status"] == status)


def wait_until_parked(service, key):
    path = f"/parked?service={service}&status=waiting"
    wait_until(f"{service} parks {key}", lambda: key in send_request("GET", "repair", path))
