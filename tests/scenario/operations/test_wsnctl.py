"""wsnctl against a real daemon."""

import json
import re
import shlex
import signal
import subprocess

import pytest
from lxml import etree

from harness.envelopes import NS, local_name
from harness.tools import BUILD, DEADLINE, Port, require, run, wait_until

WSNCTL = BUILD / "wsnctl"
REFUSED, USAGE, UNAVAILABLE, NOT_FOUND, DENIED = 1, 2, 3, 4, 5


def lines(result):
    return result.stdout.splitlines()


def made(daemon, *arguments):
    return daemon.wsnctl(*arguments).stdout.strip()


def pulled(daemon, point, *flags):
    return [json.loads(line) for line in lines(daemon.wsnctl("pull", point, "--json", *flags))]


def texts(messages):
    return [etree.fromstring(message["payload"]).text for message in messages]


def count_of(daemon, kind):
    return json.loads(daemon.get(f"/api/v1/{kind}").body)["total"]


@pytest.fixture
def listen(daemon, background):
    def start(*arguments):
        listener = background(WSNCTL, "listen", *arguments, env={"WSND_URL": daemon.url})
        listener.wait_for_log("listening")
        return listener

    return start


@pytest.fixture
def point(daemon):
    return made(daemon, "pull-point", "create")


@pytest.mark.smoke
def test_what_is_published_is_heard_with_no_prefix_or_dialect_given(daemon, listen):
    listener = listen("m:Quotes//.", "--count", 2)
    daemon.wsnctl("publish", "m:Orders", "<other/>")
    daemon.wsnctl("publish", "m:Quotes/ACME", "<x/>", "<m:price unit='&quot;'>125</m:price>")
    assert listener.wait() == 0
    assert listener.output.splitlines() == [
        "m:Quotes/ACME <x/>",
        'm:Quotes/ACME <m:price xmlns:m="urn:example:market" unit="&quot;">125</m:price>',
    ]
    assert count_of(daemon, "subscriptions") == count_of(daemon, "pull-points") == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_listen_leaves_nothing_behind(daemon, listen, ending):
    listener = listen("--lease", "2s")
    listener.signal(ending)
    assert listener.wait() == (0 if ending == signal.SIGINT else -ending)
    wait_until(lambda: count_of(daemon, "subscriptions") == count_of(daemon, "pull-points") == 0)


def test_listen_keeps_to_its_url_when_the_public_one_leads_nowhere(new_daemon, own, background):
    daemon = new_daemon("--public-url", f"http://{own(Port()).address}/events")
    listener = background(WSNCTL, "listen", "--count", 1, env={"WSND_URL": daemon.url})
    listener.wait_for_log("listening")
    daemon.publish("t:A", 1)
    assert listener.wait() == 0
    assert count_of(daemon, "subscriptions") == count_of(daemon, "pull-points") == 0

    point = made(daemon, "pull-point", "create")
    assert "give only its ID" in daemon.wsnctl("pull", point, status=UNAVAILABLE).stderr


def test_listen_renews_its_lease_and_outlasts_a_restart(daemon, listen):
    listener = listen("news", "--lease", "6s", "--count", 1)
    subscription = re.search(r"http\S+", listener.log)[0]

    def ends():
        return daemon.get_property("rl:TerminationTime", subscription)[0].text

    first = ends()
    wait_until(lambda: ends() != first, "a renewal")
    daemon.crash_and_restart()
    wait_until(lambda: daemon.wsnctl("publish", "news", "<back/>") and listener.output, "the event")
    assert (listener.wait(), listener.output) == (0, "news <back/>\n")


def test_listen_takes_a_shorter_lease_if_the_broker_allows_no_more(new_daemon):
    daemon = new_daemon(settings={"subscriptions.max_lease": "30s"})
    assert "listening" in daemon.wsnctl("listen", "--for", "10ms").stderr
    assert count_of(daemon, "pull-points") == 0


