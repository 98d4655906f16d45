"""The management API, as docs/api.md describes it."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness.api import Api, api_refused, id_of
from harness.envelopes import event, qos
from harness.metrics import metric
from harness.tools import SOURCE, Port, wait_until

PREFIX = {"namespaces.t": "urn:test"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(settings=PREFIX | {"server.name": "west", "delivery.first_retry": "1ms"})


@pytest.fixture
def api(daemon):
    return Api(daemon)


def payload(number):
    return f'<t:Event xmlns:t="urn:test" n="{number}"/>'


def ids(page):
    return [each["id"] for each in page["subscriptions"]]


def test_every_route_and_argument_is_documented(api):
    page = (SOURCE / "docs/api.md").read_text()
    rows = re.findall(r"^\| `(GET|POST|DELETE) (/\S*)` \|([^|]*)\|", page, re.M)
    documented = {(method, path): set(re.findall(r"`(\w+)`", names)) for method, path, names in rows}
    routes = api.get("")["routes"]
    assert documented == {(r["method"], r["path"]): set(r["arguments"].split()) for r in routes}


def test_status_names_the_broker_and_counts(daemon, api):
    daemon.publish("t:A", 1, 2, 3)
    status = api.get("status")
    assert (status["name"], status["healthy"], status["problem"], status["user"]) == (
        "west",
        True,
        None,
        None,
    )
    assert datetime.fromisoformat(status["started"]) <= datetime.fromisoformat(status["time"])
    assert status["metrics"]["wsnd_messages_published_total"] == 3
    assert status["metrics"]["wsnd_messages_dropped_total"]["expired"] == 0
    assert {"t": "urn:test", "m": "urn:example:market"}.items() <= api.get("namespaces")["namespaces"].items()
    assert any(each["name"].startswith("{urn:example:market}") for each in api.get("types")["types"])
    daemon.update_property("<m:MarketOpen>true</m:MarketOpen>")
    (found,) = api.get("properties")["properties"]
    assert found["name"] == "{urn:example:market}MarketOpen" and ">true<" in found["xml"]


def test_topics_are_listed_in_tree_order_with_counts_and_current_messages(daemon, api):
    for topic in ("t:A-b", "t:A/z", "t:A", "t:A/z", "qos:Other"):
        daemon.publish(topic, 7)
    page = api.get("topics", search="t:a")
    assert [(each["topic"], each["published"]) for each in page["topics"]] == [
        ("t:A", 1),
        ("t:A/z", 2),
        ("t:A-b", 1),
    ]
    assert page["topics"][1]["steps"] == ["t:A", "z"]
    assert api.get("topics", search="t:a", offset=2, limit=5) == {"total": 3, "topics": page["topics"][2:]}
    assert api.get("topics", search="m:Orders")["topics"][0]["kind"] == "declared"

    (unprefixed,) = api.get("topics", search="Other")["topics"]
    assert unprefixed["topic"] == "{urn:wsnd:qos:1}Other"
    for name in ("t:A/z", "{urn:test}A/z", unprefixed["topic"]):
        assert 'n="7"' in api.get("topics/current", topic=name)["payload"]
    with api_refused(404, "nothing has been published"):
        api.get("topics/current", topic="m:Orders")
    with api_refused(400, "nowhere", "not declared"):
        api.get("topics/current", topic="nowhere:A")


def test_a_deleted_topic_takes_its_subscriptions_with_it(daemon, api, consumer):
    assert api.post("topics", topic="x:New/Leaf", namespaces={"x": "urn:test"})["topic"] == "t:New/Leaf"
    with api_refused(409, "exists already"):
        api.post("topics", topic="t:New/Leaf")
    narrow, wide = daemon.subscribe(consumer, "t:New/Leaf"), daemon.subscribe(consumer, "t:*//.")
    daemon.crash_and_restart()
    api.delete("topics", topic="t:New/Leaf")
    assert (daemon.exists(narrow), daemon.exists(wide)) == (False, True)
    assert api.get("topics", search="New")["total"] == 0
    with api_refused(404):
        api.delete("topics", topic="t:New/Leaf")
    with api_refused(409):
        api.delete("topics", topic="m:Orders")


def test_a_subscription_is_shown_paused_resumed_and_removed(daemon, api, consumer):
    address = daemon.subscribe(
        consumer,
        "t:A",
        where="$.n > 1",
        policy=qos(OrderPolicy="PriorityOrder"),
        parameters="<t:Key>s3cret</t:Key>",
    )
    path = f"subscriptions/{id_of(address)}"
    shown = api.post(f"{path}/pause")
    assert (shown["state"], shown["address"], shown["consumer"]) == ("paused", address, consumer.url)
    assert [(part["kind"], part["text"]) for part in shown["filter"]] == [
        ("topic", "t:A"),
        ("selector", "$.n > 1"),
    ]
    assert shown["policy"]["OrderPolicy"] == "PriorityOrder"
    assert "s3cret" not in json.dumps(shown) and api.get("subscriptions", search="s3cret")["total"] == 0

    daemon.publish("t:A", 1, 2, 3)
    wait_until(lambda: api.get(path)["delivery"]["backlog"] == 2)
    assert api.post(f"{path}/resume")["state"] == "active"
    assert consumer.wait_for_number(3) == [2, 3]
    api.delete(path)
    assert not daemon.exists(address)
    for gone in (lambda: api.get(path), lambda: api.delete(path), lambda: api.post(f"{path}/pause")):
        with api_refused(404):
            gone()


def test_subscriptions_are_searched_sorted_and_paged(daemon, api, consumer, own):
    many = [id_of(daemon.subscribe(f"{consumer.url}/{n}", f"t:Bulk/N{n}")) for n in range(25)]
    quoted = id_of(daemon.subscribe(consumer, "t:Quoted", selector='@name = "Zoë"'))
    failing = id_of(daemon.subscribe(f"http://{own(Port()).address}/", "t:Down"))
    api.post(f"subscriptions/{many[3]}/pause")
    daemon.publish("t:Down", 1)
    daemon.publish("t:Bulk/N3", 1, 2)

    pages = [api.get("subscriptions", search="bulk/", offset=offset, limit=10) for offset in (0, 10, 20, 30)]
    assert {page["total"] for page in pages} == {25}
    assert sorted(each for page in pages for each in ids(page)) == sorted(many)
    created = [each["created"] for each in api.get("subscriptions", sort="oldest")["subscriptions"]]
    assert created == sorted(created, key=datetime.fromisoformat)
    assert ids(api.get("subscriptions", search='"Zoë"')) == [quoted]
    assert ids(api.get("subscriptions", search="consumer/24")) == [many[24]]
    assert ids(api.get("subscriptions", search=many[7][:12])) == [many[7]]
    assert api.get("subscriptions", search="dialect")["total"] == 0
    assert ids(api.get("subscriptions", state="paused")) == [many[3]]
    wait_until(lambda: ids(api.get("subscriptions", state="failing")) == [failing])
    wait_until(lambda: ids(api.get("subscriptions", sort="backlog", limit=2)) == [many[3], failing])
    delivery = api.get(f"subscriptions/{failing}")["delivery"]
    assert "refused" in delivery["last_error"].lower() and datetime.fromisoformat(delivery["last_error_time"])


def test_pull_points_and_publishers_are_listed_and_removed(daemon, api):
    pull_point = daemon.create_pull_point()
    daemon.publish("t:A", 1, 2, to=pull_point)
    wait_until(lambda: api.get("pull-points")["pull_points"][0]["delivery"]["backlog"] == 2)
    registration = daemon.call(
        "<br:RegisterPublisher><br:PublisherReference><wsa:Address>urn:test:ticker</wsa:Address>"
        "</br:PublisherReference><br:Topic>t:A</br:Topic></br:RegisterPublisher>"
    ).text("//br:PublisherRegistrationReference/wsa:Address")
    (publisher,) = api.get("publishers")["publishers"]
    assert (publisher["address"], publisher["publisher"]) == (registration, "urn:test:ticker")
    assert api.get(f"publishers/{publisher['id']}") == publisher
    api.delete(f"pull-points/{id_of(pull_point)}")
    api.delete(f"publishers/{publisher['id']}")
    assert not daemon.exists(pull_point) and not daemon.exists(registration)


def test_a_published_message_reaches_soap_consumers(daemon, api, consumer):
    daemon.subscribe(consumer)
    declared = '\n<?xml version="1.0" encoding="ISO-8859-1"?><t:Event xmlns:t="urn:test" n="1">é</t:Event>'
    sent = api.post("messages", topic="t:A/B", payload=declared, qos={"Priority": 5})
    api.post("messages", payload=payload(2))
    first, second = consumer.wait_for(2)
    assert (first.topic, first.payload.text, second.topic) == ("t:A/B", "é", None)
    current = api.get("topics/current", topic="t:A/B")
    assert (current["id"], current["priority"]) == (sent["id"], 5)
    for bad, words in [
        ({"payload": "<a>"}, "XML"),
        ({"payload": "<!DOCTYPE a><a/>"}, "DOCTYPE"),
        ({"topic": "t:A"}, '"payload" is missing'),
        ({"topic": "t:A//.", "payload": "<a/>"}, "t:A"),
        ({"topic": "sys:TopicDeleted", "payload": "<a/>"}, "broker"),
        ({"payload": "<a/>", "qos": {"Prority": 1}}, "Prority"),
        ({"payload": "<a/>", "topic": "t:A", "namespaces": []}, "namespaces"),
    ]:
        with api_refused(400, words):
            api.post("messages", **bad)


def test_a_tail_shows_what_matches_and_leaves_nothing_behind(daemon, api):
    tail = f"tails/{api.post('tails', topics='t:A//.', where='$.n > 1')['id']}"
    daemon.publish("t:B", 5)
    daemon.publish("t:A/x", 1, 2)
    (message,) = api.post(f"{tail}/pull", wait=30)["messages"]
    assert message["topic"] == "t:A/x" and 'n="2"' in message["payload"]
    daemon.publish("t:A", event(3, "é" * 40000))
    (large,) = api.post(f"{tail}/pull", wait=30)["messages"]
    assert large["truncated"] and large["size"] > 80000 > len(large["payload"].encode())
    api.delete(tail)
    with api_refused(400, "column"):
        api.post("tails", where="$.n >")
    wait_until(lambda: api.get("subscriptions")["total"] == api.get("pull-points")["total"] == 0)
    with api_refused(404, "no such tail"):
        api.post(f"tails/{id_of(daemon.create_pull_point())}/pull")


def test_what_a_tail_skips_or_leaves_unread_alarms_nobody(daemon, api):
    tail = api.post("tails")
    daemon.publish("t:A", *range(1005))
    own_count = f"subscriptions/{tail['subscription']}"
    wait_until(lambda: sum(api.get(own_count)["delivery"]["dropped"].values()) == 5, "the tail to skip")
    api.delete(f"tails/{tail['id']}")
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 0, "the tail's queue to end")
    for reason in "queue_full", "best_effort", "subscription_ended":
        assert metric(daemon, "wsnd_messages_dropped_total", reason=reason) == 0
    assert "dropped" not in daemon.log


def test_a_stop_answers_a_waiting_tail(daemon, api):
    tail = f"tails/{api.post('tails')['id']}"
    point = tail.replace("tails", "pull-points")
    lease = api.get(point)["expires"]
    wait_until(lambda: datetime.fromisoformat(lease).timestamp() - 59.99 < time.time())
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.post, f"{tail}/pull", wait=30)
        wait_until(lambda: api.get(point)["expires"] != lease, "the pull to renew the lease")
        daemon.stop()
        assert waiting.result() == {"messages": []}


def test_dead_letters_are_listed_shown_retried_and_purged(daemon, api, consumer):
    consumer.respond = lambda request: 400 if any(m.number < 0 for m in request.messages) else 202
    subscription = id_of(daemon.subscribe(consumer, "t:A"))
    daemon.publish("t:A", -1, 1, -2, 2, -3, 3)
    wait_until(lambda: len(api.get("dead-letters", subscription=subscription)["dead_letters"]) == 3)
    page = api.get("dead-letters", limit=2)
    first, second = page["dead_letters"]
    assert len(api.get("dead-letters", after=page["next"])["dead_letters"]) == 1
    shown = api.get(f"dead-letters/{first['id']}")
    assert "400" in shown["cause"] and 'n="-1"' in shown["message"]["payload"]

    with api_refused(400, "give one of"):
        api.post("dead-letters/purge")
    with api_refused(404):
        api.post("dead-letters/purge", id=first["id"][:-10])
    assert api.post("dead-letters/purge", id=second["id"]) == {"count": 1}
    consumer.respond = None
    assert api.post("dead-letters/retry", all=True) == {"count": 2}
    assert consumer.wait_for_number(-3) == [1, 2, 3, -1, -3]
    with api_refused(404):
        api.get(f"dead-letters/{first['id']}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_body_in_utf8_is_read_with_or_without_a_byte_order_mark(daemon, api, encoding):
    body = '{\r\n"topic": " t:Café ",\r\n"payload": "<a>é</a>"}\r\n'.encode(encoding)
    assert daemon.request("POST", "/api/v1/messages", body, JSON).status == 202
    assert api.get("topics/current", topic="t:Café")["payload"] == "<a>é</a>"


@pytest.mark.parametrize(
    ("body", "place", "byte"),
    [
        ('{"topic": "t:City",\n"payload": "<a>Zürich '.encode() + b'\xe9</a>"}', "byte 44 (line 2)", "0xE9"),
        ('{"topic": "t:City", "payload": "<a/>"}'.encode("utf-16"), "byte 1 (line 1)", "0xFF"),
        ('{"topic": "t:City", "payload": "<a/>"}'.encode("utf-16-le"), "byte 2 (line 1)", "0x00"),
    ],
)
def test_a_body_that_is_not_utf8_is_refused_with_the_place(daemon, api, body, place, byte):
    reply = daemon.request("POST", "/api/v1/messages", body, JSON)
    assert reply.status == 400
    assert f"{place}: it is not UTF-8 text, for it has {byte}" in reply.body.decode()
    with api_refused(404, "City"):
        api.get("topics/current", topic="t:City")


def test_an_error_that_quotes_half_a_character_keeps_its_cause(api):
    for padding in "", "x", "xx":
        with api_refused(400, "this route takes"):
            api.post("topics", **{padding + "株" * 30: 1})


def test_a_reload_brings_new_prefixes(daemon, api):
    daemon.configure("[namespaces]\nfresh = urn:fresh\n")
    assert daemon.reload()
    assert api.get("namespaces")["namespaces"]["fresh"] == "urn:fresh"
    assert api.post("topics", topic="fresh:A")["key"] == "{urn:fresh}A"


def test_bad_requests_get_a_sentence(daemon):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for method, path, body, headers, status, words in [
        ("GET", "/api/v2/status", None, {}, 404, "lists the routes"),
        ("PUT", "/api/v1/topics", None, {}, 405, "GET, POST, DELETE"),
        ("GET", "/api/v1/topics?serch=x", None, {}, 400, "search offset limit"),
        ("GET", "/api/v1/topics?limit=1001", None, {}, 400, "0 to 1000"),
        ("GET", "/api/v1/topics?offset=1x", None, {}, 400, "whole number"),
        ("GET", "/api/v1/topics?limit=1&limit=2", None, {}, 400, "twice"),
        ("GET", "/api/v1/topics?search=%FF", None, {}, 400, "UTF-8"),
        ("GET", "/api/v1/subscriptions?state=odd", None, {}, 400, "active, failing"),
        ("GET", "/api/v1/subscriptions/%FF", None, {}, 404, ""),
        ("GET", "/api/v1/subscriptions/%zz", None, {}, 404, "nothing is at"),
        ("POST", "/api/v1/topics", '{"topic": ', JSON, 400, "line 1"),
        ("POST", "/api/v1/topics", "[]", JSON, 400, "object"),
        ("POST", "/api/v1/topics", '{"topic": 5}', JSON, 400, "string"),
        ("POST", "/api/v1/topics?topic=A", None, {}, 400, "JSON body"),
        ("POST", "/api/v1/topics", '{"topic": "A"}', form, 415, "application/json"),
        ("POST", "/api/v1/topics", '{"topic": "A"}', {"Content-Type": "text/plain"}, 415, "application/json"),
        ("POST", "/api/v1/backups", "", form, 415, "application/json"),
        ("POST", "/api/v1/backups", None, {"Origin": "https://other.example"}, 403, "auth.origins"),
        ("GET", "/api/v1/status", None, {"Host": "rebound.example"}, 403, "rebound.example"),
        ("GET", "/metrics", None, {"Host": "rebound.example"}, 403, "rebound.example"),
    ]:
        reply = daemon.request(method, path, body, headers)
        assert reply.status == status, (method, path, reply.body)
        assert words in json.loads(reply.body)["error"]["message"], (method, path)
