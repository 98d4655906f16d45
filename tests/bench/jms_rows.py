"""The bridge to JMS in each direction, beside what the JMS broker takes from and gives to a JMS client."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import machine, peers
from bench.bridges import LONGEST_RUN, WANTED, bridged, check_order, consume, status_of, subscribed
from bench.bystander import Client
from bench.history_rows import fill, numbered
from bench.measure import Bench, BenchError
from bench.targets import Target, Targets
from harness import jms

SAMPLES = 10  # of one run's messages are checked to be in their places
TEXT = f'<b:Event xmlns:b="urn:wsnd:bench"><id>{{}}</id>{"x" * 1000}</b:Event>'


def _await(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + LONGEST_RUN
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited too long for {what}")
        time.sleep(0.01)


def _bridged(bench: Bench, broker: jms.JmsBroker, address: str, **keys: str) -> peers.Peer:
    password_file = str(jms.TOP / "samples/jms/demo.password")
    return bridged(
        bench, "amqp", url=broker.url, address=address, user=jms.USER, password_file=password_file, **keys
    )


def _fill_and_empty(
    client: jms.JmsClient, broker: jms.JmsBroker, address: str, count: int, send: Callable[[], None]
) -> tuple[float, float]:
    """The rates at which `send` fills a durable subscription, and at which its JMS subscriber empties it."""
    every = count // SAMPLES
    name = address.rpartition("/")[2]
    client.subscriber(broker, address, name=name)
    client.hang_up(name)
    started = time.monotonic()
    send()
    filled = time.monotonic()
    received = client.subscriber(broker, address, name=name, every=every)
    _await(lambda: len(received) >= SAMPLES, "the JMS subscriber")
    emptied = time.monotonic()
    for place, message in enumerate(received, 1):
        if f"<id>{place * every - 1}</id>" not in message["text"]:
            raise BenchError(f"message {place * every - 1} is not in its place: {message['text'][:100]}")
    return count / (filled - started), count / (emptied - filled)


def _own_rates(client: jms.JmsClient, broker: jms.JmsBroker, address: str, count: int) -> tuple[float, float]:
    publisher = client.publisher(broker, address)
    return _fill_and_empty(client, broker, address, count, lambda: client.flood(publisher, TEXT, count))


def _outward(bench: Bench, client: jms.JmsClient, broker: jms.JmsBroker, count: int) -> tuple[float, float]:
    """The rate and the CPU time of each, until the JMS broker has acknowledged the last."""
    peer = _bridged(bench, broker, "topic://out", send="b:Busy")

    def send() -> None:
        fill(peer, range(count), numbered)
        with contextlib.closing(Client(peer.ports[0])) as api:
            _await(lambda: status_of(api)["sent"] >= count, "the bridge")

    cpu = machine.cpu_seconds(peer.processes())
    rate, _ = _fill_and_empty(client, broker, "topic://out", count, send)
    return rate, (machine.cpu_seconds(peer.processes()) - cpu) / count


def _inward(bench: Bench, client: jms.JmsClient, broker: jms.JmsBroker, count: int) -> tuple[float, float]:
    """The rate and the CPU time of each. The clock starts before wsnd does, so none can cross before it."""
    peer = _bridged(bench, broker, "topic://in", receive="yes", into="b:Busy")
    with subscribed(peer) as listener:
        peer.servers[0].stop()
        client.flood(client.publisher(broker, "topic://in"), TEXT, count)
        started = time.monotonic()
        peer.servers[0].start()
        received = consume(listener, count)
        seconds = time.monotonic() - started
    check_order(received, count)
    return count / seconds, machine.cpu_seconds(peer.processes()) / count


def _both_ways(bench: Bench, kind: str, full_count: int) -> Targets:
    if "wsnd" not in bench.options.peers:
        return
    count = bench.count(full_count // SAMPLES) * SAMPLES
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))
        broker = stack.enter_context(contextlib.closing(jms.JmsBroker(kind, folder)))
        client = stack.enter_context(contextlib.closing(jms.JmsClient()))
        _own_rates(client, broker, "topic://warming", count)
        takes, gives = _own_rates(client, broker, "topic://own", count)
        yield Target("from a JMS publisher, without wsnd", takes, "messages a second")
        yield Target("to a JMS subscriber, without wsnd", gives, "messages a second")
        for direction, run, own in ("SOAP to JMS", _outward, takes), ("JMS to SOAP", _inward, gives):
            rate, cpu = run(bench, client, broker, count)
            what = f"{direction}, at {cpu * 1e6:.0f} µs of wsnd's CPU each"
            yield Target(what, rate, "messages a second", min(WANTED, round(own)))


def artemis(bench: Bench) -> Targets:
    """The bridge to Artemis: 10,000 persistent messages each way"""
    return _both_ways(bench, "artemis", 10_000)


def classic(bench: Bench) -> Targets:
    """The bridge to ActiveMQ Classic: 5,000 persistent messages each way"""
    return _both_ways(bench, "classic", 5000)
