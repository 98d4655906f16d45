"""An HTTP server that records what it is sent, and can misbehave."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from . import schemas
from .envelopes import Document
from .tools import Port, wait_until

MOST_VALIDATED = 200  # of one consumer's requests, so that load tests stay quick


class Request(Document):
    def __init__(self, path, headers, body, connection):
        super().__init__(headers, body)
        self.path = path
        self.connection = connection  # the client's address and port


@dataclass
class Raw:
    """A whole reply, head and all, which need not be valid HTTP."""

    data: bytes
    hang_up: bool = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        request = Request(self.path, self.headers, self.rfile.read(size), self.client_address)
        answer = self.server.answer(request) if len(request.body) == size else None
        if answer is None:
            self.close_connection = True
            return
        if isinstance(answer, Raw):
            self.wfile.write(answer.data)
            self.close_connection = answer.hang_up
            return
        status, headers, body = answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Consumer:
    """`attempts` holds every request; `requests` those that it accepted, and `messages` what they held.

    `respond` may be set to a function from a Request to a status, to (status, headers, body), to a Raw, or
    to None, which cuts the connection. `tls` is a server's SSLContext. Any path under `url` will do.
    """

    def __init__(self, respond=None, tls=None, validate=True):
        self.port = Port()
        self.url = f"{'https' if tls else 'http'}://{self.port.address}/consumer"
        self.respond = respond
        self.validate = validate
        self.attempts = []
        self.requests = []
        self._tls = tls
        self._messages = []
        self._parsed = 0
        self._awake = threading.Event()
        self._listener = None
        self._connections = set()
        self.recover()

    def fail(self, status=503, headers=None, body=b""):
        self.respond = lambda _: (status, headers or {}, body)

    def hang(self):
        """Reads requests and answers none; recover() cuts their connections."""
        self._awake.clear()

    def go_down(self):
        """Refuses new connections, and cuts the open ones."""
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            listener.close()
        for connection in list(self._connections):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def come_back(self):
        """Undoes fail(), hang() and go_down()."""
        self.respond = None
        self.recover()

    def recover(self):
        """Undoes hang() and go_down(), and keeps `respond`."""
        self._awake.set()
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port.number), backlog=1024)
            self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
            self._acceptor.start()

    @property
    def messages(self):
        for request in self.requests[self._parsed :]:
            self._messages += request.messages
            self._parsed += 1
        return list(self._messages)

    @property
    def open_connections(self):
        return len(self._connections)

    @property
    def numbers(self):
        return [message.number for message in self.messages]

    def wait_for(self, count):
        """Returns all messages, once there are at least `count`."""
        wait_until(lambda: len(self.messages) >= count, lambda: f"{count} messages; got {len(self.messages)}")
        return self.messages

    def wait_for_number(self, number):
        """Returns all numbers, once `number` is among them. Order makes a last message prove an absence."""
        wait_until(lambda: number in self.numbers, lambda: f"event {number}; got {self.numbers[-20:]}")
        return self.numbers

    def wait_for_attempts(self, count):
        wait_until(lambda: len(self.attempts) >= count, f"{count} attempts")

    def answer(self, request):
        hanging, respond = not self._awake.is_set(), self.respond
        self.attempts.append(request)
        if hanging:
            self._awake.wait()
            return None
        answer = respond(request) if respond else 202
        answer = (answer, {}, b"") if isinstance(answer, int) else answer
        if isinstance(answer, tuple) and answer[0] < 300:
            self.requests.append(request)
        return answer

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                connection, peer = listener.accept()
                if self._tls:
                    connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
                self._connections.add(connection)
                threading.Thread(target=self._serve, args=[connection, peer], daemon=True).start()

    def _serve(self, connection, peer):
        with connection, suppress(OSError):
            Handler(connection, peer, self)
        self._connections.discard(connection)

    def close(self):
        self.go_down()
        self._awake.set()
        self.port.close()
        for request in self.attempts[:MOST_VALIDATED] if self.validate else []:
            schemas.validate(request)
