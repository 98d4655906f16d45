"""[consumer] sections: the life of their subscriptions, and their logins."""

import base64

import pytest

from harness.api import Api, api_refused
from harness.client import Fault
from harness.envelopes import SOAP12
from harness.federation import new_broker
from harness.pki import Authority
from harness.tools import wait_until
from harness.users import write_users
from harness.webhooks import declared, events, last_error, posts, section


@pytest.mark.threads
def test_a_section_keeps_one_subscription_and_its_backlog_until_it_goes(new_daemon, new_consumer):
    old, new = new_consumer(), new_consumer()
    old.go_down()
    daemon = new_broker(new_daemon, section("erp", old, where="$.n > 1"))
    daemon.publish("t:Orders/New", 1, 2)
    daemon.publish("t:Other", 3)
    first = declared(daemon)["consumer erp"]
    daemon.crash_and_restart()
    daemon.publish("t:Orders", 4)

    daemon.configure(section("erp", new, "t:Other", format="json", policy="MaxAttempts=3"))
    assert daemon.reload()
    daemon.publish("t:Orders", 5)
    daemon.publish("t:Other", 0)
    assert [event["data"]["@n"] for event in events(new, 3)] == ["2", "4", "0"]
    (now,) = declared(daemon).values()
    assert (now["id"], now["consumer"], now["format"]) == (first["id"], new.url, "json")
    assert (now["expires"], str(now["policy"]["MaxAttempts"])) == (None, "3")

    daemon.configure(section("crm", new, soap="1.2"))
    assert daemon.reload()
    assert list(declared(daemon)) == ["consumer crm"]
    daemon.publish("t:Orders", 6)
    assert (posts(new, 4)[3].soap, [each.number for each in new.requests[3].messages]) == (SOAP12, [6])
    daemon.stop()
    daemon.configure("")
    assert declared(daemon.start()) == {}


def test_only_the_file_ends_or_changes_it(new_daemon, consumer):
    consumer.fail()
    daemon = new_broker(new_daemon, section("erp", consumer), settings={"delivery.give_up_after": "1ms"})
    subscription = declared(daemon)["consumer erp"]
    daemon.publish("t:Orders", 1)
    consumer.wait_for_attempts(4)
    with api_refused(409, "[consumer erp]"):
        Api(daemon).delete(f"subscriptions/{subscription['id']}")
    for change in (daemon.unsubscribe, lambda address: daemon.renew(address, "PT1S")):
        with pytest.raises(Fault, match="consumer erp"):
            change(subscription["address"])
    assert (
        "consumer erp"
        in daemon.wsnctl("change", subscription["id"], "t:Other", "--ns", "t=urn:test", status=None).stderr
    )
    Api(daemon).delete("topics", topic="t:Orders")

    daemon.pause(subscription["address"])
    daemon.configure(section("erp", consumer, selector="@n != 2"))
    assert daemon.reload()
    assert declared(daemon)["consumer erp"]["state"] == "paused"
    consumer.come_back()
    daemon.resume(subscription["address"])
    daemon.publish("t:Orders", 2, 3)
    assert consumer.wait_for_number(3) == [1, 3]


def test_it_logs_in_reads_every_topic_and_shows_no_secret(new_daemon, new_consumer, tmp_path):
    token, password = tmp_path / "token", tmp_path / "password"
    token.write_bytes(b"\xef\xbb\xbfsecret-token \r\n")
    password.write_text("secret pässword\n")
    bearer, basic, in_url = new_consumer(), new_consumer(), new_consumer()
    daemon = new_broker(
        new_daemon,
        f"[auth]\nusers = {write_users(tmp_path, {'root': 'admin'})}\n[role admin]\nadmin = yes\n",
        section("bearer", bearer, format="xml", token_file=token),
        section("basic", basic, user="ann", password_file=password),
        section("url", in_url.url.replace("//", "//bob:secret-url@"), format="json"),
    )
    root = daemon.client(login=("root", "root"))
    root.publish("t:Orders/New", 1)
    (request,) = posts(bearer, 1)
    assert (request.xml.tag, request.headers["Wsn-Topic"]) == ("{urn:test}Event", "t/Orders/New")
    assert request.headers["Authorization"] == "Bearer secret-token"
    for consumer, login in ((basic, "ann:secret pässword"), (in_url, "bob:secret-url")):
        assert base64.b64decode(posts(consumer, 1)[0].headers["Authorization"][6:]).decode() == login

    token.write_text("secret-next")
    assert daemon.reload()
    root.publish("t:Orders", 2)
    assert posts(bearer, 2)[1].headers["Authorization"] == "Bearer secret-next"
    assert "secret" not in str(declared(root)) + daemon.log
    daemon.stop()
    for secret in (b"secret-", b"secret p"):
        assert not any(secret in file.read_bytes() for file in daemon.data.iterdir() if file.is_file())


def test_it_has_a_trust_and_a_certificate_of_its_own(new_daemon, new_consumer, tmp_path):
    authority = Authority(tmp_path, "ca")
    consumer = new_consumer(tls=authority.server_context(authority.issue("server"), wants_certificate=True))
    daemon = new_broker(new_daemon, section("erp", consumer))
    daemon.publish("t:Orders", 1)
    assert "certificate" in last_error(daemon, "consumer erp")
    daemon.configure(section("erp", consumer, ca=authority.path, certificate=authority.issue("wsnd")))
    assert daemon.reload()
    assert consumer.wait_for_number(1) == [1]


def test_a_bad_section_is_refused_with_its_line_and_changes_nothing(new_daemon, consumer, tmp_path):
    (tmp_path / "token").write_text("Bearer abc")
    daemon = new_broker(new_daemon, section("erp", consumer))
    before = declared(daemon)
    for keys, words in [
        ({"topics": ""}, ":1: [consumer erp]: it needs topics"),
        ({"topics": "x:Orders"}, ":3: topics in [consumer erp]"),
        ({"where": "$.n = 1"}, ":4: where in"),
        ({"selector": "a["}, ":4: selector in"),
        ({"type": "t:Unknown"}, ":4: type in"),
        ({"policy": "Order=Fast"}, ":4: policy in"),
        ({"url": "ftp://erp.example/"}, ":2: url in"),
        ({"user": "ann"}, "needs a password_file"),
        ({"token_file": tmp_path / "token"}, "the token alone"),
        ({"token_file": tmp_path / "absent"}, ":4: token_file in"),
        ({"ca": tmp_path / "token"}, "unless the url is https"),
    ]:
        daemon.configure(section("erp", consumer, **keys))
        assert not daemon.reload()
        assert words in daemon.log[daemon.log.rindex("reload refused") - 200 :], keys
    assert declared(daemon) == before


def test_it_can_start_in_the_past_if_there_is_a_history(new_daemon, consumer):
    history = "[history all]\ntopics = t:Orders\nkeep = 1h\n"
    late = section("erp", consumer, "t:Orders", policy="StartFrom=Earliest")
    daemon = new_broker(new_daemon, late, start=False)
    assert daemon.spawn().wait() == 1
    assert "[consumer erp]: StartFrom" in daemon.log

    daemon = new_broker(new_daemon, history)
    daemon.publish("t:Orders", 1)
    daemon.configure(history + late)
    assert daemon.reload()
    daemon.publish("t:Orders", 2)
    assert consumer.wait_for_number(2) == [1, 2]
    wait_until(lambda: not declared(daemon)["consumer erp"]["replaying"])
    assert daemon.reload()
    daemon.publish("t:Orders", 3)
    assert consumer.wait_for_number(3) == [1, 2, 3]
