"""Brokers that link to each other, and a relay to put between two of them."""

import http.client
from contextlib import closing

from .api import Api
from .consumer import Consumer
from .envelopes import local_name
from .tools import wait_until

QUICK = {"federation.check_interval": "200ms", "federation.longest_retry": "200ms"}


def link(name, far, topics="t:Orders//.", **keys):
    """A [link] section. `far` has an `endpoint`, or is one."""
    keys = {"url": getattr(far, "endpoint", far), "topics": topics} | keys
    return f"[link {name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items() if value)


def new_broker(new_daemon, *sections, start=True, settings=None, **options):
    """A daemon that retries quickly, and knows the prefix t."""
    quick = QUICK | {"delivery.longest_retry": "200ms", "namespaces.t": "urn:test"}
    return new_daemon(start=start, config="".join(sections), settings=quick | (settings or {}), **options)


def start_together(brokers):
    for broker in brokers:
        broker.spawn()
    for broker in brokers:
        broker.wait_for_log("listening on")


def links(broker):
    return {each["name"]: each for each in Api(broker).get("links")["links"]}


def wait_for_links(broker, state="up", count=1):
    """Returns the status of the first, once there are `count` and all are in `state`."""

    def settled():
        found = list(links(broker).values())
        return [each["state"] for each in found] == [state] * count and found[0]

    return wait_until(settled, lambda: f"{count} links that are {state}; they are {links(broker)}")


def subscriptions(broker):
    return Api(broker).get("subscriptions")["subscriptions"]


def last_error(broker):
    """Of its first subscription."""
    detail = Api(broker).get(f"subscriptions/{subscriptions(broker)[0]['id']}")
    return detail["delivery"].get("last_error") or ""


def operation(request):
    return local_name(request.content)


class Relay(Consumer):
    """Passes requests on to `far`, which takes the relay's address for its own.

    `tamper` may be set to a function of the request and of the answer, that returns an answer or None to cut.
    """

    def __init__(self, far):
        super().__init__(self._forward, validate=False)
        self.far = far
        self.endpoint = f"http://{self.port.address}/wsn"
        self.tamper = None

    def count(self, name):
        return [operation(request) for request in self.attempts].count(name)

    def _forward(self, request):
        try:
            with closing(self.far.connect()) as connection:
                connection.request("POST", request.path, request.body, dict(request.headers))
                reply = connection.getresponse()
                answer = reply.status, {"Content-Type": reply.headers["Content-Type"]}, reply.read()
        except (OSError, http.client.HTTPException):
            return None
        return self.tamper(request, answer) if self.tamper else answer
