#!/usr/bin/python3
"""A handler over HTTP: it approves small orders, reroutes large ones for review, and drops empty ones.

Usage: check_order.py [PORT]
"""

import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

LARGEST_APPROVED = 1000


class CheckOrder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # so that the broker keeps its connection
    wbufsize = -1  # and gets each reply in one piece

    def do_POST(self) -> None:
        order = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        quantity = order.findtext("quantity", "").strip()
        if not quantity.isdecimal():
            # After a few such answers the message is a dead letter, with this text as its cause.
            self.reply(HTTPStatus.BAD_REQUEST, {"Content-Type": "text/plain"}, b"the order has no quantity")
        elif int(quantity) == 0:
            self.reply(HTTPStatus.NO_CONTENT, {}, b"")
        else:
            headers = {"Content-Type": "application/xml"}
            if int(quantity) > LARGEST_APPROVED:
                headers["Wsn-Topic"] = "shop/Orders/Review"
            else:
                order.set("approved", "yes")
            self.reply(HTTPStatus.OK, headers, ElementTree.tostring(order))

    def reply(self, status: HTTPStatus, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if body:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 9000
    with ThreadingHTTPServer(("127.0.0.1", port), CheckOrder) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}/check", file=sys.stderr)
        server.serve_forever()


if __name__ == "__main__":
    main()
