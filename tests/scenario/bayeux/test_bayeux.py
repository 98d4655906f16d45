"""Bayeux sessions: the protocol, channels and topics, payloads, filters and order."""

import json
import re
import select
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from harness.api import Api
from harness.bayeux import JSON, LongPolling, Session, WebSocket, bayeux_refused
from harness.metrics import metric
from harness.tools import DEADLINE, wait_until

FN = "http://www.w3.org/2005/xpath-functions"
both_transports = pytest.mark.parametrize("transport", [LongPolling, WebSocket])
# What Bayeux allows in an error.
ERROR = re.compile(r"\d{3}::[A-Za-z0-9\-_!~()$@ /*.]+")


def quote(price, root="m:Quote", more=""):
    return f"<{root}><m:symbol>ACME</m:symbol><m:price>{price}</m:price>{more}</{root}>"


def prices(session):
    return [etree.fromstring(data["xml"]).findtext("{*}price") for data in session.data]


@pytest.mark.smoke
@both_transports
def test_a_session_from_handshake_to_disconnect(daemon, own, join, transport):
    session = own(Session(transport(daemon)))
    welcome = session.handshake()
    assert welcome["version"] == "1.0"
    assert welcome["supportedConnectionTypes"] == ["websocket", "long-polling"]
    assert welcome["advice"] == {"reconnect": "retry", "interval": 0, "timeout": 25000, "maxInterval": 60000}
    assert session.subscribe("/chat/room")["subscription"] == "/chat/room"
    session.subscribe("/chat/last")

    session.publish("/chat/room", {"text": "hello"})
    [delivery] = session.wait_for_count(1)
    assert (delivery["channel"], delivery["data"]) == ("/chat/room", {"text": "hello"})
    assert "clientId" not in delivery

    session.unsubscribe("/chat/room")
    session.unsubscribe("/chat/never")
    session.publish("/chat/room", "unheard")
    session.publish("/chat/last", "end")
    assert session.wait_for("end") == [{"text": "hello"}, "end"]

    session.call("/meta/disconnect")
    with bayeux_refused(402) as raised:
        session.connect()
    assert raised.value.reply["error"] == "402::Unknown client"
    assert raised.value.reply["advice"]["reconnect"] == "handshake"
    gauges = ("wsnd_subscriptions", "wsnd_pull_points", "wsnd_bayeux_sessions")
    wait_until(lambda: not any(metric(daemon, name) for name in gauges), "nothing to be left")


def test_a_connect_is_held_until_a_message_a_newer_connect_or_a_disconnect(daemon, join):
    session = join(daemon, "/news")
    held = session.hold()
    session.publish("/news", 1)
    assert session.reply_to(held)["successful"]
    assert session.data == [1]

    socket = join(daemon, transport=WebSocket)
    older, newer = socket.hold(), socket.hold()
    assert socket.reply_to(older)["successful"]
    socket.subscribe("/news")
    assert newer["id"] not in socket.replies
    socket.call("/meta/disconnect")
    assert socket.reply_to(newer)["advice"] == {"reconnect": "none"}


def test_a_websocket_streams_while_its_connect_is_held(daemon, join):
    session = join(daemon, "/news", transport=WebSocket)
    held = session.hold()
    for number in range(3):
        join(daemon).publish("/news", number)
        assert [message["data"] for message in session.receive()] == [number]
    # After a large delivery the client has to ask for more.
    join(daemon).publish("/news", "x" * 100_000)
    assert session.reply_to(held)["successful"]
    assert session.data == [0, 1, 2, "x" * 100_000]


@both_transports
def test_a_hold_ends_and_a_silent_client_expires(new_daemon, join, transport):
    daemon = new_daemon(settings={"bayeux.hold": "50ms", "bayeux.session_timeout": "1s"})
    session = join(daemon, transport=transport)
    assert session.reply_to(session.hold())["advice"]["timeout"] == 50
    wait_until(lambda: metric(daemon, "wsnd_bayeux_sessions_expired_total") == 1, "the expiry")
    with bayeux_refused(402):
        session.connect()
    assert metric(daemon, "wsnd_pull_points") == 0


