"""Bayeux sessions on nodes that share a PostgreSQL."""

from harness.api import Api
from harness.bayeux import LongPolling, bayeux_refused
from harness.cluster import Cluster


def test_a_session_on_one_node_hears_what_happens_on_another(database, new_daemon, join):
    near, far = Cluster(new_daemon, database, size=2).nodes
    session = join(near, "/room", constraint="$.n > 1")
    join(far).publish("/room", {"n": 1}, {"n": 2})
    session.publish("/room", {"n": 3})
    assert session.wait_for({"n": 3}) == [{"n": 2}, {"n": 3}]

    Api(far).delete("topics", topic="room")
    assert session.wait_for_count(3)[-1]["ext"] == {"reason": "topic_deleted"}

    session.transport = LongPolling(far)
    with bayeux_refused(402):
        session.connect()
