"""The CloudEvents SDK for Python, as a publisher and as a receiver; and [consumer] sections on a cluster."""

import json

from harness import toolkits
from harness.cluster import Cluster
from harness.federation import new_broker
from harness.tools import SOURCE, run, wait_until
from harness.webhooks import declared, last_error, posts, section

PEER = SOURCE / "tests/interop/cloudevents"


def test_the_sdk_posts_in_every_mode_and_reads_what_is_delivered(new_daemon, consumer):
    python = toolkits.python_with(PEER / "requirements.txt")
    daemon = new_broker(new_daemon, section("sdk", consumer, format="json"))
    run(python, PEER / "peer.py", "post", f"{daemon.url}/wsn/topics/t/Orders")
    daemon.publish("t:Orders/New", 6)
    requests = json.dumps([(dict(each.headers), each.body.decode()) for each in posts(consumer, 7)])
    assert run(python, PEER / "peer.py", "read", stdin=requests).stdout.splitlines() == [
        "structured t/Orders süd 100% {'n': 1}",
        "binary t/Orders süd 100% {'n': 2}",
        r"picture t/Orders süd 100% b'\x00\xff'",
        r"picture t/Orders süd 100% b'\x00\xfe'",
        "batch t/Orders süd 100% {'n': 4}",
        "batch t/Orders süd 100% {'n': 5}",
        "Event t/Orders/New None {'@n': '6'}",
    ]


def test_a_cluster_has_one_subscription_which_ends_when_no_node_declares_it(new_daemon, database, consumer):
    settings = {"namespaces.t": "urn:test", "store.lease": "2s", "delivery.longest_retry": "200ms"}
    config = section("erp", consumer) + section("witness", consumer, "t:Other")
    cluster = Cluster(new_daemon, database, size=2, config=config, settings=settings)
    assert database.sql("SELECT count(*) FROM wsnd.catalog WHERE kind = 'subscription'") == "2"
    first = declared(cluster.nodes[0])["consumer erp"]
    owner = cluster.owner(first["address"])
    (other,) = cluster.others(owner)
    other.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]

    # The witness goes from both files, and so shows when erp would have ended too.
    owner.configure("")
    other.configure(section("erp", consumer))
    assert owner.reload() and other.reload()
    owner.publish("t:Orders", 2)
    assert "not in the configuration" in last_error(other, "consumer erp")
    wait_until(lambda: "consumer witness" not in declared(other), "the witness to end")
    owner.stop()
    assert consumer.wait_for_number(2) == [1, 2]
    assert declared(owner.start())["consumer erp"]["id"] == first["id"]

    other.configure("")
    assert other.reload()
    wait_until(lambda: not declared(owner), "its end")
