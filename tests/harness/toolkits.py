"""SOAP toolkits that generate a client and a consumer from the served WSDL.

What they download or generate is kept under the build folder, until its sources or the WSDL change.
"""

import fcntl
import hashlib
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .process import Process
from .tools import BUILD, SOURCE, Port, require, run, unavailable

PEERS = SOURCE / "tests/interop"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
SLOW = 600  # seconds for a download or a compilation
AXIS2_PORTS = ["NotificationBroker", "CreatePullPoint", "PullPoint", "PausableSubscriptionManager"]


def cached(name, make, *inputs):
    """A folder that `make(folder)` has filled, and fills again when one of the `inputs` (bytes) differs."""
    folder = BUILD.resolve() / "toolkits" / name
    folder.parent.mkdir(exist_ok=True)
    stamp, digest = folder / "inputs.sum", hashlib.sha256(b"".join(inputs)).hexdigest()
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            stamp.write_text(digest)
    return folder


def python_with(requirements):
    """The interpreter of an environment that has those packages."""

    def install(folder):
        # Putting pip into the environment takes longer than all the rest, so it runs from venv's own wheel.
        pip = next(Path("/usr/share/python-wheels").glob("pip-*.whl")) / "pip"
        options = ("--no-compile", "--disable-pip-version-check", "--requirement", requirements)
        run("/usr/bin/python3", "-m", "venv", "--without-pip", folder, timeout=SLOW)
        run(folder / "bin/python", pip, "install", *options, timeout=SLOW)

    return cached(f"{requirements.parent.name}-python", install, requirements.read_bytes()) / "bin/python"


def jars_of(name, pom):
    def download(folder):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        command = [
            require("mvn"),
            "--batch-mode",
            "--quiet",
            "--file",
            pom,
            f"-DoutputDirectory={folder}",
            goal,
        ]
        run(*command, env={"MAVEN_OPTS": " ".join(QUICK_JVM)}, timeout=SLOW)

    return f"{cached(f'{name}-jars', download, pom.read_bytes())}/*"


def broker_wsdl(daemon):
    return f"{daemon.endpoint}?wsdl"


def consumer_wsdl(daemon):
    return f"{daemon.endpoint}/wsdl/consumer.wsdl"


def generated(name, daemon, make):
    served = [daemon.get(f"/wsn/wsdl/{each.name}").body for each in sorted((SOURCE / "wsdl").iterdir())]
    sources = [each.read_bytes() for each in [*sorted((PEERS / name).iterdir()), SOURCE / __file__]]
    return cached(name, make, *sources, *(each.replace(daemon.url.encode(), b"") for each in served))


def java(class_path):
    return [require("java"), *QUICK_JVM, "-cp", class_path]


def compile_java(jars, folder, source_path, *sources):
    options = ["-proc:none", "-nowarn", "-cp", jars, "-sourcepath", source_path, "-d", folder]
    run(require("javac"), *(f"-J{each}" for each in QUICK_JVM), *options, *sources, timeout=SLOW)


@dataclass
class Toolkit:
    """`client` takes the broker's WSDL and a consumer's URL. `service` has a word "{url}" or "{address}"."""

    client: list
    service: list | None = None
    env: dict = field(default_factory=dict)


def php(daemon):
    if "soap" not in run(require("php"), "-m").stdout.split():
        unavailable("PHP has no soap extension")
    service = ["php", "-S", "{address}", PEERS / "php/consumer.php"]
    return Toolkit(["php", PEERS / "php/client.php"], service, {"WSDL": consumer_wsdl(daemon)})


def suds(_):
    if run(sys.executable, "-c", "import suds", status=None).returncode:
        unavailable("Python has no suds")
    return Toolkit([sys.executable, PEERS / "suds/client.py"])


def metro(daemon):
    jars = jars_of("metro", SOURCE / "samples/java/pom.xml")

    def make(folder):
        for wsdl in consumer_wsdl(daemon), broker_wsdl(daemon):
            run(*java(jars), "com.sun.tools.ws.WsImport", "-Xnocompile", "-d", folder, wsdl, timeout=SLOW)
        own = (PEERS / "metro").glob("*.java")
        compile_java(jars, folder, folder, *own, *folder.rglob("*.java"))

    command = java(f"{generated('metro', daemon, make)}:{jars}")
    return Toolkit([*command, "Client"], [*command, "Service", "{url}"])


def axis2(daemon):
    jars = jars_of("axis2", PEERS / "axis2/pom.xml")

    def make(folder):
        generate = [*java(jars), "org.apache.axis2.wsdl.WSDL2Java", "-o", folder, "-u", "-s"]
        for port in AXIS2_PORTS:  # it makes the stub of one port at a time
            run(*generate, "-uri", broker_wsdl(daemon), "-pn", port, "-p", port.lower(), timeout=SLOW)
        run(*generate, "-uri", consumer_wsdl(daemon), "-ss", "-p", "consumer", timeout=SLOW)
        compile_java(jars, folder, folder / "src", *(PEERS / "axis2").glob("*.java"))

    command = java(f"{generated('axis2', daemon, make)}:{jars}")
    return Toolkit([*command, "Client"], [*command, "Service", "{url}"])


def mono(daemon):
    def make(folder):
        run(require("wsdl"), "-out:Broker.cs", broker_wsdl(daemon), cwd=folder, timeout=SLOW)
        client = ["-r:System.Web.Services", "-out:Client.exe", PEERS / "mono/Client.cs", "Broker.cs"]
        service = ["-r:System.ServiceModel,System.Runtime.Serialization", "-out:Service.exe"]
        run(require("mcs"), *client, cwd=folder, timeout=SLOW)
        run("mcs", *service, PEERS / "mono/Service.cs", cwd=folder, timeout=SLOW)

    folder = generated("mono", daemon, make)
    return Toolkit([require("mono"), folder / "Client.exe"], ["mono", folder / "Service.exe", "{url}"])


class Service(Process):
    """A toolkit's service, running at `url`. It prints a line for each event or call."""

    def __init__(self, folder, toolkit):
        self.port = Port()
        self.url = f"http://{self.port.address}/service"
        names = {"{url}": self.url, "{address}": self.port.address}
        super().__init__(folder, *(names.get(word, word) for word in toolkit.service), env=toolkit.env)
        self.spawn()

    def ready(self):
        self.wait_for_log("started")
        return self

    @property
    def lines(self):
        return self.output.splitlines()

    def close(self):
        self.port.close()
        self.kill()
