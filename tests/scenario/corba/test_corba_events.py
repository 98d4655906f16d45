"""Events between the forms, between protocols, and through filters."""

import threading

import pytest

from harness.api import Api
from harness.giop import Any, CorbaError, Enum, Raw, Servant, Struct, Union, Writer, raises
from harness.metrics import metric
from harness.notification import (
    CONSTRAINT,
    EVENT,
    FORMS,
    NULL,
    SHAPES,
    Event,
    Puller,
    PushConsumer,
    Supplier,
    add_filter,
    connect,
    create_channel,
    event,
    locate,
)
from harness.tools import DEADLINE, wait_until

SIDE = Enum("Side", ["buy", "sell"])
TRADE = Struct("Trade", {"side": SIDE, "price": "double", "tags": ["string"]})
SIZE = Union("Size", {1: ("lots", "long"), None: ("note", "string")})
ONE_TRADE = Any(TRADE, ("sell", 126.5, ["a<b", "Grüße"]))


@pytest.mark.threads
def test_each_form_reaches_each_other_by_the_standards_rules(service, own):
    consumers = {form: own(PushConsumer(service.quotes, form)) for form in FORMS}
    sent = event(1, trade=ONE_TRADE, body=Any(["octet"], b"\0\1"))
    Supplier(service.quotes._replace(order="<"), "any").push(ONE_TRADE)
    Supplier(service.quotes).push(sent)
    Supplier(service.quotes, "sequence").push(sent, event(2, kind=("", "%ANY"), body=Any("long", 7)))

    wrapped = ("", "%ANY", "", [], [], ONE_TRADE)
    structured = consumers["structured"].received(4)
    assert structured[:3] == [wrapped, sent, sent]
    assert consumers["sequence"].received(4) == [[each] for each in structured]
    plain, held, _, unwrapped = consumers["any"].received(4)
    assert (plain, unwrapped) == (ONE_TRADE, Any("long", 7))
    assert held.type.name == "StructuredEvent" and held.value[1:] == (sent.fields, sent.body)


def test_events_cross_to_soap_and_back(service, consumer):
    service.subscribe(consumer, "t:Quotes", where="$trade.price > 100 and 'a<b' in $trade.tags")
    puller = Puller(service.quotes)
    add_filter(service.quotes, puller.proxy, ([("urn:test", "Ev*")], "$.n > 1"), "$type_name == 'Note'")
    Supplier(service.quotes).push(1, event(2, trade=ONE_TRADE, header={"Timeout": 600_000_000}))
    (message,) = wait_until(lambda: consumer.messages)
    assert message.payload.xpath("string(//*[@name='trade']/side)") == "sell"
    assert message.payload.xpath("//*[@name='trade']/tags/item/text()") == ["a<b", "Grüße"]
    assert message.payload.xpath("string(//*[@name='Timeout'])") == "PT60S"

    service.publish("t:Quotes/Below", 1, 2, "<t:Note><t:to>ann</t:to><t:list><t:x/></t:list></t:Note>")
    service.publish("t:Elsewhere", 3)
    second, note = puller.events()
    assert (second.domain, second.type, second.fields) == ("urn:test", "Event", [("n", Any("string", "2"))])
    assert note.fields == [("to", Any("string", "ann"))] and "<t:x/>" in note.body.value


def test_constraints_see_the_values_of_corba(service):
    sent = event(1, trade=ONE_TRADE, size=Any(SIZE, (1, 5)), other=Any(SIZE, (9, "odd")))
    holds = [
        "$trade.side == sell and $trade.price > '125.00'",
        "$trade.tags._length == 2 and $trade.tags[1] == 'Grüße'",
        "$trade._type_id == 'Trade' and $trade._repos_id == 'IDL:Trade:1.0'",
        "$size._d == 1 and $size.(1) == 5 and $size.lots == 5 and not default $size._d",
        "default $other._d and $other.() == 'odd'",
        "$.header.fixed_header.event_type.domain_name == 'Market' and $.filterable_data(n) == 1",
        ([("*", "Other"), ("Mar*", "")], ""),
    ]
    fails = ["$size.(2) == 5", "$trade.side == buy", "exist $trade.type", ([("Market", "Quot")], "")]
    puller = Puller(service.quotes)
    supplier = Supplier(service.quotes)
    for constraint in holds + fails:
        made = add_filter(service.quotes, puller.proxy, "$missing > 1", constraint)
        supplier.push(sent)
        matched = made("match_structured", (EVENT, sent), returns="boolean")
        assert (matched, len(pulled(puller))) == (constraint in holds,) * 2, constraint
        made("destroy")
    for constraint, value in ("$.price > 100 and $.0 == sell", ONE_TRADE), ("$ == 7", Any("long", 7)):
        assert add_filter(service.quotes, None, constraint)("match", ("any", value), returns="boolean")
    with raises("InvalidConstraint") as raised:
        add_filter(service.quotes, None, "TRUE", "1} or {1")
    assert raised.value.members.get(CONSTRAINT) == ([], "1} or {1")


