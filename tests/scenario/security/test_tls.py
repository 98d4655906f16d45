"""TLS on each kind of connection: inbound, to consumers, from wsnctl and on links."""

import ssl
from types import SimpleNamespace

import pytest

from harness.api import Api, id_of
from harness.client import Fault
from harness.envelopes import envelope, message, notify
from harness.federation import link, new_broker, wait_for_links
from harness.pki import Authority
from harness.tools import require, run, wait_until
from harness.users import write_users

FLAWS = {"expired": "expired", "misnamed": "mismatch", "foreign": "issuer"}  # and how OpenSSL words each
ROLES = "[role trader]\npublish = t:Orders\nsubscribe = t:Orders\n[role boss]\nadmin = yes\n"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ours, theirs = Authority(folder, "ours"), Authority(folder, "theirs")
    return SimpleNamespace(
        ca=ours,
        server=ours.issue("server"),
        renewed=ours.issue("renewed"),
        ann=ours.issue("ann"),
        stranger=ours.issue("stranger"),
        expired=ours.issue("expired", expired=True),
        misnamed=ours.issue("misnamed", "DNS:elsewhere.test"),
        foreign=theirs.issue("ann"),
        other_ca=theirs,
    )


@pytest.fixture
def new_server(new_daemon, pki, tmp_path):
    """A broker on HTTPS whose users are ann and root. `tls` is more lines of [tls]."""
    users = write_users(tmp_path, {"ann": "trader", "root": "boss"})

    def make(certificate=pki.server, tls=""):
        lines = f"[tls]\ncertificate = {certificate}\nclient_ca = {pki.ca.path}\n{tls}\n"
        return new_broker(
            new_daemon, lines, f"[auth]\nusers = {users}\n", ROLES, trust=pki.ca.client_context()
        )

    return make


def outcome(client, topic="t:Orders"):
    try:
        client.publish(topic, 1)
    except Fault as fault:
        return fault.reply.status
    except OSError:
        return "no handshake"
    return 202


def last_error(daemon, subscription):
    return Api(daemon).get(f"subscriptions/{id_of(subscription)}")["delivery"].get("last_error") or ""


def test_the_port_speaks_only_tls_from_version_1_2(new_server):
    daemon = new_server()
    client = [require("openssl"), "s_client", "-connect", daemon.port.address, "-cipher", "ALL:@SECLEVEL=0"]
    for version in "-tls1_2", "-tls1_3":
        run(*client, version)
    assert "alert protocol version" in run(*client, "-tls1_1", status=1).stderr
    plain = daemon.get(f"http://{daemon.port.address}/healthz")
    assert plain.status == 400 and b"https" in plain.body.lower()


@pytest.mark.parametrize("required", ["no", "yes"])
def test_a_client_certificate_logs_in_only_if_it_is_sound_and_a_users(new_server, pki, required):
    daemon = new_server(tls=f"require_client_certificate = {required}")

    def presenting(certificate):
        return daemon.client(trust=pki.ca.client_context(certificate))

    assert [outcome(presenting(pki.ann), topic) for topic in ("t:Orders", "t:Other")] == [202, 403]
    assert outcome(presenting(pki.stranger)) == 401
    assert outcome(presenting(pki.expired)) == outcome(presenting(pki.foreign)) == "no handshake"
    assert outcome(daemon.client(login=("ann", "ann"))) == {"no": 202, "yes": "no handshake"}[required]


@pytest.mark.threads
@pytest.mark.portability
def test_a_consumer_gets_nothing_until_it_proves_who_it_is(new_daemon, new_consumer, pki):
    daemon = new_broker(new_daemon, f"[tls]\nca = {pki.ca.path}\n")
    sound = new_consumer(tls=pki.ca.server_context(pki.server))
    flawed = {flaw: new_consumer(tls=pki.ca.server_context(getattr(pki, flaw))) for flaw in FLAWS}
    subscriptions = {flaw: daemon.subscribe(each) for flaw, each in flawed.items()}
    daemon.subscribe(sound)
    daemon.publish("t:A", 1)
    assert sound.wait_for_number(1) == [1]
    for flaw, words in FLAWS.items():
        assert words in wait_until(lambda flaw=flaw: last_error(daemon, subscriptions[flaw]), flaw)
        assert flawed[flaw].attempts == []

    daemon.configure(f"[tls]\nca = {pki.other_ca.path}\n")
    assert daemon.reload()
    assert flawed["foreign"].wait_for_number(1) == [1]


