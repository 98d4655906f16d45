"""In a cluster one node drives each link, any node takes its messages, and another carries on with it."""

import pytest

from harness.cluster import Cluster
from harness.federation import QUICK, link, new_broker, subscriptions, wait_for_links
from harness.tools import wait_until


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_link_outlives_the_node_that_drives_it(database, new_daemon, consumer, mode):
    far = new_broker(new_daemon)
    cluster = Cluster(new_daemon, database, size=2, settings=QUICK | {"namespaces.t": "urn:test"})

    def configure(receiver):
        for node in cluster.nodes:
            node.configure(link("far", far, mode=mode, callback_url=receiver.url))
        for node in cluster.nodes:
            assert node.reload()

    configure(cluster.nodes[0])
    (driver,) = wait_until(lambda: [node for node in cluster.nodes if "is up" in node.log], "a driver")
    (other,) = cluster.others(driver)
    configure(other)
    wait_until(
        lambda: [mode == "pull" or other.url in each["consumer"] for each in subscriptions(far)] == [True],
        "one subscription, for the node that does not drive",
    )
    wait_for_links(other)
    (before,) = subscriptions(far)
    other.subscribe(consumer)
    far.publish("t:Orders", 1)
    consumer.wait_for_number(1)

    driver.kill()
    far.publish("t:Orders", 2)
    other.wait_for_log("is up")
    assert list(dict.fromkeys(consumer.wait_for_number(2))) == [1, 2]  # the kill may repeat a delivery
    assert [each["id"] for each in subscriptions(far)] == [before["id"]]