def test_soap_events_reach_a_browser_as_xml(daemon, join):
    session = join(daemon, "/m/Quotes/ACME")
    payload = '<q xmlns="urn:q" a="&quot;">\n\t<!-- é\\ --><b> 😀 </b></q>'
    daemon.publish("m:Quotes/ACME", payload)
    [delivery] = session.wait_for_count(1)
    assert delivery["channel"] == "/m/Quotes/ACME"
    assert re.sub(r' xmlns:\w+="[^"]*"', "", delivery["data"]["xml"]) == payload


def test_json_reaches_a_soap_consumer_as_xml(daemon, consumer, join):
    daemon.subscribe(consumer, "m:Orders", where="$.lot.size > 10 and 'rush' in $.tags")
    order = {"lot": {"size": 20}, "tags": ["rush", None, True], 'a"<': "x < y & \0\ud800😀", "": -1.5}
    join(daemon).publish("/m/Orders", order | {"lot": {"size": 5}}, order)
    [message] = consumer.wait_for(1)
    assert message.topic == "m:Orders"
    expected = (
        f'<map xmlns="{FN}"><map key="lot"><number key="size">20</number></map>'
        '<array key="tags"><string>rush</string><null/><boolean>true</boolean></array>'
        '<string key="a&quot;&lt;">x &lt; y &amp; \ufffd\ufffd😀</string><number key="">-1.5</number></map>'
    )
    canonical = {"method": "c14n", "exclusive": True}
    assert etree.tostring(message.payload, **canonical) == etree.tostring(etree.XML(expected), **canonical)


@both_transports
def test_json_passes_byte_for_byte(daemon, join, transport):
    session = join(daemon, "/raw", transport=transport)
    values = [
        '{ "z":1.10, "a":12345678901234567890123,\n"z":1E+400, "s":"\\u00e9é\\/\\ud800\\u0000" }',
        "null",
        "-0.0",
        '"]}"',
        "[ ]",
    ]
    for value in values:
        message = session.message("/raw")
        session.transport.send(f'{json.dumps(message)[:-1]}, "data" : {value} }}')
        assert session.reply_to(message)["successful"]
    session.wait_for_count(len(values))
    assert all(f'"data":{value}}}' in "".join(session.texts) for value in values)


def test_channels_and_topics_are_one_tree(new_daemon, consumer, join):
    daemon = new_daemon(config="[namespaces]\nt = urn:test\n")
    daemon.subscribe(consumer, "t:Mine | chat/room | m:Orders")
    session = join(daemon)
    for channel in ("/t/Mine", "/chat/room", "/m/Orders"):
        session.publish(channel, 1)
    assert [message.topic for message in consumer.wait_for(3)] == ["t:Mine", "chat/room", "m:Orders"]

    daemon.configure("[namespaces]\nt = urn:test\nmarket = urn:example:market\n")
    assert daemon.reload()
    session.subscribe("/market/Quotes/*")
    daemon.publish("m:Quotes/NEWCO", 1)
    assert session.wait_for_count(1)[0]["channel"] == "/market/Quotes/NEWCO"


def test_wildcards_catch_later_channels_and_give_one_copy(daemon, join):
    channels = ["/a", "/a/b", "/a/b/c", "/a/7up", "/m/Quotes", "/m/Quotes/NEW", "/z"]
    expected = {
        ("/a/*",): ["/a/b", "/a/7up"],
        ("/a/**",): ["/a/b", "/a/b/c", "/a/7up"],
        ("/a/*", "/a/**", "/a/b"): ["/a/b", "/a/b/c", "/a/7up"],
        ("/*",): ["/a", "/z"],
        ("/m/*",): ["/m/Quotes"],
        ("/m/**",): ["/m/Quotes", "/m/Quotes/NEW"],
        ("/**",): channels,
    }
    sessions = {patterns: join(daemon, [*patterns, "/the/end"]) for patterns in expected}
    publisher = join(daemon)
    for channel in [*channels, "/the/end"]:
        publisher.publish(channel, channel)
    for patterns, session in sessions.items():
        assert session.wait_for("/the/end")[:-1] == expected[patterns], patterns
        assert [message["channel"] for message in session.inbox] == session.data