def pulled(puller):
    """One item for each event, without reading any."""
    return range(puller.proxy("try_pull_structured_events", ("long", 9), returns="ulong"))


@pytest.mark.parametrize("side", ["consumers", "suppliers"])
def test_an_admins_operator_joins_its_filters_to_those_of_a_proxy(service, side):
    for operator, expected in (0, [2]), (1, [1, 2, 3, 5]):
        channel = create_channel(service.factory)
        admin = channel.object(f"new_for_{side}", ("ulong", operator))
        puller = Puller(admin if side == "consumers" else channel)
        supplier = Supplier(admin if side == "suppliers" else channel)
        add_filter(channel, admin, "$n <= 2")
        proxy = (puller if side == "consumers" else supplier).proxy
        add_filter(channel, proxy, "$n == 2", "$n == 3")
        later = add_filter(channel, proxy)
        later("add_constraints", ([CONSTRAINT], [([], "$n == 5")]))
        supplier.push(1, 2, 3, 4, 5)
        assert puller.numbers() == expected


def test_a_pull_waits_for_an_event_and_a_caller_that_has_gone_takes_none(service):
    proxy = connect(service.quotes, "structured", "pull", "consumer")
    assert proxy("try_pull_structured_event", returns=(EVENT, "boolean"))[1] is False
    before = metric(service, "wsnd_corba_refused_total")
    with proxy.connect() as connection:
        proxy.request(connection, "pull_structured_event")
    wait_until(lambda: metric(service, "wsnd_corba_refused_total") > before, "the end of the pull")
    got = []
    thread = threading.Thread(target=lambda: got.append(proxy("pull_structured_event", returns=EVENT)))
    thread.start()
    Supplier(service.quotes).push(1)
    thread.join()
    assert got == [event(1)]


@pytest.mark.parametrize("form", FORMS)
def test_a_pull_supplier_is_asked_until_it_is_suspended(service, own, form):
    waiting = [1, 2]

    def respond(operation):
        if not operation.startswith("try_pull"):
            return None
        number = waiting.pop(0) if waiting else 0
        value = {"any": Any("long", number), "structured": event(number), "sequence": [event(number)]}[form]
        return (SHAPES[form], "boolean"), (value, bool(number))

    consumer, supplier = own(PushConsumer(service.quotes)), own(Servant({}, respond))
    proxy = connect(service.quotes, form, "pull", "supplier", supplier.reference)
    events = [Event(*each) for each in consumer.received(2)]
    assert [each.body.value if form == "any" else int(each.name) for each in events] == [1, 2]
    proxy("suspend_connection")
    with raises("ConnectionAlreadyInactive"):
        proxy("suspend_connection")
    proxy("resume_connection")
    waiting.append(3)
    consumer.received(3)


def test_a_typed_call_arrives_unread_after_a_crash(service, own, consumer):
    interface, arguments = ("string", "IDL:Orders:1.0"), b"\x7f\xff\xff\x02 anything at all"
    down = [True]

    def respond(operation):
        if down:
            raise CorbaError("CORBA/TRANSIENT")

    processor = own(Servant({"place": "rest", "cancel": "long"}, respond))
    holder = own(Servant({}, lambda operation: ("object", processor.reference)))
    factory = locate(service.corba_port, "TypedNotificationService")
    channel = create_channel(factory, EventReliability=1, ConnectionReliability=1)
    service.subscribe(consumer, "corba//.", where="$operation == 'place'")
    proxy = channel.object("for_consumers").object("obtain_typed_notification_push_supplier", interface)
    proxy("connect_typed_push_consumer", ("object", holder.reference))
    for name in "IDL:Other:1.0", "IDL:Orders:1.0":
        proxy = channel.object("for_suppliers").object("obtain_typed_push_consumer", ("string", name))
        proxy("connect_push_supplier", ("object", None))
        orders = proxy.object("get_typed_consumer")
        orders("place", (Raw(b""), arguments + name.encode()))
    cancel = [("operation", Any("string", "cancel")), ("id", Any("long", 7))]
    Supplier(channel).push(1, Event("", "%TYPED", "", [], cancel, NULL))
    assert orders.type_id == "IDL:Orders:1.0" and orders("_is_a", interface, returns="boolean")
    wait_until(lambda: len(consumer.messages) == 2)

    service.crash_and_restart()
    down.clear()
    processor.wait_for("cancel")
    assert processor.calls == [("place", arguments + b"IDL:Orders:1.0"), ("cancel", 7)]
    with raises("InterfaceNotSupported"):
        channel.object("for_consumers")("obtain_typed_pull_supplier", interface)


def serializable():
    """An Any of a Java class, whose TypeCode says nothing of what follows."""
    name = "RMI:Order:0000000000000001"
    parameters = Writer().put(
        ("octet", "string", "string", "short", "ulong", "ulong"), (0, name, "", 0, 0, 0)
    )
    value = Writer().put(("ulong", "string"), (0x7FFFFF02, name)).data + b"its own fields"
    return Any(Raw(Writer().put(("ulong", ["octet"]), (29, parameters.data)).data), value)


