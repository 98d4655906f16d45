"""wsnctl corba, logins and limits."""

import json
import random
import re

import pytest

from harness.api import Api
from harness.giop import Any, CorbaError, Raw, Servant, Writer, raises
from harness.metrics import metric
from harness.notification import (
    EVENT,
    PERSISTENT,
    Puller,
    PushConsumer,
    Supplier,
    add_filter,
    connect,
    create_channel,
    event,
    locate,
    obtain,
)
from harness.pki import Authority
from harness.tools import SOURCE, run, wait_until
from harness.users import write_users

ROLES = "[role reader]\nsubscribe = t:Quotes\n[role writer]\npublish = t:Quotes\nsubscribe = t:Quotes\n"


def listed(service, kind):
    return [
        each
        for each in json.loads(service.wsnctl("corba", "list", "--json").stdout)["objects"]
        if each["kind"] == kind
    ]


def test_wsnctl_subscribes_lists_and_removes(service, own, tmp_path):
    consumer = own(PushConsumer())
    file = tmp_path / "consumer.ior"
    file.write_text(f"{consumer.reference}\r\n", encoding="utf-16")
    proxy = service.wsnctl(
        "corba", "subscribe", "--channel", "Quotes", "--where", "$n > 1", file
    ).stdout.strip()
    service.publish("t:Quotes", 1, 2)
    assert consumer.numbers(1) == [2]
    (row,) = (line.split() for line in service.wsnctl("corba", "list").stdout.splitlines() if proxy in line)
    assert {"Quotes", "structured", "connected", f"127.0.0.1:{consumer.reference.port}"} <= set(row)
    assert listed(service, "channel")[0]["topic"] == "t:Quotes"
    for words, cause in (("Quots", file), "no channel"), (("Quotes", "IOR:00"), "IOR"):
        assert cause in service.wsnctl("corba", "subscribe", "--channel", *words, status=None).stderr
    service.wsnctl("corba", "remove", proxy)
    consumer.wait_for("disconnect_structured_push_consumer")


def test_a_chain_is_joined_again_when_the_far_service_has_forgotten_it(new_service, own):
    near, far = new_service(), new_service({"qos.connection_reliability": "BestEffort"})
    consumer = own(PushConsumer(near.quotes))
    address = f"corbaloc::{far.corba_port.address}/Quotes"
    assert "far channel" in near.wsnctl("corba", "chain", "Quotes", address + "x", status=None).stderr
    own_address = f"corbaloc::{near.corba_port.address}/Quotes"
    assert "same channel" in near.wsnctl("corba", "chain", "Quotes", own_address, status=None).stderr
    near.wsnctl("corba", "chain", "Quotes", address)
    Supplier(far.quotes).push(1)
    assert consumer.numbers(1) == [1] and len(listed(near, "proxy_consumer")) == 1
    far.crash_and_restart()
    wait_until(lambda: [each for each in listed(far, "proxy_supplier") if each["state"] == "connected"])
    Supplier(far.quotes).push(2)
    assert consumer.numbers(2) == [1, 2]


@pytest.mark.parametrize("way_back", ["chain", "link"])
def test_an_event_goes_round_a_circle_of_brokers_once(new_service, own, way_back):
    first, second = new_service(), new_service()
    consumers = [own(PushConsumer(each.quotes)) for each in (first, second)]
    second.wsnctl("corba", "chain", "Quotes", f"corbaloc::{first.corba_port.address}/Quotes")
    if way_back == "chain":
        first.wsnctl("corba", "chain", "Quotes", f"corbaloc::{second.corba_port.address}/Quotes")
    else:
        first.configure(
            first.config.read_text() + f"\n[link back]\nurl = {second.url}/wsn\ntopics = t:Quotes\n"
        )
        assert first.reload()
        wait_until(lambda: [each["state"] for each in Api(first).get("links")["links"]] == ["up"])
    Supplier(second.quotes).push(1)
    wait_until(lambda: metric(second, "wsnd_messages_ignored_total", reason="loop") == 1, "the loop's end")
    Supplier(second.quotes).push(2)
    assert [each.numbers(2) for each in consumers] == [[1, 2], [1, 2]]


def test_an_event_goes_round_a_circle_of_one_brokers_channels_once(service, own):
    channels = [create_channel(service.factory) for _ in range(3)]
    consumers = [own(PushConsumer(each)) for each in channels]
    for source, target in zip(channels, channels[1:] + channels[:1], strict=True):
        connect(source, "sequence", "push", "consumer", Supplier(target, "sequence").proxy)
    Supplier(channels[0], "sequence").push(1, 2)
    wait_until(lambda: metric(service, "wsnd_messages_ignored_total", reason="loop") == 2, "the loop's end")
    Supplier(channels[0]).push(3)
    assert [each.numbers(3) for each in consumers] == [[1, 2, 3]] * 3


def test_a_chain_takes_anys_from_a_channel_of_the_event_service(service, own):
    def respond(operation):
        if operation.startswith("_get"):
            raise CorbaError("CORBA/BAD_OPERATION")
        return ("boolean", False) if operation == "_non_existent" else ("object", far.reference)

    far, consumer = (
        own(Servant({"connect_push_consumer": "object"}, respond)),
        own(PushConsumer(service.quotes, "any")),
    )
    service.wsnctl("corba", "chain", "Quotes", far.reference)
    far.wait_for("connect_push_consumer")[0]("push", ("any", Any("long", 7)))
    assert consumer.received() == [Any("long", 7)]