def test_a_message_comes_under_the_subscribers_own_spelling(daemon, join):
    spellings = {"/a.b/c": "/a.b/c", "/a~2Eb/c": "/a~2Eb/c", "/a~2Eb/*": "/a~2Eb/c", "/**": "/a~2Eb/c"}
    sessions = {spelling: join(daemon, spelling) for spelling in spellings}
    daemon.publish("a.b/c", 1)
    assert {name: each.wait_for_count(1)[0]["channel"] for name, each in sessions.items()} == spellings


def test_a_channel_may_begin_with_xml_which_is_no_prefix_here(daemon, join):
    sessions = [join(daemon, channel) for channel in ("/xml/**", "/xml/news/*")]
    sessions[0].publish("/xml/news/today", 1)
    assert [each.wait_for_count(1)[0]["channel"] for each in sessions] == ["/xml/news/today"] * 2


def test_a_subscribe_carries_a_filter(daemon, join):
    cases = [
        ({"constraint": "$.price > 80"}, ["90", "99"]),
        ({"selector": "m:price < 80 or m:price = 99"}, ["70", "99"]),
        ({"selector": "x:price > 95", "namespaces": {"x": "urn:example:market"}}, ["99"]),
        ({"type": "m:Trade"}, ["99"]),
    ]
    sessions = [join(daemon, "/m/Quotes/*", **ext) for ext, _ in cases]
    daemon.publish(
        "m:Quotes/ACME", quote(70), quote(90), quote(99, "m:BlockTrade", "<m:quantity>1</m:quantity>")
    )
    for session, (_, expected) in zip(sessions, cases, strict=True):
        session.wait_for_count(len(expected))
        assert prices(session) == expected

    session = join(daemon, "/json", selector="fn:number[@key = 'n'] > 1")
    session.publish("/json", {"n": 1}, {"n": 2})
    session.subscribe("/json", constraint="$.n > 3")  # replaces the filter, and keeps what waits
    session.publish("/json", {"n": 3}, {"n": 4})
    assert session.wait_for({"n": 4}) == [{"n": 2}, {"n": 4}]


def test_a_refused_subscribe_changes_nothing(new_daemon, join):
    daemon = new_daemon(settings={"topics.fixed": "yes"})
    session = join(daemon, "/m/Orders")
    for ext, words in [
        ({"constraint": "$.price >"}, "column"),
        ({"selector": "nowhere:price"}, "nowhere"),
        ({"constraint": 5}, "must be a string"),
        ({"where": "$.price > 5"}, "ext.constraint"),
        ({"type": "m:Nothing"}, "Nothing"),
        ({"selector": "a", "namespaces": [1]}, ""),
    ]:
        for channels in ("/m/Orders", ["/m/Trades", "/m/Orders"]):
            with bayeux_refused(400, words):
                session.subscribe(channels, **ext)
    with bayeux_refused(404):
        session.subscribe(["/m/Trades", "/m/Orders", "/m/Missing", "/m/Quotes"], constraint="FALSE")
    assert metric(daemon, "wsnd_subscriptions") == 1
    session.publish("/m/Trades", 1)
    session.publish("/m/Orders", 2)
    assert session.wait_for(2) == [2]


