"""An AMQP 1.0 broker that a test scripts, for what no real broker does on request.

It serves one connection at a time, lets anybody log in, and attaches every link.
"""

import re
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass

from . import bridges
from .tools import Port, wait_until

OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
ERROR, ACCEPTED, REJECTED, RELEASED = 0x1D, 0x24, 0x25, 0x26
SASL_MECHANISMS, SASL_INIT, SASL_OUTCOME = 0x40, 0x41, 0x44
HEADER, PROPERTIES, APPLICATION_PROPERTIES, DATA, SEQUENCE, VALUE = 0x70, 0x73, 0x74, 0x75, 0x76, 0x77
CONSTANTS = {0x40: None, 0x41: True, 0x42: False, 0x43: 0, 0x44: 0, 0x45: []}
NUMBERS = {0x50: "B", 0x51: "b", 0x52: "B", 0x53: "B", 0x54: "b", 0x55: "b", 0x56: "?", 0x60: "H", 0x70: "I"}
NUMBERS |= {0x71: "i", 0x80: "Q", 0x81: "q", 0x82: "d", 0x83: "q"}
PIECE = 16000  # bytes of a message in one frame


class Symbol(str):
    pass


class Encoded(bytes):
    """Goes out as it is."""


@dataclass
class Described:
    code: int
    value: object


def number(code, value):
    """A number of the type with that format code. A plain int goes out as an unsigned int."""
    return Encoded(bytes([code]) + struct.pack(f">{NUMBERS[code]}", value))


def _sized(code, data):
    return struct.pack(">BI", code, len(data)) + data


def encode(value):
    match value:
        case Encoded():
            return value
        case None | bool():
            return {None: b"\x40", True: b"\x41", False: b"\x42"}[value]
        case int() | float():
            return number(0x70 if isinstance(value, int) else 0x82, value)
        case str():
            return _sized(0xB3 if isinstance(value, Symbol) else 0xB1, value.encode())
        case bytes():
            return _sized(0xB0, value)
        case Described():
            return b"\0" + number(0x80, value.code) + encode(value.value)
    items = [each for pair in value.items() for each in pair] if isinstance(value, dict) else value
    members = struct.pack(">I", len(items)) + b"".join(map(encode, items))
    return _sized(0xD1 if isinstance(value, dict) else 0xD0, members)


def decode(data, at=0, code=None):
    """The value at `at`, and where it ends. `code` is that of an array's members."""
    if code is None:
        code, at = data[at], at + 1
    if code == 0:
        descriptor, at = decode(data, at)
        value, at = decode(data, at)
        return Described(descriptor, value), at
    if code in CONSTANTS:
        return CONSTANTS[code], at
    if code in NUMBERS:
        form = struct.Struct(f">{NUMBERS[code]}")
        return form.unpack_from(data, at)[0], at + form.size
    width = 4 if code & 0x10 else 1
    start = at + width
    end = start + int.from_bytes(data[at:start], "big")
    if code < 0xC0:
        return data[start:end] if code & 0xF == 0 else (Symbol if code & 2 else str)(
            data[start:end].decode()
        ), end
    at, items = start + width, []
    shared, at = (data[at], at + 1) if code >= 0xE0 else (None, at)
    for _ in range(int.from_bytes(data[start : start + width], "big")):
        item, at = decode(data, at, shared)
        items.append(item)
    return dict(zip(items[::2], items[1::2], strict=True)) if code in (0xC1, 0xD1) else items, end


def nested(depth):
    """So many lists, each inside the last."""
    heads = (struct.pack(">BII", 0xD0, 9 * inside + 5, 1) for inside in reversed(range(depth)))
    return Encoded(b"".join(heads) + b"\x45")


def frame(code, fields, payload=b"", sasl=False):
    body = encode(Described(code, fields)) + payload
    return struct.pack(">IBBH", 8 + len(body), 2, sasl, 0) + body


def message(*body, message_id=None, content_type=None, **properties):
    """A durable one. Each part of `body` is a Described section, or else an amqp-value."""
    sections = [
        Described(HEADER, [True]),
        Described(PROPERTIES, [message_id, *[None] * 5, content_type and Symbol(content_type)]),
        Described(APPLICATION_PROPERTIES, properties),
        *(each if isinstance(each, Described) else Described(VALUE, each) for each in body),
    ]
    return b"".join(map(encode, sections))


def sections_of(data):
    at, sections = 0, {}
    while at < len(data):
        section, at = decode(data, at)
        sections[section.code] = section.value
    return sections


def rejected(condition, description=""):
    return Described(REJECTED, [Described(ERROR, [Symbol(condition), description])])


