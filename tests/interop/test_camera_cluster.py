"""In a cluster one node drives a camera, and every node serves its port."""

import re

import pytest

from harness import camera_wire
from harness.api import Api
from harness.camera import PASSWORD, USER, Camera
from harness.cluster import Cluster, path
from harness.onvif import OnvifClient, motion
from harness.proxy import QUICK_RETRIES, Proxy
from harness.tools import wait_until


@pytest.mark.threads
def test_a_camera_outlives_the_node_that_drives_it(database, own, new_daemon):
    camera = own(Camera())
    camera.unplug()
    proxies = []

    def new_node(*arguments, **options):
        proxies.append(own(Proxy(new_daemon(*arguments, **options), camera, lease="20m")))
        return proxies[-1].daemon

    Cluster(new_node, database, size=2, settings=QUICK_RETRIES)
    camera.plug_in()
    (driver,) = wait_until(lambda: [proxy for proxy in proxies if "yard is up" in proxy.daemon.log])
    (other,) = set(proxies) - {driver}
    other.wait_for(state="up")
    assert other.client.call("<trt:GetProfiles/>").content.findtext(".//{*}Encoding") == "H264"

    pull_point = driver.client.create_pull_point()
    pull_point.client, pull_point.address = other.client, path(pull_point.address)
    pull_point.until(motion("Initialized", False))
    camera.motion(True)
    pull_point.until(motion("Changed", True))
    assert motion("Initialized", True) in other.client.create_pull_point().pull()
    assert camera.made == 1

    driver.daemon.kill()
    camera.motion(False)
    other.daemon.wait_for_log("yard is up")
    wait_until(lambda: motion("Initialized", False) in other.client.create_pull_point().pull("PT0S"))
    camera.motion(True, "2")
    pull_point.until(motion("Changed", True, "2"))
    assert camera.made == 2


def test_a_push_that_another_node_cannot_read_degrades_the_camera(database, own, new_daemon):
    camera = own(Camera())
    camera.unplug()
    proxies = []

    def new_node(*arguments, **options):
        daemon = new_daemon(*arguments, **options)
        proxies.append(own(Proxy(daemon, camera, mode="push", lease="2s", patience="1m")))
        return daemon

    Cluster(new_node, database, size=2, settings=QUICK_RETRIES)
    camera.plug_in()
    proxies[0].wait_for(state="up")
    address = camera.subscription.consumer
    (other,) = [proxy for proxy in proxies if not address.startswith(f"{proxy.url}/")]
    assert camera_wire.push(set(), other.url + path(address), b"<broken") == 400
    assert "an event was left out" in other.wait_for(state="degraded")["last_error"]


def test_a_camera_that_is_added_on_one_node_is_shown_and_removed_on_another(database, own, new_daemon):
    camera = own(Camera())
    nodes = Cluster(new_daemon, database, size=2, settings=QUICK_RETRIES).nodes
    first, second = map(Api, nodes)
    first.post("cameras", name="door", url=camera.url, user=USER, password=PASSWORD, listen="127.0.0.1:0")
    for node in nodes:
        node.wait_for_log("camera door is served at")
        client = OnvifClient(re.search(r"camera door is served at (\S+)", node.log)[1])
        client.create_pull_point().until(motion("Initialized", False))
    camera.motion(True)
    for api in (first, second):
        wait_until(lambda api=api: api.get("cameras/door")["last_events"][-1]["data"] == {"IsMotion": "true"})
    assert camera.made == 1

    second.delete("cameras/door")
    wait_until(lambda: any("camera door is removed" in node.log for node in nodes))
    wait_until(lambda: first.get("subscriptions")["total"] == 0 and first.get("cameras")["cameras"] == [])
    assert not camera.subscription