@both_transports
def test_a_batch_keeps_its_order_and_each_message_gets_its_own_answer(new_daemon, join, transport):
    daemon = new_daemon(settings={"topics.fixed": "yes"})
    session = join(daemon, transport=transport)
    wrong = {7: "/m/Missing", 8: "/m/Missing", 150: "/m/*", 299: "/m/Missing"}
    batch = [
        session.message("/m/Orders", data="too early"),
        session.message("/meta/subscribe", subscription="/m/Orders"),
        *(session.message(wrong.get(n, "/m/Orders"), data=n) for n in range(300)),
        session.message("/meta/connect", connectionType="long-polling"),  # not held, in a batch
    ]
    replies = session.call_all(*batch)
    assert [n for n, reply in enumerate(replies[2:]) if not reply["successful"]] == list(wrong)
    assert session.wait_for(298) == [n for n in range(300) if n not in wrong]


def test_one_bad_message_in_a_batch_counts_as_one_refusal(new_daemon, join):
    daemon = new_daemon(settings={"topics.fixed": "yes"})
    session = join(daemon)
    batch = [session.message("/m/Missing" if n == 40 else "/m/Orders", data=n) for n in range(64)]
    assert [n for n, reply in enumerate(session.call_all(*batch)) if not reply["successful"]] == [40]
    assert metric(daemon, "wsnd_messages_refused_total") == 1


def test_frames_that_do_not_wait_for_replies_keep_their_order(daemon, join):
    session = join(daemon, "/n", transport=WebSocket)
    # The large ones are matched on the worker pool, where a small one could overtake them.
    sent = [session.send(session.message("/n", data=[n, "x" * 200_000 * (n % 100 == 0)])) for n in range(500)]
    assert all(session.reply_to(message)["successful"] for message in sent)
    assert [data[0] for data in session.wait_for([499, ""])] == list(range(500))


def test_a_confirmed_publish_survives_a_crash(daemon, join):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "m:Orders")
    session = join(daemon)
    session.call_all(*(session.message("/m/Orders", data=n) for n in range(50)))
    daemon.crash_and_restart()
    assert [int(message.payload.text) for message in daemon.pull(pull_point)] == list(range(50))
    with bayeux_refused(402):
        session.connect()


@both_transports
def test_with_acknowledgements_a_lost_reply_loses_nothing(daemon, join, transport):
    session = join(daemon, transport=transport, handshake={"ack": True})
    session.subscribe("/n")
    session.publish("/n", 1)
    session.wait_for(1)
    session.publish("/n", 2, 3)
    session.hold()
    assert '"data":2' in session.transport.receive()  # which the client never sees
    session.close()

    session.transport = transport(daemon)
    session.publish("/n", 4)
    session.wait_for(4)
    session.publish("/n", 5)
    assert session.wait_for(5) == [1, 2, 3, 4, 5]


@both_transports
def test_a_connection_that_closes_while_it_waits_loses_nothing(daemon, join, transport):
    session = join(daemon, "/n", transport=transport)
    session.hold()
    session.publish("/elsewhere", 0)
    session.close()
    wait_until(lambda: metric(daemon, "wsnd_http_connections") == 1, "the broker to notice")
    session.transport = (WebSocket if transport is LongPolling else LongPolling)(daemon)
    session.publish("/n", 1, 2)
    assert session.wait_for(2) == [1, 2]


def test_a_websocket_may_publish_while_a_large_delivery_is_on_its_way(daemon, join):
    session = join(daemon, "/news", transport=WebSocket)
    session.hold()
    join(daemon).publish("/news", "x" * 12_000_000)
    select.select([session.transport.connection.sock], [], [], DEADLINE)
    sent = session.send(session.message("/other", data=1))
    wait_until(lambda: metric(daemon, "wsnd_messages_published_total") == 2, "the publish to be stored")
    assert session.reply_to(sent)["successful"]
    assert [len(data) for data in session.data] == [12_000_000]


def test_a_client_is_told_what_its_full_queue_dropped(new_daemon, join):
    daemon = new_daemon(settings={"qos.best_effort_messages": 10})
    session = join(daemon, "/n")
    assert "ext" not in session.connect()
    session.call_all(*(session.message("/n", data=n) for n in range(25)))
    assert session.wait_for(24) == list(range(15, 25))
    assert session.connect()["ext"] == {"dropped": 15}


