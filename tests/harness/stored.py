"""The stores in tests/fixtures: the broker that made them, and the check that they open whole."""

import gzip
import json
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

from . import envelopes, notification, stored_mqtt
from .api import Api, id_of
from .camera import PASSWORD, USER
from .cluster import PUBLIC_URL
from .envelopes import qos
from .handlers import command, xslt_handler
from .mqtt_server import MqttServer
from .onvif import MOTION, NAMESPACES, OnvifClient
from .tools import SOURCE, Port, wait_until
from .users import write_users
from .webhooks import section

FIXTURES = SOURCE / "tests/fixtures"
FORMATS = sorted(FIXTURES.glob("format-*"))
COPIES = 10000  # several steps of an upgrade
LOGIN = ("ann", "ann")
# A stored address cannot name a port that the system picks, so the test's server is the broker's proxy.
ELSEWHERE = "http://127.0.0.2"
CONTENT = "<!-- as sent --> <x:Note xmlns:x='urn:x'>Grüße &amp; <![CDATA[<more>]]></x:Note>"
ONCE = f"<wsa:MessageID>urn:once</wsa:MessageID><qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>"
CORBA = "[corba]\nlisten = {}\nrole = boss\n[channel Ticks]\ntopic = t:Ticks"
DESCRIBED = ("owner", "created", "expires", "consumer", "filter", "policy", "publisher", "demand")


def configure(
    daemon, server, camera_port, camera_url=ELSEWHERE, direct="none.invalid", declared=False, corba=None
):
    """Returns a client with a login. All but the host `direct` is reached through `server`."""
    (daemon.folder / "yard.secret").write_text(PASSWORD)
    daemon.configure(f"""
[server]
name = fixture
public_url = {PUBLIC_URL}
[namespaces]
t = urn:test
[auth]
users = {write_users(daemon.folder, {"ann": "boss"})}
[role boss]
admin = yes
[egress]
proxy = http://{server.port.address}
no_proxy = {direct}
[qos]
allow_reject = yes
idempotency_window = 876000h
[delivery]
first_retry = 20ms
dead_letter_retention = 876000h
[camera yard]
url = {camera_url}/onvif/device_service
user = {USER}
password_file = yard.secret
patience = {"1s" if camera_url == ELSEWHERE else "1m"}
listen = {camera_port.address}
{section("erp", f"{ELSEWHERE}/declared", "t:Orders") if declared else ""}
{CORBA.format(corba.address) if corba else ""}
""")
    return daemon.client(login=LOGIN)


def add_handler(daemon):
    daemon.configure(daemon.config.read_text() + xslt_handler(daemon, "sign", topics="t:Handled"))


def unpack_sqlite(folder, daemon):
    daemon.data.mkdir()
    (daemon.data / "wsnd.db").write_bytes(gzip.decompress((folder / "sqlite.db.gz").read_bytes()))


def sent_to(requests, name):
    return [request for request in requests if urlsplit(request.path).path == f"/{name}"]


def form_of(request):
    """How a consumer is spoken to: the SOAP version, the wrapper, and its reference parameter."""
    return [request.soap, request.content.tag, request.xml.findtext("{*}Header/{urn:test}Inbox")]


def describe(api):
    """What the management API says of every resource, by id."""
    lists = {"subscriptions": "subscriptions", "pull-points": "pull_points", "publishers": "publishers"}
    resources = [each for where, member in lists.items() for each in api.get(where, limit=100)[member]]
    return {each["id"]: {key: each[key] for key in DESCRIBED if key in each} for each in resources}


def check_whole(daemon, server, contents_file):
    """Starts `daemon`, whose store is the fixture that `contents_file` describes."""
    contents = json.loads(contents_file.read_text())
    server.respond = lambda request: 202 if urlsplit(request.path).path[1:] in contents["owed"] else 503
    with closing(Port()) as camera_port, closing(Port()) as corba_port, closing(MqttServer()) as mqtt:
        corba = corba_port if "corba" in contents else None
        client = configure(daemon, server, camera_port, declared="declared" in contents["owed"], corba=corba)
        if "handled" in contents:
            add_handler(daemon)
        if "mqtt" in contents:
            stored_mqtt.add_bridge(daemon, mqtt, "new")
        daemon.start()
        if "mqtt" in contents:
            stored_mqtt.check(mqtt)
        if "added_bridge" in contents:
            stored_mqtt.check_added(client)
        _check_catalog(client, contents)
        if "handled" in contents:
            _check_handler(client, contents["handled"])
        _check_messages(client, server, contents)
        _check_intake(client, server, contents)
        _check_camera(client, OnvifClient(f"http://{camera_port.address}", login=LOGIN))
        if corba:
            _check_corba(corba, contents["corba"])


def fill_corba(port):
    """Returns the keys of a supplier's and a consumer's proxy."""
    channel = notification.locate(port, "Ticks")
    supplier, puller = notification.Supplier(channel), notification.Puller(channel)
    notification.add_filter(channel, puller.proxy, "$n != 2")
    supplier.push(1, 2)
    return [each.proxy.key.decode() for each in (supplier, puller)]


def _check_corba(port, keys):
    supplier, puller = (notification.locate(port, key) for key in keys)
    for number in 2, 3:
        supplier("push_structured_event", (notification.EVENT, notification.event(number)))
    pulled = puller("try_pull_structured_events", ("long", 9), returns=[notification.EVENT])
    assert pulled == [notification.event(1), notification.event(3)]


