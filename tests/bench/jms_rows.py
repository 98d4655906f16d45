"""The bridge to JMS in each direction, beside what the JMS broker carries between two clients of its own."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import machine, peers
from bench.bystander import Client, dead_host
from bench.history_rows import drain, fill, numbered
from bench.measure import Bench, BenchError
from bench.targets import Target, Targets
from harness import jms

WANTED = 5000  # messages a second
SAMPLES = 10  # of one run's messages are checked to be in their places
TEXT = f'<b:Event xmlns:b="urn:wsnd:bench"><id>{{}}</id>{"x" * 1000}</b:Event>'


def _await(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 240
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited too long for {what}")
        time.sleep(0.005)


def _bridged(bench: Bench, broker: jms.JmsBroker, address: str, **keys: str) -> peers.Peer:
    password_file = str(jms.TOP / "samples/jms/demo.password")
    keys |= {"url": broker.url, "address": address, "user": jms.USER, "password_file": password_file}
    settings = ["namespaces.b=urn:wsnd:bench", *(f"amqp.bench.{key}={value}" for key, value in keys.items())]
    peer = bench.start_wsnd(more=[word for setting in settings for word in ("--set", setting)])
    _await(lambda: "is up" in peer.servers[0].log.read_text(), "the bridge")
    return peer


def _rate(
    client: jms.JmsClient, broker: jms.JmsBroker, address: str, count: int, send: Callable[[], None]
) -> float:
    """From the first message that is sent until a durable JMS subscriber has the last."""
    every = count // SAMPLES
    received = client.subscriber(broker, address, every=every)
    started = time.monotonic()
    send()
    _await(lambda: len(received) >= SAMPLES, "the JMS subscriber")
    seconds = time.monotonic() - started
    for place, message in enumerate(received, 1):
        if f"<id>{place * every - 1}</id>" not in message["text"]:
            raise BenchError(f"message {place * every - 1} is not in its place: {message['text'][:100]}")
    return count / seconds


def _own_rate(client: jms.JmsClient, broker: jms.JmsBroker, address: str, count: int) -> float:
    publisher = client.publisher(broker, address)
    return _rate(client, broker, address, count, lambda: client.flood(publisher, TEXT, count))


def _both_ways(bench: Bench, kind: str, full_count: int) -> Targets:
    if "wsnd" not in bench.options.peers:
        return
    count = bench.count(full_count // SAMPLES) * SAMPLES
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))
        broker = stack.enter_context(contextlib.closing(jms.JmsBroker(kind, folder)))
        client = stack.enter_context(contextlib.closing(jms.JmsClient()))
        _own_rate(client, broker, "topic://warming", count)
        own = _own_rate(client, broker, "topic://own", count)
        yield Target("from one JMS client to another, without wsnd", own, "messages a second")
        least = min(WANTED, round(own))

        sender = _bridged(bench, broker, "topic://out", send="b:Busy")
        cpu = machine.cpu_seconds(sender.processes())
        rate = _rate(client, broker, "topic://out", count, lambda: fill(sender, range(count), numbered))
        cpu = (machine.cpu_seconds(sender.processes()) - cpu) / count
        yield Target(
            f"SOAP to JMS, at {cpu * 1e6:.0f} µs of wsnd's CPU each", rate, "messages a second", least
        )

        receiver, address = _bridged(bench, broker, "topic://in", receive="yes", into="b:Busy"), dead_host()
        with contextlib.closing(Client(receiver.ports[0])) as soap:
            soap.subscribe(address, "Busy")
        receiver.servers[0].stop()
        client.flood(client.publisher(broker, "topic://in"), TEXT, count)
        drained = drain(receiver, address, range(count), lambda _: None)
        what = f"JMS to SOAP, at {drained.cpu_each * 1e6:.0f} µs of wsnd's CPU each"
        yield Target(what, drained.rate, "messages a second", least)


def artemis(bench: Bench) -> Targets:
    """The bridge to Artemis: 20,000 persistent messages each way"""
    return _both_ways(bench, "artemis", 20_000)


def classic(bench: Bench) -> Targets:
    """The bridge to ActiveMQ Classic: 5,000 persistent messages each way"""
    return _both_ways(bench, "classic", 5000)