@both_transports
def test_deleting_a_topic_unsubscribes_its_clients_and_tells_them(daemon, join, transport):
    Api(daemon).post("topics", topic="rooms/red")
    session = join(daemon, transport=transport, handshake={"ack": True})
    session.subscribe(["/rooms/red", "/rooms/*"])
    session.hold()
    Api(daemon).delete("topics", topic="rooms/red")
    assert "topic_deleted" in session.transport.receive()  # lost on the way, and so sent again

    session.connect()
    session.unsubscribe("/rooms/*")
    session.subscribe("/end")
    session.publish("/rooms/red", "unheard")
    session.publish("/end", "end")
    assert session.wait_for("end") == ["end"]
    assert session.inbox[:-1] == [
        {
            "channel": "/meta/unsubscribe",
            "successful": True,
            "subscription": "/rooms/red",
            "ext": {"reason": "topic_deleted"},
        }
    ]


def test_an_operator_ends_a_subscription_or_a_session(daemon, join):
    api, session = Api(daemon), join(daemon, "/a")
    api.delete(f"subscriptions/{api.get('subscriptions')['subscriptions'][0]['id']}")
    assert session.wait_for_count(1)[0]["ext"] == {"reason": "ended"}
    api.delete(f"pull-points/{api.get('pull-points')['pull_points'][0]['id']}")
    wait_until(lambda: metric(daemon, "wsnd_bayeux_sessions") == 0, "the session's end")
    with bayeux_refused(402):
        session.connect()


@both_transports
def test_bad_json_gets_a_bayeux_error_and_the_session_goes_on(daemon, join, transport):
    session = join(daemon, transport=transport)
    for text, start in [
        ("", "400::bad JSON at byte 1 - expected a value"),
        ('[{"channel":"/a",}]', "400::bad JSON at byte 18"),
        ('{"data":01}', "400::bad JSON at byte 10"),
        ('["\\x"]', "400::bad JSON"),
        ("[] []", "400::bad JSON"),
        ("[]", "400::send a Bayeux message"),
        ("7", "400::send a Bayeux message"),
        ("[7]", "400::a message is an object"),
        ('{"channel":7}', "400::a message is an object"),
        ('{"channel":"/a","data":1}', "402::Unknown client"),
        ('{"channel":"/a","data":1,"clientId":""}', "402::Unknown client"),
        ('{"channel":"/a","data":1,"clientId":"ff\\u00e9"}', "402::Unknown client"),
        ("[" * 100_000, "413::the JSON is nested deeper"),
        (json.dumps([{}] * 10_001), "413::the batch has 10001 messages"),
    ]:
        session.transport.send(text)
        [reply] = session.receive()
        assert reply["successful"] is False and reply["error"].startswith(start), text[:50]
        assert ERROR.fullmatch(reply["error"])
    session.publish("/a", 1)


def test_a_bad_channel_or_message_gets_a_bayeux_error(daemon, join):
    session = join(daemon)
    malformed = ["", "a", "/", "/a//b", "/a/", "/a/**/b", "/a/*/b", "/a*", '/a"<\n', "/a" * 99]
    for channel, code in (dict.fromkeys(malformed, 400) | {"/meta/other": 403, "/service/echo": 404}).items():
        for attempt in (session.subscribe, session.unsubscribe, lambda name: session.publish(name, 1)):
            with bayeux_refused(code) as raised:
                attempt(channel)
            assert ERROR.fullmatch(raised.value.reply["error"])
    with bayeux_refused(400, "wildcard"):
        session.publish("/a/*", 1)
    with bayeux_refused(404, "only the broker"):
        session.publish("/sys/TopicDeleted", 1)
    with bayeux_refused(400, "no data"):
        session.call("/a")
    for subscription in (None, 5, [], ["/a", 5]):
        with bayeux_refused(400, "subscription must be"):
            session.subscribe(subscription)
    with bayeux_refused(400, "supportedConnectionTypes") as raised:
        session.call("/meta/handshake", supportedConnectionTypes=["callback-polling"])
    assert raised.value.reply["supportedConnectionTypes"] == ["websocket", "long-polling"]

    mixed = [session.message("/a", data=1), join(daemon).message("/a", data=2) | {"id": "other"}]
    replies = session.call_all(*mixed, session.message("/meta/handshake"))
    assert [reply["successful"] for reply in replies] == [True, False, False]


