"""WS-Security with Apache CXF and WSS4J, and with zeep; and on a cluster."""

import json
import sys

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

from harness.client import refused
from harness.cluster import Cluster
from harness.cxf import class_path
from harness.federation import Relay, operation
from harness.metrics import metric
from harness.signing import SigningClient, new_authority, rsa_key, signed_parts
from harness.tools import SOURCE, Port, require, run
from harness.users import write_users


@pytest.fixture
def authority(tmp_path):
    """Java spells an e-mail address in a name in a way of its own."""
    return new_authority(tmp_path, r"E=pki@example.org,CN=Authority,O=Example\, Inc.,L=Zürich")


@pytest.fixture
def broker(authority):
    return authority.issue("CN=broker", key=rsa_key())


@pytest.fixture
def ann(authority):
    return authority.issue("CN=ann", key=rsa_key())


@pytest.fixture
def settings(authority, broker, tmp_path):
    return {
        "wss.trust": authority.public,
        "wss.certificate": broker.path,
        "wss.require_signature": "yes",
        "auth.users": write_users(tmp_path, {"ann": "all"}),
        "role.all.admin": "yes",
        "namespaces.t": "urn:test",
    }


def test_cxf_with_wss4j_subscribes_publishes_and_verifies(
    new_daemon, settings, authority, ann, own, tmp_path
):
    require("mvn")
    daemon = new_daemon(settings=settings | {"wss.signers": ann.public, "wss.allow_sha1": "yes"})
    relay = own(Relay(daemon))
    keys = tmp_path / "ann.p12"
    protection = BestAvailableEncryption(b"client")
    keys.write_bytes(
        pkcs12.serialize_key_and_certificates(b"client", ann.key, ann.certificate, None, protection)
    )
    java = [require("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path(), "CxfSigning"]
    result = run(*java, relay.endpoint, own(Port()).number, keys, authority.public, timeout=300)
    assert dict(line.split(": ", 1) for line in result.stdout.splitlines()) == {
        "IssuerSerial": "1",
        "DirectReference": "2",
        "SKIKeyIdentifier": "3",
        "Thumbprint": "4",
        "X509KeyIdentifier": "5",
        "bad xpath": "InvalidMessageContentExpressionFault",
    }
    assert b"rsa-sha1" in relay.attempts[0].body

    admin = daemon.client(login=("ann", "ann"))
    before = metric(admin, "wsnd_messages_published_total")
    published = next(each.body for each in relay.attempts if operation(each) == "Notify")
    with refused("FailedCheck", "Body has changed"):
        daemon.post(published.replace(b">5mg<", b">500mg<")).checked()
    with refused("InvalidSecurity", "replay"):
        daemon.post(published).checked()
    assert metric(admin, "wsnd_messages_published_total") == before


def test_zeep_subscribes_publishes_and_verifies(new_daemon, settings, broker, ann):
    daemon = new_daemon(settings=settings)
    script = SOURCE / "tests/interop/zeep_signing/client.py"
    result = run(sys.executable, "-B", script, daemon.endpoint, ann.path, broker.public, timeout=120)
    assert json.loads(result.stdout) == {
        "replies": 1,
        "delivered": ["1", "2"],
        "rebound topic": "refused",
        "default algorithms": "wsse:UnsupportedAlgorithm",
    }


def test_a_request_is_taken_by_one_node_only_and_any_node_signs(
    database, new_daemon, settings, broker, ann, consumer
):
    cluster = Cluster(new_daemon, database, size=2, settings=settings)
    owner = cluster.owner(SigningClient(cluster.nodes[0], ann).subscribe(consumer, "t:A"))
    (other,) = cluster.others(owner)
    publisher = SigningClient(owner, ann)
    publisher.publish("t:A", 1)
    consumer.wait_for_number(1)
    owner.stop()
    with refused("InvalidSecurity", "replay"):
        other.post(publisher.sent).checked()
    SigningClient(other, ann).publish("t:A", 2)
    assert set(consumer.wait_for_number(2)) == {1, 2}
    assert all("Body" in signed_parts(each, broker) for each in consumer.requests)
