"""Builds SOAP requests as text, and reads what comes back. Every prefix of NS is declared on the Envelope."""

import uuid
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

OASIS = "http://docs.oasis-open.org"
SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP12 = "http://www.w3.org/2003/05/soap-envelope"
CONTENT_TYPES = {SOAP11: "text/xml; charset=utf-8", SOAP12: "application/soap+xml; charset=utf-8"}
NS = {
    "wsa": "http://www.w3.org/2005/08/addressing",
    "wsnt": f"{OASIS}/wsn/b-2",
    "br": f"{OASIS}/wsn/br-2",
    "wstop": f"{OASIS}/wsn/t-1",
    "bf": f"{OASIS}/wsrf/bf-2",
    "rp": f"{OASIS}/wsrf/rp-2",
    "rl": f"{OASIS}/wsrf/rl-2",
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "qos": "urn:wsnd:qos:1",
    "flt": "urn:wsnd:filter:1",
    "fed": "urn:wsnd:federation:1",
    "sys": "urn:wsnd:system:1",
    "m": "urn:example:market",
    "t": "urn:test",  # has no topic document, so any topic and payload will do
}
SIMPLE, CONCRETE, FULL = (
    f"{OASIS}/wsn/t-1/TopicExpression/{name}" for name in ("Simple", "Concrete", "Full")
)
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"
ETCL = "urn:wsnd:filter:etcl"
EVENTING = {
    "2004": "http://schemas.xmlsoap.org/ws/2004/08/eventing",
    "2011": "http://www.w3.org/2011/03/ws-evt",
}
NIL = object()  # as a time: xsi:nil


def envelope(body, headers="", soap=SOAP11, action=None, namespaces=None):
    """With an `action` it has WS-Addressing headers. `namespaces` adds to NS, or rebinds a prefix."""
    declared = "".join(
        f" xmlns:{prefix}={quoteattr(uri)}" for prefix, uri in (NS | (namespaces or {})).items()
    )
    if action:
        headers += f"<wsa:Action>{action}</wsa:Action><wsa:MessageID>{uuid.uuid4().urn}</wsa:MessageID>"
    header = f"<s:Header>{headers}</s:Header>" if headers else ""
    return f'<s:Envelope xmlns:s="{soap}"{declared}>{header}<s:Body>{body}</s:Body></s:Envelope>'


def expression(name, text, dialect):
    return f"<{name} Dialect={quoteattr(dialect)}>{escape(text)}</{name}>"


def reference(name, address, parameters=""):
    parameters = parameters and f"<wsa:ReferenceParameters>{parameters}</wsa:ReferenceParameters>"
    return f"<{name}><wsa:Address>{escape(address)}</wsa:Address>{parameters}</{name}>"


def time_element(name, value):
    if value is None:
        return ""
    return f'<{name} xsi:nil="true"/>' if value is NIL else f"<{name}>{value}</{name}>"


def event(number, content=""):
    """A payload that Message.number recognises."""
    return f'<t:Event n="{number}">{content}</t:Event>'


def message(topic, payload, dialect=CONCRETE, producer=None):
    """A NotificationMessage. `topic` may be None, and a number as `payload` stands for event(number)."""
    return (
        "<wsnt:NotificationMessage>"
        + (expression("wsnt:Topic", topic, dialect) if topic is not None else "")
        + (reference("wsnt:ProducerReference", producer) if producer else "")
        + f"<wsnt:Message>{event(payload) if isinstance(payload, int) else payload}</wsnt:Message>"
        + "</wsnt:NotificationMessage>"
    )


def notify(*messages):
    return f"<wsnt:Notify>{''.join(messages)}</wsnt:Notify>"


def qos(**values):
    """qos(Priority=5), for a SubscriptionPolicy or a Delivery header."""
    return "".join(f"<qos:{name}>{value}</qos:{name}>" for name, value in values.items())


def filter_element(topic=None, dialect=FULL, selector=None, where=None, precondition=None, filters=""):
    """`selector` and `precondition` are XPath, `where` is a constraint, and `filters` is further XML."""
    parts = [
        ("wsnt:TopicExpression", topic, dialect),
        ("wsnt:MessageContent", selector, XPATH),
        ("wsnt:MessageContent", where, ETCL),
        ("wsnt:ProducerProperties", precondition, XPATH),
    ]
    content = "".join(expression(*part) for part in parts if part[1] is not None) + filters
    return content and f"<wsnt:Filter>{content}</wsnt:Filter>"


def subscribe(address, topic=None, lease=None, policy="", parameters="", **filter_parts):
    return (
        "<wsnt:Subscribe>"
        + reference("wsnt:ConsumerReference", address, parameters)
        + filter_element(topic, **filter_parts)
        + time_element("wsnt:InitialTerminationTime", lease)
        + (policy and f"<wsnt:SubscriptionPolicy>{policy}</wsnt:SubscriptionPolicy>")
        + "</wsnt:Subscribe>"
    )


def local_name(element):
    return etree.QName(element).localname


def with_test_prefixes(element):
    """A QName or topic path in an element's text, respelt with the prefixes of NS."""
    prefixes = {uri: prefix for prefix, uri in NS.items()}
    steps = []
    for step in element.text.strip().split("/"):
        prefix, _, name = step.rpartition(":")
        uri = prefix and element.nsmap[prefix]
        steps.append(f"{prefixes.get(uri, '{' + uri + '}')}:{name}" if prefix else name)
    return "/".join(steps)


class Document:
    """An HTTP body that may be a SOAP envelope. Paths are XPath with the prefixes of NS, and s for SOAP."""

    def __init__(self, headers, body):
        self.headers = headers
        self.body = body

    @property
    def xml(self):
        return etree.fromstring(self.body, etree.XMLParser(huge_tree=True))

    @property
    def soap(self):
        return etree.QName(self.xml).namespace

    def all(self, path):
        root = self.xml
        return root.xpath(path, namespaces=NS | {"s": etree.QName(root).namespace or SOAP11})

    def one(self, path):
        (found,) = self.all(path)
        return found

    def text(self, path):
        return self.one(path).xpath("normalize-space()")

    @property
    def content(self):
        """The Body's child."""
        return self.one("s:Body/*")

    @property
    def messages(self):
        """Those of a Notify or GetMessagesResponse of any generation; else the one event, wrapped or raw."""
        content = self.content
        if content.tag == f"{{{EVENTING['2011']}}}Notify":
            return [Message(content.find("*"), None)]
        if local_name(content) not in ("Notify", "GetMessagesResponse"):
            return [Message(content, None)]
        holders = content.findall("{*}NotificationMessage")
        return [Message(holder.find("{*}Message/*"), holder) for holder in holders]


@dataclass
class Message:
    payload: etree._Element
    holder: etree._Element  # the NotificationMessage; None when raw

    @property
    def number(self):
        return int(self.payload.get("n"))

    @property
    def topic(self):
        topic = self.holder.find("{*}Topic")
        return None if topic is None else with_test_prefixes(topic)

    @property
    def subscription(self):
        return self.holder.findtext("{*}SubscriptionReference/{*}Address")

    @property
    def producer(self):
        return self.holder.findtext("{*}ProducerReference/{*}Address")
