"""What a bridge to MQTT stores: its filters, and the topics that are retained for a camera."""

from .mqtt_server import PUBLISH, UNSUBSCRIBE, counted


def add_bridge(daemon, server, age):
    """`age` is "old" for the broker that makes a fixture, and "new" for the one that opens it."""
    daemon.configure(
        daemon.config.read_text() + server.section(prefix=age, receive=f"{age}/in", cameras="yard")
    )


def fill(daemon, server):
    add_bridge(daemon, server, "old")
    assert daemon.reload()
    server.resume_session(b"old/yard/status")


def check(server):
    """Only the store can tell it what to take back."""
    seen = server.resume_session(b"new/yard/status")
    assert [body.endswith(counted(b"old/in")) for body in seen[UNSUBSCRIBE]] == [True]
    assert any(body.startswith(counted(b"old/yard/status")) for body in seen[PUBLISH])
