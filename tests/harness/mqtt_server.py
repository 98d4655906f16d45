"""An MQTT broker that does what a test tells it to."""

import socket
import struct
from collections import defaultdict

from .bridges import section
from .tools import DEADLINE, Port

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK = 1, 2, 3, 4, 8, 9
UNSUBSCRIBE, UNSUBACK, PINGREQ = 10, 11, 12


def counted(data):
    return struct.pack(">H", len(data)) + data


class MqttServer:
    """Speaks version 5, with packets of less than 16 KiB, to one client at a time."""

    def __init__(self):
        self.port = Port()
        self.listener = socket.create_server(("127.0.0.1", self.port.number))
        self.listener.settimeout(DEADLINE)
        self.connection = None

    def section(self, **keys):
        return section("mqtt", "home", url=f"mqtt://{self.port.address}", **keys)

    def accept(self):
        self.hang_up()
        self.connection = self.listener.accept()[0]
        self.connection.settimeout(DEADLINE)
        self.input = self.connection.makefile("rb")
        self.expect(CONNECT)

    def log_in(self, properties=b""):
        self.accept()
        self.send(CONNACK, b"\0\0" + bytes([len(properties)]) + properties)
        kind, body = self.read()
        if kind == SUBSCRIBE:
            self.send(SUBACK, body[:2] + b"\0\1")
            kind, body = self.read()
        assert kind == PUBLISH and body.endswith(b"online")
        self.acknowledge(body)

    def resume_session(self, *topics):
        """Agrees to everything, until it has been published to on each of `topics`.

        Returns the bodies of the packets, by their kind.
        """
        self.accept()
        self.send(CONNACK, b"\1\0\0")
        seen = defaultdict(list)
        while not all(any(each.startswith(counted(topic)) for each in seen[PUBLISH]) for topic in topics):
            kind, body = self.read()
            seen[kind].append(body)
            if kind == PUBLISH:
                self.acknowledge(body)
            elif kind in (SUBSCRIBE, UNSUBSCRIBE):
                self.send(kind + 1, body[:2] + b"\0\0")
        return seen

    def read(self):
        first, size = self.input.read(2)
        if size > 127:
            size += (self.input.read(1)[0] - 1) * 128
        return first >> 4, self.input.read(size)

    def expect(self, kind):
        packet = self.read()
        assert packet[0] == kind, packet
        return packet[1]

    def send(self, kind, body, flags=0):
        self.connection.sendall(bytes([kind << 4 | flags, len(body)]) + body)

    def publish(self, number, topic=b"in", properties=b"\0"):
        payload = f'<Event n="{number}"/>'.encode()
        self.send(PUBLISH, counted(topic) + struct.pack(">H", number) + properties + payload, flags=2)

    def acknowledge(self, publish, reason=b""):
        start = 2 + struct.unpack(">H", publish[:2])[0]
        self.send(PUBACK, publish[start : start + 2] + reason)

    def hang_up(self):
        if self.connection:
            self.input.close()
            self.connection.close()

    def close(self):
        self.hang_up()
        self.listener.close()
        self.port.close()
