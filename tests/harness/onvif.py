"""ONVIF's names and logins, and a small client for a camera or a camera's port."""

import base64
import hashlib
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.request import parse_http_list, parse_keqv_list

from .client import Client
from .envelopes import OASIS, SOAP12, Message, envelope, filter_element, subscribe, time_element

ONVIF = "http://www.onvif.org/ver10"
WSS = f"{OASIS}/wss/2004/01/oasis-200401-wss"
NAMESPACES = {
    "tt": f"{ONVIF}/schema",
    "tds": f"{ONVIF}/device/wsdl",
    "tev": f"{ONVIF}/events/wsdl",
    "trt": f"{ONVIF}/media/wsdl",
    "tptz": "http://www.onvif.org/ver20/ptz/wsdl",
    "timg": "http://www.onvif.org/ver20/imaging/wsdl",
    "ter": f"{ONVIF}/error",
    "tns1": f"{ONVIF}/topics",
    "wsse": f"{WSS}-wssecurity-secext-1.0.xsd",
    "wsu": f"{WSS}-wssecurity-utility-1.0.xsd",
}
CONCRETE_SET = f"{ONVIF}/tev/topicExpression/ConcreteSet"
ITEM_FILTER = f"{ONVIF}/tev/messageContentFilter/ItemFilter"
MOTION = "tns1:RuleEngine/CellMotionDetector/Motion"
INPUT = "tns1:Device/Trigger/DigitalInput"


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def token_digest(nonce, created, password):
    return base64.b64encode(hashlib.sha1(nonce + created.encode() + password.encode()).digest()).decode()


def username_token(user, password):
    nonce, created = os.urandom(16), timestamp(datetime.now(UTC).timestamp())
    return (
        f'<wsse:Security s:mustUnderstand="1"><wsse:UsernameToken><wsse:Username>{user}</wsse:Username>'
        f'<wsse:Password Type="{WSS}-username-token-profile-1.0#PasswordDigest">'
        f"{token_digest(nonce, created, password)}</wsse:Password>"
        f"<wsse:Nonce>{base64.b64encode(nonce).decode()}</wsse:Nonce><wsu:Created>{created}</wsu:Created>"
        "</wsse:UsernameToken></wsse:Security>"
    )


def digest_fields(header):
    return parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))


def http_digest(fields, password):
    """The `response` that goes with the other fields of an Authorization header."""

    def hashed(*parts):
        name = algorithm.removesuffix("-sess").replace("-", "").lower()
        return hashlib.new(name, ":".join(parts).encode()).hexdigest()

    algorithm = fields.get("algorithm", "MD5")
    secret = hashed(fields["username"], fields["realm"], password)
    if algorithm.endswith("-sess"):
        secret = hashed(secret, fields["nonce"], fields["cnonce"])
    counted = [fields["nc"], fields["cnonce"], fields["qop"]] if "qop" in fields else []
    return hashed(secret, fields["nonce"], *counted, hashed("POST", fields["uri"]))


@dataclass(frozen=True)
class Event:
    """What a client makes of a NotificationMessage."""

    topic: str
    operation: str
    value: str
    source: str = "1"

    @classmethod
    def of(cls, message):
        payload = message.payload
        source = payload.find("{*}Source/{*}SimpleItem")
        return cls(
            message.holder.findtext("{*}Topic"),
            payload.get("PropertyOperation"),
            payload.find("{*}Data/{*}SimpleItem").get("Value"),
            None if source is None else source.get("Value"),
        )


def motion(operation, on, source="1"):
    return Event(MOTION, operation, str(on).lower(), source)


class OnvifClient(Client):
    """`token` is (user, password), for a UsernameToken digest."""

    def __init__(self, url, token=None, **options):
        super().__init__(url, **({"soap": SOAP12} | options))
        self.endpoint = f"{url}/onvif/device_service"
        self.token = token

    def envelope(self, body):
        headers = username_token(*self.token) if self.token else ""
        return envelope(body, headers, self.soap, namespaces=NAMESPACES)

    def call(self, body, to=None):
        return self.post(self.envelope(body), to).checked()

    def create_pull_point(self, lease=None, **filter_parts):
        parts = filter_element(dialect=CONCRETE_SET, **filter_parts).replace("wsnt:Filter", "tev:Filter")
        content = parts + time_element("tev:InitialTerminationTime", lease)
        reply = self.call(f"<tev:CreatePullPointSubscription>{content}</tev:CreatePullPointSubscription>")
        return PullPoint(self, reply)

    def subscribe(self, consumer, **options):
        reply = self.call(subscribe(consumer.url, dialect=CONCRETE_SET, **options))
        return reply.text("//wsnt:SubscriptionReference/wsa:Address")

    def synchronize(self, subscription):
        self.call("<tev:SetSynchronizationPoint/>", subscription)


class PullPoint:
    def __init__(self, client, reply):
        self.client = client
        self.reply = reply  # the latest
        self.address = reply.text("s:Body/*/*/wsa:Address")

    @property
    def lease(self):
        """Seconds, by the latest reply."""
        now, end = (
            datetime.fromisoformat(self.reply.content.findtext("{*}" + name))
            for name in ("CurrentTime", "TerminationTime")
        )
        return (end - now).total_seconds()

    def pull(self, timeout="PT50S", limit=100):
        self.reply = self.client.call(
            f"<tev:PullMessages><tev:Timeout>{timeout}</tev:Timeout>"
            f"<tev:MessageLimit>{limit}</tev:MessageLimit></tev:PullMessages>",
            self.address,
        )
        holders = self.reply.all("//wsnt:NotificationMessage")
        return [Event.of(Message(holder.find("{*}Message/*"), holder)) for holder in holders]

    def until(self, event):
        """Everything up to the pull that brings `event`."""
        events = []
        while event not in events:
            batch = self.pull()
            assert batch, f"{event} did not come; got {events}"
            events += batch
        return events
