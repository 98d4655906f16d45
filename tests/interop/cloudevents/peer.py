"""The CloudEvents SDK. `post URL` sends an event in each mode; `read` parses requests on standard input."""

import json
import sys
from urllib.request import Request, urlopen

from cloudevents.core.bindings.http import HTTPMessage, from_http_event, to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent


def event(name, data, media_type="application/json"):
    attributes = {"type": name, "source": "https://shop.example/", "datacontenttype": media_type}
    return CloudEvent(attributes | {"id": name, "specversion": "1.0", "region": "süd 100%"}, data)


def post(url):
    # The SDK has no batch mode; a batch is an array of its structured events.
    batch = b",".join(to_structured_event(event("batch", {"n": n})).body for n in (4, 5))
    for message in [
        to_structured_event(event("structured", {"n": 1})),
        to_binary_event(event("binary", {"n": 2})),
        to_binary_event(event("picture", b"\x00\xff", "image/png")),
        to_structured_event(event("picture", b"\x00\xfe", "image/png")),
        HTTPMessage({"content-type": "application/cloudevents-batch+json"}, b"[" + batch + b"]"),
    ]:
        with urlopen(Request(url, message.body, message.headers)) as reply:
            assert reply.status == 202


def read():
    for headers, body in json.load(sys.stdin):
        parsed = from_http_event(HTTPMessage(headers, body.encode()))
        assert parsed.get_time().tzinfo
        print(parsed.get_type(), parsed.get_subject(), parsed.get_extension("region"), parsed.get_data())


{"post": post, "read": read}[sys.argv[1]](*sys.argv[2:])
