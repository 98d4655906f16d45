"""Deferring a filter changes when it is evaluated, never the result."""

import random
from dataclasses import dataclass, field

import pytest

from harness.client import Fault, refused
from harness.envelopes import XPATH, event, expression, filter_element, qos
from harness.metrics import metric
from harness.tools import wait_until

ALWAYS_DEFER = {"limits.inline_filter_steps": 1, "limits.max_filter_time": "1m"}
RUNAWAY = "count(//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]) > 0"
BLOCKING = ALWAYS_DEFER | {
    "limits.max_filter_time": "400ms",
    "limits.max_filter_steps": 10**9,
    "server.threads": 1,
}


def numbers(daemon, pull_point):
    return [each.number for each in daemon.pull(pull_point)]


def block_filters(daemon):
    """Keeps the anonymous user's deferred filters waiting for a while, under the BLOCKING settings."""
    daemon.subscribe(daemon.create_pull_point(), "t:Block", selector=RUNAWAY)
    daemon.publish("t:Block", event(0, "<t:i/>" * 300))


def drain(daemon, pull_point):
    """All that was published before, however long that takes."""
    daemon.publish("t:End", -1, to=pull_point)
    got = []
    wait_until(lambda: got.extend(numbers(daemon, pull_point)) or -1 in got)
    return got[:-1]


@pytest.mark.parametrize("discard", ["FifoOrder", "LifoOrder", "RejectNewEvents"])
def test_only_matches_count_against_a_limit(new_daemon, discard):
    daemon = new_daemon(settings={"qos.allow_reject": "yes"})
    pull_point = daemon.create_pull_point()
    policy = qos(MaxEventsPerConsumer=2, DiscardPolicy=discard)
    daemon.subscribe(pull_point, "t:A", selector="//t:level = 'alarm'", policy=policy)
    alarm, padding = "<t:level>alarm</t:level>", "x" * 70_000
    others = [event(0, padding)] * 10
    daemon.publish("t:A", event(1, alarm + padding), *others, event(2, alarm + padding), *others)
    assert metric(daemon, "wsnd_selectors_deferred_total") == 22
    if discard == "RejectNewEvents":
        with refused("Receiver", "RejectNewEvents"):
            daemon.publish("t:A", event(3, alarm + padding))
    assert drain(daemon, pull_point) == [1, 2]
    assert metric(daemon, "wsnd_messages_dropped_total", reason="queue_full") == 0


@pytest.mark.parametrize("memory", [0, "8MiB"])
@pytest.mark.parametrize("crash", [False, True])
def test_the_filter_and_the_properties_are_those_of_the_moment_of_publishing(new_daemon, crash, memory):
    daemon = new_daemon(settings=BLOCKING | {"limits.max_deferred_bytes": memory})
    changed, gated = daemon.create_pull_point(), daemon.create_pull_point()
    subscription = daemon.subscribe(changed, "t:A", selector="@n mod 2 = 1")
    daemon.subscribe(gated, "t:A", selector="@n > 0", precondition="count(t:Open[. = 'yes']) = 1")
    block_filters(daemon)
    daemon.publish("t:A", 1, 2)
    daemon.update_property(filter_element("t:A", selector="@n mod 2 = 0"), subscription)
    daemon.update_property("<t:Open>yes</t:Open>")
    daemon.publish("t:A", 3, 4)
    daemon.update_property(filter_element("t:B", selector="false()"), subscription)
    daemon.renew(subscription, "PT1H")
    daemon.update_property("<t:Open>no</t:Open>")
    daemon.publish("t:A", 5, 6)
    if crash:
        daemon.crash_and_restart()
    assert drain(daemon, changed) == [1, 4]
    assert drain(daemon, gated) == [3, 4]


def test_what_waits_for_a_filter_outlives_an_unsubscribe_and_a_stop(new_daemon):
    daemon = new_daemon(settings=BLOCKING)
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A", selector="@n mod 2 = 1")
    block_filters(daemon)
    daemon.publish("t:A", 1, 2, 3)
    daemon.unsubscribe(subscription)
    daemon.stop()
    daemon.start()
    assert drain(daemon, pull_point) == [1, 3]


