"""Real ORBs, as clients of a Notification Service, and JacORB's own service. All listen on loopback only."""

from pathlib import Path

from .server import Server, accepts, free_port
from .toolkits import PEERS, QUICK_JVM, SLOW, cached, compile_java, jars_of
from .tools import SOURCE, require, run

HERE = PEERS / "corba"
IDL = Path("/usr/share/idl/omniORB/COS/CosNotification.idl")
JACORB = [
    "-Dorg.omg.CORBA.ORBClass=org.jacorb.orb.ORB",
    "-Dorg.omg.CORBA.ORBSingletonClass=org.jacorb.orb.ORBSingleton",
    "-DOAIAddr=127.0.0.1",
]
# The first decides only what references say. Without the second, the JDK's ORB listens everywhere.
JDK_ON_LOOPBACK = [
    "-Dcom.sun.CORBA.ORBServerHost=127.0.0.1",
    "-Dcom.sun.CORBA.INTERNAL USE ONLY: listen on all interfaces=no",
]


def built(name, make):
    return cached(name, make, *(each.read_bytes() for each in sorted((HERE / name).iterdir())))


def omniorb() -> Path:
    """The program of omniorb/peer.cc."""

    def make(folder):
        run(require("omniidl"), "-bcxx", "-Wba", HERE / "omniorb/values.idl", cwd=folder, timeout=SLOW)
        libraries = [
            f"-l{name}" for name in "COSDynamic4 COS4 omniDynamic4 omniORB4 omnisslTP4 omnithread".split()
        ]
        options = [
            "-std=c++17",
            "-fmax-errors=3",
            "-O0",
            "-pthread",
            "-I.",
            "-I/usr/include/COS",
            "-o",
            "peer",
        ]
        run(require("g++"), *options, HERE / "omniorb/peer.cc", *libraries, cwd=folder, timeout=SLOW)

    return built("omniorb", make) / "peer"


def jacorb_jars():
    return jars_of("jacorb", SOURCE / "samples/corba/pom.xml")


def jacorb():
    """The command of jacorb/Peer.java."""
    jars = jacorb_jars()
    classes = built("jacorb", lambda folder: compile_java(jars, folder, folder, HERE / "jacorb/Peer.java"))
    return [require("java"), *QUICK_JVM, *JACORB, "-cp", f"{classes}:{jars}", "Peer"]


def rmi():
    """The command of a JVM with the classes of rmi/. Java 8 is the last with an ORB."""

    def install(folder):
        channel = ["--override-channels", "--channel", "conda-forge"]
        command = [require("micromamba"), "create", "--yes", "--quiet", "--no-deps", *channel]
        run(*command, "--prefix", folder / "jdk", "openjdk=8", timeout=SLOW)

    tools = cached("jdk8", install, b"openjdk=8") / "jdk/bin"

    def make(folder):
        def tool(name, *arguments):
            run(tools / name, *(f"-J{each}" for each in QUICK_JVM), *arguments, cwd=folder, timeout=SLOW)

        # idlj does not know that a leading underscore is no part of a name.
        (folder / IDL.name).write_text(IDL.read_text().replace("_EventType", "EventType"))
        tool("idlj", IDL.name)
        tool("javac", "-nowarn", "-d", ".", *(HERE / "rmi").iterdir(), *folder.rglob("*.java"))
        tool("rmic", "-iiop", "-classpath", ".", "Consumers$Processor", "Consumers$Printer")

    return [tools / "java", *QUICK_JVM, *JDK_ON_LOOPBACK, "-cp", built("rmi", make)]


class JacorbService(Server):
    """JacORB's Notification Service, whose factory is at `factory`. It keeps events in memory."""

    def __init__(self, folder: Path, jvm_options: list[str] = QUICK_JVM) -> None:
        port = free_port()
        self.factory = f"corbaloc::127.0.0.1:{port}/NotificationService"
        command = [require("java"), *jvm_options, *JACORB, f"-DOAPort={port}", "-cp", jacorb_jars()]
        reference = folder / "factory.ior"
        command += ["org.jacorb.notification.ConsoleMain", "-writeIOR", str(reference)]
        super().__init__(command, folder / "jacorb.log", lambda: reference.exists() and accepts(port))
