"""The history on PostgreSQL, and replays on a cluster."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import Cluster
from harness.damage import PostgresStore
from harness.envelopes import qos
from harness.history import QUICK_RETRIES
from harness.replay import (
    EARLIEST,
    Gate,
    check_salvage,
    check_size_limit,
    history_section,
    kept,
    numbers_of,
    publish_range,
)
from harness.tools import BUILD, run, wait_until


def test_subscriptions_join_while_another_node_publishes(database, new_daemon, new_consumer, join):
    a, b = Cluster(new_daemon, database, size=2, config=history_section()).nodes
    stop = threading.Event()

    def keep_publishing():
        for number in itertools.count():
            (a, b)[number % 3 == 0].publish("t:Orders", number)
            if stop.is_set():
                return number

    consumers = [new_consumer() for _ in range(6)]
    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(keep_publishing)
        try:
            for consumer, node in zip(consumers, itertools.cycle([a, b])):
                node.subscribe(consumer, "t:Orders", policy=EARLIEST)
                consumer.wait_for(1)
            browser = join(b, "/t/Orders", since="Earliest")
        finally:
            stop.set()
    last = publishing.result()
    for consumer in consumers:
        assert consumer.wait_for_number(last) == list(range(last + 1))
    messages = kept(a)
    assert numbers_of(messages) == list(range(last + 1))
    assert numbers_of(kept(b, "t:Orders", after=messages[1]["id"])) == list(range(2, last + 1))
    assert len(browser.wait_for_count(last + 1)) == last + 1


def test_another_node_goes_on_with_the_replay_of_one_that_was_killed(database, new_daemon, new_consumer):
    cluster = Cluster(new_daemon, database, size=2, config=history_section(), settings=QUICK_RETRIES)
    publish_range(cluster.nodes[0], range(2500))
    gate = Gate(requests=12)
    consumer = new_consumer(respond=gate)
    address = cluster.nodes[1].subscribe(consumer, "t:Orders", policy=EARLIEST + qos(MaximumBatchSize=100))
    recorded = (
        "SELECT count(*) FROM wsnd.history, wsnd.notes WHERE kind = 'replay'"
        " AND position <= split_part(encode(data, 'escape'), ' ', 2)::bigint"
    )
    consumer.wait_for_attempts(13)
    wait_until(lambda: int(database.sql(recorded)) == len(consumer.numbers), "the progress to be written")
    victim = cluster.owner(address)
    victim.kill()
    gate.opened.set()
    cluster.others(victim)[0].publish("t:Orders", 2500)
    assert consumer.wait_for_number(2500) == list(range(2501))


def test_the_oldest_go_at_the_size_limit(database, new_daemon):
    store = PostgresStore(new_daemon, database)
    check_size_limit(store.daemon, store.sql)


def test_a_salvage_keeps_what_is_whole_of_the_history(database, new_daemon, consumer):
    check_salvage(PostgresStore(new_daemon, database), consumer)


def test_the_history_moves_into_postgresql(database, new_daemon):
    single = new_daemon(config=history_section())
    single.publish("t:Orders", 1, 2, 3)
    messages = kept(single)
    single.stop()
    run(BUILD / "wsnd", "--data", single.data, "--store", database.url, "--move-store")
    node = new_daemon("--store", database.url, config=history_section())
    node.publish("t:Orders", 4)
    assert kept(node)[:3] == messages
    assert numbers_of(kept(node, since=messages[0]["id"])) == [2, 3, 4]
