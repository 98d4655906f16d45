"""A small ORB: GIOP 1.2 in either byte order, with ISO 8859-1 strings. The real ORBs are in orbs.py.

A type is a name such as "long", [TYPE] for a sequence, a tuple of types, or a Struct, Enum or Union.
"""

import socket
import socketserver
import struct
import threading
from collections import namedtuple
from contextlib import contextmanager, suppress

import pytest

from .tools import DEADLINE, wait_until

Any = namedtuple("Any", "type value")
Struct = namedtuple("Struct", "name members")  # {name: type}; its value is a tuple
Enum = namedtuple("Enum", "name members")  # its value is a member's name
Union = namedtuple("Union", "name members")  # {label or None: (name, type)}; its value is (label, value)
Raw = namedtuple("Raw", "data")  # a type and a value, as they are

NUMBERS = {"short": "h", "long": "i", "ushort": "H", "ulong": "I", "double": "d", "boolean": "?"}
NUMBERS |= {"octet": "B", "ulonglong": "Q"}
KINDS = {"null": 0, "short": 2, "long": 3, "ushort": 4, "ulong": 5, "double": 7, "boolean": 8, "octet": 10}
KINDS |= {"any": 11, "string": 18, "ulonglong": 24}
STRUCT, UNION, ENUM, SEQUENCE, ALIAS = 15, 16, 17, 19, 21


class Writer:
    def __init__(self, order=">"):
        self.order, self.data = order, bytearray()

    def pad(self, size):
        self.data += bytes(-len(self.data) % size)

    def put(self, kind, value):
        if isinstance(kind, Raw):
            self.data += value
        elif isinstance(kind, Struct):
            self.put(tuple(kind.members.values()), value)
        elif isinstance(kind, Enum):
            self.put("ulong", kind.members.index(value))
        elif isinstance(kind, Union):
            self.put(("long", kind.members.get(value[0], kind.members.get(None))[1]), value)
        elif isinstance(kind, tuple):
            for member, each in zip(kind, value, strict=True):
                self.put(member, each)
        elif isinstance(kind, list):
            self.put("ulong", len(value)).put((kind[0],) * len(value), value)
        elif kind in NUMBERS:
            self.pad(struct.calcsize(NUMBERS[kind]))
            self.data += struct.pack(self.order + NUMBERS[kind], value)
        elif kind == "string":
            self.put(["octet"], value.encode("latin-1") + b"\0")
        elif kind == "any":
            self.put_type(value.type).put(*value)
        elif kind == "object":
            self.put(("string", [("ulong", ["octet"])]), value.encoded() if value else ("", []))
        return self

    def put_type(self, kind):
        if isinstance(kind, Raw):
            self.pad(4)
            return self.put(kind, kind.data)
        if isinstance(kind, str):
            return self.put("ulong", KINDS[kind]).put("ulong" if kind == "string" else "null", 0)
        inner = Writer().put("octet", 0)
        if isinstance(kind, list):
            inner.put_type(kind[0]).put("ulong", 0)
            return self.put(("ulong", ["octet"]), (SEQUENCE, inner.data))
        inner.put(("string", "string"), (f"IDL:{kind.name}:1.0", kind.name))
        if isinstance(kind, Union):
            inner.put_type("long").put(
                "long", [*kind.members, None].index(None) if None in kind.members else -1
            )
        inner.put("ulong", len(kind.members))
        for member in kind.members:
            if isinstance(kind, Union):
                inner.put(("long", "string"), (member or 0, kind.members[member][0]))
                inner.put_type(kind.members[member][1])
            elif inner.put("string", member) and isinstance(kind, Struct):
                inner.put_type(kind.members[member])
        return self.put(
            ("ulong", ["octet"]), ({Struct: STRUCT, Enum: ENUM, Union: UNION}[type(kind)], inner.data)
        )


class Reader:
    def __init__(self, data, order=None, at=0):
        """With no `order`, `data` is an encapsulation."""
        self.data, self.order, self.at = data, order or "><"[data[0]], at if order else 1

    def take(self, size, alignment=1):
        self.at += -self.at % alignment + size
        return self.data[self.at - size : self.at]

    def get(self, kind):
        if isinstance(kind, Struct):
            return self.get(tuple(kind.members.values()))
        if isinstance(kind, Enum):
            return kind.members[self.get("ulong")]
        if isinstance(kind, tuple):
            return tuple(self.get(member) for member in kind)
        if isinstance(kind, list):
            count = self.get("ulong")
            return bytes(self.take(count)) if kind == ["octet"] else [self.get(kind[0]) for _ in range(count)]
        if kind in NUMBERS:
            size = struct.calcsize(NUMBERS[kind])
            return struct.unpack(self.order + NUMBERS[kind], self.take(size, size))[0]
        if kind == "string":
            return self.get(["octet"])[:-1].decode("latin-1")
        if kind == "any":
            kind = self.get_type()
            return Any(kind, self.get(kind))
        if kind == "object":
            type_id, profiles = self.get(("string", [("ulong", ["octet"])]))
            if profiles:
                _, _, host, port, key = Reader(profiles[0][1]).get(PROFILE)
                return Reference(host, port, key, type_id)
        return self.data[self.at :] if kind == "rest" else None

    def get_type(self):
        code = self.get("ulong")
        for name, simple in KINDS.items():
            if code == simple:
                self.get("ulong" if name == "string" else "null")
                return name
        inner = Reader(self.get(["octet"]))
        if code == SEQUENCE:
            return [inner.get_type()]
        _, name = inner.get(("string", "string"))
        if code == ALIAS:
            return inner.get_type()
        if code == ENUM:
            return Enum(name, inner.get(["string"]))
        return Struct(name, {inner.get("string"): inner.get_type() for _ in range(inner.get("ulong"))})


