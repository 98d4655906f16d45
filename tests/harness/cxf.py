"""Apache CXF's WS-Notification broker, built from tests/interop/java."""

import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.server import Server, ServerError, free_port

TOP = Path(__file__).resolve().parents[2]


@functools.cache
def class_path() -> str:
    """Of CXF and our Java classes, which are built if they are out of date."""
    output = Path(os.environ.get("WSND_BUILD", TOP / "build")) / "java"
    built = subprocess.run([TOP / "tests/interop/java/build", output], capture_output=True, text=True)
    if built.returncode:
        raise ServerError(f"the Java peers did not build:\n{built.stderr[-2000:]}")
    return built.stdout.strip()


class CxfBroker(Server):
    """Speaks SOAP 1.1 and the Simple dialect only. The default JVM options favour a quick start."""

    def __init__(self, folder: Path, jvm_options: Sequence[str] = ("-XX:TieredStopAtLevel=1",)) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/wsn/NotificationBroker"
        log = folder / "cxf.log"
        command = ["java", *jvm_options, "-cp", class_path(), "CxfBroker", str(self.port)]
        super().__init__(command, log, lambda: "ready" in log.read_text().splitlines())

    def __enter__(self) -> "CxfBroker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
