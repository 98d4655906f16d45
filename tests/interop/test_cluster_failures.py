"""The crash test's history check, while nodes and the database fail.

WSND_ROUNDS and WSND_SEED make other runs.
"""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from harness.client import refused
from harness.cluster import Cluster
from harness.history import QUICK_RETRIES, Load
from harness.tools import wait_until

ROUNDS = int(os.environ.get("WSND_ROUNDS", 1))
SEED = int(os.environ.get("WSND_SEED", 1))


def disturb(cluster, load, what, how):
    """Until the slots are even again, a hand-over may repeat what was in flight."""
    load.wait_for_progress(30)
    with load.disturbance():
        began = time.monotonic()
        how()
        cluster.settle()
        load.wait_for_progress(30)
    print(f"{what}: back to even shares after {time.monotonic() - began:.1f} s")


def report(load):
    print("{} messages acknowledged, {} deliveries, {} of them repeats".format(*load.check()))


def test_nothing_is_lost_when_nodes_are_killed_stopped_and_frozen(database, new_daemon, new_consumer):
    cluster = Cluster(new_daemon, database, settings=QUICK_RETRIES)
    chance = random.Random(SEED)

    def take_away(remove, bring_back):
        """The victim is the node that delivers to the consumer by which progress is judged."""
        victim = cluster.owner(load.subscribers[0].address)
        time.sleep(chance.uniform(0, 0.5))
        remove(victim)
        began = time.monotonic()
        cluster.settle(cluster.others(victim))
        print(f"the others had its slots after {time.monotonic() - began:.1f} s")
        bring_back(victim)

    def restart(node):
        load.wait_for_progress(10)
        node.start()

    def freeze():
        take_away(lambda node: node.signal(signal.SIGSTOP), lambda node: node.signal(signal.SIGCONT))

    with Load(new_consumer, cluster.nodes, SEED) as load:
        for _ in range(ROUNDS):
            disturb(cluster, load, "kill -9", lambda: take_away(lambda node: node.kill(), restart))
            disturb(cluster, load, "SIGTERM", lambda: take_away(lambda node: node.stop(), restart))
            disturb(cluster, load, "freeze", freeze)
    report(load)


def test_a_clean_stop_hands_over_without_waiting_for_the_lease(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, size=2, settings={"store.lease": "10m"})
    owner = cluster.owner(cluster.nodes[0].subscribe(consumer, "t:A"))
    owner.publish("t:A", 1)
    consumer.wait_for_number(1)
    owner.stop()
    cluster.others(owner)[0].publish("t:A", 2)
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_node_that_wakes_up_repeats_nothing_that_it_had_waiting(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, size=2, settings=QUICK_RETRIES | {"store.lease": "2s"})
    owner = cluster.owner(cluster.nodes[0].subscribe(consumer, "t:A"))
    other = cluster.others(owner)[0]
    consumer.fail(503, {"Retry-After": "2"})
    owner.publish("t:A", 1, 2)
    owner.wait_for_log("will be tried again")  # so nothing is in flight, and its wait ends while it is frozen
    owner.signal(signal.SIGSTOP)
    consumer.come_back()
    other.publish("t:A", 3)
    consumer.wait_for_number(3)
    owner.signal(signal.SIGCONT)
    cluster.settle()
    owner.publish("t:A", 4)
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]


def test_a_commit_whose_outcome_cannot_be_learnt_is_not_called_refused(new_database, new_daemon, consumer):
    database = new_database()
    node = new_daemon("--store", database.url, settings={"server.shutdown_timeout": "200ms"})
    node.subscribe(consumer, "t:A")
    node.publish("t:A", 1)
    consumer.wait_for_number(1)
    # A standby that does not exist holds a commit after it has been written.
    database.sql("ALTER SYSTEM SET synchronous_standby_names = 'nobody'")
    database.sql("SELECT pg_reload_conf()")
    wait_until(lambda: database.sql("SHOW synchronous_standby_names"))
    database.sql("CHECKPOINT")
    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(node.publish, "t:A", 2)
        wait_until(lambda: database.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        database.sql("ALTER SYSTEM RESET synchronous_standby_names")
        database.stop(crash=True)
        node.stop()
        with refused("Receiver", "may have been stored"):
            publishing.result()
    database.start()
    node.start().publish("t:A", 3)
    assert [number for number in consumer.wait_for_number(3) if number > 1] == [2, 3]


def test_nothing_is_lost_when_the_database_restarts_and_fails_over(new_database, new_daemon, new_consumer):
    primary = new_database()
    standby = new_database(primary=primary)
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
    primary.sql("SELECT pg_reload_conf()")
    wait_until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync", "the standby")
    url = f"postgresql://wsnd@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/postgres"
    cluster = Cluster(new_daemon, primary, url, settings=QUICK_RETRIES)

    def restart(crash):
        primary.stop(crash)
        primary.start()

    def fail_over():
        primary.stop(crash=True)
        standby.sql("SELECT pg_promote()")
        cluster.database = standby

    with Load(new_consumer, cluster.nodes, SEED) as load:
        for _ in range(ROUNDS):
            disturb(cluster, load, "database restart", lambda: restart(crash=False))
            disturb(cluster, load, "database crash", lambda: restart(crash=True))
        disturb(cluster, load, "failover", fail_over)
    report(load)
