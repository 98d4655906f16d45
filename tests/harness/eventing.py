"""A client of WS-Eventing, "2004" or "2011"."""

from xml.sax.saxutils import escape

from .drafts import ADDRESSING
from .envelopes import EVENTING, NS, SOAP12, expression, reference

WRAP = f"{EVENTING['2011']}/DeliveryFormats/Wrap"


def event_filter(text, dialect=None):
    return expression("wse:Filter", text, dialect) if dialect else f"<wse:Filter>{escape(text)}</wse:Filter>"


class Eventing:
    def __init__(self, daemon, version, soap=SOAP12, addressing=None, **client_options):
        usual = ADDRESSING["2004/08"] if version == "2004" else NS["wsa"]
        self.uri = EVENTING[version]
        self.names = {"wse": self.uri, "wsa": addressing or usual}
        self.client = daemon.client(soap=soap, validate=addressing in (None, usual), **client_options)

    def call(self, operation, content="", to=None, **options):
        body = f"<wse:{operation}>{content}</wse:{operation}>"
        return self.client.call(body, to, namespaces=self.names, action=f"{self.uri}/{operation}", **options)

    def ask(self, address, terms="", end_to=None, parameters="", mode=""):
        """Subscribes, and returns the reply. `terms` is what follows Delivery."""
        ending = reference("wse:EndTo", end_to, parameters) if end_to else ""
        delivery = f"<wse:Delivery {mode}>{reference('wse:NotifyTo', address, parameters)}</wse:Delivery>"
        return self.call("Subscribe", ending + delivery + terms)

    def subscribe(self, address, terms="", **options):
        """Returns the address of the subscription's manager."""
        return self.ask(address, terms, **options).content.findtext("{*}SubscriptionManager/{*}Address")
