"""JSON and CloudEvents, in and out."""

import base64
import json
import sys

import pytest

from harness import envelopes
from harness.api import Api, id_of
from harness.client import refused
from harness.federation import link, new_broker, wait_for_links
from harness.tools import SOURCE, Port, wait_until
from harness.users import write_users
from harness.webhooks import BATCH, JSON, STRUCTURED, cloudevent, events, post_event, posts, section

ODD_JSON = (
    '{ "n": 1.10, "big": 12345678901234567890123,\r\n\t"text": "<é>&\\u0000\uffff", "n": 1e2 }'.encode()
)
MAPPINGS = {
    '<Order id="7"><symbol>A</symbol></Order>': {"@id": "7", "symbol": "A"},
    '<price>1 &lt; "2"</price>': '1 < "2"',
    "<empty/>": "",
    '<a xmlns:p="urn:p">\n <b>1</b><c/><p:b u="m">2</p:b><b><![CDATA[3]]><!-- c --></b>\n</a>': {
        "b": ["1", {"@u": "m", "#text": "2"}, "3"],
        "c": "",
    },
    "<p>one <b>two</b></p>": {"b": "two", "#text": "one "},
    '<Message xmlns="http://www.onvif.org/ver10/schema" UtcTime="2030-01-01T00:00:00Z" '
    'PropertyOperation="Changed"><Source><SimpleItem Name="Rule" Value="Fence"/></Source>'
    '<Data><SimpleItem Name="IsMotion" Value="true"/><ElementItem Name="At"><Point x="1"/></ElementItem>'
    "</Data></Message>": {
        "UtcTime": "2030-01-01T00:00:00Z",
        "Source": {"Rule": "Fence"},
        "Data": {"IsMotion": "true", "At": {"Point": {"@x": "1"}}},
    },
    '<map xmlns="http://www.w3.org/2005/xpath-functions"><array key="a"><number>1</number><null/></array>'
    '<boolean key="b">1</boolean></map>': {"a": [1, None], "b": True},
    '<number xmlns="http://www.w3.org/2005/xpath-functions">1,"x":2</number>': '1,"x":2',
    f"<large>{'<i>x</i>' * 10000}</large>": {"i": ["x"] * 10000},
}


@pytest.fixture
def hooked(new_daemon, consumer):
    return new_broker(new_daemon, section("hook", consumer, format="json"))


def as_json(daemon, consumer, **options):
    return daemon.subscribe(consumer, policy=envelopes.qos(Format="json"), **options)


@pytest.mark.threads
def test_xml_is_posted_as_a_cloudevent_by_one_mapping(hooked, consumer):
    for payload in MAPPINGS:
        assert hooked.publish_bare("t/Orders/New", payload).status == 202
    hooked.publish("t:Orders", 1, producer="http://shop.example/")
    *mapped, last = events(consumer, len(MAPPINGS) + 1)
    assert [event["data"] for event in mapped] == list(MAPPINGS.values())
    first, request = mapped[0], consumer.requests[0]
    assert request.headers["Content-Type"] == "application/cloudevents+json"
    assert (first["specversion"], first["type"], first["subject"]) == ("1.0", "Order", "t/Orders/New")
    assert first["id"] == request.headers["Wsn-Message-Id"] != last["id"]
    assert first["source"] == "urn:wsnd:broker:" + Api(hooked).get("status")["identity"].rpartition("/")[2]
    assert (last["source"], mapped[5]["propertyoperation"]) == ("http://shop.example/", "Changed")


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_bodies_and_headers_are_kept_across_a_link_and_a_restart(new_daemon, consumer, mode):
    far = new_broker(new_daemon)
    near = new_broker(new_daemon, link("far", far, mode=mode), section("hook", consumer, format="json"))
    wait_for_links(near)
    consumer.go_down()
    picture, text = bytes(range(256)), " a,<b>\r\n"
    assert far.publish_bare("t/Orders", ODD_JSON, JSON).status == 202
    post_event(far, datacontenttype="image/png", data_base64=base64.b64encode(picture).decode())
    post_event(far, datacontenttype="text/csv", data=text, region="\x01 é", level=3, urgent=True)
    post_event(far, datacontenttype="text/xml", data="<a>é</a>", time="2030-01-01T00:00:00+01:00")
    wait_until(lambda: Api(near).get("subscriptions")["subscriptions"][0]["delivery"]["backlog"] == 4)
    near.crash_and_restart()
    consumer.come_back()

    _, binary, csv, xml = events(consumer, 4)[:4]
    assert consumer.requests[0].body.endswith(b'"data":' + ODD_JSON + b"}")
    assert (binary["datacontenttype"], base64.b64decode(binary["data_base64"])) == ("image/png", picture)
    assert csv.items() >= {"data": text, "region": "\x01 é", "level": 3, "urgent": True}.items()
    assert (csv["type"], csv["source"], csv["datacontenttype"]) == ("shop.order", "/shop", "text/csv")
    assert (xml["data"], xml["time"]) == ("é", "2030-01-01T00:00:00+01:00")


