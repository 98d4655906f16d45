"""One link: what crosses it, and how it gets over what goes wrong."""

import itertools
import shutil
import ssl

import pytest
from lxml import etree

from harness import envelopes
from harness.api import Api, api_refused
from harness.envelopes import event, message, notify, qos, reference
from harness.federation import Relay, link, links, new_broker, operation, subscriptions, wait_for_links
from harness.metrics import metric
from harness.pki import Authority
from harness.tools import require, run, wait_until
from harness.users import write_users

both_modes = pytest.mark.parametrize("mode", ["push", "pull"])


@pytest.fixture
def far(new_daemon):
    return new_broker(new_daemon)


@pytest.fixture
def relay(far, own):
    return own(Relay(far))


@pytest.fixture
def near_to(new_daemon, consumer):
    """near_to(far, ...) starts a broker with a link that is up, and with `consumer` subscribed to all."""

    def make(far, settings=None, **keys):
        near = new_broker(new_daemon, link("far", far, **keys), settings=settings)
        near.subscribe(consumer)
        wait_for_links(near)
        return near

    return make


def canonical(element):
    return etree.tostring(element, method="c14n", exclusive=True, with_comments=True)


def wait_for_subscriptions(broker, count):
    wait_until(lambda: len(subscriptions(broker)) == count, lambda: f"{count} of {subscriptions(broker)}")


@pytest.mark.parametrize("mode, soap", [("push", "1.1"), ("pull", "1.2")])
def test_a_message_crosses_unchanged_with_its_qualities(far, near_to, consumer, new_consumer, mode, soap):
    near = near_to(far, mode=mode, soap=soap, selector="@n > 1", where="$.Size < 5")
    direct = new_consumer()
    far.subscribe(direct, selector="@n = 4")
    size = "<t:Size>1</t:Size>"
    far.publish("t:Other", event(2, size))
    far.publish("t:Orders/New", event(1, size), event(3, "<t:Size>9</t:Size>"))
    far.publish(
        "t:Orders/New",
        event(4, f"<!-- é --> {size}<?keep this?><x:A xmlns:x='urn:x'>m:Name &lt;</x:A>"),
        producer="http://producer.example/1",
        delivery=qos(Priority=7, StopTime="2999-01-01T00:00:00Z", EventReliability="BestEffort"),
    )

    (crossed,), (original,) = consumer.wait_for(1), direct.wait_for(1)
    assert canonical(crossed.payload) == canonical(original.payload)
    assert crossed.payload.nsmap.items() >= envelopes.NS.items()
    assert (crossed.topic, crossed.producer) == ("t:Orders/New", "http://producer.example/1")
    here, there = (dict(each.requests[0].one("//fed:Info").attrib) for each in (consumer, direct))
    assert here.pop("path") == f"{there.pop('path')} {Api(near).get('status')['identity']}"
    assert here == there
    assert (here["priority"], here["reliability"]) == ("7", "BestEffort")
    wait_until(lambda: links(near)["far"]["received"] == 1, "the count")


@both_modes
def test_start_order_and_restarts_of_either_side_do_not_matter(new_daemon, consumer, new_consumer, mode):
    far = new_broker(new_daemon, start=False)
    near = new_broker(new_daemon, link("far", far, mode=mode))
    events = new_consumer()
    near.subscribe(consumer)
    assert "refused" in wait_for_links(near, "down")["last_error"]
    assert metric(near, "wsnd_links_down") == 1
    near.subscribe(events, "sys:LinkUp | sys:LinkDown")
    far.start()
    wait_for_links(near)
    (before,) = subscriptions(far)

    far.stop()
    wait_for_links(near, "down")
    far.start()
    far.publish("t:Orders", 1)
    announced = ["sys:LinkUp", "sys:LinkDown", "sys:LinkUp"]
    wait_until(lambda: [each.topic for each in events.messages[-3:]] == announced, lambda: events.messages)
    assert {each.payload.get("name") for each in events.messages} == {"far"}
    consumer.wait_for_number(1)
    near.stop()
    far.publish("t:Orders", 2)
    near.start()
    wait_for_links(near)
    assert consumer.wait_for_number(2) == [1, 2]
    assert [each["id"] for each in subscriptions(far)] == [before["id"]]