PROFILE = ("octet", "octet", "string", "ushort", ["octet"])
CONTEXTS = [("ulong", ["octet"])]
REQUEST = ("ulong", "octet", "octet", "octet", "octet", "short", ["octet"], "string", CONTEXTS)
REPLY = ("ulong", "ulong", CONTEXTS)


class CorbaError(Exception):
    """`name` is the last part of the exception's id, and `members` reads what follows that."""

    def __init__(self, name, reason="", members=None):
        super().__init__(f"{name}: {reason}")
        self.name, self.members = name, members


@contextmanager
def raises(name, *words):
    with pytest.raises(CorbaError) as raised:
        yield raised
    assert raised.value.name == name and all(word in str(raised.value) for word in words), raised.value


def send(connection, kind, head, head_values, body, body_values, order=">"):
    writer = Writer(order)
    writer.data += b"GIOP\1\2" + bytes([order == "<", kind, 0, 0, 0, 0])
    writer.put(head, head_values).pad(8)
    writer.put(body, body_values)
    writer.data[8:12] = struct.pack(order + "I", len(writer.data) - 12)
    connection.sendall(writer.data)


def receive(stream, head):
    """The values of the head, and a reader of the body; None at the end of the connection."""
    start = stream.read(12)
    if len(start) < 12 or start[7] > 1:
        return None
    order = "><"[start[6] & 1]
    reader = Reader(start + stream.read(struct.unpack(order + "I", start[8:])[0]), order, 12)
    values = reader.get(head)
    reader.take(0, 8)
    return values, reader


class Reference(namedtuple("Reference", "host port key type_id tls order", defaults=("", None, ">"))):
    """Each call has a connection of its own. `tls` is an SSLContext."""

    def encoded(self):
        profile = Writer().put(("octet", *PROFILE, CONTEXTS), (0, 1, 2, self.host, self.port, self.key, []))
        return self.type_id, [(0, profile.data)]

    def __str__(self):
        return "IOR:" + Writer().put(("octet", "object"), (0, self)).data.hex()

    def connect(self):
        connection = socket.create_connection((self.host, self.port), DEADLINE)
        return self.tls.wrap_socket(connection, server_hostname=self.host) if self.tls else connection

    def request(self, connection, operation, *arguments, oneway=False):
        head = (1, 0 if oneway else 3, 0, 0, 0, 0, self.key, operation, [])
        send(
            connection,
            0,
            REQUEST,
            head,
            *(zip(*arguments, strict=True) if arguments else ((), ())),
            self.order,
        )

    def __call__(self, operation, *arguments, returns="null"):
        """Each argument is (type, value)."""
        with self.connect() as connection, connection.makefile("rb") as stream:
            self.request(connection, operation, *arguments)
            (_, status, contexts), reader = receive(stream, REPLY)
        if status:
            reason = b"".join(data for _, data in contexts).replace(b"\0", b"").decode("latin-1")
            raise CorbaError(reader.get("string").split("/")[-1].split(":")[0], reason, reader)
        return reader.get(returns)

    def object(self, operation, *arguments):
        """For an operation whose first result is a reference, which is then reached as this one is."""
        found = self(operation, *arguments, returns="object")
        return found and self._replace(key=found.key, type_id=found.type_id)


class Servant(socketserver.ThreadingTCPServer):
    """Records each call as (operation, arguments). `signatures` maps an operation to its arguments' types.

    `respond(operation)` gives (type, value) or None, or raises CorbaError("Module/Name").
    """

    daemon_threads = allow_reuse_address = True

    def __init__(self, signatures, respond=lambda operation: None, type_id="IDL:Test:1.0", port=0):
        super().__init__(("127.0.0.1", port), None)
        self.signatures, self.respond, self.calls, self.connections = signatures, respond, [], []
        self.reference = Reference(*self.server_address, b"servant", type_id)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        self.connections.append(request)
        with suppress(OSError), request.makefile("rb") as stream:
            while message := receive(stream, REQUEST):
                self._answer(request, *message)

    def _answer(self, connection, head, reader):
        number, operation = head[0], head[7]
        try:
            status, results = 0, self.respond(operation) or ("null", None)
            self.calls.append((operation, reader.get(self.signatures.get(operation, "null"))))
        except CorbaError as error:
            status = 2 if error.name.startswith("CORBA/") else 1
            results = ("string", "ulong", "ulong"), (f"IDL:omg.org/{error.name}:1.0", 0, 1)
        send(connection, 1, REPLY, (number, status, []), *results)

    def arguments(self, operation):
        return [arguments for name, arguments in self.calls if name == operation]

    def wait_for(self, operation, count=1):
        wait_until(lambda: len(self.arguments(operation)) >= count, lambda: f"{operation}; got {self.calls}")
        return self.arguments(operation)

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
