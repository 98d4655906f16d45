"""What is charged to a user on one node holds on the others."""

from harness.api import Api
from harness.client import Fault, refused
from harness.cluster import Cluster
from harness.envelopes import event, message, notify, qos
from harness.metrics import metric
from harness.tools import wait_until


def test_topics_dead_letters_and_repeats_are_known_to_every_node(database, new_daemon, consumer):
    settings = {"limits.max_topics_per_user": 2, "qos.allow_reject": "yes"}
    a, b = Cluster(new_daemon, database, size=2, settings=settings).nodes

    consumer.fail(400)
    for _ in range(4):
        a.subscribe(consumer, "t:A", policy=qos(MaxAttempts=1))
    a.publish("t:A", event(1, "x" * 50_000))
    wait_until(lambda: len(Api(b).get("dead-letters")["dead_letters"]) == 4, "four dead letters")
    consumer.come_back()
    assert Api(b).post("dead-letters/retry", all=True)["count"] == 4
    assert consumer.wait_for(4) and all(b"x" * 50_000 in each.body for each in consumer.requests)

    def send(node, name):
        headers = (
            f"<wsa:MessageID>{name}</wsa:MessageID><qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>"
        )
        try:
            return node.call(notify(message("t:B", 2)), headers=headers).status
        except Fault as fault:
            return fault.reply.status

    policy = qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=1)
    a.subscribe(a.create_pull_point(), "t:B", policy=policy)
    assert send(a, "urn:first") == 202
    names = (f"urn:{number}" for number in range(1_000_000))
    for node in a, b:
        wait_until(lambda node=node: send(node, next(names)) == 503, "the queue to be full")
        assert send(node, "urn:first") == 202

    wait_until(lambda: metric(b, "wsnd_topics") == metric(a, "wsnd_topics"), "the topics to be known")
    with refused("Sender", "max_topics_per_user"):
        b.publish("t:C", 3)