def test_jsons_own_bytes_go_only_where_they_are_asked_for_and_fit(new_daemon, new_consumer):
    far, soap = new_broker(new_daemon), new_consumer()
    far.subscribe(soap)
    hooks = {mode: new_consumer() for mode in ("push", "pull")}
    for mode, hook in hooks.items():
        sections = link("far", far, mode=mode), section("hook", hook, format="json")
        wait_for_links(new_broker(new_daemon, *sections, settings={"limits.max_body_size": "128KiB"}))
    large, small = json.dumps({"text": "x" * 100_000}).encode(), b'{ "n" : 1 }'
    for body in (large, small):
        assert far.publish_bare("t/Orders", body, {"Content-Type": "application/order+json"}).status == 202
    for hook in hooks.values():
        assert [each["data"] for each in events(hook, 2)] == [json.loads(large), json.loads(small)]
        assert hook.requests[1].body.endswith(small + b"}")
    soap.wait_for(2)
    assert not any(b"Part" in each.body for each in soap.requests)


def test_soap_consumers_get_a_view_and_constraints_read_headers(new_daemon, new_consumer):
    history = "[history all]\ntopics = t:Orders\nkeep = 1h\n"
    wheres = {
        "$region == 'north'": [1, 3],
        "$level > 2 and exist $region": [3],
        "'north' in $region": [1, 3],
        "not exist $.region": [1, 3, 4],
        "$source == '/shop' and not exist $json": [1, 2, 3, 4],
    }
    consumers = {where: new_consumer() for where in wheres}
    sections = [
        section(f"c{n}", consumers[where], where=where, format="json") for n, where in enumerate(wheres)
    ]
    daemon, soap = new_broker(new_daemon, history, *sections), new_consumer()
    daemon.subscribe(soap)
    post_event(daemon, n=1, region="north", level=2, data={})
    post_event(daemon, n=2, region="north", level=1, data={"region": "south"})
    post_event(daemon, n=3, region="north", level=3, datacontenttype="text/plain", data="a < b")
    post_event(daemon, n=4, data_base64="AAE=")
    post_event(daemon, n=9, region="north", level=9)
    for where, numbers in wheres.items():
        assert [each["n"] for each in events(consumers[where], len(numbers) + 1)] == [*numbers, 9], where
    kept = Api(daemon).get("history", topics="t:Orders", where="$level == 3")["messages"]
    assert [each["payload"] for each in kept] == [
        '<Content xmlns="urn:wsnd:event:1" type="text/plain">a &lt; b</Content>'
    ]
    _, data, _, binary, _ = (each.payload for each in soap.wait_for(5))
    assert (data[0].get("key"), data[0].text) == ("region", "south")
    assert (binary.get("encoding"), binary.text) == ("base64", "AAE=")