class ScriptedBroker:
    """`judge` gives the outcome for the sections of each message that comes, or None to leave it unsettled.

    `attempts` has all those messages, and `messages` the accepted ones. `outcomes` has what the client made
    of each that was sent on this connection, by its number. `frames` has every performative that came.
    """

    def __init__(self, max_message_size=0, idle_timeout=None, applies_filters=True):
        self.port = Port()
        self.url = f"amqp://{self.port.address}"
        self.judge = lambda _: Described(ACCEPTED, [])
        self.attempts, self.messages, self.frames = [], [], []
        self.connections = self.heartbeats = self._sent = self._credit = 0
        self.outcomes = {}
        self._max_message_size, self._idle_timeout = max_message_size, idle_timeout
        self._applies_filters = applies_filters
        self._connection = self._inward = None
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", self.port.number))
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.hang_up()
        self._thread.join()
        self._listener.close()
        self.port.close()

    def hang_up(self):
        with suppress(OSError, AttributeError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def write(self, data):
        with self._lock:
            self._connection.sendall(data)

    def fields_of(self, code):
        return [each.value for each in self.frames if each.code == code]

    def wait_for_credit(self):
        wait_until(lambda: self._credit > self._sent, "credit")

    def transfer(self, data, more=False, aborted=False):
        """The frames of the next message, whatever the credit."""
        fields = [self._inward, self._sent, b"%d" % self._sent, 0, False]
        pieces = [data[at : at + PIECE] for at in range(0, len(data) or 1, PIECE)]
        self._sent += not more
        heads = [fields, *[[self._inward, None, None, None, None]] * (len(pieces) - 1)]
        tails = [*[[True]] * (len(pieces) - 1), [more, None, None, None, aborted]]
        frames = zip(heads, tails, pieces, strict=True)
        return b"".join(frame(TRANSFER, head + tail, piece) for head, tail, piece in frames)

    def send(self, data):
        """Returns the message's number."""
        self.wait_for_credit()
        self.write(self.transfer(data))
        return self._sent - 1

    def outcome(self, sent):
        return wait_until(lambda: self.outcomes.get(sent), f"an outcome for message {sent}")

    def wait_for(self, count):
        wait_until(lambda: len(self.messages) >= count, lambda: f"{count} messages; got {len(self.messages)}")
        return self.messages

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connection, _ = self._listener.accept()
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sent = self._credit = 0
                self.outcomes, self._partial = {}, b""
                self.connections += 1
                with self._connection, self._connection.makefile("rb") as incoming, suppress(OSError):
                    self._serve(incoming)
                self._credit = 0

    def _serve(self, incoming):
        while len(head := incoming.read(8)) == 8:
            if head.startswith(b"AMQP"):
                mechanisms = Encoded(b"\xe0\x12\x02\xa3\x05PLAIN\x09ANONYMOUS")
                self.write(head + (frame(SASL_MECHANISMS, [mechanisms], sasl=True) if head[4] else b""))
            elif body := incoming.read(int.from_bytes(head[:4], "big") - 8):
                performative, end = decode(body)
                performative.value += [None] * (14 - len(performative.value))
                self.frames.append(performative)
                self._answer(performative.code, performative.value, body[end:])
                if performative.code == CLOSE:
                    return
            else:
                self.heartbeats += 1

    def _answer(self, code, fields, payload):
        if code == SASL_INIT:
            self.write(frame(SASL_OUTCOME, [number(0x50, 0)], sasl=True))
        elif code == OPEN:
            self.write(frame(OPEN, ["scripted", None, None, None, self._idle_timeout]))
        elif code == BEGIN:
            self.write(frame(BEGIN, [number(0x60, 0), 0, 2**30, 2**30]))
        elif code == ATTACH:
            self._attach(*fields[:7])
        elif code == FLOW and fields[4] == self._inward is not None:
            self._credit = (fields[5] or 0) + fields[6]
        elif code == TRANSFER:
            self._partial += payload
            if not fields[5]:
                self._take(fields[1])
        elif code == DISPOSITION and fields[0]:
            self.outcomes |= dict.fromkeys(range(fields[1], (fields[2] or fields[1]) + 1), fields[4])

    def _attach(self, name, handle, receives, _sender_mode, _receiver_mode, source, target):
        filters = source.value[7] if receives and self._applies_filters else None
        termini = Described(source.code, [*source.value[:1], *[None] * 6, filters] if receives else [])
        addressed = Described(target.code, target.value[:1]) if target else None
        limit = number(0x80, self._max_message_size)
        self.write(
            frame(ATTACH, [name, handle, not receives, None, None, termini, addressed, None, None, 0, limit])
        )
        if receives:
            self._inward = handle
        else:
            self.write(frame(FLOW, [0, 2**30, 0, 2**30, handle, 0, 2**20]))

    def _take(self, delivery):
        sections, self._partial = sections_of(self._partial), b""
        self.attempts.append(sections)
        outcome = self.judge(sections)
        if outcome and outcome.code == ACCEPTED:
            self.messages.append(sections)
        if outcome:
            self.write(frame(DISPOSITION, [True, delivery, delivery, True, outcome]))


def section(url, name="office", **keys):
    """The text of an [amqp] section. A key that is None is left out."""
    keys = {"address": "topic://news", "send": "t:News//.", "receive": "yes", "into": "t:Other"} | keys
    return bridges.section("amqp", name, url=url, **{key: value for key, value in keys.items() if value})


def event(value, content=""):
    """As a JMS client would write <t:Event n="VALUE"/>."""
    return f'<t:Event xmlns:t="urn:test" n="{value}">{content}</t:Event>'


def number_in(text):
    return int(re.search(r'\bn="(\d+)"', text)[1])
