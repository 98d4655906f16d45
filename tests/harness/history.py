"""Load on a broker that is being mistreated, and a check of everything that happened.

    with Load(new_consumer, [daemon], seed) as load:
        with load.disturbance():
            daemon.kill()
            load.wait_for_consumers_to_notice()
        daemon.start()
    load.check()

Publishers, a pauser and a puller keep going whatever happens to the brokers, while consumers fail and hang.
With `outages` there are also hosts that are dead or silent, for spells or throughout, each with several
subscriptions, and a subscription that stays paused. All of them must get everything in the end.
"""

import http.client
import itertools
import random
import re
import socket
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from . import envelopes
from .client import Fault
from .envelopes import qos
from .tools import wait_until

CUT = (OSError, http.client.HTTPException)
TOPICS = ("t:Load/A", "t:Load/B", "t:Load/B/C")
STABLE_ID = re.compile(rb'<fed:Info [^>]*\bid="([^"]*)"')
NUMBER = re.compile(rb'<t:Event [^>]*\bn="(\d+)"')
FAN_OUT = 6  # subscriptions to each host that has outages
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


class Host:
    """A consumer that can be dead, or silent: then it reads requests, and answers none."""

    def __init__(self, new_consumer, respond):
        self.consumer = new_consumer(respond=self._respond, validate=False)
        self.epoch = 0  # odd while it cuts connections, which may cost an answer
        self._answer = respond
        self._awake = threading.Event()
        self._awake.set()
        self._held = set()

    def die(self):
        self.epoch += 1
        self.consumer.go_down()
        wait_until(lambda: not self.consumer.open_connections, "a host's connections to end")
        self.epoch += 1

    def fall_silent(self):
        self._awake.clear()

    def revive(self):
        self._awake.set()
        self.consumer.recover()

    def wait_until_idle(self):
        """With every broker dead: until it has dealt with all that was sent to it, or holds it for good."""
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.consumer.port.number)) as probe:
            probe.shutdown(socket.SHUT_WR)
            probe.recv(1)  # so the connections before it have been accepted
        wait_until(lambda: self.consumer.open_connections <= len(self._held), "a host to see the end")

    def _respond(self, request):
        self.consumer.attempts.clear()
        self.consumer.requests.clear()
        if self._awake.is_set():
            return self._answer(request)
        self._held.add(request)
        self._awake.wait()
        self._held.remove(request)
        return None


