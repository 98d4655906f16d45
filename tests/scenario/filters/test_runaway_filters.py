"""A filter that costs too much is cut off and reported, and nobody else waits for it."""

from pathlib import Path

import pytest

from harness.api import Api, id_of
from harness.client import refused
from harness.envelopes import XPATH, event, expression, filter_element, message, notify, qos
from harness.metrics import metric
from harness.tools import wait_until
from harness.users import write_users

RUNAWAY = "count(//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]) > 0"  # the fourth power of the elements
MANY = "<t:i/>" * 300
QUICK_CUT = {"limits.max_filter_time": "50ms"}
LATE_CUT = {"limits.max_filter_time": "300ms", "limits.max_filter_steps": 10**9, "server.threads": 2}


def state(daemon, subscription):
    return Api(daemon).get(f"subscriptions/{id_of(subscription)}")["state"]


def wait_until_suspended(daemon, subscription):
    wait_until(lambda: state(daemon, subscription) == "suspended", "the filter to be suspended")


def dead_letters(client):
    return Api(client).get("dead-letters", limit=100)["dead_letters"]


def query(client, text):
    content = expression("rp:QueryExpression", text, XPATH)
    return client.call(f"<rp:QueryResourceProperties>{content}</rp:QueryResourceProperties>")


@pytest.mark.threads
def test_a_runaway_selector_is_suspended_reported_and_can_be_revived(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_CUT)
    greedy, bystander, watcher = (new_consumer() for _ in range(3))
    daemon.subscribe(watcher, "sys:FilterSuspended")
    daemon.subscribe(bystander, "t:A")
    subscription = daemon.subscribe(greedy, "t:A", selector=RUNAWAY)
    daemon.publish("t:A", 1, *[event(2, MANY)] * 3)
    (report,) = watcher.wait_for(1)
    assert report.payload.get("subscription") == id_of(subscription)
    assert "limits.max_filter_time" in report.payload.get("reason")
    wait_until_suspended(daemon, subscription)
    assert daemon.log.count("is suspended") == 1

    daemon.publish("t:A", 3)
    assert bystander.wait_for_number(3) == [1, 2, 2, 2, 3]
    wait_until(lambda: metric(daemon, "wsnd_messages_dropped_total", reason="filter_suspended") == 1)
    assert metric(daemon, "wsnd_messages_dropped_total", reason="dead_letter") == 3
    explained = Api(daemon).post(
        f"subscriptions/{id_of(subscription)}/explain", topic="{urn:test}A", payload="<a/>"
    )
    assert explained["stopped_by"] == "selector"
    daemon.stop()
    assert state(daemon.start(), subscription) == "suspended"
    daemon.resume(subscription)
    daemon.publish("t:A", 4)
    assert greedy.wait_for_number(4) == [1, 4]


def test_a_suspension_lets_no_pull_past_a_pause(new_daemon):
    daemon = new_daemon(settings=QUICK_CUT)
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A", selector=f"@n = 2 or {RUNAWAY}")
    daemon.publish("t:A", *[event(1, MANY)] * 4)
    daemon.pause(subscription)
    daemon.publish("t:A", 2)
    assert daemon.pull(pull_point) == []
    daemon.resume(subscription)
    assert [each.number for each in daemon.pull(pull_point)] == [2]


def test_a_runaway_precondition_is_suspended_until_it_is_changed(new_daemon, consumer):
    daemon = new_daemon(settings=QUICK_CUT)
    daemon.update_property(f"<t:Big>{MANY}</t:Big>")
    subscription = daemon.subscribe(consumer, "t:A", precondition=RUNAWAY)
    daemon.publish("t:A", 1, 1, 1)
    wait_until_suspended(daemon, subscription)
    daemon.update_property(filter_element("t:A", precondition="t:Big"), subscription)
    daemon.publish("t:A", 2)
    assert consumer.wait_for_number(2) == [2]
    with refused("Sender", "too costly"):
        query(daemon, RUNAWAY)


def test_filters_that_are_judged_later_keep_their_meaning_and_the_order(new_daemon, new_consumer):
    daemon = new_daemon(settings={"limits.inline_filter_steps": 100, "limits.max_filter_time": "1m"})
    daemon.update_property(f"<t:Big>{MANY}</t:Big>")
    selected, gated, pulled = new_consumer(), new_consumer(), daemon.create_pull_point()
    for target in selected, pulled:
        daemon.subscribe(target, "t:A", selector="count(//*) > 0 and @n mod 2 = 1")
    daemon.subscribe(gated, "t:A", precondition="count(//t:i) = 299")
    daemon.publish("t:A", *(event(n, MANY if n % 3 else "") for n in range(300)))
    assert selected.wait_for_number(299) == list(range(1, 300, 2))
    assert metric(daemon, "wsnd_selectors_deferred_total") >= 700
    numbers = []
    wait_until(lambda: numbers.extend(each.number for each in daemon.pull(pulled)) or 299 in numbers)
    assert numbers == selected.numbers

    daemon.update_property(f"<t:Big>{'<t:i/>' * 299}</t:Big>")
    daemon.publish("t:A", 300)
    assert gated.wait_for_number(300) == [300]


