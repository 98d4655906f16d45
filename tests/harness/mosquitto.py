"""The real Mosquitto on loopback, and its command-line clients."""

import getpass
import itertools
import json
import signal
from dataclasses import dataclass

from .bridges import section
from .process import Process
from .server import accepts
from .tools import Port, require, run, wait_until


@dataclass
class Received:
    topic: str
    payload: bytes
    retained: bool
    content_type: str
    expiry: str
    properties: dict

    @property
    def json(self):
        return json.loads(self.payload)


class Listener(Process):
    """mosquitto_sub, with a lasting session. It connects again by itself."""

    def __init__(self, folder, *arguments):
        form = r"message\t%t\t%x\t%r\t%C\t%E\t%P"
        super().__init__(
            folder,
            "stdbuf",
            "-oL",
            require("mosquitto_sub"),
            *arguments,
            "-c",
            "-i",
            folder.name,
            "-d",
            "-F",
            form,
        )
        self.spawn()
        wait_until(lambda: "Subscribed" in self.output, lambda: f"mosquitto_sub: {self.output}{self.log}")

    @property
    def messages(self):
        rows = (line.split("\t") for line in self.output.split("\n")[:-1] if line.startswith("message\t"))
        return [
            Received(topic, bytes.fromhex(payload), retained == "1", kind, expiry, _pairs(properties))
            for _, topic, payload, retained, kind, expiry, properties in rows
        ]

    def on(self, topic):
        return [each for each in self.messages if each.topic == topic]

    def wait_for(self, count, topic=None):
        def found():
            messages = self.on(topic) if topic else self.messages
            return len(messages) >= count and messages

        return wait_until(found, lambda: f"{count} on {topic or 'any topic'} in {self.messages[-20:]}")

    def wait_for_last(self, topic, payload):
        wait_until(
            lambda: [each.payload for each in self.on(topic)][-1:] == [payload],
            lambda: f"{payload} on {topic}, after {self.on(topic)}",
        )

    def close(self):
        self.signal(signal.SIGKILL)
        self.wait()


def _pairs(text):
    return dict(pair.partition(":")[::2] for pair in text.split(" ") if pair)


class Mosquitto(Process):
    """`lines` join its configuration. It saves its state when it stops, and at save()."""

    def __init__(self, folder, *lines, anonymous=True):
        self.port = Port()
        self.url = f"mqtt://{self.port.address}"
        self.login = []  # arguments for the clients
        self._listeners = []
        self._numbers = itertools.count()
        super().__init__(folder, require("mosquitto"), "-c", "mosquitto.conf")
        usual = [
            f"user {getpass.getuser()}",
            "persistence true",
            "max_queued_messages 0",
            f"allow_anonymous {str(anonymous).lower()}",
            f"listener {self.port.number} 127.0.0.1",
        ]
        (folder / "mosquitto.conf").write_text("\n".join([*usual, *lines, ""]))
        self.start()

    def start(self):
        self.spawn()
        wait_until(lambda: accepts(self.port.number), lambda: f"Mosquitto: {self.log}")

    def section(self, name="home", **keys):
        return section("mqtt", name, **({"url": self.url} | keys))

    def _client(self):
        return "-h", "127.0.0.1", "-p", self.port.number, "-V", "5", "-q", "1", *self.login

    def publish(self, topic, payload, *arguments):
        """Returns once Mosquitto has acknowledged it."""
        data = payload if isinstance(payload, bytes) else str(payload).encode()
        run(
            require("mosquitto_pub"),
            *self._client(),
            "-t",
            topic,
            "-s" if data else "-n",
            *arguments,
            stdin=data,
        )

    def publish_lines(self, topic, lines):
        run(
            require("mosquitto_pub"),
            *self._client(),
            "-t",
            topic,
            "-l",
            stdin="".join(f"{each}\n" for each in lines),
        )

    def listen(self, topic_filter="#"):
        folder = self.folder / f"listener{next(self._numbers)}"
        self._listeners.append(Listener(folder, *self._client(), "-t", topic_filter))
        return self._listeners[-1]

    def retained(self):
        """Topics to payloads. A live message follows the retained ones."""
        listener = self.listen()
        self.publish("end", "end")
        listener.wait_for(1, "end")
        self._listeners.pop().close()
        return {each.topic: each.payload for each in listener.messages if each.retained}

    def save(self):
        before = self.log.count("Saving in-memory database")
        self.signal(signal.SIGUSR1)
        self.wait_for_log("Saving in-memory database", before + 1)
        self.publish("saved", "")  # it has one thread, so it has finished

    def close(self):
        for listener in self._listeners:
            listener.close()
        super().close()
        self.port.close()