def test_listen_subscribes_again_if_its_subscription_is_ended(daemon, listen):
    listener = listen("news", "--lease", "3s", "--count", 1)
    daemon.unsubscribe(re.search(r"http\S+", listener.log)[0])
    listener.wait_for_log("listening", 2)
    daemon.wsnctl("publish", "news", "<again/>")
    assert listener.wait() == 0
    assert "events may be missing" in listener.log


def test_listen_ends_quietly_when_its_reader_has_gone(daemon):
    command = [WSNCTL, "listen", "news", "--url", daemon.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as listener:
        assert b"listening" in listener.stderr.readline()
        listener.stdout.close()
        daemon.wsnctl("publish", "news", "<x/>")
        assert (listener.wait(DEADLINE), listener.stderr.read()) == (0, b"")
    assert count_of(daemon, "subscriptions") == 0


def test_listen_fails_if_too_few_events_come_in_time(daemon):
    assert "0 of 1" in daemon.wsnctl("listen", "--count", 1, "--for", "50ms", status=NOT_FOUND).stderr


def test_a_payload_in_any_encoding_arrives_the_same(daemon, point, tmp_path):
    xml = "<note>Zürich €5</note>"
    files = [
        xml.encode("utf-8-sig") + b"\r\n",
        xml.encode("utf-16"),
        xml.encode("utf-16-be"),
        xml.encode("cp1252"),
        f'<?xml version="1.0" encoding="ISO-8859-15"?>\r\n{xml}'.encode("iso-8859-15"),
        f'\n  <?xml version="1.0"?>\n{xml}\n\n'.encode(),
    ]
    for content in files:
        (tmp_path / "note.xml").write_bytes(content)
        daemon.wsnctl("publish", "notes", "--to", point, "--file", tmp_path / "note.xml")
        daemon.wsnctl("publish", "notes", "--to", point, stdin=content)
    assert texts(pulled(daemon, point)) == ["Zürich €5"] * 2 * len(files)


def test_a_payload_cannot_drive_the_terminal(daemon):
    daemon.wsnctl("publish", "news", "<x>\u009b31m \u202e \u007f a\rb é</x>")
    assert made(daemon, "current", "news") == "<x>&#x9B;31m &#x202E; &#x7F; a\nb é</x>"
    printed = made(daemon, "current", "news", "--json")
    assert not set(printed) & set("\u009b\u202e\u007f\r")
    assert "\u009b31m \u202e" in json.loads(printed)["payload"]
    assert "\x1b" not in daemon.wsnctl("\x1b[31m", status=USAGE).stderr


def test_filters_select_by_constraint_xpath_type_producer_and_precondition(daemon):
    filters = {
        ("--where", "$.price > 80"): ["trade"],
        ("--xpath", "m:price < 80"): ["quote"],
        ("--type", "m:Trade"): ["trade"],
        ("--producer", "urn:desk"): ["quote"],
        ("--precondition", "m:MarketOpen = 'true'"): ["trade"],
        ("--when", "$.MarketOpen == 'false'"): ["quote"],
        ("m:Orders", "m:Trades"): ["trade"],
        ("//ACME[@wstop:topic]",): ["quote"],
    }
    points = {flags: made(daemon, "pull-point", "create") for flags in filters}
    for flags, point in points.items():
        daemon.wsnctl("subscribe", point, *flags)
    daemon.wsnctl("property", "set", "m:MarketOpen", "false")
    quote = "<m:Quote id='quote'><m:price>70</m:price></m:Quote>"
    daemon.wsnctl("publish", "m:Quotes/ACME", quote, "--producer", "urn:desk")
    daemon.wsnctl("property", "set", "m:MarketOpen", "true")
    daemon.wsnctl("publish", "m:Trades", "<m:BlockTrade id='trade'><m:price>90</m:price></m:BlockTrade>")
    for flags, point in points.items():
        assert [message.payload.get("id") for message in daemon.pull(point)] == filters[flags], flags


def test_fields_make_a_structured_event(daemon, point):
    daemon.wsnctl(
        "subscribe", point, "--where", "$symbol == 'A<B' and $price > 100 and $type_name == 'Quote'"
    )
    for price in (99, 126):
        fields = ["--field", "symbol=A<B", "--field", f"price={price}", "--type-name", "Quote"]
        daemon.wsnctl("publish", "m:Quotes/ACME", *fields)
    (message,) = pulled(daemon, point)
    assert message["topic_key"] == "{urn:example:market}Quotes/ACME"
    assert ">126<" in message["payload"]


def test_qualities_of_a_message_take_effect(daemon, point):
    daemon.wsnctl("subscribe", point, "--order", "priority")
    daemon.wsnctl(
        "publish", "jobs", "<x>held</x>", "--start-time", "1h", "--stop-time", "2100-01-01T00:00:00Z"
    )
    daemon.wsnctl("publish", "jobs", "<x>low</x>", "--priority", "-5", "--timeout", "1h")
    for _ in range(2):
        daemon.wsnctl(
            "publish", "jobs", "<x>high</x>", "--priority=7", "--idempotent", "--message-id", "urn:1"
        )
    messages = pulled(daemon, point)
    assert (texts(messages), [each["priority"] for each in messages]) == (["high", "low"], [7, -5])


def test_an_idempotent_publish_repeats_its_message_id_until_it_is_taken(consumer):
    consumer.respond = lambda _: None if len(consumer.attempts) < 2 else 202
    run(WSNCTL, "publish", "news", "<x/>", "--idempotent", "--url", consumer.url)
    first, second = (attempt.text("//wsa:MessageID") for attempt in consumer.attempts)
    assert first == second


def test_pull_removes_only_what_it_printed(daemon, point):
    daemon.wsnctl("publish", "", "<x>1</x>", "<x>2</x>", "<x>3</x>", "--to", point)
    with open("/dev/full", "w") as full:
        assert subprocess.run([WSNCTL, "pull", point], stdout=full, stderr=full).returncode == REFUSED
    assert lines(daemon.wsnctl("pull", point.rpartition("/")[2], "--count", 2)) == [
        "- <x>1</x>",
        "- <x>2</x>",
    ]
    assert texts(pulled(daemon, point, "--wait", "30s")) == ["3"]
    assert pulled(daemon, point, "--wait", "10ms") == []
    assert made(daemon, "renew", point, "never") == "never"
    daemon.wsnctl("pull-point", "destroy", point)
    daemon.wsnctl("pull", point, status=NOT_FOUND)


@pytest.mark.parametrize("versions", [[], ["--soap", "1.2"], ["--standard", "2004"], ["--standard", "ibm"]])
def test_the_life_of_a_subscription(daemon, new_consumer, versions):
    consumer = new_consumer(validate="ibm" not in versions)

    def wsnctl(*arguments, **options):
        return daemon.wsnctl(*versions, *arguments, **options).stdout.strip()

    subscription = wsnctl("subscribe", consumer.url, "news", "--lease", "1h", "--xpath", "@n > 1")
    wsnctl("pause", subscription)
    wsnctl("publish", "news", "<x n='1'/>", "<x n='2'/>")
    assert wsnctl("renew", subscription, "2040-01-31T13:00:00+01:00") == "2040-01-31T12:00:00Z"
    assert wsnctl("renew", subscription.rpartition("/")[2], "never") == "never"
    wsnctl("resume", subscription)
    wait_until(lambda: consumer.requests, "the delivery")
    assert consumer.requests[0].all("//x/@n") == ["2"]
    wsnctl("unsubscribe", subscription)
    wsnctl("unsubscribe", subscription, status=NOT_FOUND)
    wsnctl("unregister", wsnctl("register", "news", "--lease", "1h", "--publisher", "urn:desk"))


def test_every_request_is_valid_by_the_official_schemas(consumer):
    """The consumer stands in for a broker, and validates all that it was sent when the test ends."""
    commands = [
        "publish news <x/> --producer urn:desk --priority 1 --timeout 1m --idempotent",
        "subscribe http://127.0.0.1/ a//. --lease never --raw --order any --where $.a>1 --when $.b>1",
        "subscribe http://127.0.0.1/ a --lease 1h --xpath a --precondition true() --raw --standard 2004",
        "renew subscriptions/1 never",
        "renew pullpoints/1 never",
        "renew pullpoints/1 1h",
        "pull 1 --count 2 --wait 1s",
        "pull-point create --max-events 5",
        "current news",
        "register a b --demand --publisher http://127.0.0.1/ --lease 1h",
        "property get wsnt:Filter",
        "property query count(*)",
        "property set {urn:x}a 1",
        "property delete {urn:x}a",
    ]
    for command in commands:
        run(
            WSNCTL,
            "--url",
            consumer.url,
            *command.split(),
            status=0 if "publish " in command else UNAVAILABLE,
        )
    assert len(consumer.attempts) == len(commands)
    for request in consumer.attempts:
        assert request.headers["SOAPAction"].strip('"') in ("", request.xml.findtext("{*}Header/{*}Action"))
        assert request.xml.findtext("{*}Header/{*}Action")


def test_change_replaces_only_what_is_given(daemon, consumer):
    policy = ["--order", "priority", "--discard", "LIFO", "--max-events", 50, "--batch-size", 5]
    policy += ["--pacing", "10ms", "--on-resume", "latest", "--soap-action", "send"]
    policy += ["--event-reliability", "best-effort", "--connection-reliability", "Persistent"]
    subscription = made(daemon, "subscribe", consumer.url, "m:Quotes//.", "--xpath", "@n = 1", *policy)

    def children(name):
        return {local_name(each): each.text for each in daemon.get_property(name, subscription)[0]}

    daemon.wsnctl("change", subscription, "--where", "$.n == 2", "--batch-size", 9, "--raw")
    assert children("wsnt:Filter") == {"TopicExpression": "m:Quotes//.", "MessageContent": "$.n == 2"}
    assert children("wsnt:SubscriptionPolicy") == {
        "UseRaw": None,
        "EventReliability": "BestEffort",
        "ConnectionReliability": "Persistent",
        "OrderPolicy": "PriorityOrder",
        "DiscardPolicy": "LifoOrder",
        "MaxEventsPerConsumer": "50",
        "MaximumBatchSize": "9",
        "PacingInterval": "PT0.010S",
        "OnResume": "Latest",
        "SoapAction": "Send",
        "MaxAttempts": "0",
    }
    daemon.wsnctl("change", subscription, "m:Orders", "--reset-filter", "--reset-policy")
    assert children("wsnt:Filter") == {"TopicExpression": "m:Orders"}
    assert children("wsnt:SubscriptionPolicy")["OrderPolicy"] == "FifoOrder"


def test_properties_and_topics(daemon):
    daemon.wsnctl("property", "set", "x:Limit", "1 < 2", "--ns", "x=urn:limits")
    daemon.wsnctl("property", "set", "<m:Hours from='9'/>")
    assert made(daemon, "property", "get", "x:Limit") == "1 < 2"
    assert json.loads(made(daemon, "property", "get", "{urn:limits}Limit", "--json"))[0]["value"] == "1 < 2"
    assert made(daemon, "property", "query", "m:Hours/@from + 1") == "10"
    daemon.wsnctl("property", "delete", "x:Limit")
    everything = made(daemon, "property", "get")
    assert "m:Hours" in everything and "Limit" not in everything and "Quotes" not in everything

    daemon.wsnctl("publish", "y:Own/Leaf", "<x/>", "--ns", "y=urn:own")
    assert lines(daemon.wsnctl("topics", "m:Quotes/*")) == [
        f"m:Quotes/{s}" for s in ("ACME", "GLOBEX", "INITECH")
    ]
    keys = [topic["topic_key"] for topic in json.loads(made(daemon, "topics", "--json"))]
    assert "{urn:own}Own/Leaf" in keys
    (own,) = (line for line in lines(daemon.wsnctl("topics")) if "Leaf" in line)
    assert made(daemon, "current", *own.split()) == "<x/>"


def test_a_property_without_its_prefix_is_not_found_and_the_right_name_is_offered(daemon):
    refusal = daemon.wsnctl("property", "get", "FixedTopicSet", status=NOT_FOUND).stderr
    assert made(daemon, "property", "get", re.search(r"did you mean (\S+)\?", refusal)[1]) == "false"


def test_a_topic_key_is_answered_with_the_way_to_write_it(daemon):
    assert "--ns p=urn:shop" in daemon.wsnctl("current", "{urn:shop}Sales", status=REFUSED).stderr


def test_a_channel_in_place_of_a_topic_is_pointed_out(daemon):
    assert "m:Quotes/ACME" in daemon.wsnctl("publish", "m/Quotes/ACME", "<x/>").stderr
    assert "m:Quotes/*" in daemon.wsnctl("listen", "m/Quotes/*", "--for", "10ms").stderr
    assert daemon.wsnctl("publish", "chat/lobby", "<x/>").stderr == ""


def test_only_the_declarations_that_a_payload_uses_are_printed(daemon):
    daemon.publish("t:A", '<x kind="qos:high"><rl:y/>items: 2</x>')
    assert made(daemon, "current", "t:A", "--ns", "t=urn:test") == (
        f'<x xmlns:qos="{NS["qos"]}" xmlns:rl="{NS["rl"]}" kind="qos:high"><rl:y/>items: 2</x>'
    )


def test_a_refusal_that_is_not_soap_is_quoted(daemon):
    refusal = run(WSNCTL, "topics", "--url", f"{daemon.url}/elsewhere", status=NOT_FOUND).stderr
    assert "nothing is served at this path" in refusal


def test_a_config_file_gives_the_prefixes_and_the_url(daemon, tmp_path):
    config = tmp_path / "wsnd.ini"
    config.write_text(f"[server]\nlisten = {daemon.port.address}\n[namespaces]\nq = urn:example:market\n")
    run(WSNCTL, "--config", config, "publish", "q:Orders", "<x/>", env={"WSND_URL": ""})
    assert run(WSNCTL, "current", "m:Orders", "--url", f"{daemon.port.address}/wsn/").stdout == "<x/>\n"


def test_passwd_needs_none_of_what_reaches_a_broker(tmp_path):
    shell = {"WSND_USER": "admin", "WSND_CA": str(tmp_path / "missing.pem")}
    run(WSNCTL, "passwd", tmp_path / "users.db", "desk", stdin="secret\n", env=shell)
    assert "desk:" in (tmp_path / "users.db").read_text()


def test_users_log_in_without_a_password_on_the_command_line(new_daemon, tmp_path):
    users, secret = tmp_path / "users.db", tmp_path / "secret"
    run(WSNCTL, "passwd", users, "desk", "--roles", "trader", stdin="sésame ouvre\r\n")
    run(WSNCTL, "passwd", users, "gone", "--no-password")
    run(WSNCTL, "passwd", users, "gone", "--delete")
    assert "sésame" not in users.read_text() and "gone" not in users.read_text()
    roles = "[namespaces]\nm = urn:example:market\n[role trader]\npublish = m:Orders\n"
    daemon = new_daemon(config=f"[auth]\nusers = {users}\n{roles}")
    secret.write_text("sésame ouvre\r\n", "utf-16")

    assert "--user" in daemon.wsnctl("publish", "m:Orders", "<x/>", status=DENIED).stderr
    daemon.wsnctl("publish", "m:Orders", "<x/>", "--user", "desk", "--password-file", secret)
    login = {"WSND_USER": "desk", "WSND_PASSWORD": "sésame ouvre"}
    daemon.wsnctl("publish", "m:Orders", "<x/>", env=login)
    daemon.wsnctl("publish", "m:Trades", "<x/>", env=login, status=DENIED)
    for flags in (["--password", "hush"], ["--user", "desk:hush"], ["--url", "http://desk:hush@127.0.0.1"]):
        refusal = daemon.wsnctl("topics", *flags, status=None)
        assert refusal.returncode and "WSND_PASSWORD" in refusal.stderr and "hush" not in refusal.stderr


def test_https_with_an_own_authority_and_a_client_certificate(new_daemon, tmp_path):
    for name in ("broker", "desk"):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        )
        files = ["-out", f"{name}.pem", "-keyout", f"{name}.key"]
        run(require("openssl"), *request.split(), "-subj", f"/CN={name}", *files, cwd=tmp_path)
    files = {"tls.certificate": "broker.pem", "tls.key": "broker.key", "tls.client_ca": "desk.pem"}
    settings = {key: tmp_path / name for key, name in files.items()}
    daemon = new_daemon(settings=settings | {"tls.require_client_certificate": "yes"})
    publish = ["publish", "m:Orders", "<x/>", "--url", f"https://{daemon.port.address}"]
    trust, proof = ["--ca", "broker.pem"], ["--cert", "desk.pem", "--key", "desk.key"]
    assert "--ca" in daemon.wsnctl(*publish, *proof, cwd=tmp_path, status=UNAVAILABLE).stderr
    daemon.wsnctl(*publish, *trust, cwd=tmp_path, status=UNAVAILABLE)
    daemon.wsnctl(*publish, *trust, *proof, cwd=tmp_path)