def test_a_precondition_that_waited_and_has_become_false_lets_nothing_pass(new_daemon):
    daemon = new_daemon(settings={"limits.inline_filter_steps": 100})
    daemon.update_property(f"<t:Big>{MANY}</t:Big>")
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A", precondition="t:Big/t:i[@open]")
    daemon.pause(subscription)
    daemon.publish("t:A", 1)
    assert metric(daemon, "wsnd_selectors_deferred_total") == 1
    daemon.update_property("<t:Big/>")
    daemon.resume(subscription)
    daemon.publish("t:A", 2, to=pull_point)
    assert [each.number for each in daemon.pull(pull_point, extensions=qos(Wait="PT20S"))] == [2]
    assert daemon.pull(pull_point, extensions=qos(Wait="PT0.3S")) == []


@pytest.mark.threads
def test_others_go_on_while_runaways_wait_and_a_stop_does_not_wait_for_them(
    new_daemon, new_consumer, tmp_path
):
    users = write_users(tmp_path, {"hog": "all", "ann": "all", "late": "all"})
    daemon = new_daemon(settings=LATE_CUT, config=f"[auth]\nusers = {users}\n[role all]\nadmin = yes\n")
    hog, ann, late = (daemon.client(login=(name, name)) for name in ("hog", "ann", "late"))
    consumer = new_consumer()
    for _ in range(60):
        hog.subscribe(consumer, "t:Hog", selector=RUNAWAY)
    ann.subscribe(consumer, "t:A", selector="//t:i")
    hog.publish("t:Hog", event(1, MANY))
    wait_until(lambda: dead_letters(hog))

    late.publish("t:A", event(2, "<t:i/>" + "x" * 300_000))  # a hash, a large scan and a deferred selector
    assert consumer.wait_for_number(2) == [2]
    assert ann.get_property("wsnt:FixedTopicSet")
    daemon.stop()
    assert len(dead_letters(daemon.start().client(login=("ann", "ann")))) < 50, (
        "a step waited for the runaways"
    )


def test_one_bad_message_becomes_a_dead_letter_and_suspends_nobody(new_daemon, new_consumer):
    daemon = new_daemon(settings={"limits.max_filter_steps": 20000})
    consumers = new_consumer(), new_consumer()
    subscriptions = [daemon.subscribe(each, "t:A", selector="//t:level = 'alarm'") for each in consumers]
    alarm = "<t:level>alarm</t:level>"
    bad = event(0, "<t:d>" * 200 + "<t:i/>" * 30_000 + "</t:d>" * 200)
    daemon.publish("t:A", event(1, alarm), bad, event(2, alarm), event(3, alarm + "x" * 70_000))
    assert [each.wait_for_number(3) for each in consumers] == [[1, 2, 3]] * 2
    assert [state(daemon, each) for each in subscriptions] == ["active"] * 2
    wait_until(lambda: len(dead_letters(daemon)) == 2)
    assert all("limits.max_filter_steps" in letter["cause"] for letter in dead_letters(daemon))


def test_overruns_with_matches_in_between_suspend_nobody(new_daemon, consumer):
    daemon = new_daemon(settings=QUICK_CUT)
    subscription = daemon.subscribe(consumer, "t:A", selector=f"@n > 0 or {RUNAWAY}")
    for number in range(1, 6):
        daemon.publish("t:A", event(0, MANY), number)
    assert consumer.wait_for_number(5) == [1, 2, 3, 4, 5]
    assert state(daemon, subscription) == "active"


def test_a_message_that_waits_too_long_for_filters_becomes_a_dead_letter(new_daemon, consumer):
    daemon = new_daemon(settings=LATE_CUT | {"limits.max_filter_delay": "1s"})
    for number in range(90):
        daemon.subscribe(consumer, "t:Hog", selector=f"{RUNAWAY} + {number}")
    daemon.subscribe(consumer, "t:A", selector="//t:i")
    daemon.publish("t:Hog", event(1, MANY))
    daemon.publish("t:A", event(2, "<t:i/>" + "x" * 70_000))
    wait_until(lambda: len(dead_letters(daemon)) + len(consumer.numbers) == 91)
    assert any("limits.max_filter_delay" in letter["cause"] for letter in dead_letters(daemon))
    assert metric(daemon, "wsnd_messages_dropped_total", reason="queue_full") == 0


def test_a_topic_query_that_the_set_outgrows_loses_nothing_unnoticed(daemon, consumer):
    subscription = daemon.subscribe(consumer, "t:A[not(*)]", dialect=XPATH)
    daemon.publish("t:A", 1)
    assert consumer.wait_for_number(1) == [1]
    daemon.call(notify(*(message(f"t:B{number}" + "/x" * 19, 0) for number in range(510))))
    wait_until_suspended(daemon, subscription)
    wait_until(lambda: len(dead_letters(daemon)) == 3)
    assert all("XPath topic expression" in letter["cause"] for letter in dead_letters(daemon))
    assert "needs the whole topic set" in daemon.log


def test_subscribe_tries_a_topic_query_on_the_pool(daemon, consumer):
    def pool_ticks():
        threads = [each.read_text().split() for each in Path(f"/proc/{daemon.pid}/task").glob("*/stat")]
        return sum(int(fields[13]) + int(fields[14]) for fields in threads if fields[1] == "(filter)")

    daemon.call(notify(*(message(f"t:B{number}", 0) for number in range(300))))
    assert pool_ticks() == 0
    with refused("Sender", "costs too much"):
        daemon.subscribe(consumer, f"t:A[{RUNAWAY}] | //*[{RUNAWAY}]", dialect=XPATH)
    assert pool_ticks() > 0