class Load:
    """`brokers` are the nodes of one broker; each request goes to any of them.

    With `most_ahead`, publishers wait while they are so many messages ahead of the steady consumer.
    """

    def __init__(self, new_consumer, brokers, seed, publishers=3, outages=False, most_ahead=None):
        self.clients = [broker.client(validate=False) for broker in brokers]
        self.publications = {}
        self.refusals = 0
        self.epoch = 0  # odd during a disturbance
        self._seeds = random.Random(seed)
        self._numbers = itertools.count(1)
        self._newest = 0
        self._most_ahead = most_ahead
        self._rest = 0.005  # the longest that a publisher waits between requests
        self._pulling = True
        self._problems = []
        self._hosts = []
        self._stopping = threading.Event()
        self._paused = []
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
        self._paused.append(paused)
        pulled = Subscriber(
            "pulled", lambda p: p.topic == TOPICS[1], address=self.clients[0].create_pull_point()
        )
        self.clients[0].subscribe(pulled.address, TOPICS[1])
        self.subscribers.append(pulled)

        self._workers = self._add_outages() if outages else []
        self._workers += [self._thread(self._publish, index) for index in range(publishers)]
        self._workers.append(self._thread(self._pause_and_resume, paused))
        self._puller = self._thread(self._pull, pulled)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        for worker in self._workers:
            worker.join()
        try:
            if not failure:
                self._finish()
        finally:
            self._pulling = False
            self._puller.join()
            for host in self._hosts:
                host.revive()

    @contextmanager
    def disturbance(self):
        """Only across or inside one of these may a message be accepted twice."""
        self.epoch += 1
        yield
        self.epoch += 1

    def wait_for_consumers_to_notice(self):
        """With every broker dead: until the consumers have dealt with all that was sent to them."""
        for host in self._hosts:
            host.wait_until_idle()

    def trickle(self, seconds):
        """Lets time pass, with a tenth of the messages."""
        self._rest *= 10
        time.sleep(seconds)
        self._rest /= 10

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
        """A message that was stored without an answer is owed to all, if one has it."""
        stored = {each.number for each in self.acknowledged} | set(first_copies(self.subscribers[0]))
        wanted = {number for number in stored if subscriber.wants(self.publications[number])}
        return sorted(wanted - {copy[0] for copy in list(subscriber.copies)})

    def _finish(self):
        for host in self._hosts:
            host.revive()
        assert not any(each.copies for each in self._paused[1:]), "a paused subscription was delivered to"
        for subscriber in self._paused:
            wait_until(lambda s=subscriber: self._attempt(random.Random(), "resume", s.address), "a resume")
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

    def _record(self, subscriber, body, host_epoch=0):
        epoch = 1 if host_epoch % 2 else self.epoch + host_epoch
        for number, stable_id in zip(NUMBER.findall(body), STABLE_ID.findall(body), strict=True):
            subscriber.copies.append((int(number), stable_id, epoch))

    def _host(self, subscribers, failing=0, hanging=0):
        """Each subscriber's address on it ends with its name."""
        chance = random.Random(self._seeds.random())
        named = {each.name: each for each in subscribers}

        def respond(request):
            if chance.random() < hanging:
                time.sleep(chance.uniform(0, 0.1))
                return None
            if chance.random() < failing:
                return chance.choice([None, 503, 404])
            self._record(named[request.path.rpartition("/")[2]], request.body, host.epoch)
            return 202

        host = Host(self._new_consumer, respond)
        self._hosts.append(host)
        return host

    def _subscribe(self, subscriber, host, topic="t:Load//.", selector=None, **policy):
        subscriber.address = self.clients[0].subscribe(
            f"{host.consumer.url}/{subscriber.name}", topic, selector=selector, policy=qos(**policy)
        )
        self.subscribers.append(subscriber)
        return subscriber

    def _push(self, subscriber, failing=0, hanging=0, **terms):
        return self._subscribe(subscriber, self._host([subscriber], failing, hanging), **terms)

    def _fan_out(self, name):
        """Two of its subscriptions take everything, and the others a share each."""
        shares = range(1, FAN_OUT - 1)
        whole = [Subscriber(f"{name}-all-{n}", lambda _: True) for n in range(2)]
        parts = [Subscriber(f"{name}-{n}", lambda p, n=n: p.number % 16 == n) for n in shares]
        host = self._host(whole + parts)
        self._subscribe(whole[0], host, PacingInterval="PT0.1S")
        self._subscribe(whole[1], host, PacingInterval="PT0.1S", OrderPolicy="PriorityOrder")
        for n, subscriber in zip(shares, parts, strict=True):
            self._subscribe(subscriber, host, selector=f"@n mod 16 = {n}")
        return host

    def _add_outages(self):
        """Returns the threads that it has started."""
        self._fan_out("dead").die()
        self._fan_out("silent").fall_silent()
        self._paused.append(self._push(Subscriber("resting", lambda _: True)))
        self.clients[0].pause(self._paused[-1].address)
        return [self._thread(self._come_and_go, self._fan_out("unsteady"))]

    def _come_and_go(self, chance, host):
        """Some outages outlast the broker's sweep of its journal."""
        while not self._stopping.wait(chance.uniform(0, 1)):
            chance.choice([host.die, host.fall_silent])()
            self._stopping.wait(chance.uniform(0, chance.choice([0.5, 5])))
            host.revive()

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

    def _is_too_far_ahead(self):
        if not self._most_ahead:
            return False
        delivered = {copy[0] for copy in list(self.subscribers[0].copies)}
        return sum(each.number not in delivered for each in self.acknowledged) > self._most_ahead

    def _publish(self, chance, index):
        """The first publisher tries again, as Idempotent lets it; the others go on to their next message."""
        while not self._stopping.is_set():
            if self._is_too_far_ahead():
                time.sleep(0.005)
                continue
            batch = [
                Publication(next(self._numbers), chance.choice(TOPICS), time.monotonic())
                for _ in range(chance.choice([1, 1, 1, 4]))
            ]
            self.publications.update((each.number, each) for each in batch)
            while not self._send(chance, batch, idempotent=index == 0):
                time.sleep(0.01)
                if index or self._stopping.is_set():
                    break
            time.sleep(chance.uniform(0, self._rest))

    def _pause_and_resume(self, chance, subscriber):
        while not self._stopping.is_set():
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
            self._record(subscriber, reply.body)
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