def test_mistakes_get_one_line_that_says_what_to_fix(daemon, own):
    mistakes = [
        ("pubish", USAGE, 'did you mean "publish"'),
        ("listen --cuont 1", USAGE, 'did you mean "--count"'),
        ("listen --count", USAGE, "needs N"),
        ("property", USAGE, "get, set, delete, query"),
        ("renew 1", USAGE, "SUBSCRIPTION TIME"),
        ("listen --count 0", REFUSED, "1 or more"),
        ("listen z:Quotes", REFUSED, "--ns z=URI"),
        ("listen m:Quotes// ", REFUSED, "InvalidTopicExpressionFault"),
        ("listen --where $.a>", REFUSED, "InvalidMessageContentExpressionFault"),
        ("listen --order best", REFUSED, "FifoOrder"),
        ("publish m:Quotes/* <x/>", REFUSED, "topic"),
        ("publish news 125", REFUSED, "is not XML"),
        ("publish news <a><b></a>", REFUSED, "line 1"),
        ("publish news <x/> --start-time soon", REFUSED, "--start-time"),
        ("publish news --file missing.xml", None, "missing.xml"),
        ("subscribe m:Quotes", REFUSED, "wsnctl listen"),
        ("current m:Trades", NOT_FOUND, "NoCurrentMessage"),
        (f"topics --url {own(Port()).address}", UNAVAILABLE, "WSND_URL"),
    ]
    for command, status, words in mistakes:
        result = daemon.wsnctl(*command.split(), status=status)
        assert result.returncode and words in result.stderr and result.stderr.count("\n") == 1, result
    assert count_of(daemon, "subscriptions") == count_of(daemon, "pull-points") == 0


def test_every_command_has_help_with_examples_that_parse():
    overview = run(WSNCTL, "--help").stdout.partition("Flags of every")[0]
    names = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?)  ", overview, re.M)
    assert {"publish", "listen", "property set", "passwd"} <= set(names)
    for name in names:
        examples = re.findall(r"^  wsnctl (.*)", run(WSNCTL, "help", *name.split()).stdout, re.M)
        assert examples, name
        for example in examples:
            run(WSNCTL, "--help", *shlex.split(example))


@pytest.mark.parametrize("standard", ["1.3", "2004", "ibm"])
def test_a_lease_of_never_holds_in_every_standard(new_daemon, consumer, standard):
    daemon = new_daemon(settings={"subscriptions.default_lease": "1h"})
    daemon.wsnctl("subscribe", consumer.url, "news", "--standard", standard, "--lease", "never")
    assert json.loads(daemon.wsnctl("list", "--json").stdout)["subscriptions"][0]["expires"] is None
