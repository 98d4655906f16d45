"""A publisher on a topic of its own, who notes its longest wait while others put the broker under strain."""

import contextlib
import http.client
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from xml.sax.saxutils import escape

from bench import machine, peers
from bench.measure import BenchError
from harness.server import free_port

ENVELOPE = """<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:b="urn:wsnd:bench"
 xmlns:n="http://docs.oasis-open.org/wsn/b-2" xmlns:a="http://www.w3.org/2005/08/addressing">
<s:Body>{}</s:Body></s:Envelope>"""
SIMPLE = 'Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"'
XPATH = 'Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116"'
PAUSE = 0.01  # seconds between a bystander's messages


class Client:
    """One connection, for one thread."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def close(self) -> None:
        self._connection.close()

    def _call(self, body: str) -> None:
        self._connection.request("POST", "/wsn", ENVELOPE.format(body).encode(), {"Content-Type": "text/xml"})
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise BenchError(f"{body[:20]} was answered with {response.status}: {answer[-600:]!r}")

    def subscribe(self, address: str, topic: str, selector: str = "", start: str = "") -> None:
        content = selector and f"<n:MessageContent {XPATH}>{escape(selector)}</n:MessageContent>"
        policy = start and f'<q:StartFrom xmlns:q="urn:wsnd:qos:1">{start}</q:StartFrom>'
        self._call(
            f"<n:Subscribe><n:ConsumerReference><a:Address>{address}</a:Address></n:ConsumerReference>"
            f"<n:Filter><n:TopicExpression {SIMPLE}>b:{topic}</n:TopicExpression>{content}</n:Filter>"
            f"<n:SubscriptionPolicy>{policy}</n:SubscriptionPolicy></n:Subscribe>"
        )

    def publish(self, topic: str, payload: str, copies: int = 1) -> None:
        self.publish_all([(topic, payload)] * copies)

    def publish_all(self, messages: Iterable[tuple[str, str]]) -> None:
        """One Notify, of topics and their payloads."""
        holders = "".join(
            f"<n:NotificationMessage><n:Topic {SIMPLE}>b:{topic}</n:Topic>"
            f"<n:Message>{payload}</n:Message></n:NotificationMessage>"
            for topic, payload in messages
        )
        self._call(f"<n:Notify>{holders}</n:Notify>")

    def get(self, path: str) -> bytes:
        self._connection.request("GET", path)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise BenchError(f"{path} was answered with {response.status}: {answer[-600:]!r}")
        return answer


def subscribe_many(port: int, count: int, address: str, selector: Callable[[int], str] | None = None) -> None:
    """On the topic Busy. Several connections let them share commits."""
    connections = min(count, 16)

    def take_share(first: int) -> None:
        with contextlib.closing(Client(port)) as client:
            for number in range(first, count, connections):
                client.subscribe(f"{address}{number}", "Busy", selector(number) if selector else "")

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(take_share, range(connections)))


@contextlib.contextmanager
def repeating(port: int, pause: float, request: Callable[[Client], None]) -> Iterator[list[float]]:
    """Makes the request again and again on a thread, at least once. The list gets the seconds of each."""
    waits: list[float] = []
    stop = threading.Event()

    def run() -> None:
        with contextlib.closing(Client(port)) as client:
            while not waits or not stop.wait(max(0, pause - waits[-1])):
                start = time.monotonic()
                request(client)
                waits.append(time.monotonic() - start)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield waits
        finally:
            stop.set()
        running.result()


@dataclass
class Observation:
    longest_wait: float = 0
    messages: int = 0
    lost_leases: int = 0
    peak_bytes: int = 0  # of the largest node, since its start


def _joins(peer: peers.Peer) -> int:
    """A node that loses its lease joins again."""
    return sum(server.log.read_text().count("joined the cluster") for server in peer.servers)


@contextlib.contextmanager
def observed(peer: peers.Peer) -> Iterator[Observation]:
    """Has a bystander publish on each node meanwhile. The observation is filled in at the end."""
    observation = Observation()
    joins = _joins(peer)
    with contextlib.ExitStack() as stack:
        bystanders = [
            stack.enter_context(repeating(port, PAUSE, lambda client: client.publish("Quiet", "<b:Ping/>")))
            for port in peer.ports
        ]
        yield observation
    observation.longest_wait = max(map(max, bystanders))
    observation.messages = sum(map(len, bystanders))
    observation.lost_leases = _joins(peer) - joins
    observation.peak_bytes = max(machine.peak_bytes(server.process.pid) for server in peer.servers)


def await_total(peer: peers.Peer, metric: str, least: int) -> None:
    deadline = time.monotonic() + 300
    while (total := sum(peers.metric(port, metric) for port in peer.ports)) < least:
        if time.monotonic() > deadline:
            raise BenchError(f"{metric} reached only {total:,} of {least:,}")
        time.sleep(0.05)


def dead_host() -> str:
    return f"http://127.0.0.1:{free_port()}/"


@contextlib.contextmanager
def hanging_at(address: str) -> Iterator[int]:
    """The dead host takes connections meanwhile, and never reads. Gives its port."""
    port = int(address.rstrip("/").rpartition(":")[2])
    with socket.create_server(("127.0.0.1", port), backlog=4096):
        yield port
