#!/usr/bin/env python3
"""A small WS-Notification client on the standard library alone. Run it for a round trip, or import it."""

import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

NAMESPACES = {
    "s": "http://schemas.xmlsoap.org/soap/envelope/",
    "wsa": "http://www.w3.org/2005/08/addressing",
    "wsnt": "http://docs.oasis-open.org/wsn/b-2",
    "qos": "urn:wsnd:qos:1",
}
DIALECTS = "http://docs.oasis-open.org/wsn/t-1/TopicExpression"
CONSTRAINT = "urn:wsnd:filter:etcl"
WAIT = 20  # seconds that the broker may hold a pull open


class Fault(Exception):
    """The broker refused a request; the text says why."""


@dataclass(frozen=True)
class Message:
    topic: str | None
    payload: ElementTree.Element


class Broker:
    def __init__(self, url: str, prefixes: dict[str, str]) -> None:
        """`prefixes` are those that topics and payloads use."""
        self.endpoint = f"{url}/wsn"
        self.declarations = " ".join(
            f"xmlns:{p}={quoteattr(uri)}" for p, uri in (prefixes | NAMESPACES).items()
        )

    def call(self, body: str, address: str | None = None) -> ElementTree.Element:
        """Returns the reply's envelope, which is empty for a one-way operation."""
        envelope = f"<s:Envelope {self.declarations}><s:Body>{body}</s:Body></s:Envelope>"
        headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'}
        request = urllib.request.Request(address or self.endpoint, envelope.encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=WAIT + 30) as reply:
                return ElementTree.fromstring(reply.read() or b"<Envelope/>")
        except urllib.error.HTTPError as refusal:
            if "xml" not in refusal.headers.get_content_type():
                raise
            raise Fault(ElementTree.parse(refusal).findtext(".//faultstring")) from None

    def create(self, body: str) -> str:
        return self.call(body).findtext("s:Body//wsa:Address", "", NAMESPACES)

    def publish(self, topic: str, payload: str) -> None:
        """Returns once the broker has stored it. `payload` is one XML element."""
        self.call(
            "<wsnt:Notify><wsnt:NotificationMessage>"
            f'<wsnt:Topic Dialect="{DIALECTS}/Concrete">{escape(topic)}</wsnt:Topic>'
            f"<wsnt:Message>{payload}</wsnt:Message>"
            "</wsnt:NotificationMessage></wsnt:Notify>"
        )

    def subscribe(self, consumer: str, topics: str, where: str | None = None) -> str:
        """`consumer` is a URL or a pull point. Returns the subscription's address."""
        parts = f'<wsnt:TopicExpression Dialect="{DIALECTS}/Full">{escape(topics)}</wsnt:TopicExpression>'
        if where:
            parts += f'<wsnt:MessageContent Dialect="{CONSTRAINT}">{escape(where)}</wsnt:MessageContent>'
        return self.create(
            "<wsnt:Subscribe>"
            f"<wsnt:ConsumerReference><wsa:Address>{escape(consumer)}</wsa:Address></wsnt:ConsumerReference>"
            f"<wsnt:Filter>{parts}</wsnt:Filter>"
            "</wsnt:Subscribe>"
        )

    def create_pull_point(self) -> str:
        return self.create("<wsnt:CreatePullPoint/>")

    def destroy_pull_point(self, pull_point: str) -> None:
        """Also ends the subscriptions that feed it."""
        self.call("<wsnt:DestroyPullPoint/>", pull_point)

    def messages(self, pull_point: str) -> Iterator[Message]:
        """Never ends. The broker keeps each batch until the caller has asked for what follows it."""
        batch = ""
        while True:
            options = f"<qos:Wait>PT{WAIT}S</qos:Wait><qos:Acknowledge>{escape(batch)}</qos:Acknowledge>"
            reply = self.call(f"<wsnt:GetMessages>{options}</wsnt:GetMessages>", pull_point)
            for holder in reply.iterfind("s:Body/*/wsnt:NotificationMessage", NAMESPACES):
                (payload,) = holder.iterfind("wsnt:Message/*", NAMESPACES)
                yield Message(holder.findtext("wsnt:Topic", None, NAMESPACES), payload)
            batch = reply.findtext("s:Body/*/qos:Batch", "", NAMESPACES)


def main() -> None:
    broker = Broker(os.environ.get("WSND_URL", "http://127.0.0.1:8420"), {"m": "urn:example:market"})
    pull_point = broker.create_pull_point()
    try:
        broker.subscribe(pull_point, "m:Quotes//.", where="$.price > 100")
        for price in (99, 126):
            broker.publish(
                "m:Quotes/ACME", f"<m:Quote><m:symbol>ACME</m:symbol><m:price>{price}</m:price></m:Quote>"
            )
        message = next(broker.messages(pull_point))
        print(message.topic, message.payload.findtext("{*}price"))
    finally:
        broker.destroy_pull_point(pull_point)


if __name__ == "__main__":
    main()
