"""Failing servers on loopback, which put calls into backoff or park them."""

import enum
import http.server
import socketserver
import threading
import urllib.request

import api


def start_server(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class UnavailableSmtpHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"421 4.3.2 Service not available\r\n")


def start_unavailable_smtp_server():
    return start_server(socketserver.ThreadingTCPServer(("127.0.0.1", 0), UnavailableSmtpHandler))


class Fault(enum.Enum):
    REJECT = "respond 400 without forwarding"
    CHARGE_THEN_REJECT = "forward and respond 503 once, then REJECT"
    LOSE_RESPONSE = "forward and respond 503"


class GatewayProxyHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        fault = self.server.fault
        if fault is not Fault.REJECT:
            url = f"http://{api.get_address('gateway')}{self.path}"
            headers = {"idempotency-key": self.headers["idempotency-key"]}
            urllib.request.urlopen(urllib.request.Request(url, body, headers)).close()
        if fault is Fault.CHARGE_THEN_REJECT:
            self.server.fault = Fault.REJECT
        self.send_response(400 if fault is Fault.REJECT else 503)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def start_gateway_proxy(fault):
    """Returns the URL of a proxy that injects `fault` into every call."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), GatewayProxyHandler)
    server.fault = fault
    return f"http://127.0.0.1:{start_server(server).server_port}"