def enlarge_format_1(sql, has_text):
    """Gives the pull point "direct" a large backlog, of copies of its first message.

    `has_text` makes the SQL that looks for a text in a message. Returns the middle copy's position.
    """
    second = 'n="2"'
    queue, first, size = sql(
        "SELECT queue, position, size FROM backlog JOIN journal USING (position)"
        f" WHERE NOT {has_text('Orders')} AND {has_text(second)}"
    ).split("|")
    head = int(sql("SELECT position FROM head"))
    last = head + COPIES
    each = (
        f"WITH RECURSIVE new (at) AS (SELECT {head + 1} UNION ALL SELECT at + 1 FROM new WHERE at < {last})"
    )
    sql(
        f"{each} INSERT INTO journal (position, data)"
        f" SELECT at, data FROM new, journal WHERE position = {first}"
    )
    sql(
        f"{each} INSERT INTO backlog"
        " SELECT queue, lane, at, topic_hash, starts, expires, size, urgency, unjudged"
        f" FROM new, backlog WHERE queue = {queue} AND position = {first}"
    )
    sql(
        f"UPDATE queues SET cursor = {last}, row_count = row_count + {COPIES},"
        f" bytes = bytes + {COPIES * int(size)} WHERE queue = {queue}"
    )
    sql(f"UPDATE head SET position = {last}")
    return head + COPIES // 2


def check_enlarged(daemon, server, contents_file):
    """Starts `daemon`, whose store enlarge_format_1() has been at."""
    direct = json.loads(contents_file.read_text())["addresses"]["direct"]
    with closing(Port()) as camera_port:
        client = configure(daemon, server, camera_port)
        daemon.start()
        client.validate = False
        numbers = []
        while pulled := client.pull(direct, 1000):
            numbers += [message.number for message in pulled]
        assert Counter(numbers) == {2: COPIES + 1, 3: 1, 4: 1}
        assert Api(client).get("status")["damage"] is None
        daemon.stop()


def _check_catalog(client, contents):
    api = Api(client)
    described = describe(api)
    for key, stored in contents["resources"].items():
        if "policy" in stored:  # a policy that is younger than the store shows with its default
            described[key]["policy"] = {name: described[key]["policy"][name] for name in stored["policy"]}
    assert described == contents["resources"]
    assert client.get_property("t:Open")[0].text == "true"
    assert "{urn:test}Empty" in [topic["key"] for topic in api.get("topics")["topics"]]
    assert [client.current(topic).get("n") for topic in ("t:Orders", "t:Fleeting")] == ["6", "9"]
    (letter,) = api.get("dead-letters")["dead_letters"]
    assert letter["subscription"] == id_of(contents["addresses"]["picky"])
    assert "400" in letter["cause"] and CONTENT in letter["message"]["payload"]


def _check_messages(client, server, contents):
    addresses, owed = contents["addresses"], contents["owed"]

    def numbers(name):
        bodies = [request.all("s:Body//t:Event/@n") for request in sent_to(server.requests, name)]
        return [int(number) for body in bodies for number in body]

    def wait_for(expected):
        got = {}
        wait_until(
            lambda: got.update({name: numbers(name) for name in expected}) or got == expected,
            lambda: {name: (got[name], expected[name]) for name in got if got[name] != expected[name]},
        )

    for name in contents["paused"]:
        assert Api(client).get(f"subscriptions/{id_of(addresses[name])}")["state"] == "paused"
        client.resume(addresses[name])
    wait_for(owed)
    for name, expected in contents["pulled"].items():
        assert [message.number for message in client.pull(addresses[name])] == expected
    for name, form in contents["forms"].items():
        assert form_of(sent_to(server.requests, name)[0]) == form
    assert all(CONTENT.encode() in request.body for request in server.requests)

    # The filters still choose, the repeat is known, and nothing more was waiting.
    client.call(envelopes.notify(envelopes.message("t:Orders", 6)), headers=ONCE)
    for topic in "t:Orders", "t:Held", "t:Picky":
        client.publish(topic, 7)
    wait_for({name: before + [7] * (name not in contents["passed_over"]) for name, before in owed.items()})
    held = f"subscriptions/{id_of(addresses['held'])}"
    wait_until(lambda: Api(client).get(held)["delivery"]["backlog"] == 1, "the held message alone")


def _check_handler(client, numbers):
    """The first has been handled, and the second waits."""

    def current():
        payload = client.current("t:Handled")
        return int(payload.get("n")), payload.get("seen")

    assert current() == (numbers[0], "sign")
    command(client, "sign", "resume")
    wait_until(lambda: current() == (numbers[1], "sign"), "the message that waited for the handler")


def _check_intake(client, server, contents):
    addresses = contents["addresses"]
    (link,) = Api(client).get("links")["links"]
    assert (link["name"], link["url"], link["topics"]) == ("far", f"{ELSEWHERE}/far", "t:Far")
    client.client().publish("t:Far", 8, to=addresses["link"])
    client.publish("t:Registered", 8, to=addresses["registration"])
    assert [client.current(topic).get("n") for topic in ("t:Far", "t:Registered")] == ["8", "8"]
    wait_until(
        lambda: sent_to(server.attempts, "far") and sent_to(server.attempts, "publisher"), "both calls"
    )


def _check_camera(client, port):
    """The camera is away, so its topics come from the store, and the property that was on is withdrawn."""
    assert port.call("<tev:GetEventProperties/>").all("//wstop:TopicSet//*[local-name() = 'Motion']")
    topic = MOTION.replace("tns1:", f"{{{NAMESPACES['tns1']}}}")
    wait_until(lambda: "Deleted" in Api(client).get("topics/current", topic=topic)["payload"], "withdrawal")
