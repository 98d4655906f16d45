"""The bytes that the simulated camera writes: its habits in XML and in HTTP."""

import re
import socket
from email.utils import formatdate
from urllib.parse import urlsplit

from . import camera_replies as replies
from .consumer import Raw
from .envelopes import CONTENT_TYPES, SOAP12
from .onvif import CONCRETE_SET

SIMPLE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"
BREAK = "<!-- the connection breaks here -->"
EMPTY_REFERENCE = "<wsnt:SubscriptionReference><wsa:Address/></wsnt:SubscriptionReference>"

# A pattern in the sound text, and what the habit makes of it.
MISSPELLINGS = {
    "simple_dialect": (f'Dialect="{CONCRETE_SET}', f'Dialect="{SIMPLE}'),
    "run_on_dialect": (f'Dialect="{CONCRETE_SET}', r"\g<0> xmlns:tnssamsung=urn:test:vendor"),
    "loose_topics": ("</wsnt:Topic>", r"//.\g<0>"),
    "empty_references": ("<wsnt:NotificationMessage>", rf"\g<0>{EMPTY_REFERENCE}"),
    "unwrapped_events": ("</?wsnt:Message>", ""),
    "undeclared_prefixes": (' xmlns:(wsa|wsnt|ter)="[^"]*"', ""),
    "undeclared_vendor_prefix": ("</tt:Data>", r"\g<0><tt:Extension><own:Zone/></tt:Extension>"),
    "bad_bytes": ("Garden", "Gar\udce7on"),
    "bare_ampersands": ("&amp;|(?<=Gar)(?=den)", "&"),
    "unquoted_attributes": (r'(wstop:topic|PropertyOperation)="(\w+)"', r"\1=\2"),
    "bare_markup": ("Garden", 'Gar<2 "den"!'),
    "unclosed_items": ("(<tt:SimpleItem [^>]*)/>(?=</)", r"\1>"),
    "trailing_bytes": ("</env:Envelope>", r"\g<0>ope>"),
    "zoneless_times": ('(UtcTime="[^"]*)Z', r"\1"),
    "empty_faults": (
        "<env:Subcode>(?!.*NotAuthorized).*</env:Reason>",
        "</env:Code><env:Reason><env:Text/></env:Reason>",
    ),
    "bare_reference": ("(?<=SubscriptionReference>)<wsa:Address>([^<]*)</wsa:Address>", r"\1"),
    "no_reference": (r"<(\w+):SubscriptionReference>.*</\1:SubscriptionReference>", ""),
    "repeated_attributes": (' xmlns:tt="[^"]*"', r"\g<0>\g<0>"),
}
LENGTH_ERRORS = {"long_length": 7, "long_length_kept_open": 7, "short_length": -3}


def envelope(quirks, body):
    text = replies.envelope(body)
    for quirk in quirks & MISSPELLINGS.keys():
        text = re.sub(*MISSPELLINGS[quirk], text)
    return text.encode(errors="surrogateescape")


def message(quirks, first_line, headers, body):
    if "space_after_version" in quirks:
        first_line = first_line.replace("HTTP/1.1", "HTTP/1.1 ")
    length = len(body) + sum(LENGTH_ERRORS.get(quirk, 0) for quirk in quirks if body)
    fields = [("Content-Type", CONTENT_TYPES[SOAP12]), *headers.items(), ("Content-Length", length)]
    if "repeated_length" in quirks:
        fields.append(fields[-1])
    colon = " : " if "space_before_colon" in quirks else ": "
    lines = [first_line, *(f"{name}{colon}{value}" for name, value in fields), "", ""]
    return ("\n" if "bare_line_feeds" in quirks else "\r\n").join(lines).encode() + body


def reply(quirks, now, status, headers, body):
    headers = headers | {"Date": formatdate(now, usegmt=True)}
    data = message(quirks, f"HTTP/1.1 {status} Answer", headers, body)
    sent, cut, _ = data.partition(BREAK.encode())
    return Raw(sent, bool(cut) or "long_length" in quirks)


def echo(request):
    return Raw(f"POST {request.path} HTTP/1.1  Host  camera  HTTP/1.1 500 Error\r\n\r\n".encode(), True)


def push(quirks, address, body):
    """Returns the status of the answer."""
    target = urlsplit(address)
    with socket.create_connection((target.hostname, target.port), 30) as link, link.makefile("rb") as answer:
        link.sendall(message(quirks, f"POST {target.path} HTTP/1.1", {"Host": target.netloc}, body))
        return int(answer.readline()[9:12] or 0)
