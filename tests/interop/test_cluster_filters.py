"""A node that takes over evaluates deferred filters as of the moment of publishing."""

from harness.cluster import Cluster, path
from harness.envelopes import event, filter_element

RUNAWAY = "count(//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]) > 0"
SETTINGS = {
    "limits.inline_filter_steps": 1,
    "limits.max_filter_steps": 10**9,
    "limits.max_deferred_bytes": 0,
}


def test_deferred_messages_survive_the_loss_of_their_node(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, size=2, settings=SETTINGS)
    address = cluster.nodes[0].subscribe(
        consumer, "t:A", selector=f"{RUNAWAY} and @n mod 2 = 1", precondition="count(t:Shut) = 0"
    )
    owner = cluster.owner(address)
    (other,) = cluster.others(owner)
    other.publish("t:A", event(0, "<t:i/>" * 300), 1, 2)  # the first takes a second, and is given up
    other.update_property(
        filter_element("t:A", selector="@n mod 2 = 0", precondition="count(t:Shut) = 0"), path(address)
    )
    other.publish("t:A", 3, 4)
    other.update_property("<t:Shut/>")
    other.publish("t:A", 5, 6)
    owner.kill()
    other.update_property(filter_element("t:A"), path(address))
    other.publish("t:A", 7)
    assert sorted(set(consumer.wait_for_number(7))) == [1, 4, 7]
