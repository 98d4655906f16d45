"""A SOAP client that shares no code with the broker."""

import base64
import http.client
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from . import envelopes, schemas
from .envelopes import CONCRETE, CONTENT_TYPES, SOAP11, Document, expression, local_name
from .tools import DEADLINE


class Reply(Document):
    def __init__(self, status, headers, body):
        super().__init__(headers, body)
        self.status = status

    def checked(self):
        """Raises Fault unless the status is 2xx."""
        if self.status >= 300:
            raise Fault(self)
        return self


class Fault(Exception):
    """`name` is the typed fault's local name, or None; `code` is "Sender", "Receiver" and so on."""

    def __init__(self, reply):
        assert b"Fault" in reply.body, f"HTTP {reply.status} without a SOAP fault: {reply.body[:500]}"
        fault = reply.one("s:Body/s:Fault")
        code = (fault.findtext("faultcode") or fault.findtext("{*}Code/{*}Value")).rpartition(":")[2]
        details = reply.all("s:Body/s:Fault/*[self::detail or self::s:Detail]/*")
        self.reply = reply
        self.code = {"Client": "Sender", "Server": "Receiver"}.get(code, code)
        self.name = local_name(details[0]) if details else None
        self.subcode = (
            fault.findtext("faultcode") or fault.findtext(".//{*}Subcode/{*}Value") or ""
        ).rpartition(":")[2]
        self.reason = fault.findtext("faultstring") or fault.findtext("{*}Reason/{*}Text")
        super().__init__(f"HTTP {reply.status} {self.code} {self.name}: {self.reason}")


@contextmanager
def refused(name, *words):
    """The block must raise a Fault with that name, code or subcode, and all `words` in its reason."""
    with pytest.raises(Fault) as raised:
        yield raised
    fault = raised.value
    assert name in (fault.name, fault.code, fault.subcode), fault
    assert all(word in fault.reason for word in words), fault


class Client:
    """Each request has a connection of its own, so threads may share a client."""

    def __init__(self, url, soap=SOAP11, login=None, trust=None, validate=True):
        self.url = url
        self.endpoint = f"{url}/wsn"
        self.soap = soap
        self.login = login  # (user, password), for HTTP Basic
        self.trust = trust
        self.validate = validate

    def client(self, **options):
        """Another client of the same broker."""
        return Client(self.url, **({"trust": self.trust, "validate": self.validate} | options))

    def connect(self, url=None):
        target = urlsplit(url or self.url)
        if target.scheme == "https":
            return http.client.HTTPSConnection(target.netloc, timeout=DEADLINE, context=self.trust)
        return http.client.HTTPConnection(target.netloc, timeout=DEADLINE)

    def request(self, method, url, body=None, headers=None):
        """Any request, to a URL or a path; returns the Reply whatever its status."""
        url = self.url + url if url.startswith("/") else url
        target = urlsplit(url)
        headers = dict(headers or {})
        if self.login:
            headers["Authorization"] = "Basic " + base64.b64encode(":".join(self.login).encode()).decode()
        with closing(self.connect(url)) as connection:
            path = target.path + (target.query and "?" + target.query)
            connection.request(method, path, body.encode() if isinstance(body, str) else body, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        if self.validate:
            schemas.validate(reply)
        return reply

    def get(self, url, headers=None):
        return self.request("GET", url, headers=headers)

    def post(self, body, to=None, headers=None):
        headers = {"Content-Type": CONTENT_TYPES[self.soap]} | (headers or {})
        return self.request("POST", to or self.endpoint, body, headers)

    def call(self, body, to=None, **envelope_options):
        """Sends `body` in an envelope, and raises Fault on a fault."""
        return self.post(envelopes.envelope(body, soap=self.soap, **envelope_options), to).checked()

    def publish(self, topic, *payloads, to=None, delivery="", **message_options):
        """One Notify with a message for each payload. `delivery` is the content of a Delivery header."""
        body = envelopes.notify(*(envelopes.message(topic, each, **message_options) for each in payloads))
        reply = self.call(body, to, headers=delivery and f"<qos:Delivery>{delivery}</qos:Delivery>")
        assert (reply.status, reply.body) == (202, b"")

    def publish_bare(self, path, body, headers=None):
        """Posts to /wsn/topics/PATH, labelled as curl would. Returns the Reply whatever its status."""
        headers = {"Content-Type": "application/x-www-form-urlencoded"} | (headers or {})
        return self.request("POST", f"/wsn/topics/{path}", body, headers)

    def subscribe(self, consumer, topic=None, **options):
        """`consumer` is a Consumer or an address; see envelopes.subscribe(). Returns the new address."""
        reply = self.call(envelopes.subscribe(getattr(consumer, "url", consumer), topic, **options))
        return reply.text("//wsnt:SubscriptionReference/wsa:Address")

    def renew(self, subscription, lease):
        time = envelopes.time_element("wsnt:TerminationTime", lease)
        return self.call(f"<wsnt:Renew>{time}</wsnt:Renew>", subscription)

    def pause(self, subscription):
        return self.call("<wsnt:PauseSubscription/>", subscription)

    def resume(self, subscription):
        return self.call("<wsnt:ResumeSubscription/>", subscription)

    def unsubscribe(self, subscription):
        return self.call("<wsnt:Unsubscribe/>", subscription)

    def current(self, topic, dialect=CONCRETE):
        """The payload of the topic's last message."""
        body = f"<wsnt:GetCurrentMessage>{expression('wsnt:Topic', topic, dialect)}</wsnt:GetCurrentMessage>"
        return self.call(body).one("s:Body/*/*")

    def create_pull_point(self):
        return self.call("<wsnt:CreatePullPoint/>").text("//wsnt:PullPoint/wsa:Address")

    def pull(self, pull_point, most=None, extensions=""):
        limit = "" if most is None else f"<wsnt:MaximumNumber>{most}</wsnt:MaximumNumber>"
        return self.call(f"<wsnt:GetMessages>{limit}{extensions}</wsnt:GetMessages>", pull_point).messages

    def get_property(self, name, of=None):
        """The elements of one resource property, of the broker or of the resource at `of`."""
        return self.call(f"<rp:GetResourceProperty>{name}</rp:GetResourceProperty>", of).all("s:Body/*/*")

    def update_property(self, element, of=None):
        body = f"<rp:SetResourceProperties><rp:Update>{element}</rp:Update></rp:SetResourceProperties>"
        return self.call(body, of)

    def exists(self, resource):
        try:
            self.get_property("rl:CurrentTime", resource)
        except Fault as fault:
            assert fault.name == "ResourceUnknownFault", fault
            return False
        return True
