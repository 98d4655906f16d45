#!/usr/bin/python3
"""Receives wsnd's CloudEvents, and prints each once. Usage: receiver.py TOKEN_FILE [PORT]"""

import hmac
import json
import sys
from collections import deque
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

TOKEN = Path(sys.argv[1]).read_text(encoding="utf-8").strip()
PORT = int(sys.argv[2]) if sys.argv[2:] else 9000

# Delivery is at least once. A real receiver stores these in the transaction that acts on the event.
recent: deque[tuple[str, str]] = deque(maxlen=1000)


def receive(body: bytes) -> HTTPStatus:
    """A 2xx takes the event off the queue, so give one only when the work is done."""
    try:
        event = json.loads(body)
        key = event["source"], event["id"]
    except (ValueError, KeyError, TypeError):
        return HTTPStatus.BAD_REQUEST
    if key not in recent:
        recent.append(key)
        print(event.get("subject", "-"), json.dumps(event.get("data")), flush=True)
    return HTTPStatus.NO_CONTENT


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        known = hmac.compare_digest(
            self.headers.get("Authorization", "").encode(), f"Bearer {TOKEN}".encode()
        )
        self.send_response(receive(body) if known else HTTPStatus.UNAUTHORIZED)
        self.end_headers()


with HTTPServer(("127.0.0.1", PORT), Receiver) as server:
    print(f"listening on port {PORT}", flush=True)
    server.serve_forever()
