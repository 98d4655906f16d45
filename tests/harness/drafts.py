"""A client of the 2004 drafts of WS-Notification, and of IBM's 1.0."""

from . import envelopes
from .envelopes import OASIS, SOAP11, expression, reference

FAMILIES = {
    "wsnt": "BaseNotification",
    "br": "BrokeredNotification",
    "rp": "ResourceProperties",
    "rl": "ResourceLifetime",
}
ADDRESSING = {
    date: f"http://schemas.xmlsoap.org/ws/{date}/addressing" for date in ("2003/03", "2004/03", "2004/08")
}
IBM = "http://www.ibm.com/xmlns/stdwip/web-services"
CONCRETE = f"{OASIS}/wsn/2004/06/TopicExpression/Concrete"


def names_of(generation):
    if generation == "ibm":
        return {prefix: f"{IBM}/WS-{name}" for prefix, name in FAMILIES.items()}
    groups = {prefix: "wsrf" if name.startswith("Resource") else "wsn" for prefix, name in FAMILIES.items()}
    return {
        prefix: f"{OASIS}/{group}/2004/06/{group}-WS-{FAMILIES[prefix]}-1.2-draft-01.xsd"
        for prefix, group in groups.items()
    }


class Draft:
    """The usual prefixes, bound to a draft's namespaces."""

    def __init__(self, daemon, generation="2004", addressing=ADDRESSING["2003/03"], soap=SOAP11):
        self.names = names_of(generation) | {"wsa": addressing}
        self.client = daemon.client(
            soap=soap, validate=generation == "2004" and addressing == ADDRESSING["2003/03"]
        )

    def call(self, body, to=None, **options):
        return self.client.call(body, to, namespaces=self.names, **options)

    def subscribe(self, address, topic, terms=""):
        consumer = reference("wsnt:ConsumerReference", address)
        body = consumer + expression("wsnt:TopicExpression", topic, CONCRETE) + terms
        return self.call(f"<wsnt:Subscribe>{body}</wsnt:Subscribe>").content.findtext("*/{*}Address")

    def publish(self, topic, *numbers, **options):
        self.call(envelopes.notify(*(envelopes.message(topic, n, CONCRETE, **options) for n in numbers)))

    def get(self, name, of=None):
        return list(self.call(f"<rp:GetResourceProperty>{name}</rp:GetResourceProperty>", of).content)

    def set(self, changes, of):
        self.call(f"<rp:SetResourceProperties>{changes}</rp:SetResourceProperties>", of)