@both_modes
def test_a_far_side_that_forgot_is_subscribed_to_again(far, near_to, consumer, mode):
    near = near_to(far, mode=mode)
    Api(far).delete(f"subscriptions/{subscriptions(far)[0]['id']}")
    wait_for_subscriptions(far, 1)
    assert "forgotten" in wait_for_links(near)["last_error"]
    far.publish("t:Orders", 1)
    consumer.wait_for_number(1)

    far.stop()
    shutil.rmtree(far.data)
    far.start()
    wait_for_subscriptions(far, 1)
    far.publish("t:Orders", 2)
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_link_makes_do_with_the_lease_that_is_granted(new_daemon, own, near_to, consumer):
    far = new_broker(new_daemon, settings={"subscriptions.max_lease": "30s"})
    relay = own(Relay(far))
    near_to(relay)
    wait_until(lambda: relay.count("Renew") >= 3, "renewals")
    far.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]
    assert relay.count("Subscribe") == 2


@both_modes
@pytest.mark.parametrize("mishap", ["cut", "killed"])
def test_a_subscription_whose_answer_is_lost_doubles_nothing(far, relay, new_daemon, consumer, mode, mishap):
    near = new_broker(new_daemon, link("far", relay, mode=mode), start=False)
    lost = []

    def lose_the_first_answer(request, answer):
        if operation(request) != "Subscribe" or lost:
            return answer
        if mishap == "killed":
            near.kill()
        lost.append(request)

    relay.tamper = lose_the_first_answer
    near.spawn()
    wait_until(lambda: lost, "the first Subscribe")
    if mishap == "killed":
        near.spawn()
    near.wait_for_log("listening on")
    near.subscribe(consumer)
    wait_for_links(near)
    far.publish("t:Orders", 1, 2)
    assert consumer.wait_for_number(2) == [1, 2]

    orphan = lost[0].text("//wsnt:ConsumerReference/wsa:Address")
    assert lost[0].text("//wsnt:InitialTerminationTime") == "PT60S"
    if mode == "push":
        assert near.post(envelopes.envelope(notify(message("t:Orders", 3))), orphan).status == 404
    else:
        assert not far.exists(orphan)
        assert len(subscriptions(far)) == 1
    assert metric(near, "wsnd_messages_ignored_total", reason="duplicate") == 0


def test_a_pull_link_waits_and_loses_nothing_when_replies_are_cut(far, relay, near_to, consumer):
    near = near_to(relay, mode="pull", settings={"federation.poll_interval": "10ms"})
    wait_until(lambda: relay.count("Renew") >= 3, "some time to pass")
    assert relay.count("GetMessages") == 1

    cuts = itertools.cycle([True, False, True, True, False])
    relay.tamper = lambda _, answer: None if b"NotificationMessage" in answer[2] and next(cuts) else answer
    for first in range(0, 40, 10):
        far.publish("t:Orders", *range(first, first + 10))
        consumer.wait_for_number(first + 9)
    assert consumer.numbers == list(range(40))
    assert links(near)["far"]["received"] == 40


def test_a_proxy_that_answers_404_does_not_cost_the_backlog(far, relay, near_to, consumer):
    near = near_to(relay, mode="pull")
    relay.tamper = lambda *_: (404, {}, b"no such service")
    far.publish("t:Orders", 1)
    wait_for_links(near, "down")
    relay.tamper = None
    assert consumer.wait_for_number(1) == [1]
    assert relay.count("Subscribe") == 1


@both_modes
def test_a_changed_or_removed_link_unsubscribes(far, near_to, consumer, mode):
    near = near_to(far, mode=mode)
    (before,) = subscriptions(far)
    assert near.reload()
    near.configure(link("far", far, "t:News", mode=mode))
    assert [each["id"] for each in subscriptions(far)] == [before["id"]]
    assert near.reload()
    wait_until(lambda: [each["id"] != before["id"] for each in subscriptions(far)] == [True], "the new one")
    far.publish("t:Orders", 1)
    far.publish("t:News", 2)
    assert consumer.wait_for_number(2) == [2]

    far.stop()
    near.configure("")
    near.crash_and_restart()
    far.start()
    wait_for_subscriptions(far, 0)
    wait_until(lambda: metric(far, "wsnd_pull_points") == 0, "the pull point to go")
    assert links(near) == {}


