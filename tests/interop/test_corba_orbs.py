"""The Notification Service with omniORB, JacORB, Combat and Java 8's RMI-IIOP, and beside JacORB's own."""

import json
import sys
from pathlib import Path

import pytest

from harness import orbs
from harness.pki import Authority
from harness.toolkits import QUICK_JVM
from harness.tools import BUILD, SOURCE, Port, require, run, wait_until

pytestmark = pytest.mark.timeout(900)

SAMPLE = SOURCE / "samples/corba"
ANYS = ["any-pull", "any-push", "event-pull", "event-push"]
EVENTS = [f"Quote:{kind}-{way}" for kind in ("sequence", "structured") for way in ("pull", "push")]
AS_ANYS = " ".join([*(f"({event})" for event in EVENTS), *ANYS])
AS_EVENTS = " ".join([*(f"%ANY:{any}" for any in ANYS), *EVENTS])
EVERY_PROXY = " | ".join([AS_ANYS, AS_ANYS, AS_EVENTS, AS_EVENTS] * 2 + ["no more"])

# What each scenario of omniorb/scenarios.hh sees.
RESULTS = {
    "every proxy": EVERY_PROXY,
    "filters": "Quote:150 Trade:7",
    "and": "Quote:4",
    "or": "Quote:2 Quote:3 Quote:4",
    "supplier's filter": "Quote:2",
    "matching": "TTFFTTTFTT",
    "mapping filter": "1 9 0",
    "fifo": "Quote:1 Quote:2 Quote:3",
    "priority": "Quote:3 Quote:2 Quote:1",
    "discard": "Quote:2 Quote:3",
    "batches": "Quote:1 Quote:2 Quote:3 Quote:4 Quote:5 Quote:6 in 3 3",
    "disconnection": "disconnected disconnected OBJECT_NOT_EXIST",
    "changes": "+Quote Quote -Quote +Trade",
    "mistakes": "NotConnected AlreadyConnected ConnectionAlreadyActive Disconnected InvalidConstraint "
    "InvalidGrammar FilterNotFound AdminNotFound ProxyNotFound ChannelNotFound UnsupportedQoS",
    "admin limit": "AdminLimitExceeded",
    "unknown quality": "UnsupportedQoS",
    "persistent": "ok",
}
# docs/compatibility.md lists these.
JACORB_DIFFERS = {
    "matching": "TTFFTTTF!!",
    "mapping filter": "1 9 MARSHAL",
    "mistakes": RESULTS["mistakes"].replace("InvalidConstraint", "UNKNOWN").replace("UnsupportedQoS", "ok"),
    "admin limit": "ok",
    "persistent": "UnsupportedQoS",
}


@pytest.fixture
def broker(new_daemon, own):
    """A daemon with the sample's channels; `at(key)` is an object's URL."""
    address = own(Port()).address
    settings = {"corba.listen": address, "delivery.first_retry": "20ms", "delivery.longest_retry": "100ms"}
    daemon = new_daemon(settings=settings, config=(SAMPLE / "wsnd.ini").read_text())
    daemon.corba_address = address
    daemon.at = lambda key: f"corbaloc::{address}/{key}"
    daemon.factory = daemon.at("NotificationService")
    return daemon


@pytest.fixture(scope="module")
def omniorb():
    program = orbs.omniorb()
    return lambda *arguments: run(program, *arguments, timeout=300).stdout.strip()


@pytest.fixture(scope="module")
def jacorb_service(tmp_path_factory):
    service = orbs.JacorbService(tmp_path_factory.mktemp("jacorb"))
    yield service
    service.stop()


@pytest.fixture
def peer(background):
    """peer(*command) starts a program that says "started", and that is killed when the test ends."""
    processes = []

    def start(*command):
        processes.append(background(*command))
        processes[-1].wait_for_log("started")
        return processes[-1]

    yield start
    for process in processes:
        process.signal(9)
        process.wait()


def lines_of(process, count):
    wait_until(
        lambda: process.output.count("\n") >= count, lambda: f"{count} lines: {process.output}{process.log}"
    )
    return process.output.splitlines()


def scenarios(omniorb, factory):
    return dict(line.split(": ", 1) for line in omniorb("scenarios", factory).splitlines())


def test_omniorb_sees_what_the_standard_says(broker, omniorb):
    assert scenarios(omniorb, broker.factory) == RESULTS


def test_omniorb_sees_the_same_at_jacorbs_service_but_for_the_documented_differences(jacorb_service, omniorb):
    expected = RESULTS | JACORB_DIFFERS
    for _ in range(3):  # it queues an event after push has returned, so a busy machine can change their order
        if (seen := scenarios(omniorb, jacorb_service.factory)) == expected:
            break
    assert seen == expected


def test_jacorb_uses_every_proxy_of_both_services_and_exchanges_values_with_omniorb(
    broker, jacorb_service, omniorb, peer
):
    there, back = (omniorb("make", broker.factory).split()[0] for _ in range(2))
    relay = peer(*orbs.jacorb(), there, back, broker.factory, jacorb_service.factory)
    assert relay.output.splitlines() == [EVERY_PROXY] * 2
    assert omniorb("values", there, back) == "same same"


