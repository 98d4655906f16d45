"""[consumer] sections, and what they are sent."""

import json

from .api import Api
from .federation import subscriptions
from .tools import wait_until

JSON = {"Content-Type": "application/json"}
STRUCTURED = {"Content-Type": "application/cloudevents+json"}
BATCH = {"Content-Type": "application/cloudevents-batch+json"}


def section(name, consumer, topics="t:Orders//.", **keys):
    """`consumer` has a `url`, or is one."""
    keys = {"url": getattr(consumer, "url", consumer), "topics": topics} | keys
    return f"[consumer {name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items() if value)


def declared(daemon):
    """The subscriptions that sections keep, by the section's name."""
    return {each["section"]: each for each in subscriptions(daemon) if each["section"]}


def last_error(daemon, name):
    path = f"subscriptions/{declared(daemon)[name]['id']}"
    return wait_until(lambda: Api(daemon).get(path)["delivery"].get("last_error"), "a failure")


def posts(consumer, count):
    wait_until(lambda: len(consumer.requests) >= count, lambda: f"{count} posts of {len(consumer.attempts)}")
    return consumer.requests


def events(consumer, count):
    return [json.loads(request.body) for request in posts(consumer, count)]


def cloudevent(**members):
    return {"specversion": "1.0", "id": "1", "source": "/shop", "type": "shop.order"} | members


def post_event(daemon, path="t/Orders", **members):
    reply = daemon.publish_bare(path, json.dumps(cloudevent(**members)), STRUCTURED)
    assert reply.status == 202, reply.body
