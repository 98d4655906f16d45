"""Bayeux clients that wait in a long poll, each on its own connection."""

import http.client
import json
import select
from typing import Any

from bench.measure import BenchError

CHANNEL = "/bench/idle"


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.identity: dict[str, str] = {}

    def close(self) -> None:
        self.connection.close()

    def _send(self, channel: str, **members: Any) -> None:
        body = json.dumps([{"channel": channel, **self.identity, **members}]).encode()
        self.connection.request("POST", "/cometd", body, {"Content-Type": "application/json"})

    def _receive(self) -> list[dict[str, Any]]:
        response = self.connection.getresponse()
        body = response.read()
        replies = json.loads(body) if response.status == 200 else []
        if not replies or not all(reply.get("successful", True) for reply in replies):
            raise BenchError(f"Bayeux answered {response.status}: {body[:500]!r}")
        return list(replies)

    def call(self, channel: str, **members: Any) -> list[dict[str, Any]]:
        self._send(channel, **members)
        return self._receive()

    def handshake(self) -> None:
        [reply] = self.call("/meta/handshake", version="1.0", supportedConnectionTypes=["long-polling"])
        self.identity = {"clientId": reply["clientId"]}

    def start_waiting(self) -> None:
        self.handshake()
        self.call("/meta/connect", connectionType="long-polling", advice={"timeout": 0})
        self.call("/meta/subscribe", subscription=CHANNEL)
        self._poll()

    def come_back(self) -> None:
        """After a restart: on a new connection, and with no handshake."""
        self.connection.close()
        self._poll()

    def _poll(self) -> None:
        self._send("/meta/connect", connectionType="long-polling")

    def keep_waiting(self) -> None:
        """Polls again if the server's time-out has ended the last poll."""
        poller = select.poll()
        poller.register(self.connection.sock, select.POLLIN)
        if poller.poll(0):
            self._receive()
            self._poll()

    def expect(self, data: object) -> None:
        for _ in range(2):
            if any(reply.get("data") == data for reply in self._receive()):
                return
            self._poll()
        raise BenchError("a waiting Bayeux client did not get the message")