def test_a_filter_sees_the_topics_of_the_moment_of_publishing(new_daemon):
    daemon = new_daemon(settings=BLOCKING)
    by_query, by_precondition = daemon.create_pull_point(), daemon.create_pull_point()
    daemon.subscribe(by_query, "t:A[../t:Later]", dialect=XPATH)
    daemon.subscribe(by_precondition, "t:A", precondition="//t:Later")
    block_filters(daemon)
    daemon.publish("t:A", 1)
    daemon.publish("t:Later", 2)
    daemon.publish("t:A", 3)
    assert drain(daemon, by_query) == drain(daemon, by_precondition) == [3]


@pytest.mark.parametrize(("on_resume", "expected"), [("None", [1, 7]), ("Latest", [1, 5, 7])])
def test_a_pause_keeps_its_place_among_deferred_messages(new_daemon, consumer, on_resume, expected):
    daemon = new_daemon(settings=BLOCKING)
    subscription = daemon.subscribe(consumer, "t:A", selector="@n mod 2 = 1", policy=qos(OnResume=on_resume))
    block_filters(daemon)
    daemon.publish("t:A", 1, 2)
    daemon.pause(subscription)
    daemon.publish("t:A", 3, 4, 5, 6)
    daemon.resume(subscription)
    daemon.publish("t:A", 7)
    assert consumer.wait_for_number(7) == expected


def test_topic_queries_share_one_budget_for_each_message(new_daemon):
    daemon = new_daemon(settings={"limits.inline_filter_total_steps": 1})
    pull_point = daemon.create_pull_point()
    for number in range(10):
        daemon.subscribe(pull_point, f"//*[local-name() = 'T{number}']", dialect=XPATH)
    daemon.publish("t:T7", 7)
    assert metric(daemon, "wsnd_selectors_deferred_total") == 9
    assert drain(daemon, pull_point) == [7]


def test_a_large_payload_still_uses_the_index(daemon):
    pull_point = daemon.create_pull_point()
    for number in range(20):
        daemon.subscribe(pull_point, "t:A", selector=f"@n = {number}")
    daemon.publish("t:A", event(17, "<t:i/>" * 50_000))
    assert metric(daemon, "wsnd_selectors_deferred_total") == 0
    assert drain(daemon, pull_point) == [17]


def test_many_unindexed_selectors_that_do_not_match_leave_no_backlog(new_daemon):
    daemon = new_daemon(settings={"limits.inline_filter_total_steps": 1, "limits.max_deferred_bytes": "4KiB"})
    pull_point = daemon.create_pull_point()
    for number in range(100):
        daemon.subscribe(pull_point, "t:A", selector=f"contains(., '({number})')")
    daemon.publish("t:A", *(event(number, f"({number})") for number in range(95, 200)))
    assert metric(daemon, "wsnd_selectors_deferred_total") >= 99 * 105
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 5)
    assert drain(daemon, pull_point) == [95, 96, 97, 98, 99]


SLOW = "count(//*[count(//*) > 0]) > 0"  # true, after the square of the elements


@dataclass
class Modelled:
    """A subscription that evaluates each message at once, and feeds a pull point of its own."""

    pull_point: str
    address: str = ""
    limit: int = 1000
    discard: str = "FifoOrder"
    topic: str = "A"
    divisor: int = 1
    gate: str | None = None
    queue: list[int] = field(default_factory=list)

    def draw_filter(self, chance):
        self.topic, self.divisor = chance.choice("AAAB"), chance.randint(1, 4)
        self.gate = chance.choice([None, None, "yes", "no"])
        topic = chance.choice(
            [
                {"topic": f"t:{self.topic}"},
                {"topic": f"*[local-name() = '{self.topic}']", "dialect": XPATH},
                {"topic": f"t:{self.topic}[1]", "dialect": XPATH},
            ]
        )
        selector = f"@n mod {self.divisor} = 0"
        return topic | {
            "selector": chance.choice([selector, f"{SLOW} and {selector}"]),
            "precondition": self.gate and f"{chance.choice(['', '//'])}t:Gate = '{self.gate}'",
        }

    def matches(self, topic, number, gate):
        return topic == self.topic and number % self.divisor == 0 and self.gate in (None, gate)

    def take(self, number):
        self.queue.append(number)
        if len(self.queue) > self.limit:
            self.queue.pop(0 if self.discard == "FifoOrder" else -1)


