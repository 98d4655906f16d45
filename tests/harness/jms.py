"""ActiveMQ Classic, Artemis and Qpid's JMS client, from samples/jms and tests/interop/jms.

The benchmark uses it too, so it needs only the standard library.
"""

import base64
import functools
import itertools
import json
import os
import queue
import signal
import subprocess
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.server import Server, ServerError, free_port

TOP = Path(__file__).resolve().parents[2]
USER, PASSWORD = "demo", "demo-password"
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto")
LONGEST_COMMAND = 240  # seconds


@functools.cache
def class_path() -> str:
    output = Path(os.environ.get("WSND_BUILD", TOP / "build")) / "jms"
    command = [TOP / "samples/jms/build", output, TOP / "tests/interop/jms/Driver.java"]
    built = subprocess.run(command, capture_output=True, text=True)
    if built.returncode:
        raise ServerError(f"the JMS peers did not build:\n{built.stderr[-2000:]}")
    return built.stdout.strip()


class JmsBroker(Server):
    """`kind` is "classic" or "artemis". Its journal and its port outlast kill() and start()."""

    def __init__(
        self, kind: str, folder: Path, acceptor: str = "", jvm_options: Sequence[str] = QUICK_JVM
    ) -> None:
        self.kind, self.port = kind, free_port()
        self.url = f"amqp://127.0.0.1:{self.port}"
        log = folder / f"{kind}.log"
        arguments = ["Broker", kind, str(folder / kind), str(self.port), *([acceptor] if acceptor else [])]
        command = ["java", *jvm_options, "-cp", class_path(), *arguments]
        super().__init__(command, log, lambda: "ready" in log.read_text(errors="replace").splitlines())

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    close = kill


class JmsClient:
    """One JVM with any number of publishers and durable subscribers. They reconnect by themselves."""

    def __init__(self, jvm_options: Sequence[str] = QUICK_JVM) -> None:
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
        command = ["java", *jvm_options, quiet, "-cp", class_path(), "Driver"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.received: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._answers: queue.Queue[dict[str, Any]] = queue.Queue()
        self._names = (f"client{number}" for number in itertools.count())
        self._open: list[str] = []
        self._lock = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def _read(self) -> None:
        assert self.process.stdout
        for line in map(json.loads, self.process.stdout):
            if "subscriber" in line:
                self.received[line["subscriber"]].append(line)
            else:
                self._answers.put(line)
        self._answers.put({"error": "the JMS client has ended"})

    def _call(self, action: str, name: str, **arguments: Any) -> dict[str, Any]:
        with self._lock:
            print(json.dumps({"do": action, "name": name, **arguments}), file=self.process.stdin, flush=True)
            answer = self._answers.get(timeout=LONGEST_COMMAND)
        if "error" in answer:
            raise ServerError(answer["error"])
        return answer

    def _connect(
        self, role: str, broker: JmsBroker, address: str, native: bool = False, name: str = "", **options: Any
    ) -> str:
        """`native` takes the broker's own client library and protocol, in place of Qpid's and AMQP."""
        name = name or next(self._names)
        url = f"failover:({broker.url})?failover.reconnectDelay=100&failover.useReconnectBackOff=false"
        library, url = (broker.kind, f"tcp://127.0.0.1:{broker.port}") if native else ("qpid", url)
        self._call(role, name, library=library, url=url, address=address, **options)
        self._open.append(name)
        return name

    def publisher(self, broker: JmsBroker, address: str, native: bool = False) -> str:
        return self._connect("publisher", broker, address, native)

    def subscriber(self, broker: JmsBroker, address: str, **options: Any) -> list[dict[str, Any]]:
        """The list to which its messages are added. `options` are name, native, selector and every."""
        return self.received[self._connect("subscriber", broker, address, **options)]

    def send(self, publisher: str, body: str | bytes | dict | list | None, **options: Any) -> str:
        """Returns the JMSMessageID, once the broker has it.

        `options` are properties, priority, ttl, persistent, type and correlation.
        """
        if isinstance(body, bytes):
            options["bytes"] = base64.b64encode(body).decode()
        elif body is not None:
            options[{str: "text", dict: "map", list: "stream"}[type(body)]] = body
        return str(self._call("send", publisher, **options)["id"])

    def flood(self, publisher: str, text: str, count: int) -> None:
        self._call("flood", publisher, text=text, count=count)

    def hang_up(self, name: str) -> None:
        self._open.remove(name)
        self._call("close", name)

    def disconnect(self) -> None:
        while self._open:
            self.hang_up(self._open[-1])
