"""Histories, and the stories about them that must hold on both engines."""

import re
import threading

from .api import Api
from .envelopes import event, qos
from .metrics import metric
from .tools import wait_until

EARLIEST = qos(StartFrom="Earliest")


def history_section(limit="keep = 1h", topics="t:Orders//.", name="orders"):
    return f"[namespaces]\nt = urn:test\n[history {name}]\ntopics = {topics}\n{limit}\n"


def kept(client, topics="t:Orders//.", **query):
    """The messages of every page."""
    page = Api(client).get("history", topics=topics, **query)
    messages = page["messages"]
    while page["next"]:
        page = Api(client).get("history", topics=topics, **query | {"after": page["next"]})
        messages += page["messages"]
    return messages


def numbers_of(messages):
    return [int(re.search(r' n="(\d+)"', message["payload"])[1]) for message in messages]


def publish_range(client, numbers, topic="t:Orders", content=""):
    for first in range(0, len(numbers), 500):
        client.publish(topic, *(event(number, content) for number in numbers[first : first + 500]))


class Gate:
    """A consumer's `respond` that takes so many requests, and refuses the later ones until it is opened."""

    def __init__(self, requests):
        self.left = requests
        self.opened = threading.Event()

    def __call__(self, _request):
        self.left -= 1
        return 202 if self.left >= 0 or self.opened.is_set() else 503


def check_size_limit(daemon, sql):
    """`sql` gives a query's result as text."""
    daemon.configure(history_section("max_bytes = 100KiB"))
    assert daemon.reload()
    publish_range(daemon, range(3000), content="x" * 900)
    wait_until(
        lambda: metric(daemon, "wsnd_history_removed_total") + metric(daemon, "wsnd_history_messages") == 3000
    )
    wait_until(lambda: metric(daemon, "wsnd_history_bytes") <= 100 * 1024)
    left = numbers_of(kept(daemon))
    assert 50 < len(left) < 110 and left == list(range(3000 - len(left), 3000))
    wait_until(lambda: int(sql("SELECT count(*) FROM journal")) == len(left), "the rest to leave the journal")


def check_salvage(store, consumer):
    daemon = store.daemon
    daemon.configure(history_section())
    assert daemon.reload()
    daemon.publish("t:Orders", *(event(number, f"price {number}.11") for number in range(5)))
    daemon.stop()
    store.sql("UPDATE head SET trimmed = position")
    store.change("journal", "price 2.11", "price 2.99")
    store.salvage()
    daemon.start()
    wait_until(lambda: metric(daemon, "wsnd_history_messages") == 4)
    daemon.subscribe(consumer, "t:Orders", policy=EARLIEST)
    assert consumer.wait_for_number(4) == [0, 1, 3, 4]
