"""Validation against the standards' own schemas, which are not distributed with wsnd.

WSND_SCHEMAS names a folder with catalog.xml, which maps their published URLs to files, and derived/all.xsd,
which imports them all. Without it nothing is validated, and test_schemas.py is skipped to say so.
"""

import functools
import os
import threading
from pathlib import Path

from lxml import etree

from .envelopes import NS, OASIS, SOAP11, SOAP12

FOLDER = os.environ.get("WSND_SCHEMAS")
PAYLOADS = etree.XPath(
    "*[local-name()='Body']/*/*[local-name()='NotificationMessage']/*[local-name()='Message']/*"
    " | *[local-name()='Body']/wsnt:GetCurrentMessageResponse/*",
    namespaces=NS,
)
# Right by the standards' text, yet refused by their schemas: ad-hoc roots, a query whose result is no
# element, and a 2004 current message.
KNOWN_DEFECTS = etree.XPath(
    "//wstop:TopicSet/*[namespace-uri()='']"
    " | *[local-name()='Body']/rp:QueryResourcePropertiesResponse[not(*)]"
    " | *[local-name()='Body']/*[local-name()='GetCurrentMessageResponse']"
    "[contains(namespace-uri(), '2004')]",
    namespaces=NS,
)
# These wildcards are strict, so they refuse whatever a service or its administrator has declared. Moved into
# the Body, such an element is let through, and the standard properties inside it are still validated.
OWN_PROPERTIES = etree.XPath(
    "*[local-name()='Body']/*[contains(local-name(), 'ResourcePropert')][contains(local-name(), 'Response')]"
    f"/*[not(starts-with(namespace-uri(), '{OASIS}'))]"
)
STANDARD_PROPERTY = f'<FixedTopicSet xmlns="{NS["wsnt"]}">false</FixedTopicSet>'
lock = threading.Lock()


class Catalog(etree.Resolver):
    def __init__(self, folder):
        entries = etree.parse(str(folder / "catalog.xml")).iter("{*}system")
        self.files = {entry.get("systemId"): str(folder / entry.get("uri")) for entry in entries}

    def resolve(self, url, _, context):
        return self.resolve_filename(self.files[url], context) if url in self.files else None


@functools.cache
def schema():
    folder = Path(FOLDER).resolve()
    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(Catalog(folder))
    return etree.XMLSchema(etree.parse(str(folder / "derived/all.xsd"), parser))


def validate(document):
    """Fails if `document` is a SOAP envelope that breaks the schemas. Payloads are the publisher's affair."""
    if not FOLDER or not document.body or "xml" not in document.headers.get("Content-Type", ""):
        return
    root = document.xml
    if root.tag not in (f"{{{SOAP11}}}Envelope", f"{{{SOAP12}}}Envelope"):
        return
    with lock:
        for payload in PAYLOADS(root):
            payload.clear()
            payload.tag = "{urn:test}Payload"
        for element in KNOWN_DEFECTS(root):
            element.getparent().remove(element)
        for element in OWN_PROPERTIES(root):
            element.addprevious(etree.fromstring(STANDARD_PROPERTY))
            element.getparent().addnext(element)
        etree.strip_attributes(root, f"{{{NS['xsi']}}}type")
        if not schema().validate(root):
            raise AssertionError(f"{schema().error_log}\nin {document.body[:4000]}")
