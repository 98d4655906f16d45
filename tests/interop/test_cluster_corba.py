"""CORBA's objects on several nodes."""

from harness.cluster import Cluster
from harness.giop import Servant
from harness.notification import (
    EVENT,
    PERSISTENT,
    Puller,
    PushConsumer,
    Supplier,
    add_filter,
    connect,
    create_channel,
    event,
    locate,
    section,
)
from harness.tools import Port, wait_until


def test_references_work_on_every_node_and_outlast_the_one_that_made_them(database, new_daemon, own):
    ports = []

    def new_node(*arguments, **options):
        ports.append(own(Port()))
        return new_daemon(*arguments, config=section(ports[-1], Quotes="t:Quotes"), **options)

    cluster = Cluster(
        new_node, database, size=2, settings={"store.lease": "2s", "corba.poll_interval": "10ms"}
    )
    waiting = []

    def respond(operation):
        number = waiting.pop() if waiting else 0
        return (EVENT, "boolean"), (event(number), bool(number))

    def on_second(reference):
        return reference._replace(port=ports[1].number)

    channel = create_channel(locate(ports[0]), **PERSISTENT)
    consumer, puller, supplier = own(PushConsumer(channel)), Puller(channel), Supplier(channel)
    connect(channel, "structured", "pull", "supplier", own(Servant({}, respond)).reference)
    add_filter(on_second(channel), puller.proxy, "$n != 2")
    supplier.push(1, 2)
    assert consumer.numbers(2) == [1, 2]
    assert locate(ports[1])("get_all_channels", returns=["long"]) == [1, 2]

    cluster.nodes[0].kill()
    cluster.settle(cluster.nodes[1:])
    supplier.proxy, puller.proxy = on_second(supplier.proxy), on_second(puller.proxy)
    supplier.push(3)
    waiting.append(4)
    wait_until(lambda: consumer.numbers(1)[-2:] == [3, 4], "both events")
    assert puller.numbers() == [1, 3, 4]