@both_modes
def test_a_message_that_is_refused_here_is_counted_and_blocks_nothing(far, near_to, consumer, mode):
    near = near_to(far, mode=mode, settings={"topics.fixed": "yes"})
    Api(near).post("topics", topic="t:Orders/Known")
    topics = ["Known", "New", "New", "Known", "New", "Known"]
    far.call(notify(*(message(f"t:Orders/{topic}", number) for number, topic in enumerate(topics))))
    assert consumer.wait_for_number(5) == [0, 3, 5]
    wait_until(lambda: links(near)["far"]["received"] == 3, "the count")
    assert links(near)["far"]["refused"] == metric(near, "wsnd_link_messages_total", outcome="refused") == 3
    assert near.log.count("refused and dropped") == 1


@both_modes
def test_one_bad_message_in_a_batch_counts_as_one_refusal(far, near_to, consumer, mode):
    near = near_to(far, mode=mode, settings={"topics.fixed": "yes"})
    Api(near).post("topics", topic="t:Orders/Known")
    far.call(notify(*(message("t:Orders/New" if n == 40 else "t:Orders/Known", n) for n in range(64))))
    assert len(consumer.wait_for_number(63)) == 63
    assert metric(near, "wsnd_messages_refused_total") == 1


def through_a_small_queue(near, publish):
    """The numbers that come out of a queue that rejects its third message, when `publish` sends five."""
    pull_point = near.create_pull_point()
    near.subscribe(pull_point, policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=2))
    publish()
    wait_until(lambda: links(near)["far"]["received"] == 2, lambda: f"the two that fit: {links(near)}")
    numbers = []

    def read():
        numbers.extend(each.number for each in near.pull(pull_point))
        return 4 in numbers

    wait_until(read, lambda: f"more than {numbers}")
    return numbers


@both_modes
def test_a_batch_that_is_larger_than_a_rejecting_queue_gets_through(far, near_to, mode):
    near = near_to(far, mode=mode, settings={"qos.allow_reject": "yes"})
    assert through_a_small_queue(near, lambda: far.publish("t:Orders", *range(5))) == list(range(5))


def test_what_another_make_of_broker_has_let_go_is_kept_until_there_is_room(near_to, new_consumer):
    waiting = []

    def answer(request):
        name = operation(request)
        content = {
            "CreatePullPoint": reference("wsnt:PullPoint", other.url),
            "Subscribe": reference("wsnt:SubscriptionReference", other.url),
            "GetMessages": waiting.pop() if waiting and name == "GetMessages" else "",
        }.get(name, "")
        body = envelopes.envelope(f"<wsnt:{name}Response>{content}</wsnt:{name}Response>")
        return 200, {"Content-Type": "text/xml"}, body.encode()

    other = new_consumer(respond=answer)
    settings = {"qos.allow_reject": "yes", "federation.poll_interval": "50ms"}
    near = near_to(other.url, mode="pull", settings=settings)
    batch = "".join(message("t:Orders", number) for number in range(5))
    assert through_a_small_queue(near, lambda: waiting.append(batch)) == list(range(5))


def test_a_pull_link_gets_past_a_message_that_is_too_large(far, near_to, consumer):
    near = near_to(far, mode="pull", settings={"limits.max_body_size": "8KiB"})
    far.publish("t:Orders", 1, event(2, "x" * 200_000), 3)
    assert consumer.wait_for_number(3) == [1, 3]
    assert links(near)["far"]["refused"] == 1


def test_a_pull_link_takes_replies_that_are_too_large_to_scan_on_a_loop(far, near_to, consumer):
    near_to(far, mode="pull")
    for number in range(3):
        far.publish("t:Orders", event(2 * number, "x" * 400_000), 2 * number + 1)
    assert consumer.wait_for_number(5) == list(range(6))
    assert sum(each.body.count(b"x" * 400_000) for each in consumer.requests) == 3


