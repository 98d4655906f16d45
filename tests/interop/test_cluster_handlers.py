"""Handlers on a cluster: each result is published once, whichever node fails."""

import signal

from harness.api import Api
from harness.cluster import Cluster
from harness.handlers import (
    check_published_once,
    command,
    configure,
    load_sections,
    signatures,
    status,
    xslt_handler,
)
from harness.history import QUICK_RETRIES, Load


def test_each_result_is_published_once_through_failovers(database, new_daemon, new_consumer):
    cluster = Cluster(new_daemon, database, settings=QUICK_RETRIES)
    service = new_consumer(validate=False)
    for node in cluster.nodes:
        node.configure(load_sections(node, service))
        assert node.reload()
    first = cluster.nodes[0]
    ids = {name: status(first, name)["id"] for name in ("xslt", "http", "audit")}
    cluster.settle()

    with Load(new_consumer, cluster.nodes, seed=1, most_ahead=10) as load:
        load.wait_for_progress()
        tails = {node: Api(node).post("tails", topics="t:Load//.")["id"] for node in cluster.nodes}
        load.wait_for_progress(10)
        for node, tail in tails.items():
            tailed = Api(node).post(f"tails/{tail}/pull", wait=10)["messages"]
            assert tailed and all('seen="xslt http"' in each["payload"] for each in tailed)

        for name, remove, bring_back in [
            ("http", lambda node: node.kill(), lambda node: node.start()),
            ("audit", lambda node: node.stop(), lambda node: node.start()),
            ("xslt", lambda node: node.signal(signal.SIGSTOP), lambda node: node.signal(signal.SIGCONT)),
        ]:
            victim = cluster.owner(ids[name])
            with load.disturbance():
                remove(victim)
                cluster.settle(cluster.others(victim))
                bring_back(victim)
                cluster.settle()
                load.wait_for_progress(10)
    load.check()
    check_published_once(first, load)


def test_a_handler_that_was_retired_while_its_node_was_away_comes_back(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, size=2, settings=QUICK_RETRIES | {"store.lease": "2s"})
    keeps, drops = cluster.nodes
    for node in cluster.nodes:
        configure(node, xslt_handler(node, "a"))
    drops.subscribe(consumer, "t:Orders")
    command(drops, "a", "pause")
    drops.publish("t:Orders", 1)
    configure(drops)
    keeps.signal(signal.SIGSTOP)
    drops.wait_for_log("[handler a] is no longer configured, and 1 message(s) wait")
    keeps.signal(signal.SIGCONT)
    drops.stop()
    cluster.settle([keeps])
    command(keeps, "a", "resume")
    assert signatures(consumer.wait_for(1)) == [(1, "a")]
    keeps.publish("t:Orders", 2)
    assert signatures(consumer.wait_for(2)) == [(1, "a"), (2, "a")]
