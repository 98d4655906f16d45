"""Load on a broker that is being mistreated, and a check of everything that happened.

    with Load(new_consumer, [daemon], seed) as load:
        with load.disturbance():
            daemon.kill()
            load.wait_for_consumers_to_notice()
        daemon.start()
    load.check()

Publishers, a pauser and a puller keep going whatever happens to the brokers, while consumers fail and hang.
"""

import http.client
import itertools
import random
import socket
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from . import envelopes
from .client import Fault
from .envelopes import qos
from .tools import wait_until

CUT = (OSError, http.client.HTTPException)
TOPICS = ("t:Load/A", "t:Load/B", "t:Load/B/C")
QUICK_RETRIES = {"delivery.first_retry": "10ms", "delivery.longest_retry": "100ms"}


@dataclass
class Publication:
    number: int
    topic: str
    began: float
    acknowledged: float | None = None
    uncertain: bool = False  # an attempt was cut, so it may have been stored


@dataclass
class Subscriber:
    name: str
    wants: object  # from a Publication to whether it matches
    ordered: bool = True
    address: str = ""
    copies: list = field(default_factory=list)  # (number, stable id, epoch), as accepted


class Load:
    """`brokers` are the nodes of one broker; each request goes to any of them."""

    def __init__(self, new_consumer, brokers, seed, publishers=3):
        self.clients = [broker.client(validate=False) for broker in brokers]
        self.publications = {}
        self.refusals = 0
        self.epoch = 0  # odd during a disturbance
        self._seeds = random.Random(seed)
        self._numbers = itertools.count(1)
        self._newest = 0
        self._publishing = True
        self._pulling = True
        self._problems = []
        self._consumers = []
        self._new_consumer = new_consumer
        self.subscribers = []

        self._push(Subscriber("steady", lambda _: True))
        self._push(Subscriber("flaky", lambda p: p.topic != TOPICS[0]), topic="t:Load/B//.", failing=0.2)
        self._push(Subscriber("hanging", lambda p: p.number % 3 == 0), selector="@n mod 3 = 0", hanging=0.05)
        self._push(
            Subscriber("single", lambda p: p.number % 8 == 1), selector="@n mod 8 = 1", MaximumBatchSize=1
        )
        self._push(
            Subscriber("unordered", lambda _: True, ordered=False), failing=0.1, OrderPolicy="AnyOrder"
        )
        paused = self._push(Subscriber("paused", lambda p: p.topic == TOPICS[0]), topic=TOPICS[0])
        pulled = Subscriber(
            "pulled", lambda p: p.topic == TOPICS[1], address=self.clients[0].create_pull_point()
        )
        self.clients[0].subscribe(pulled.address, TOPICS[1])
        self.subscribers.append(pulled)

        self._workers = [self._thread(self._publish, index) for index in range(publishers)]
        self._workers.append(self._thread(self._pause_and_resume, paused))
        self._puller = self._thread(self._pull, pulled)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._publishing = False
        for worker in self._workers:
            worker.join()
        try:
            if not failure:
                self._finish()
        finally:
            self._pulling = False
            self._puller.join()

    @contextmanager
    def disturbance(self):
        """Only across or inside one of these may a message be accepted twice."""
        self.epoch += 1
        yield
        self.epoch += 1

    def wait_for_consumers_to_notice(self):
        """With every broker dead: until the consumers have dealt with all that was sent to them."""
        for consumer in self._consumers:
            with closing(socket.create_connection(("127.0.0.1", consumer.port.number))) as probe:
                probe.shutdown(socket.SHUT_WR)
                probe.recv(1)  # so the connections before it have been accepted
            wait_until(
                lambda c=consumer: not c.open_connections, "the consumers to see their connections end"
            )

    @property
    def acknowledged(self):
        return [each for each in list(self.publications.values()) if each.acknowledged]

    def wait_for_progress(self, count=1):
        """Until `count` more messages are acknowledged, and the steady consumer has the last of them."""
        first = next(self._numbers)

        def newer():
            recent = (self.publications.get(number) for number in range(first, self._newest + 1))
            return [each.number for each in recent if each and each.acknowledged]

        wait_until(lambda: len(newer()) >= count, "publishing to go on")
        last = max(newer())
        wait_until(
            lambda: any(copy[0] == last for copy in reversed(self.subscribers[0].copies)), "delivery to go on"
        )

    def check(self):
        """Returns the numbers of acknowledged messages, of deliveries and of duplicates."""
        assert not self._problems
        order = {number: place for place, number in enumerate(first_copies(self.subscribers[0]))}
        self._check_commit_order(order)
        ids = {}
        for subscriber in self.subscribers:
            numbers = first_copies(subscriber)
            assert not self._missing(subscriber), f"{subscriber.name} lost messages"
            for number in numbers:
                publication = self.publications[number]
                assert subscriber.wants(publication), f"{subscriber.name} got {publication}"
                assert publication.acknowledged or publication.uncertain, f"{publication} was refused"
            if subscriber.ordered:
                assert numbers == sorted(numbers, key=order.__getitem__), f"{subscriber.name} is out of order"
            check_duplicates(subscriber, ids)
        deliveries = sum(len(subscriber.copies) for subscriber in self.subscribers)
        distinct = sum(len(first_copies(subscriber)) for subscriber in self.subscribers)
        return len(self.acknowledged), deliveries, deliveries - distinct

    def _check_commit_order(self, order):
        """No message comes before one that was acknowledged before it was even sent."""
        latest_start = 0
        for number in order:
            publication = self.publications[number]
            latest_start = max(latest_start, publication.began)
            assert (publication.acknowledged or latest_start) >= latest_start, f"{publication} came late"

    def _missing(self, subscriber):
        wanted = {each.number for each in self.acknowledged if subscriber.wants(each)}
        return sorted(wanted - {copy[0] for copy in list(subscriber.copies)})

    def _finish(self):
        for subscriber in self.subscribers:
            if subscriber.name == "paused":
                wait_until(
                    lambda s=subscriber: self._attempt(random.Random(), "resume", s.address), "a resume"
                )
        last = Publication(next(self._numbers), TOPICS[0], time.monotonic())
        self.publications[last.number] = last
        wait_until(lambda: self._send(random.Random(), [last], idempotent=True), "a last publication")
        for subscriber in self.subscribers:
            wait_until(
                lambda s=subscriber: self._problems or not self._missing(s),
                lambda s=subscriber: f"{s.name} to get {self._missing(s)[:20]}",
            )

    def _thread(self, work, *arguments):
        chance = random.Random(self._seeds.random())

        def run():
            try:
                work(chance, *arguments)
            except Exception as problem:
                self._problems.append(problem)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _record(self, subscriber, document):
        ids = [info.get("id") for info in document.all("//fed:Info")]
        for message, stable_id in zip(document.messages, ids, strict=True):
            subscriber.copies.append((message.number, stable_id, self.epoch))

    def _push(self, subscriber, topic="t:Load//.", selector=None, failing=0, hanging=0, **policy):
        chance = random.Random(self._seeds.random())

        def respond(request):
            consumer.attempts.clear()
            consumer.requests.clear()
            if chance.random() < hanging:
                time.sleep(chance.uniform(0, 0.1))
                return None
            if chance.random() < failing:
                return chance.choice([None, 503, 404])
            self._record(subscriber, request)
            return 202

        consumer = self._new_consumer(respond=respond, validate=False)
        self._consumers.append(consumer)
        subscriber.address = self.clients[0].subscribe(
            consumer, topic, selector=selector, policy=qos(**policy)
        )
        self.subscribers.append(subscriber)
        return subscriber

    def _attempt(self, chance, operation, address):
        with suppress(*CUT, Fault):
            return getattr(chance.choice(self.clients), operation)(urlsplit(address).path)
        return None

    def _send(self, chance, batch, idempotent):
        messages = (envelopes.message(each.topic, each.number) for each in batch)
        headers = f"<wsa:MessageID>urn:load:{batch[0].number}</wsa:MessageID>"
        if idempotent:
            headers += f"<qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>"
        try:
            chance.choice(self.clients).call(envelopes.notify(*messages), headers=headers)
        except Fault as fault:
            assert fault.code == "Receiver", fault
            self.refusals += 1
            for publication in batch if "may have been stored" in fault.reason else []:
                publication.uncertain = True
            return False
        except CUT as problem:
            for publication in batch if not isinstance(problem, ConnectionRefusedError) else []:
                publication.uncertain = True
            return False
        for publication in batch:
            publication.acknowledged = time.monotonic()
        self._newest = max(self._newest, batch[-1].number)
        return True

    def _publish(self, chance, index):
        """The first publisher tries again, as Idempotent lets it; the others go on to their next message."""
        while self._publishing:
            batch = [
                Publication(next(self._numbers), chance.choice(TOPICS), time.monotonic())
                for _ in range(chance.choice([1, 1, 1, 4]))
            ]
            self.publications.update((each.number, each) for each in batch)
            while not self._send(chance, batch, idempotent=index == 0):
                time.sleep(0.01)
                if index or not self._publishing:
                    break
            time.sleep(chance.uniform(0, 0.005))

    def _pause_and_resume(self, chance, subscriber):
        while self._publishing:
            self._attempt(chance, chance.choice(["pause", "resume"]), subscriber.address)
            time.sleep(chance.uniform(0, 0.3))

    def _pull(self, chance, subscriber):
        last = ""
        while self._pulling:
            epoch = self.epoch
            body = f"<wsnt:GetMessages>{qos(Wait='PT0.2S', Acknowledge=last)}</wsnt:GetMessages>"
            try:
                reply = chance.choice(self.clients).call(body, urlsplit(subscriber.address).path)
            except (*CUT, Fault):
                time.sleep(0.01)
                continue
            before = len(subscriber.copies)
            self._record(subscriber, reply)
            if epoch != self.epoch:  # the reply may be from either side of the disturbance
                subscriber.copies[before:] = [(*copy[:2], 1) for copy in subscriber.copies[before:]]
            last = "".join(reply.all("//qos:Batch/text()"))


def first_copies(subscriber):
    return list(dict.fromkeys(copy[0] for copy in subscriber.copies))


def check_duplicates(subscriber, ids):
    """Each copy has the message's one id, and no calm epoch sees a message twice."""
    epochs = defaultdict(list)
    for number, stable_id, epoch in subscriber.copies:
        assert stable_id and ids.setdefault(number, stable_id) == stable_id, f"{number} was published twice"
        assert epoch % 2 or epoch not in epochs[number], (
            f"{subscriber.name} got {number} twice, with no cause"
        )
        epochs[number].append(epoch)