def test_the_broker_presents_its_certificate_to_a_consumer_that_asks(new_daemon, new_consumer, pki):
    trust = f"[tls]\nca = {pki.ca.path}\n"
    daemon = new_broker(new_daemon, trust)
    consumer = new_consumer(tls=pki.ca.server_context(pki.server, wants_certificate=True))
    subscription = daemon.subscribe(consumer)
    daemon.publish("t:A", 1)
    wait_until(lambda: last_error(daemon, subscription), "a failure")
    assert consumer.attempts == []
    daemon.configure(f"{trust}client_certificate = {pki.ann}\n")
    assert daemon.reload()
    assert consumer.wait_for_number(1) == [1]


@pytest.mark.parametrize("flaw", FLAWS)
def test_wsnctl_and_a_link_refuse_a_flawed_broker_until_it_is_mended(
    new_server, new_daemon, pki, consumer, flaw
):
    far = new_server(getattr(pki, flaw), "require_client_certificate = yes")
    flags = ["--ns", "t=urn:test", "--ca", pki.ca.path, "--cert", pki.ann]
    publish = ["publish", "t:Orders", "<a n='1'/>", *flags]
    assert FLAWS[flaw] in far.wsnctl(*publish, status=3).stderr
    near = new_broker(
        new_daemon, link("far", far, "t:Orders", mode="pull", ca=pki.ca.path, certificate=pki.ann)
    )
    near.subscribe(consumer)
    assert FLAWS[flaw] in wait_for_links(near, "down")["last_error"]

    far.configure(far.config.read_text().replace(str(getattr(pki, flaw)), str(pki.server)))
    assert far.reload()
    wait_for_links(near)
    far.wsnctl(*publish)
    assert consumer.wait_for_number(1) == [1]


def test_a_push_link_has_certificates_both_ways(new_server, pki, consumer):
    tls = f"require_client_certificate = yes\nca = {pki.ca.path}\nclient_certificate = {pki.ann}\n"
    far = new_server(tls=tls)
    near = new_server(tls=tls + link("far", far, "t:Orders"))
    trust = pki.ca.client_context(pki.ann)
    near.client(trust=trust).subscribe(consumer, "t:Orders")
    wait_for_links(near.client(trust=trust, login=("root", "root")))
    far.client(trust=trust).publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]


def test_a_reload_changes_certificate_and_users_under_an_open_connection(new_server, pki, own, tmp_path):
    daemon = new_server()
    held = own(daemon.client(trust=pki.ca.client_context(pki.ann)).connect())
    held.connect()
    held.auto_open = False

    def publish_on_held():
        held.request("POST", "/wsn", envelope(notify(message("t:Orders", 1))), {"Content-Type": "text/xml"})
        with held.getresponse() as response:
            response.read()
            return response.status

    def served():
        return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", daemon.port.number)))

    before, config = served(), daemon.config.read_text()
    mismatched = config.replace(str(pki.server), f"{pki.renewed}\nkey = {pki.server}")
    daemon.configure(mismatched)
    assert not daemon.reload() and "key" in daemon.log.splitlines()[-1]
    daemon.configure(config.replace(str(pki.server), str(pki.renewed)))
    (tmp_path / "users.db").write_text("broken\n")
    assert not daemon.reload() and "users.db:1" in daemon.log.splitlines()[-1]
    assert (served(), publish_on_held(), outcome(daemon.client(login=("root", "root")))) == (before, 202, 202)

    write_users(tmp_path, {"ann": "trader"})
    assert daemon.reload()
    assert served() != before
    assert (publish_on_held(), outcome(daemon.client(login=("root", "root")))) == (202, 401)
    write_users(tmp_path, {"ann": ""})
    assert daemon.reload()
    assert publish_on_held() == 403