def test_a_bad_request_is_refused_whole_with_its_cause(hooked, consumer):
    def event(**members):
        return json.dumps(cloudevent(**members))

    for body, headers, status, words in [
        ('{"a": 1,}', JSON, 400, "byte 9"),
        ("", JSON, 400, "expected a value"),
        ('{"a": "é"}'.encode("latin-1"), JSON, 400, "UTF-8"),
        ("[" * 300 + "]" * 300, JSON, 400, "limits.max_depth"),
        (event(id=None), STRUCTURED, 400, '"id"'),
        (event(specversion="0.3"), STRUCTURED, 400, "send 1.0"),
        (event(time="today"), STRUCTURED, 400, "time"),
        (event(tags=[]), STRUCTURED, 400, '"tags"'),
        (event(data=1, data_base64="AA=="), STRUCTURED, 400, "data_base64"),
        (event(datacontenttype="text/xml", data="<a>"), STRUCTURED, 400, "line 1"),
        (event(**{f"a{n}": n for n in range(300)}), STRUCTURED, 400, "256"),
        (f"[{event()}, {event(type='')}]", BATCH, 400, "event 2"),
        (event(), BATCH, 400, "array"),
        ("{}", JSON | {"ce-specversion": "1.0"}, 400, '"id"'),
    ]:
        reply = hooked.publish_bare("t/Orders", body, headers)
        assert (reply.status, words in reply.body.decode()) == (status, True), (body, reply.body)
    assert hooked.publish_bare("t/*", "{}", JSON).status == 400
    assert hooked.publish_bare("t/Orders", "[]", BATCH).status == 202
    assert hooked.publish_bare("t/Orders", b'\xef\xbb\xbf{"as": "curl labels it"}\r\n').status == 202
    assert [each["data"] for each in events(consumer, 1)] == [{"as": "curl labels it"}]


def test_json_needs_the_right_to_publish(new_daemon, tmp_path):
    users = write_users(tmp_path, {"ann": "shop"})
    daemon = new_broker(new_daemon, f"[auth]\nusers = {users}\n[role shop]\npublish = t:Orders\n")
    ann, anonymous = daemon.client(login=("ann", "ann")), daemon.publish_bare("t/Orders", "{}", JSON)
    assert (anonymous.status, "WWW-Authenticate" in anonymous.headers) == (401, True)
    assert [ann.publish_bare(path, "{}", JSON).status for path in ("t/Orders", "t/Other")] == [202, 403]
    assert ann.publish_bare("t/Orders", "{}", JSON | {"Origin": "http://other.example"}).status == 403


def test_any_subscription_can_have_a_format(daemon, new_consumer):
    in_json, in_xml = new_consumer(), new_consumer()
    address = daemon.wsnctl("subscribe", in_json.url, "Orders", "--format", "json").stdout.strip()
    daemon.wsnctl("subscribe", in_xml.url, "Orders", "--format", "xml")
    daemon.wsnctl("change", address, "Orders//.", "--batch-size", "10")
    assert Api(daemon).get(f"subscriptions/{id_of(address)}")["format"] == "json"
    pull_point = daemon.create_pull_point()
    daemon.wsnctl("subscribe", pull_point, "Orders")
    daemon.pause(address)
    for body in ("<a><?keep this?>1</a>", ODD_JSON):
        assert daemon.publish_bare("Orders", body).status == 202
    daemon.crash_and_restart()
    daemon.resume(address)
    assert [each["data"] for each in events(in_json, 2)] == ["1", json.loads(ODD_JSON)]
    assert posts(in_xml, 1)[0].body == b"<a><?keep this?>1</a>"

    lines = daemon.wsnctl("pull", pull_point, "--json").stdout.splitlines()
    assert [json.loads(line)["data"] for line in lines] == ["1", json.loads(ODD_JSON)]
    assert '"n": 1.10' in lines[1]
    assert (
        "soap, xml or json" in daemon.wsnctl("subscribe", in_xml.url, "--format", "csv", status=None).stderr
    )
    with refused("UnsupportedPolicyRequestFault", "pull point"):
        as_json(daemon, pull_point)


def test_the_sample_receiver_checks_its_token_and_prints_each_event(new_daemon, background, own, tmp_path):
    port, token = own(Port()), tmp_path / "token"
    token.write_text("sample-token\n")
    receiver = background(sys.executable, SOURCE / "samples/webhook/receiver.py", token, port.number)
    wait_until(lambda: "listening" in receiver.output, lambda: receiver.log)
    url = f"http://{port.address}/"
    daemon = new_daemon(
        config=(SOURCE / "samples/webhook/wsnd.ini").read_text(),
        settings={"consumer.orders.url": url, "consumer.orders.token_file": token},
    )
    assert daemon.request("POST", url, json.dumps(cloudevent())).status == 401
    for quantity in (5, 500):
        assert daemon.publish_bare("shop/orders", json.dumps({"quantity": quantity})).status == 202
    wait_until(lambda: "500" in receiver.output.partition("\n")[2], lambda: receiver.log + daemon.log)
    assert receiver.output.splitlines()[1:] == ['shop/orders {"quantity": 500}']
    receiver.kill()