def test_the_address_of_a_link_takes_only_its_topics(far, relay, near_to, consumer):
    near = near_to(relay, settings={"publishers.require_registration": "yes"})
    address = relay.attempts[0].text("//wsnt:ConsumerReference/wsa:Address")
    bad = [message("t:Other", 1), message(None, 2), message("t:Orders/*", 3), message("t:Orders", "text")]
    near.call(notify(*bad, message("t:Orders", 4)), address)
    assert consumer.wait_for_number(4) == [4]
    assert links(near)["far"]["refused"] == 4
    assert near.post(envelopes.envelope(envelopes.subscribe(consumer.url)), address).status >= 400
    for wrong in address[:-1], address + "0", address.rpartition("/")[0]:
        assert near.post(envelopes.envelope(notify(message("t:Orders", 5))), wrong).status == 404


@pytest.mark.parametrize("answer", [(200, {}, b"<html>hello"), (500, {}, b"\xff\x00"), (200, {}, b""), None])
def test_a_far_side_that_answers_rubbish_is_logged_once(new_daemon, new_consumer, answer):
    rubbish = new_consumer(respond=lambda _: answer)
    near = new_broker(new_daemon, link("far", rubbish.url), settings={"federation.longest_retry": "10ms"})
    rubbish.wait_for_attempts(6)
    assert wait_for_links(near, "down")["last_error"]
    assert near.log.count("link far") == 1


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_url_that_is_only_the_base_is_pointed_out(new_daemon, far, mode):
    near = new_broker(new_daemon, link("far", far.url, mode=mode))
    assert "ends in /wsn" in wait_for_links(near, "down")["last_error"]


@pytest.mark.parametrize(
    "key, value, words",
    [
        ("url", "ftp://far.example/wsn", "http"),
        ("topics", "nowhere:Orders", '"nowhere:Orders" is not declared; add it to [namespaces]'),
        ("topics", "t:Orders[1]", "t:Orders"),
        ("topics", "sys:LinkUp", "system topics"),
        ("selector", "@n >", ""),
        ("policy", "OrderPolicy=Random", "Random"),
        ("password_file", "missing.secret", "missing.secret"),
        ("ca", "missing.pem", "missing.pem"),
    ],
)
def test_a_bad_link_is_refused_at_the_start_with_file_and_line(new_daemon, key, value, words):
    keys = {key: value} | ({} if key == "url" else {"url": "http://127.0.0.1:1/wsn"})
    text = "[link far]\n" + "".join(f"{name} = {each}\n" for name, each in keys.items())
    near = new_broker(new_daemon, text, start=False, settings={"namespaces.sys": "urn:wsnd:system:1"})
    result = run(*near.command, "--check-config", status=None)
    assert result.returncode != 0
    assert f"wsnd.ini:2: {key} in [link far]" in result.stderr and words in result.stderr


def test_a_link_with_a_certificate_is_told_that_it_needs_its_own_ca(new_daemon, tmp_path):
    authority = Authority(tmp_path, "plant")
    far = new_broker(
        new_daemon, settings={"tls.certificate": authority.issue("far")}, trust=authority.client_context()
    )
    certificate, trusting = authority.issue("near"), {"tls.ca": authority.path}
    near = new_broker(new_daemon, link("far", far, certificate=certificate), settings=trusting)
    assert "needs its own ca" in wait_for_links(near, "down")["last_error"]
    near.configure(link("far", far, certificate=certificate, ca=authority.path))
    assert near.reload()
    wait_for_links(near)


