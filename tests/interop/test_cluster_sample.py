"""samples/cluster/run, as its README tells it."""

import os
import re
import signal
from pathlib import Path

from harness.api import Api, id_of
from harness.client import Client
from harness.tools import BUILD, SOURCE, Port, require, wait_until


def test_the_sample_cluster_delivers_after_any_node_is_killed(own, background, consumer):
    for tool in "initdb", "nginx", "curl":
        require(tool)
    ports = [own(Port()).number for _ in range(5)]
    environment = {"PORTS": " ".join(map(str, ports)), "WSND_BUILD": str(BUILD)}
    sample = background(SOURCE / "samples/cluster/run", env=environment)
    wait_until(lambda: "is ready" in sample.output, lambda: f"the sample:\n{sample.log}")
    broker = Client(f"http://127.0.0.1:{ports[0]}")
    wait_until(lambda: sorted(node["slots"] for node in Api(broker).get("cluster")["nodes"]) == [85, 85, 86])
    tail = Api(broker).post("tails")
    for _ in range(3):  # a tail is one node's, so each pull must reach that node
        assert Api(broker).post(f"tails/{tail['id']}/pull")["messages"] == []

    subscription = broker.subscribe(consumer, "t:Demo")
    broker.publish("t:Demo", 1)
    consumer.wait_for_number(1)
    port = Api(broker).get(f"subscriptions/{id_of(subscription)}")["delivery"]["node"].rpartition(":")[2]
    owner = int(re.search(rf"port {port}: process (\d+)", sample.output)[1])
    os.kill(owner, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{owner}").exists())
    broker.publish("t:Demo", 2)
    assert consumer.wait_for_number(2) in ([1, 2], [1, 1, 2])

    folder = Path(re.search(r"logs are in (\S+)", sample.output)[1])
    sample.stop()
    assert not folder.exists()