def test_valuetypes_arrive_with_their_cycles_and_their_unknown_parts(broker, omniorb):
    channel = omniorb("make", broker.factory, "persistent").split()[0]
    expected = ["same", "ring,1.5,2.5,1", "leaf,3.5,77"]
    assert omniorb("values", channel, channel, "valuetypes").split() == [
        each for each in expected for _ in "12"
    ]


def test_omniorb_calls_and_is_called_over_tls(new_daemon, own, tmp_path):
    authority, address = Authority(tmp_path, "ours"), own(Port()).address
    settings = {"corba.listen": address, "corba.tls": "yes", "tls.require_client_certificate": "yes"}
    settings |= dict.fromkeys(["tls.certificate", "tls.client_certificate"], authority.issue("broker"))
    settings |= dict.fromkeys(["tls.ca", "tls.client_ca"], authority.path)
    new_daemon(settings=settings, config=(SAMPLE / "wsnd.ini").read_text(), trust=authority.client_context())
    channel = f"corbaloc:ssliop:1.2@{address}/Quotes"
    environment = {"PEER_CA": str(authority.path), "PEER_CERTIFICATE": str(authority.issue("peer"))}
    assert run(orbs.omniorb(), "values", channel, channel, env=environment).stdout == "same same\n"


def test_references_connections_and_events_outlive_kill_9(broker, omniorb, peer, tmp_path):
    channel, proxy = omniorb("make", broker.factory, "persistent").split()
    consumer = peer(orbs.omniorb(), "consume", channel, tmp_path / "gate")
    omniorb("push", proxy, 1, 2, 3)
    broker.crash_and_restart()
    omniorb("push", proxy, 4)
    broker.crash_and_restart()
    (tmp_path / "gate").touch()
    assert lines_of(consumer, 4) == ["Quote:1", "Quote:2", "Quote:3", "Quote:4"]


def test_a_channel_is_chained_from_jacorbs_service(broker, jacorb_service, omniorb, consumer):
    channel, proxy = omniorb("make", jacorb_service.factory).split()
    broker.wsnctl("subscribe", consumer.url)
    broker.wsnctl("corba", "chain", "Quotes", channel)
    omniorb("push", proxy, "from-jacorb")
    wait_until(lambda: consumer.requests, "the event")
    assert b"from-jacorb" in consumer.requests[0].body


def test_combat_pushes_and_pulls_with_no_idl(broker):
    result = run(require("tclsh"), orbs.HERE / "combat.tcl", broker.at("Quotes"))
    assert result.stdout.splitlines() == [
        "Quote {name price value {double 125.5}} {sequence long} {1 2 3}",
        "%ANY  {struct IDL:Point:1.0 {x short y double}} {x 1 y 2.5}",
    ]


def test_rmi_objects_get_a_serializable_after_a_restart_and_structured_events(broker, peer, tmp_path):
    consumers = peer(*orbs.rmi(), "Consumers", tmp_path / "gate")
    processor, listener = lines_of(consumers, 2)
    broker.wsnctl("corba", "subscribe", "--channel", "Orders", "--kind", "typed", processor)
    broker.wsnctl("corba", "subscribe", "--channel", "Quotes", "--kind", "structured", listener)
    run(*orbs.rmi(), "Supplier", "typed", broker.at("Orders"))
    broker.crash_and_restart()
    (tmp_path / "gate").touch()
    assert lines_of(consumers, 4)[2:] == [f"{n} {{IBM={n}00}} 1700000000000 true true" for n in (1, 2)]

    broker.wsnctl("publish", "x:Quotes", "<Quote><price>126</price></Quote>")
    assert lines_of(consumers, 5)[4] == "Quote price"
    run(*orbs.rmi(), "Supplier", "any", broker.at("Quotes"))
    assert lines_of(consumers, 6)[5] == "%ANY {} 1700000000000 true true"


def test_the_sample_hears_one_quote_and_two_calls(broker, tmp_path):
    (tmp_path / "lib").symlink_to(Path(orbs.jacorb_jars()).parent)
    environment = {"WSND_CORBA": broker.corba_address, "JAVA_TOOL_OPTIONS": " ".join(QUICK_JVM)}
    result = run(SAMPLE / "run", tmp_path, env=environment, timeout=300)
    assert result.stdout.splitlines() == ["quote: IBM at 126.25", "order: 100 IBM", "cancelled: 7"]


def test_the_benchmarks_row_runs(tmp_path):
    options = ["--smoke", "--rows", "corba", "--peers", "wsnd", "--output", tmp_path]
    run(
        sys.executable,
        "-B",
        "-m",
        "bench",
        *options,
        env={"WSND_BUILD": str(BUILD.resolve())},
        cwd=SOURCE / "tests",
        timeout=300,
    )
    [row] = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert len(row["targets"]) == 3 and all(target["value"] > 0 for target in row["targets"])
