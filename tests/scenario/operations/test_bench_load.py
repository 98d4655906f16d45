"""The benchmark's sink counts only right deliveries: shown with relays that misbehave on purpose."""

import contextlib
import http.client
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from harness.tools import BUILD, DEADLINE


class Relay(BaseHTTPRequestHandler):
    """Passes each Notify to the consumer of its topic, through the server's `tamper`."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        topic = int(re.search(rb">b:T(\d+)<", body)[1])
        reply = b""
        if consumer := re.search(rb"Address>(.*?)<", body):
            self.server.consumers[topic] = urlsplit(consumer[1].decode())
            reply = b"<SubscriptionReference>/wsn/subscriptions/1</SubscriptionReference>"
        else:
            for target, content in self.server.tamper(topic, body):
                self.deliver(self.server.consumers[target], content)
        with contextlib.suppress(ConnectionError):  # the generator ends at the first wrong delivery
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply))

    def deliver(self, url, content):
        connection = http.client.HTTPConnection(url.netloc)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            connection.request("POST", url.path, content)
            connection.getresponse()

    def log_message(self, *_):
        pass


def publish_twenty(tamper):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.consumers, relay.tamper = {}, tamper
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            command = [
                BUILD / "wsnd-load",
                f"port={relay.server_port}",
                "groups=2",
                "hosts=2",
                "connections=2",
            ]
            script = "subscribe\nrun 0.02 1000\n"
            return subprocess.run(command, input=script, capture_output=True, text=True, timeout=DEADLINE)
        finally:
            relay.shutdown()


@pytest.mark.parametrize(
    "tamper, duplicates",
    [
        pytest.param(lambda topic, body: [(topic, body)], 0, id="once"),
        pytest.param(lambda topic, body: [(topic, body)] * 2, 20, id="twice"),
        pytest.param(lambda topic, body: [(topic, body * 3)], 40, id="batched"),
        pytest.param(lambda topic, body: [(topic, iter([body[:700], body[700:]]))], 0, id="chunked"),
    ],
)
def test_each_message_counts_once(tamper, duplicates):
    done = publish_twenty(tamper)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout.splitlines()[-1])
    assert (counts["messages"], counts["deliveries"], counts["duplicates"]) == (20, 20, duplicates)


@pytest.mark.parametrize(
    "tamper, complaint",
    [
        (lambda topic, body: [(1 - topic, body)], "not meant for it"),
        (
            lambda topic, body: [(topic, body.replace(b"</item></items>", b".</item></items>"))],
            "other content",
        ),
        (lambda topic, body: [(topic, body[:1000])], "other content"),
        (lambda topic, body: [(topic, b"<Notify/>")], "without a message"),
    ],
    ids=["misrouted", "altered", "cut", "empty"],
)
def test_a_wrong_delivery_ends_the_run(tamper, complaint):
    done = publish_twenty(tamper)
    assert done.returncode == 1
    assert complaint in done.stderr
