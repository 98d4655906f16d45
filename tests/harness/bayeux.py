"""A Bayeux client that shares no code with the broker, and does only what a test tells it."""

import base64
import itertools
import json
import os
import struct
from contextlib import contextmanager

import pytest

from .tools import wait_until

JSON = {"Content-Type": "application/json"}


class BayeuxError(Exception):
    def __init__(self, reply):
        self.reply = reply
        self.code = int(reply["error"].partition(":")[0])
        self.detail = reply["ext"]["detail"]
        super().__init__(f"{self.code}: {self.detail}")


@contextmanager
def bayeux_refused(code, *words):
    """The block must raise a BayeuxError with that code, and with each of `words` in its detail."""
    with pytest.raises(BayeuxError) as raised:
        yield raised
    assert raised.value.code == code, raised.value
    assert all(word in raised.value.detail for word in words), raised.value


def basic(login):
    return {"Authorization": "Basic " + base64.b64encode(":".join(login).encode()).decode()} if login else {}


class LongPolling:
    """Each request has a connection of its own, so that a session is met on every loop."""

    def __init__(self, client, headers=None):
        self.client = client
        self.headers = JSON | basic(client.login) | (headers or {})
        self.waiting = []

    def send(self, text):
        self.waiting.append(self.client.connect())
        self.waiting[-1].request("POST", "/cometd", text.encode(), self.headers)

    def receive(self):
        """The reply to the newest request that has had none."""
        connection = self.waiting.pop()
        try:
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    def close(self):
        while self.waiting:
            self.waiting.pop().close()


def frame(data):
    if len(data) < 126:
        header = struct.pack("!BB", 0x81, 0x80 | len(data))
    elif len(data) < 1 << 16:
        header = struct.pack("!BBH", 0x81, 0x80 | 126, len(data))
    else:
        header = struct.pack("!BBQ", 0x81, 0x80 | 127, len(data))
    return header + bytes(4) + data  # a mask of zeros


class WebSocket:
    """`status` is that of the upgrade."""

    def __init__(self, client, headers=None):
        self.connection = client.connect()
        upgrade = {
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        }
        self.connection.request("GET", "/cometd", headers=upgrade | basic(client.login) | (headers or {}))
        self.input = self.connection.sock.makefile("rb")
        self.status = int(self.input.readline().split()[1])
        while self.input.readline().strip():
            pass

    def send(self, *texts):
        """A frame for each, in one write."""
        self.connection.sock.sendall(b"".join(frame(text.encode()) for text in texts))

    def receive(self):
        """The next message; None if the broker closes the socket."""
        kind, size = self.input.read(2)
        if size >= 126:
            size = int.from_bytes(self.input.read(2 if size == 126 else 8), "big")
        data = self.input.read(size)
        return data.decode() if kind == 0x81 else None

    def close(self):
        self.input.close()
        self.connection.close()


class Session:
    """`inbox` gathers deliveries and notices, and `texts` all that came, as it came."""

    def __init__(self, transport):
        self.transport = transport
        self.identity = {}
        self.batch = None  # with the acknowledgement extension, the last one received
        self.inbox = []
        self.texts = []
        self.replies = {}
        self._ids = map(str, itertools.count(1))

    def close(self):
        self.transport.close()

    def move_to(self, transport):
        """Cuts its connections, and goes on over another transport, or at another node."""
        self.transport.close()
        self.transport = transport

    def message(self, channel, **members):
        return {"channel": channel, "id": next(self._ids), **self.identity, **members}

    def send(self, *messages):
        self.transport.send(json.dumps(messages))
        return messages[-1]

    def receive(self):
        self.texts.append(self.transport.receive())
        messages = json.loads(self.texts[-1])
        for message in messages:
            if "successful" in message and "id" in message:
                self.replies[message["id"]] = message
            else:
                self.inbox.append(message)
        return messages

    def reply_to(self, message):
        while message["id"] not in self.replies:
            self.receive()
        reply = self.replies.pop(message["id"])
        assert reply["channel"] == message["channel"]
        if reply["channel"] == "/meta/connect" and self.batch is not None:
            self.batch = reply.get("ext", {}).get("ack", self.batch)
        return reply

    def call_all(self, *messages):
        self.send(*messages)
        return [self.reply_to(message) for message in messages]

    def call(self, channel, **members):
        [reply] = self.call_all(self.message(channel, **members))
        if not reply["successful"]:
            raise BayeuxError(reply)
        return reply

    def handshake(self, **ext):
        types = ["websocket", "long-polling"]
        reply = self.call("/meta/handshake", version="1.0", supportedConnectionTypes=types, ext=ext)
        self.identity = {"clientId": reply["clientId"]}
        self.batch = 0 if reply.get("ext", {}).get("ack") else None
        return reply

    def subscribe(self, channel, **ext):
        return self.call("/meta/subscribe", subscription=channel, ext=ext)

    def unsubscribe(self, channel):
        return self.call("/meta/unsubscribe", subscription=channel)

    def publish(self, channel, *values):
        """One after the other."""
        for value in values:
            self.call(channel, data=value)

    def _connect_members(self):
        return {"connectionType": "long-polling"} | (
            {} if self.batch is None else {"ext": {"ack": self.batch}}
        )

    def connect(self):
        """One that is not held."""
        return self.call("/meta/connect", advice={"timeout": 0}, **self._connect_members())

    def hold(self):
        """Sends a connect, and returns it for reply_to()."""
        return self.send(self.message("/meta/connect", **self._connect_members()))

    @property
    def data(self):
        return [message["data"] for message in self.inbox if "data" in message]

    def wait_for(self, value):
        """Connects until `value` has come, and returns all data. Order makes it prove an absence."""
        wait_until(lambda: self.connect() and value in self.data, lambda: f"{value!r}; got {self.data[-20:]}")
        return self.data

    def wait_for_count(self, count):
        wait_until(lambda: self.connect() and len(self.inbox) >= count, lambda: f"{count}; got {self.inbox}")
        return self.inbox
