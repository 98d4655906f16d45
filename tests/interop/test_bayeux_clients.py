"""The npm clients cometd and faye, unchanged, in Node.js; and cometd in Chromium, from another origin."""

import functools
import signal
import socket
import threading
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.api import Api
from harness.bayeux_libraries import NodeClient
from harness.metrics import metric
from harness.node import node_environment
from harness.tools import wait_until
from harness.users import write_users

both_transports = pytest.mark.parametrize("transport", ["long-polling", "websocket"])
both_libraries = pytest.mark.parametrize("library", ["cometd", "faye"])


class Relay:
    """Passes connections on to the daemon. While `swallowing`, what the daemon sends is lost."""

    def __init__(self, daemon):
        self.target = ("127.0.0.1", daemon.port.number)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = []
        self.swallowing = False
        self.swallowed = b""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.target)
                self.sockets += [near, far]
                for arguments in (near, far, False), (far, near, True):
                    threading.Thread(target=self._copy, args=arguments, daemon=True).start()

    def _copy(self, source, sink, from_daemon):
        with suppress(OSError):
            while data := source.recv(65536):
                if from_daemon and self.swallowing:
                    self.swallowed += data
                else:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        sockets, self.sockets = self.sockets, []
        self.swallowing = False
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()


@both_libraries
@both_transports
def test_a_library_talks_with_soap_clients(daemon, consumer, join, background, library, transport):
    daemon.subscribe(consumer, "m:Orders")
    client = NodeClient(background, library, transport, daemon.url, "/m/Quotes/**")
    assert client.wait_for("subscribed")[0]["successful"]
    daemon.publish("m:Quotes/BRK.B", "<price>126</price>")
    [quote] = client.wait_for("message")
    assert quote["channel"] == {"cometd": "/m/Quotes/BRK.B", "faye": "/m/Quotes/BRK~2EB"}[library]
    assert quote["data"]["xml"].endswith(">126</price>")

    other = join(daemon)
    other.publish("/m/Quotes/ACME", {"reply": "/m/Orders", "values": list(range(1, 51))})
    client.wait_for("published", 50)
    values = [int(message.payload.text) for message in consumer.wait_for(50)]
    if (library, transport) == ("faye", "long-polling"):
        values.sort()  # it starts a new request after each 2,048 bytes, and sends those side by side
    assert values == list(range(1, 51))
    other.publish("/m/Quotes/ACME", {"reply": "/sys/TopicDeleted", "values": [1]})
    assert client.wait_for("refused")[0]["error"].startswith("404::only the broker publishes")

    client.process.signal(signal.SIGINT)
    assert client.process.wait() == 0
    assert client.events("stopping")[0]["transport"] == transport
    assert metric(daemon, "wsnd_bayeux_sessions") == 1


@both_libraries
def test_a_library_logs_in_survives_a_restart_and_hears_of_a_deletion(
    new_daemon, background, tmp_path, library
):
    users = write_users(tmp_path, {"root": "admin"})
    daemon = new_daemon(config="[role admin]\nadmin = yes\n", settings={"auth.users": users})
    root = daemon.client(login=("root", "root"))
    intruder, client = (
        NodeClient(background, library, "websocket", daemon.url, "/room", {"authentication": login})
        for login in ({"user": "root", "password": "guess"}, {"user": "root", "password": "root"})
    )
    assert intruder.wait_for("refused")[0]["error"].startswith("401::")
    client.wait_for("subscribed")
    daemon.crash_and_restart()
    wait_until(lambda: metric(root, "wsnd_subscriptions") == 1, "a new handshake and subscribe")
    root.publish("room", 1)
    client.wait_for("message")
    Api(root).delete("topics", topic="room")
    assert client.wait_for("unsubscribed")[0]["ext"] == {"reason": "topic_deleted"}


@both_transports
def test_cometd_loses_nothing_when_its_connection_is_cut(daemon, own, join, background, transport):
    relay, publisher = own(Relay(daemon)), join(daemon)
    client = NodeClient(background, "cometd", transport, relay.url, "/n")
    client.wait_for("subscribed")
    for number in range(0, 9, 3):
        publisher.publish("/n", number)
        client.wait_for("message", number + 1)
        wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 0, "the acknowledgement")
        relay.swallowing = True
        publisher.publish("/n", number + 1, number + 2)
        wait_until(lambda n=number: b'"data":%d' % (n + 1) in relay.swallowed, "a delivery to be lost")
        relay.cut()
    assert [message["data"] for message in client.wait_for("message", 9)] == list(range(9))
    assert len(client.events("subscribed")) == 1


@pytest.fixture
def package_site():
    """The origin of a web server for the npm packages."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=node_environment()["NODE_PATH"])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.parametrize("transport", ["long-polling", "callback-polling", "websocket"])
def test_cometd_in_a_page_of_another_origin(new_daemon, browser, package_site, transport):
    daemon = new_daemon(settings={"auth.origins": package_site, "bayeux.callback_polling": "yes"})
    browser.open(f"{package_site}/cometd/")
    script = """
        const [url, transport] = arguments;
        import("./cometd.js").then(({CometD}) => {
          const client = new CometD();
          for (const other of client.getTransportTypes())
            if (other !== transport) client.unregisterTransport(other);
          client.configure({url});
          client.handshake(() => client.subscribe(
            "/page/*",
            (message) => { window.got = [client.getTransport().type, message.data]; client.disconnect(); },
            () => client.publish("/page/one", {text: "</script> é"})));
        });
    """
    browser.run(script, f"{daemon.url}/cometd", transport)
    got = wait_until(lambda: browser.run("return window.got"), lambda: f"the message; {browser.errors()}")
    assert got == [transport, {"text": "</script> é"}]
