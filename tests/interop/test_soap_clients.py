"""Other people's SOAP stacks, given nothing but the served WSDL; and CXF's own WS-Notification client.

zeep needs no download, so it is in tests/scenario/wsn/test_zeep.py.
"""

import json

import pytest

from harness.cxf import class_path
from harness.envelopes import SOAP11, SOAP12
from harness.node import node_environment
from harness.tools import SOURCE, Port, require, run

HERE = SOURCE / "tests/interop"


@pytest.mark.parametrize(("suffix", "soap"), [("", SOAP11), ("12", SOAP12)], ids=["soap11", "soap12"])
def test_npm_soap(daemon, consumer, suffix, soap):
    result = run(
        "node", HERE / "soap/client.cjs", daemon.endpoint, consumer.url, suffix, env=node_environment()
    )
    assert json.loads(result.stdout) == {
        "granted": "PT60S",
        "pulled": ["3", "2"],
        "current": "2",
        "renewed": "2099-01-01T00:00:00.000Z",
        "fault": ["ResourceUnknownFault"],
    }
    assert consumer.wait_for_number(2) == [1, 2]
    assert consumer.requests[0].soap == soap


def test_cxfs_own_client_and_a_generated_jax_ws_client(daemon, own, tmp_path):
    require("mvn")
    java = [require("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path(), "CxfClients"]
    (tmp_path / "generated").mkdir()
    arguments = [
        daemon.endpoint,
        own(Port()).number,
        tmp_path / "generated",
        HERE / "java/generated/GeneratedClient.java",
    ]
    result = run(*java, *arguments, timeout=300)
    assert dict(line.split(": ", 1) for line in result.stdout.splitlines()) == {
        "pushed": "2 on news",
        "kept while paused": "3",
        "current": "3",
        "second unsubscribe": "ResourceUnknownFault",
        "bad xpath": "InvalidMessageContentExpressionFault",
        "demand with a subscriber": "on",
        "pulled": "[4, 5]",
        "demand with none": "off",
        "eventing status": "PT0S",
        "generated pulled": "[6, 7, 8]",
        "generated renewed": "2099-01-01T00:00:00Z",
        "generated second unsubscribe": "ResourceUnknownFault",
        "generated bad topic": "InvalidTopicExpressionFault",
    }
