"""What an operator does at one node holds at all of them."""

from harness.api import Api, api_refused, id_of
from harness.bridges import QUICK, bridges, wait_for_bridge
from harness.cluster import Cluster
from harness.mqtt_server import PUBLISH, MqttServer
from harness.tools import wait_until


def test_any_node_shows_a_head_publishes_once_and_counts_what_waits(database, new_daemon):
    cluster = Cluster(new_daemon, database, size=2, settings=QUICK)
    apis = [Api(node) for node in cluster.nodes]
    box = cluster.nodes[0].create_pull_point()
    path = f"subscriptions/{apis[1].post('subscriptions', consumer=box, topics='t:A')['id']}"
    ids = [
        api.post("messages", topic="t:A", payload="<a/>", idempotency_key=key)["id"]
        for key in "12"
        for api in apis
    ]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    for api in apis:
        wait_until(lambda api=api: api.get(f"pull-points/{id_of(box)}")["delivery"]["waiting"] == 2)
        assert api.get(f"{path}/head")["id"] == ids[0]
        with api_refused(409, "another message"):
            api.post(f"{path}/skip", message_id=ids[2])
    for api in apis:
        api.post(f"{path}/skip", message_id=api.get(f"{path}/head")["id"])
    assert [api.get(f"{path}/head") for api in apis] == [None, None]


def test_an_added_bridge_runs_once_and_outlives_each_node(database, new_daemon, own):
    server = own(MqttServer())
    cluster = Cluster(new_daemon, database, size=2, settings=QUICK)
    url = f"mqtt://{server.port.address}"
    Api(cluster.nodes[0]).post("bridges", name="home", protocol="mqtt", url=url, send="t:A", format="xml")
    server.log_in()
    for node in cluster.nodes:
        wait_for_bridge(node, state="up", configured=False)
    (subscription,) = Api(cluster.nodes[1]).get("subscriptions", section="mqtt")["subscriptions"]
    driver = cluster.owner(subscription["address"])
    (other,) = cluster.others(driver)
    other.publish("t:A", 1)
    assert b'n="1"' in server.expect(PUBLISH)

    driver.kill()
    server.log_in()
    assert b'n="1"' in server.expect(PUBLISH)
    Api(other).delete("bridges/home")
    server.hang_up()
    wait_until(lambda: bridges(other) == [], "the bridge's end")
    assert Api(other).get("subscriptions")["total"] == 0