def publish_to_both(daemon, models, topic, batch, gate, chance):
    matched = [(each, [n for n in batch if each.matches(topic, n, gate)]) for each in models]
    full = any(
        each.discard == "RejectNewEvents" and len(each.queue + new) > each.limit for each, new in matched
    )
    try:
        daemon.publish(f"t:{topic}", *(event(n, "<t:i/>" * chance.choice([0, 5, 300])) for n in batch))
    except Fault as fault:
        assert full, fault
        return
    assert not full
    for each, new in matched:
        for number in new:
            each.take(number)


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(6))
def test_deliveries_equal_those_of_a_model_that_evaluates_at_once(new_daemon, seed):
    chance = random.Random(seed)
    daemon = new_daemon(
        settings={
            "limits.inline_filter_steps": chance.choice([1, 30, 20000]),
            "limits.inline_filter_total_steps": chance.choice([1, 200, 500000]),
            "limits.inline_filter_size": chance.choice([0, 200, 65536]),
            "limits.max_deferred_bytes": [0, 8192, 2**23][seed % 3],
            "limits.max_filter_time": "1m",
            "qos.allow_reject": "yes",
            "server.threads": chance.randint(1, 2),
        }
    )
    models = [Modelled(daemon.create_pull_point(), limit=chance.choice([1, 3, 10, 1000])) for _ in range(5)]
    for each in models:
        each.discard = chance.choice(["FifoOrder", "LifoOrder"])
    if seed % 2:
        models[0].discard, models[0].limit = "RejectNewEvents", 8
    for each in models:
        policy = qos(MaxEventsPerConsumer=each.limit, DiscardPolicy=each.discard)
        each.address = daemon.subscribe(each.pull_point, policy=policy, **each.draw_filter(chance))

    gate, delivered = None, 0
    for step in range(120):
        one, action = chance.choice(models), chance.random()
        if action < 0.55:
            batch = range(step * 10, step * 10 + chance.randint(1, 8))
            publish_to_both(daemon, models, chance.choice("AAAB"), batch, gate, chance)
        elif action < 0.75:
            daemon.update_property(filter_element(**one.draw_filter(chance)), one.address)
        elif action < 0.88:
            gate = chance.choice(["yes", "no"])
            daemon.update_property(f"<t:Gate>{gate}</t:Gate>")
        elif action < 0.97:
            assert numbers(daemon, one.pull_point) == one.queue, f"step {step}"
            delivered += len(one.queue)
            one.queue.clear()
        else:
            daemon.stop()
            daemon.start()
    assert [numbers(daemon, each.pull_point) for each in models] == [each.queue for each in models]
    assert delivered > 0


def selectors(count, text):
    return "".join(expression("wsnt:MessageContent", text, XPATH) for _ in range(count))


def test_filters_are_bounded_and_stored_ones_outlive_a_lower_limit(new_daemon, consumer):
    daemon = new_daemon(config="[limits]\nmax_filter_bytes_per_user = 5MiB\n")
    large = selectors(255, f"@n != '{'x' * 8000}'")
    first = daemon.subscribe(consumer, "t:A", filters=large)
    daemon.subscribe(consumer, "t:B", filters=large)
    with refused("SubscribeCreationFailedFault", "limits.max_filter_bytes_per_user"):
        daemon.subscribe(consumer, "t:C", filters=large)
    daemon.unsubscribe(first)
    daemon.subscribe(consumer, "t:C", filters=large)

    daemon.stop()
    daemon.configure("[limits]\nmax_filter_size = 64KiB\nmax_filter_bytes_per_user = 0\n")
    daemon.start()
    with refused("InvalidMessageContentExpressionFault", "limits.max_filter_size"):
        daemon.subscribe(consumer, "t:D", filters=large)
    daemon.subscribe(consumer, "t:D", selector="@n = 2")
    daemon.publish("t:C", 1)
    assert consumer.wait_for_number(1) == [1]


def test_a_long_namespace_counts_each_time_that_it_is_named(daemon, consumer):
    names = "|".join(["l:a"] * 2000)
    selector = selectors(1, names).replace(" Dialect", f' xmlns:l="urn:{"x" * 4000}" Dialect')
    with refused("InvalidMessageContentExpressionFault", "limits.max_filter_size"):
        daemon.subscribe(consumer, "t:A", filters=selector)