def test_a_value_that_cannot_be_walked_goes_where_its_bytes_allow(service, own):
    consumers = [own(PushConsumer(service.quotes, form)) for form in FORMS]
    for each in consumers:
        each.signatures = dict.fromkeys(each.signatures, "rest")
    supplier = Supplier(service.quotes)
    supplier.push(event(1, body=serializable()))
    assert all(each.received()[0].endswith(b"its own fields") for each in consumers)
    with raises("IMP_LIMIT", "valuetype"):
        supplier.push(event(2, order=serializable()))


def test_text_that_a_consumer_cannot_be_sent_is_a_dead_letter_and_holds_up_nothing(service, own):
    consumer = own(PushConsumer(service.quotes))
    service.publish("t:Quotes", "<t:Event n='1'>€</t:Event>", 2)
    assert consumer.numbers(1) == [2]
    (letter,) = dead_letters(service)
    assert "IIOP" in letter["cause"]


def dead_letters(service):
    return wait_until(lambda: Api(service).get("dead-letters")["dead_letters"], "a dead letter")


def test_an_event_that_the_reply_to_a_pull_cannot_hold_is_a_dead_letter_that_can_be_retried(service):
    proxy = connect(service.quotes, "sequence", "pull", "consumer")
    Supplier(service.quotes).push(1, event(2, body=serializable()), 3)
    assert proxy("try_pull_structured_events", ("long", 9), returns=[EVENT]) == [event(1), event(3)]
    (letter,) = dead_letters(service)
    assert "IIOP" in letter["cause"]
    service.stop()
    service.start()
    service.wsnctl("dead-letters", "retry", letter["id"])
    assert proxy("pull_structured_events", ("long", 9), returns="rest").endswith(b"its own fields")
    assert metric(service, "wsnd_corba_events_lost_total") == 0


def test_what_a_pull_supplier_gave_and_the_broker_refuses_is_a_dead_letter(service, own):
    waiting = [event(1, header={"Priority": Any("string", "urgent")}), event(2)]

    def respond(operation):
        return (EVENT, "boolean"), ((waiting.pop(0), True) if waiting else (event(), False))

    consumer, supplier = own(PushConsumer(service.quotes)), own(Servant({}, respond))
    connect(service.quotes, "structured", "pull", "supplier", supplier.reference)
    assert consumer.numbers(1) == [2]
    (letter,) = dead_letters(service)
    assert "Priority" in letter["cause"]


def test_a_stop_takes_a_pull_suppliers_last_event_and_does_not_wait_for_one_that_hangs(new_service, own):
    service = new_service({"server.shutdown_timeout": "1h", "delivery.timeout": "1h"})
    asked, released, waiting = threading.Semaphore(0), threading.Event(), [event(1)]

    def hang(operation):
        asked.release()
        released.wait()
        raise CorbaError("CORBA/TRANSIENT")

    def answer_late(operation):
        if not waiting:
            return (EVENT, "boolean"), (event(), False)
        asked.release()
        wait_until(lambda: "stopping" in service.log)
        return (EVENT, "boolean"), (waiting.pop(), True)

    puller = Puller(service.quotes)
    try:
        for respond in hang, answer_late:
            connect(service.quotes, "structured", "pull", "supplier", own(Servant({}, respond)).reference)
            assert asked.acquire(timeout=DEADLINE)
        service.stop()
    finally:
        released.set()
    service.start()
    assert puller.numbers() == [1]


@pytest.mark.threads
def test_large_events_keep_their_place(service, own):
    consumer, puller = own(PushConsumer(service.quotes)), Puller(service.quotes)
    large = event(2, body=Any("string", "<" * 100_000))
    Supplier(service.quotes).push(1, large, 3)
    assert consumer.received(3) == puller.events() == [event(1), large, event(3)]
    wordy = Struct("Long" * 1000, {"flag": "boolean"})
    with raises("IMP_LIMIT", "times its size"):
        Supplier(service.quotes).push(event(body=Any([wordy], [(True,)] * 1000)))


def test_values_keep_their_types_across_a_link(new_service, own):
    far = new_service()
    near = new_service(config=f"[link far]\nurl = {far.url}/wsn\ntopics = t:Quotes\n")
    consumer = own(PushConsumer(near.quotes))
    wait_until(lambda: [each["state"] for each in Api(near).get("links")["links"]] == ["up"], "the link")
    Supplier(far.quotes).push(event(1, trade=ONE_TRADE))
    assert consumer.received() == [event(1, trade=ONE_TRADE)]


def test_a_consumer_whose_reference_is_of_rmi_gets_a_boxed_event(service, own):
    consumer = own(PushConsumer(service.quotes, type_id="RMI:Ticker:0000000000000000"))
    consumer.signatures["push_structured_event"] = ("ulong", EVENT)
    Supplier(service.quotes).push(1)
    assert consumer.received() == [(0x7FFFFF00, event(1))]
