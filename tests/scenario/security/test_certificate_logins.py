"""Revocation lists and whole subjects, over TLS."""

import ipaddress
import ssl
from contextlib import closing

import pytest
from cryptography import x509

from harness import giop, notification
from harness.bayeux import WebSocket
from harness.client import refused
from harness.federation import last_error, link, links, new_broker, wait_for_links
from harness.tools import Port, wait_until
from harness.users import write_users


@pytest.fixture(scope="module")
def server(holders):
    name = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    return holders.authority.issue("CN=server", extensions=[name])


def context(holders, holder=None):
    made = ssl.create_default_context(cafile=holders.authority.public)
    if holder:
        made.load_cert_chain(holder.path)
    return made


@pytest.fixture
def new_server(new_daemon, holders, server):
    def make(*sections):
        tls = f"[tls]\ncertificate = {server.path}\nclient_ca = {holders.authority.public}\n"
        return new_broker(new_daemon, tls, *sections, trust=context(holders))

    return make


def test_a_user_with_a_subject_is_not_logged_in_by_a_common_name(new_server, holders, tmp_path):
    users = write_users(tmp_path, {"ann": "boss"})
    daemon = new_server(
        f"[auth]\nusers = {users}\n[role boss]\nadmin = yes\n[user ann]\nsubject = /O=Example/CN=ann\n"
    )
    daemon.client(trust=context(holders, holders.ann)).publish("t:A", 1)
    other = daemon.client(trust=context(holders, holders.other_ann))
    with refused("Sender", "subject"):
        other.publish("t:A", 2)
    assert other.get("/api/v1/status").status == 401


def test_a_revoked_client_is_shut_out_at_a_reload_even_on_an_open_connection(
    new_server, holders, join, tmp_path
):
    crl = tmp_path / "revoked.pem"
    crl.write_bytes(holders.authority.revocation_list())
    daemon = new_server(f"crl = {crl}\n")
    ann, bob = (daemon.client(trust=context(holders, each)) for each in (holders.ann, holders.bob))
    listening, speaking, staying = (join(each, "/t/A", WebSocket) for each in (ann, ann, bob))
    listening.connect()
    listening.hold()
    with closing(ann.connect()) as connection:
        connection.request("GET", "/healthz")
        assert connection.getresponse().read().strip() == b"ok"
        crl.write_bytes(holders.authority.revocation_list(holders.ann))
        assert daemon.reload()
        connection.request("GET", "/healthz")
        response = connection.getresponse()
        assert response.status == 403 and b"revoked" in response.read()
    with pytest.raises(OSError):
        ann.publish("t:A", 1)
    speaking.send(speaking.message("/t/A", data=1))
    assert speaking.transport.receive() is None
    staying.publish("/t/A", 2)
    assert staying.wait_for(2) == [2] and listening.transport.receive() is None


def test_subjects_and_revocations_hold_on_the_corba_port(new_server, holders, own, tmp_path):
    crl, port = tmp_path / "revoked.pem", own(Port())
    crl.write_bytes(holders.authority.revocation_list())
    users = write_users(tmp_path, {"ann": "boss"})
    daemon = new_server(
        f"crl = {crl}\n[corba]\nlisten = {port.address}\ntls = yes\n",
        f"[auth]\nusers = {users}\n[role boss]\nadmin = yes\n[user ann]\nsubject = /O=Example/CN=ann\n",
    )
    with giop.raises("NO_PERMISSION", "subject"):
        notification.locate(port, tls=context(holders, holders.other_ann))("get_all_channels")
    factory = notification.locate(port, tls=context(holders, holders.ann))
    with factory.connect() as connection, connection.makefile("rb") as stream:
        factory.request(connection, "get_all_channels")
        assert giop.receive(stream, giop.REPLY)[1].get(["long"]) == []
        crl.write_bytes(holders.authority.revocation_list(holders.ann))
        assert daemon.reload()
        factory.request(connection, "get_all_channels")
        assert "NO_PERMISSION" in giop.receive(stream, giop.REPLY)[1].get("string")


def test_a_revoked_consumer_or_far_broker_is_not_called(
    new_daemon, new_server, new_consumer, holders, server, tmp_path
):
    crl = tmp_path / "revoked.pem"
    crl.write_bytes(holders.authority.revocation_list())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.path)
    consumer, far, authority = new_consumer(tls=tls), new_server(), holders.authority.public
    daemon = new_broker(new_daemon, f"[tls]\nca = {authority}\ncrl = {crl}\n", link("far", far, ca=authority))
    daemon.subscribe(consumer, "t:A")
    daemon.publish("t:A", 1)
    assert consumer.wait_for_number(1) and wait_for_links(daemon)

    crl.write_bytes(holders.authority.revocation_list(server))
    assert daemon.reload()
    daemon.publish("t:A", 2)
    wait_until(lambda: "revoked" in (last_error(daemon)), "the consumer's refusal")
    wait_until(lambda: "revoked" in (links(daemon)["far"]["last_error"] or ""), "the link's refusal")
    assert consumer.numbers == [1]