def test_beyond_loopback_the_port_needs_certificates_or_consent(new_daemon):
    daemon = new_daemon("--check-config", config="[corba]\nlisten = 0.0.0.0:14100\n", start=False)
    assert "IIOP has no login" in daemon_output(daemon)
    daemon.configure("[channel Quotes]\ntopic = Quotes\n")
    assert "set listen in [corba]" in daemon_output(daemon)


def daemon_output(daemon):
    return run(*daemon.command, status=None).stderr


def test_callers_have_the_role_of_the_port_or_else_none(new_service, tmp_path):
    users = {"auth.users": write_users(tmp_path, {"ann": "writer"})}
    service = new_service(users, ROLES, "role = reader")
    puller = Puller(service.quotes)
    service.client(login=("ann", "ann")).publish("t:Quotes", 1)
    service.client(login=("ann", "ann")).publish("t:Quotes", 2)
    assert puller.numbers() == [1, 2]
    for forbidden in Supplier, lambda channel: add_filter(channel, channel.object("for_consumers")):
        with raises("NO_PERMISSION"):
            forbidden(service.quotes)
    with raises("NO_PERMISSION", "create"):
        create_channel(service.factory)
    service.configure(service.config.read_text().replace("role = reader", ""))
    assert service.reload()
    with raises("NO_PERMISSION", "corba.role"):
        puller.events()


def test_a_certificate_names_the_user_who_owns_a_proxy(new_service, tmp_path):
    authority = Authority(tmp_path, "ours")
    settings = {"auth.users": write_users(tmp_path, {"ann": "writer", "bob": "reader"})}
    settings |= {"tls.certificate": authority.issue("server"), "tls.client_ca": authority.path}
    service = new_service(settings, ROLES, "tls = yes", trust=authority.client_context())
    ann, bob = (
        locate(service.corba_port, "Quotes", tls=authority.client_context(authority.issue(name)))
        for name in ("ann", "bob")
    )
    puller = Puller(bob)
    Supplier(ann).push(1)
    with raises("NO_PERMISSION", "owner"):
        puller.proxy._replace(tls=ann.tls)("try_pull_structured_events", ("long", 1))
    assert puller.numbers() == [1]


def test_limits_refuse_with_their_names_and_change_nothing(new_service, own):
    limits = {"corba.max_objects": 10, "limits.max_subscriptions_per_user": 1, "limits.max_payload_nodes": 99}
    service = new_service(limits | {"limits.max_record_size": "4KiB", "egress.allow": "127.0.0.1/32"})
    consumer, supplier = own(PushConsumer(service.quotes)), Supplier(service.quotes)
    proxy = obtain(service.quotes, "structured", "push", "supplier")
    for _ in range(2):
        with raises("NO_RESOURCES", "max_subscriptions_per_user"):
            proxy("connect_structured_push_consumer", ("object", consumer.reference))
    with raises("NO_PERMISSION", "egress"):
        proxy("connect_structured_push_consumer", ("object", consumer.reference._replace(host="127.0.0.2")))
    with raises("BAD_PARAM", "same channel"):
        proxy("connect_structured_push_consumer", ("object", supplier.proxy))
    with raises("BAD_PARAM", "filter factory"):
        proxy("add_filter", ("object", consumer.reference))
    with raises("IMP_LIMIT", "max_payload_nodes"):
        supplier.push(event(body=Any(["long"], [0] * 100)))
    with raises("IMP_LIMIT", "max_record_size"):
        add_filter(service.quotes, None, *["$n == 1"] * 150)
    with raises("NO_RESOURCES", "corba.max_objects"):
        for _ in range(10):
            obtain(service.quotes, "any", "push", "consumer")
    supplier.push(1)
    assert consumer.numbers(1) == [1]


@pytest.mark.threads
def test_no_operation_is_upset_by_arguments_that_are_cut_or_random(service):
    table = (SOURCE / "src/corba/operations/table.c").read_text()
    names = re.findall(r'\{"(\w+)", [^0]', table)
    names += [f"{verb.lower()}_{rest}" for verb, rest in re.findall(r'(OBTAIN|\bCONNECT)\("(\w+)"', table)]
    names = [name for name in names if name != "destroy" and not name.startswith("pull")]
    channel = create_channel(service.factory, **PERSISTENT)
    targets = [service.factory, service.quotes, channel.object("_get_default_filter_factory")]
    targets += [service.quotes.object(f"for_{side}") for side in ("consumers", "suppliers")]
    targets += [add_filter(channel, None, "TRUE"), Supplier(channel).proxy]
    targets += [connect(channel, "sequence", "pull", "consumer"), obtain(channel, "any", "pull", "consumer")]
    sound = bytes(Writer().put(EVENT, event(1, text="x")).data)
    generator, answered = random.Random(21), set()
    for target in targets:
        for name in names:
            for data in sound[: generator.randrange(len(sound))], generator.randbytes(40), b"":
                try:
                    target(name, (Raw(b""), data))
                except CorbaError as error:
                    if error.name == "BAD_OPERATION":
                        break
                    answered.add(error.name)
    assert "MARSHAL" in answered and not answered & {"INTERNAL", "UNKNOWN"}
    puller = Puller(service.quotes)
    Supplier(service.quotes).push(1)
    assert puller.numbers() == [1]
