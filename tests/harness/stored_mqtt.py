"""What a bridge to MQTT stores: its filters, the topics retained for a camera, and itself if it was added."""

from .api import Api
from .bridges import bridges
from .mqtt_server import PUBLISH, UNSUBSCRIBE, counted
from .pki import Authority
from .tools import wait_until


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


def add_at_run_time(daemon, client, port):
    """Its authority's file is not in the fixture, so a broker that opens that connects to nothing."""
    authority = Authority(daemon.folder, "far").path.name
    url = f"mqtts://{port.address}"
    keys = {"send": "t:Bridged", "ca": authority, "user": "anna", "password": "secret"}
    Api(client).post("bridges", name="added", protocol="mqtt", url=url, **keys)
    client.publish("t:Bridged", 1)
    (daemon.folder / authority).unlink()


def check_added(client):
    def added():
        return [each for each in bridges(client) if each["name"] == "added"]

    assert "far.pem" in wait_until(added, "the added bridge")[0]["last_error"]
    (subscription,) = Api(client).get("subscriptions", search="mqtt added")["subscriptions"]
    assert subscription["delivery"]["backlog"] == 1