def test_a_link_has_its_own_login_and_trust_which_reload(new_daemon, consumer, tmp_path):
    for name in "far", "near", "other":
        request = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        files = f"-keyout {name}.key -out {name}.pem"
        run(require("openssl"), *request.split(), *files.split(), cwd=tmp_path)
    trust = ssl.create_default_context(cafile=tmp_path / "far.pem")
    guarded = "[auth]\nusers = ../users.db\nanonymous = yes\n[role peer]\nsubscribe = t:Orders\n"
    guarded += "[role anonymous]\npublish = t:Orders\n[role boss]\nadmin = yes\n"
    tls = "[tls]\ncertificate = ../far.pem\nkey = ../far.key\n"
    write_users(tmp_path, {"s3cret": "peer", "root": "boss"})
    far = new_broker(new_daemon, guarded, tls, trust=trust)

    shutil.copy(tmp_path / "other.pem", tmp_path / "ca.pem")
    (tmp_path / "secret").write_text("wrong\n")
    section = link("far", far, "t:Orders", user="s3cret", password_file="../secret", ca="../ca.pem")
    near = new_broker(new_daemon, guarded, section)
    root = near.client(login=("root", "root"))
    root.subscribe(consumer)
    assert "certificate" in wait_for_links(root, "down")["last_error"]
    shutil.copy(tmp_path / "far.pem", tmp_path / "ca.pem")
    assert near.reload()
    wait_until(lambda: "password" in links(root)["far"]["last_error"], lambda: links(root))
    (tmp_path / "secret").write_bytes("\ufeffs3cret\r\n".encode())
    assert near.reload()
    wait_for_links(root)
    far.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]
    assert "s3cret" not in near.log + str(links(root))

    near.configure(guarded)
    near.crash_and_restart()
    wait_for_subscriptions(far.client(login=("root", "root")), 0)


def test_a_link_is_added_and_removed_on_a_running_broker(far, new_daemon, consumer):
    near = new_broker(new_daemon, link("fixed", far, "t:Fixed"), settings={"egress.allow": "127.0.0.1"})
    api = Api(near)
    near.subscribe(consumer)
    url = far.endpoint.replace("//", "//west:s3cret@")
    api.post("links", name="added", url=url, topics="x:Orders", namespaces={"x": "urn:test"})
    wait_for_links(near, count=2)
    near.crash_and_restart()
    far.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]
    assert "s3cret" not in near.whole_log + str(links(near))

    for name in "added", "fixed":
        with api_refused(409, name):
            api.post("links", name=name, url=far.endpoint)
    with api_refused(400, "egress"):
        api.post("links", name="other", url=far.endpoint.replace("127.0.0.1", "127.0.0.2"))
    with api_refused(400, "pull_point_url", "egress"):
        denied = far.endpoint.replace("127.0.0.1", "127.0.0.2")
        api.post("links", name="other", url=far.endpoint, mode="pull", pull_point_url=denied)
    with api_refused(400, "password_file"):
        api.post("links", name="other", url=far.endpoint, user="west", password_file=str(near.config))
    api.delete("links/added")
    wait_for_subscriptions(far, 1)
    assert list(links(near)) == ["fixed"]


def test_an_old_error_is_listed_with_its_time(new_daemon):
    far = new_broker(new_daemon, start=False)
    near = new_broker(new_daemon, link("far", far))
    wait_for_links(near, "down")
    far.start()
    status = wait_for_links(near)
    assert f"{status['last_error_time']}  {status['last_error']}" in near.wsnctl("link", "list").stdout


def test_an_added_link_takes_a_pull_point_url(new_daemon, far, new_consumer):
    near, factory = new_broker(new_daemon), new_consumer(validate=False)
    factory.fail()
    near.wsnctl("link", "add", "far", far.endpoint, "--mode", "pull", "--pull-point-url", factory.url)
    factory.wait_for_attempts(1)
    assert envelopes.local_name(factory.attempts[0].content) == "CreatePullPoint"


@both_modes
def test_a_links_renewals_stay_out_of_the_audit_log(new_daemon, mode):
    far = new_broker(new_daemon, "[auth]\naudit_log = audit.log\n")
    wait_for_links(new_broker(new_daemon, link("far", far, mode=mode)))
    ends = set()
    wait_until(lambda: ends.add(subscriptions(far)[0]["expires"]) or len(ends) > 2, "two renewals")
    audited = (far.folder / "audit.log").read_text()
    assert "Subscribe" in audited and "Renew" not in audited and "SetTerminationTime" not in audited
