"""client.py BROKER KEYS BROKER_CERTIFICATE: zeep signs all that it sends, and verifies all that it gets.

It runs in a process of its own, since xmlsec changes how lxml loads files. Prints what it sees as JSON.
"""

import datetime
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import xmlsec
import zeep
from lxml import etree
from zeep.wsse import signature, utils

WSNT = "http://docs.oasis-open.org/wsn/b-2"
CONCRETE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"
SHA256 = {"signature_method": xmlsec.Transform.RSA_SHA256, "digest_method": xmlsec.Transform.SHA256}
url, keys, broker_certificate = sys.argv[1:]
seen = {"replies": 0, "delivered": []}


class Signer:
    """zeep adds no Timestamp by itself, and would verify replies with the client's own certificate."""

    def __init__(self, kind, **algorithms):
        self.signature = kind(keys, keys, **algorithms)

    def apply(self, envelope, headers):
        now = datetime.datetime.now(datetime.UTC)
        times = (
            utils.WSU.Created(now.isoformat()),
            utils.WSU.Expires((now + datetime.timedelta(minutes=5)).isoformat()),
        )
        utils.get_security_header(envelope).append(utils.WSU.Timestamp(*times))
        return self.signature.apply(envelope, headers)

    def verify(self, envelope):
        if envelope.find("*/{*}Fault") is None:  # a fault about the signature is not signed
            signature.verify_envelope(envelope, broker_certificate)
            seen["replies"] += 1


class Consumer(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        signature.verify_envelope(envelope := etree.fromstring(body), broker_certificate)
        seen["delivered"] += envelope.xpath("//@n")
        try:
            signature.verify_envelope(
                etree.fromstring(body.replace(b'"urn:test"', b'"urn:evil"')), broker_certificate
            )
        except zeep.exceptions.SignatureVerificationFailed:
            seen["rebound topic"] = "refused"
        self.send_response(202)
        self.end_headers()


transport = zeep.Transport()
transport.session.trust_env = False
client = zeep.Client(f"{url}?wsdl", transport=transport, wsse=Signer(signature.BinarySignature, **SHA256))
client.set_ns_prefix("t", "urn:test")
broker = client.bind("Broker", "NotificationBroker")


def publish(number):
    message = {"_value_1": etree.Element("{urn:example:dose}Dose", n=str(number))}
    broker.Notify(
        NotificationMessage=[{"Topic": {"_value_1": "t:A", "Dialect": CONCRETE}, "Message": message}]
    )


with HTTPServer(("127.0.0.1", 0), Consumer) as server:
    topic = etree.Element(f"{{{WSNT}}}TopicExpression", Dialect=CONCRETE, nsmap={"t": "urn:test"})
    topic.text = "t:A"
    address = f"http://127.0.0.1:{server.server_port}/"
    broker.Subscribe(ConsumerReference={"Address": address}, Filter={"_value_1": [topic]})
    for number, kind in enumerate([signature.BinarySignature, signature.Signature], 1):
        client.wsse = Signer(kind, **SHA256)
        publish(number)
        server.handle_request()
client.wsse = Signer(signature.BinarySignature)
try:
    publish(3)
except zeep.exceptions.Fault as fault:
    seen["default algorithms"] = fault.code
print(json.dumps(seen))
