"""The life of channels, admins and proxies; their qualities; their callbacks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import Api
from harness.damage import sqlite_sql
from harness.giop import Any, CorbaError, Servant, raises
from harness.metrics import metric
from harness.notification import (
    CONSTRAINT,
    EVENT,
    PERSISTENT,
    PROPERTIES,
    SIGNATURES,
    TYPES,
    Puller,
    PushConsumer,
    Supplier,
    add_filter,
    create_channel,
    event,
    get_qos,
    obtain,
    properties,
    section,
    set_qos,
)
from harness.tools import wait_until

ERRORS = [("ulong", "string", "any", "any")]
UNSUPPORTED_PROPERTY, _, UNSUPPORTED_VALUE, UNAVAILABLE_VALUE, BAD_PROPERTY, BAD_TYPE, BAD_VALUE = range(7)


def gone(reference):
    return reference("_non_existent", returns="boolean")


def test_what_is_persistent_outlasts_a_crash_and_the_rest_does_not(service, own):
    lasting, fleeting = create_channel(service.factory, **PERSISTENT), create_channel(service.factory)
    consumer, puller, supplier = own(PushConsumer(lasting)), Puller(lasting), Supplier(lasting)
    casual, other = Puller(lasting), Puller(fleeting)
    set_qos(casual.proxy, ConnectionReliability=0)
    add_filter(lasting, puller.proxy, "$n != 2")
    consumer.proxy("suspend_connection")
    supplier.push(1, 2)
    service.crash_and_restart()

    assert [gone(each) for each in (lasting, fleeting, casual.proxy, other.proxy)] == [
        False,
        True,
        True,
        True,
    ]
    supplier.push(3, 2)
    assert puller.numbers() == [1, 3] and not consumer.calls
    consumer.proxy("resume_connection")
    assert consumer.numbers(4) == [1, 2, 3, 2]
    assert service.factory("get_all_channels", returns=["long"]) == [1, 2]
    assert Api(service).get("subscriptions")["total"] == 2
    assert "corba/channel3" not in [topic["key"] for topic in Api(service).get("topics")["topics"]]


def test_a_restart_completes_the_changes_that_a_crash_cut_short(service, own):
    """The store is left as if one proxy had just been connected, and another just destroyed."""
    connected = own(PushConsumer(service.quotes))
    (subscription,) = Api(service).get("subscriptions")["subscriptions"]
    destroyed = Puller(service.quotes)
    service.stop()
    keys = f"'{subscription['id']}', '{destroyed.proxy.key.decode()}'"
    sqlite_sql(service.data / "wsnd.db", f"DELETE FROM catalog WHERE CAST(key AS TEXT) IN ({keys})")
    service.start()
    Supplier(service.quotes).push(1)
    assert connected.numbers(1) == [1] and gone(destroyed.proxy)
    assert (metric(service, "wsnd_subscriptions"), metric(service, "wsnd_pull_points")) == (1, 0)


def test_destroying_a_channel_disconnects_its_peers_and_leaves_nothing(service, own):
    before = metric(service, "wsnd_corba_objects")
    channel = create_channel(service.factory)
    admin = channel.object("new_for_consumers", ("ulong", 0))
    consumer, leaver, peer = own(PushConsumer(admin, "sequence")), own(PushConsumer(admin)), own(Servant({}))
    supplier, puller = Supplier(channel, "any", peer.reference), Puller(channel)
    assert admin("_get_push_suppliers", returns=["long"]) == [2, 3]
    assert admin.object("get_proxy_supplier", ("long", 2)) == consumer.proxy
    with raises("AlreadyConnected"):
        puller.proxy("connect_sequence_pull_consumer", ("object", None))
    with raises("Disconnected"):
        obtain(channel, "structured", "push", "consumer")("push_structured_event", (EVENT, event()))
    leaver.proxy("disconnect_structured_push_supplier")
    channel("destroy")

    consumer.wait_for("disconnect_sequence_push_consumer")
    peer.wait_for("disconnect_push_supplier")
    with raises("OBJECT_NOT_EXIST"):
        supplier.push(Any("long", 1))
    assert not leaver.calls and metric(service, "wsnd_corba_objects") == before
    assert metric(service, "wsnd_subscriptions") == metric(service, "wsnd_pull_points") == 0


@pytest.mark.parametrize("answer", ["CosEventComm/Disconnected", "CORBA/OBJECT_NOT_EXIST", None])
def test_a_consumer_that_has_gone_loses_its_proxy(service, own, answer):
    def respond(operation):
        raise CorbaError(answer)

    channel = service.quotes if answer else create_channel(service.factory)
    consumer = own(PushConsumer(channel, respond=respond))
    if not answer:
        consumer.close()
    Supplier(channel).push(1)
    wait_until(lambda: gone(consumer.proxy) and not metric(service, "wsnd_subscriptions"), "the proxy's end")


def test_an_operator_who_ends_the_subscription_ends_the_proxy(service, own):
    consumer = own(PushConsumer(service.quotes))
    (subscription,) = Api(service).get("subscriptions")["subscriptions"]
    assert subscription["consumer"] == f"iiop://127.0.0.1:{consumer.reference.port}"
    Api(service).delete(f"subscriptions/{subscription['id']}")
    consumer.wait_for("disconnect_structured_push_consumer")
    assert gone(consumer.proxy)


def test_suppliers_and_consumers_hear_of_each_others_event_types(service, own):
    quote, trade = ("Market", "Quote"), ("Market", "Trade")
    peer, listener = own(Servant(SIGNATURES)), own(Servant(SIGNATURES))
    supplier, consumer = Supplier(service.quotes, peer=peer.reference), own(PushConsumer(service.quotes))
    consumer.proxy("subscription_change", (TYPES, [quote]), (TYPES, []))
    made = add_filter(service.quotes, consumer.proxy, ([quote, trade], ""))
    assert supplier.proxy("obtain_subscription_types", ("ulong", 1), returns=TYPES) == [quote, trade]
    made("attach_callback", ("object", listener.reference))
    made("remove_all_constraints")
    assert peer.wait_for("subscription_change", 3) == [([quote], []), ([trade], []), ([], [trade])]
    assert listener.wait_for("subscription_change") == [([], [quote, trade])]

    assert consumer.proxy("obtain_offered_types", ("ulong", 0), returns=TYPES) == []
    supplier.proxy("offer_change", (TYPES, [quote]), (TYPES, []))
    assert consumer.proxy("obtain_offered_types", ("ulong", 1), returns=TYPES) == [quote]
    supplier.proxy("disconnect_structured_push_consumer")
    assert consumer.wait_for("offer_change") == [([], [quote])]


def test_qualities_have_the_standards_defaults_and_are_refused_whole(service):
    channel = create_channel(service.factory, MaxEventsPerConsumer=3)
    puller = Puller(channel)
    set_qos(channel, MaxEventsPerConsumer=4)
    qos = get_qos(puller.proxy)
    names = "MaxEventsPerConsumer", "OrderPolicy", "DiscardPolicy", "MaximumBatchSize"
    assert [qos[name] for name in names] == [3, 2, 0, 1]
    assert (qos["EventReliability"], get_qos(service.quotes)["EventReliability"]) == (0, 1)
    wrong = {"Colour": 1, "StartTime": 1, "Timeout": Any("string", "1"), "OrderPolicy": 9}
    with raises("UnsupportedQoS") as raised:
        set_qos(puller.proxy, Priority=9, MaximumBatchSize=10**6, ConnectionReliability=1, **wrong)
    errors = raised.value.members.get(ERRORS)
    assert [each[0] for each in errors] == [
        *(UNSUPPORTED_VALUE, UNAVAILABLE_VALUE, BAD_PROPERTY, UNSUPPORTED_PROPERTY, BAD_TYPE, BAD_VALUE)
    ]
    assert errors[0][1:] == ("MaximumBatchSize", Any("long", 1), Any("long", 1000))
    assert get_qos(puller.proxy) == qos
    with raises("UnsupportedAdmin"):
        create_channel(service.factory, {"RejectNewEvents": True})
    with raises("BAD_PARAM", "Priority"):
        Supplier(channel).push(event(header={"Priority": Any("string", "high")}))


def test_qualities_order_discard_expire_and_batch(service, own):
    first, newest = Puller(service.quotes), Puller(service.quotes)
    batched = own(PushConsumer(service.quotes, "sequence"))
    set_qos(newest.proxy, OrderPolicy=1, MaxEventsPerConsumer=2, DiscardPolicy=1)
    set_qos(batched.proxy, OrderPolicy=1, MaximumBatchSize=4, PacingInterval=600 * 10**7)
    urgent, fleeting = Supplier(service.quotes), Supplier(service.quotes)
    set_qos(urgent.proxy, Priority=5)
    set_qos(fleeting.proxy, Timeout=1)
    fleeting.push(0)
    wait_until(lambda: metric(service, "wsnd_messages_dropped_total", reason="expired") == 3, "the expiry")
    urgent.push(event(1, header={"Priority": -1}), 2, 3, event(4, header={"Priority": 6}))
    assert (first.numbers(), newest.numbers()) == ([4, 2, 3, 1], [3, 4])
    assert [len(batch) for batch in batched.received()] == [4]


def test_a_timeout_that_a_channel_gets_later_applies_to_its_earlier_consumers(service):
    puller = Puller(service.quotes)
    set_qos(service.quotes, Timeout=1)
    Supplier(service.quotes).push(1, event(2, header={"Timeout": 0}))
    wait_until(lambda: metric(service, "wsnd_messages_dropped_total", reason="expired"), "the expiry")
    assert puller.numbers() == [2]


@pytest.mark.parametrize(("size", "steps"), [(1, 10**8), (100_000, 10**8), (1, 1)])
def test_mapping_filters_change_one_queue_alone_also_after_a_restart(new_service, size, steps):
    service = new_service({"limits.inline_filter_steps": steps})

    def mapping(kind, default, *rules):
        arguments = ("string", "EXTENDED_TCL"), ("any", Any(kind, default))
        made = service.quotes.object("_get_default_filter_factory").object(
            "create_mapping_filter", *arguments
        )
        pairs = [(([], text), Any(kind, value)) for text, value in rules]
        made("add_mapping_constraints", ([(CONSTRAINT, "any")], pairs))
        return made

    mapped, plain = Puller(service.quotes), Puller(service.quotes)
    priorities = mapping("short", 2, ("$n == 4", 9), ("$n >= 4", -1))
    mapped.proxy("_set_priority_filter", ("object", priorities))
    mapped.proxy("_set_lifetime_filter", ("object", mapping("ulonglong", 0, ("$n == 3", 1))))
    assert priorities("match_structured", (EVENT, event(5)), returns=("boolean", "any"))[1].value == -1
    with raises("InvalidValue"):
        priorities("add_mapping_constraints", ([(CONSTRAINT, "any")], [(([], ""), Any("long", 1))]))
    with raises("BAD_PARAM", "TimeT"):
        mapped.proxy("_set_lifetime_filter", ("object", priorities))
    three, four = (event(number, body=Any("string", "x" * size)) for number in (3, 4))
    supplier = Supplier(service.quotes)
    supplier.push(5, 2, four)
    assert (mapped.numbers(), plain.numbers()) == ([4, 2, 5], [5, 2, 4])
    supplier.push(5, event(1, header={"Priority": 1}), 2, three, four)
    service.stop()
    service.start()
    assert (mapped.numbers(), plain.numbers()) == ([4, 2, 1, 5], [1, 5, 2, 3, 4])


@pytest.mark.threads
def test_admin_properties_hold_against_callers_that_race(new_service):
    service = new_service({"qos.allow_reject": "yes"})
    channel = create_channel(service.factory, {"MaxConsumers": 3}, **PERSISTENT)

    def attempt(_):
        try:
            return Puller(channel)
        except CorbaError as error:
            assert error.name == "AdminLimitExceeded"
            return None

    with ThreadPoolExecutor(8) as pool:
        pullers = [each for each in pool.map(attempt, range(8)) if each]
    assert len(pullers) == 3
    channel("set_admin", (PROPERTIES, properties(MaxQueueLength=2, RejectNewEvents=True)))
    supplier = Supplier(channel)
    with raises("IMP_LIMIT", "RejectNewEvents"):
        supplier.push(1, 2, 3)
    assert [each.numbers() for each in pullers] == [[1, 2]] * 3


def test_a_reload_moves_and_removes_configured_channels(service, own):
    consumer = own(PushConsumer(service.quotes))
    with raises("NO_PERMISSION", "configuration"):
        service.quotes("destroy")
    service.configure(section(service.corba_port, Quotes="t:Quotes//."))
    assert not service.reload() and "needs one topic" in service.log
    service.configure(section(service.corba_port, Quotes="t:Moved"))
    assert service.reload()
    service.publish("t:Quotes", 1)
    service.publish("t:Moved", 2)
    assert consumer.numbers(1) == [2]
    service.configure(section(service.corba_port))
    assert service.reload()
    consumer.wait_for("disconnect_structured_push_consumer")
    assert gone(service.quotes)
