"""Whatever the shape of the links, each subscriber gets each message once."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import refused
from harness.federation import link, links, new_broker, start_together, subscriptions, wait_for_links
from harness.metrics import metric
from harness.tools import wait_until
from harness.users import write_users


def federation(new_daemon, size, sources_of, state="up", **keys):
    """Broker i links to each of sources_of(i)."""
    brokers = [new_broker(new_daemon, start=False) for _ in range(size)]
    for i, broker in enumerate(brokers):
        broker.configure("".join(link(f"from{j}", brokers[j], **keys) for j in sources_of(i)))
    start_together(brokers)
    for i, broker in enumerate(brokers):
        if sources_of(i):
            wait_for_links(broker, state, len(sources_of(i)))
    return brokers


def listen(brokers, new_consumer):
    consumers = [new_consumer() for _ in brokers]
    for broker, consumer in zip(brokers, consumers, strict=True):
        broker.subscribe(consumer, "t:Orders//.")
    return consumers


def wait_until_quiet(brokers):
    """Until nothing waits anywhere, and nothing has moved since the last look."""
    looks = [None]

    def quiet():
        states = [each["delivery"] for broker in brokers for each in subscriptions(broker)]
        looks.append([(each["backlog"], each["delivered"]) for each in states])
        return looks[-1] == looks[-2] and not any(backlog for backlog, _ in looks[-1])

    wait_until(quiet, "the messages to come to rest")


@pytest.mark.threads
def test_a_full_mesh_of_five_delivers_each_of_a_thousand_messages_once(new_daemon, new_consumer):
    brokers = federation(new_daemon, 5, lambda i: [j for j in range(5) if j != i])
    consumers = listen(brokers, new_consumer)

    def publish(i):
        for first in range(200 * i, 200 * (i + 1), 25):
            brokers[i].publish("t:Orders/New", *range(first, first + 25))

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(publish, range(5)))
    wait_until_quiet(brokers)
    for consumer in consumers:
        assert sorted(consumer.numbers) == list(range(1000))
    assert all(metric(each, "wsnd_messages_ignored_total", reason="duplicate") > 0 for each in brokers)


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_chain_loses_nothing_and_keeps_order_while_its_middle_is_killed(new_daemon, consumer, mode):
    first, middle, last = federation(new_daemon, 3, lambda i: [i - 1] if i else [], mode=mode)
    last.subscribe(consumer, "t:Orders//.")
    enough = threading.Event()

    def publish():
        for number in itertools.count(0, 5):
            if enough.is_set():
                return number
            first.publish("t:Orders/New", *range(number, number + 5))

    with ThreadPoolExecutor(1) as pool:
        published = pool.submit(publish)
        try:
            for _ in range(3):
                consumer.wait_for(len(consumer.messages) + 50)
                middle.crash_and_restart()
        finally:
            enough.set()
    assert consumer.wait_for_number(published.result() - 1) == list(range(published.result()))
    assert [len(subscriptions(each)) for each in (first, middle)] == [1, 1]


@pytest.mark.parametrize("size, mode", [(2, "push"), (2, "pull"), (8, "push")])
def test_a_message_goes_round_a_pair_or_a_ring_once(new_daemon, new_consumer, size, mode):
    brokers = federation(new_daemon, size, lambda i: [(i - 1) % size], mode=mode)
    consumers = listen(brokers, new_consumer)
    for number, broker in enumerate(brokers):
        broker.publish("t:Orders/New", number)
    for broker in brokers:
        wait_until(
            lambda b=broker: metric(b, "wsnd_messages_ignored_total", reason="loop") == 1, "its return"
        )
    wait_until_quiet(brokers)
    for consumer in consumers:
        assert sorted(consumer.numbers) == list(range(size))


def test_a_loop_of_plain_subscriptions_is_as_safe_as_links(new_daemon, new_consumer):
    brokers = federation(new_daemon, 3, lambda _: [])
    for source, target in itertools.permutations(brokers, 2):
        source.subscribe(target.endpoint, "t:Orders//.")
    with refused("SubscribeCreationFailedFault", "this broker's own"):
        brokers[0].subscribe(brokers[0].endpoint)
    brokers[0].subscribe(brokers[0].endpoint.replace("127.0.0.1", "localhost"))
    consumers = listen(brokers, new_consumer)
    for number, broker in enumerate(brokers):
        broker.publish("t:Orders/New", number)
    wait_until_quiet(brokers)
    assert [sorted(consumer.numbers) for consumer in consumers] == [[0, 1, 2]] * 3


def test_a_loop_of_plain_subscriptions_is_cut_without_the_right_to_federate(new_daemon, tmp_path):
    users = write_users(tmp_path, {"ann": "trader"})
    roles = f"[auth]\nusers = {users}\n[role trader]\npublish = t:Orders\nsubscribe = t:Orders\n"
    ring = [new_broker(new_daemon, roles).client(login=("ann", "ann")) for _ in range(3)]
    pull_points = [each.create_pull_point() for each in ring]
    for i, client in enumerate(ring):
        client.subscribe(pull_points[i], "t:Orders")
        client.subscribe(ring[i - 1].endpoint.replace("//", "//ann:ann@"), "t:Orders")
    ring[0].publish("t:Orders", 1)
    wait_until(lambda: metric(ring[0], "wsnd_messages_ignored_total", reason="loop") == 1, "its return")
    assert [len(client.pull(each)) for client, each in zip(ring, pull_points, strict=True)] == [1, 1, 1]


def test_a_message_stops_at_the_hop_limit(new_daemon, consumer):
    first = new_broker(new_daemon)
    second = new_broker(new_daemon, link("first", first))
    third = new_broker(new_daemon, link("second", second), settings={"federation.max_hops": 1})
    wait_for_links(second)
    wait_for_links(third)
    third.subscribe(consumer)
    first.publish("t:Orders", 1)
    wait_until(lambda: metric(third, "wsnd_messages_ignored_total", reason="hop_limit") == 1, "the count")
    second.publish("t:Orders", 2)
    assert consumer.wait_for_number(2) == [2]


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_demand_switches_on_and_off_across_two_hops(new_daemon, consumer, mode):
    chain = federation(new_daemon, 3, lambda i: [i - 1] if i else [], "idle", on_demand="yes", mode=mode)
    first, middle, last = chain
    last.subscribe(consumer, "t:Other")
    for number in 10, 20:
        first.publish("t:Orders/New", number - 1)  # nobody wants it, now or later
        subscription = last.subscribe(consumer, "t:*/New")
        wait_for_links(middle, "up")
        first.publish("t:Orders/New", number)
        consumer.wait_for_number(number)
        last.unsubscribe(subscription)
        wait_for_links(middle, "idle")
        assert [each["state"] for each in subscriptions(first)] == ["paused"]
    assert consumer.numbers == [10, 20]
    assert links(middle)["from0"]["received"] == 2


@pytest.mark.parametrize("size", [2, 3])
def test_on_demand_links_do_not_keep_each_other_alive(new_daemon, consumer, size):
    brokers = federation(
        new_daemon, size, lambda i: [j for j in range(size) if j != i], "idle", on_demand="yes"
    )
    wanted = [broker.subscribe(consumer, "t:Orders/New") for broker in brokers[:2]]
    for broker in brokers:
        wait_for_links(broker, "up", size - 1)
    brokers[0].unsubscribe(wanted[0])
    brokers[0].publish("t:Orders/New", 1)
    assert consumer.wait_for_number(1) == [1]

    brokers[1].unsubscribe(wanted[1])

    def all_paused():
        return all(each["state"] == "paused" for broker in brokers for each in subscriptions(broker))

    wait_until(all_paused, lambda: f"every link to rest: {[links(broker) for broker in brokers]}")