@both_transports
def test_an_error_that_quotes_half_a_character_is_still_utf8(daemon, join, transport):
    session = join(daemon, transport=transport)
    for padding in "", "x", "xx":
        with bayeux_refused(400, "is not a topic's path"):
            session.subscribe(f"/{padding}{'株' * 70}//a")
        with bayeux_refused(400):
            session.subscribe("/a", constraint=f"$.name == '{padding}{'株' * 30}' and")


def test_a_request_may_be_written_in_many_ways(daemon, join):
    session = join(daemon, "/n")
    text = json.dumps([session.message("/n", data="é")], ensure_ascii=False, indent=2)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    requests = [
        ("/cometd/", text, JSON),
        ("/cometd/anything", text.replace("\n", "\r\n") + "\r\n", JSON),
        ("/cometd", text.encode("utf-8-sig"), JSON),
        ("/cometd", text.encode("utf-16"), JSON),
        ("/cometd", text.encode("latin-1"), {"Content-Type": "text/json; charset=ISO-8859-1"}),
        ("/cometd", text, form),
        ("/cometd", "message=" + "".join(f"%{byte:02X}" for byte in text.encode()), form),
        ("/cometd", text.replace('"channel": "/n"', '"\\u0063hannel": "\\/n"'), {}),
    ]
    for path, body, headers in requests:
        assert json.loads(daemon.request("POST", path, body, headers).body)[0]["successful"], body
    session.wait_for_count(len(requests))
    assert session.data == ["é"] * len(requests)

    reply = daemon.request("POST", "/cometd", text.encode("latin-1"), JSON)
    assert reply.status == 400 and b"not UTF-8" in reply.body
    assert daemon.request("PUT", "/cometd", text).status == 405


@pytest.mark.threads
def test_many_sessions_on_many_loops(new_daemon, join):
    daemon = new_daemon(settings={"server.threads": 4})
    transports = [LongPolling, WebSocket] * 3
    sessions = [join(daemon, "/all/*", transport=transport) for transport in transports]

    def chat(index):
        session = sessions[index]
        for n in range(20):
            session.publish(f"/all/s{index}", [index, n])
            session.connect()
        session.wait_for_count(20 * len(sessions))
        session.hold()  # still held when the broker stops
        return session.data

    with ThreadPoolExecutor(len(sessions)) as threads:
        first, *others = threads.map(chat, range(len(sessions)))
    assert all(other == first for other in others)
    assert all([n for index, n in first if index == each] == list(range(20)) for each in range(len(sessions)))
    daemon.stop()
    assert "cut off" not in daemon.log


def test_an_operators_pause_holds_back_best_effort_messages_too(daemon, join):
    session = join(daemon)
    daemon.publish_bare("chat/held", "0")  # so that no new topic moves the journal on
    daemon.publish_bare("chat/last", "0")
    session.subscribe("/chat/held")
    (subscription,) = Api(daemon).get("subscriptions")["subscriptions"]
    session.subscribe("/chat/last")
    Api(daemon).post(f"subscriptions/{subscription['id']}/pause")
    daemon.publish("chat/held", 1, delivery="<qos:EventReliability>BestEffort</qos:EventReliability>")
    session.publish("/chat/last", "last")
    assert session.wait_for("last") == ["last"]
    Api(daemon).post(f"subscriptions/{subscription['id']}/resume")
    assert session.wait_for_count(2)[1]["channel"] == "/chat/held"
