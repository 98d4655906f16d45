"""The basic samples, run as their README says."""

import os
import re
import sys

from harness.envelopes import Document
from harness.tools import BUILD, SOURCE, require, run

SAMPLES = SOURCE / "samples"


def test_the_c_publisher_reaches_the_c_consumer(daemon, background, tmp_path):
    require("wsdl2h")
    run(SAMPLES / "c/build", tmp_path, env={"WSND_URL": daemon.url}, timeout=240)
    consumer = background(tmp_path / "consumer", daemon.endpoint, 2)
    consumer.wait_for_log("listening")
    for price in (125, 126.5):
        run(tmp_path / "publisher", daemon.endpoint, price)
    assert consumer.wait() == 0, consumer.log
    assert re.findall(r"^(\S+) .*<price>(.*)</price>", consumer.output, re.M) == [
        ("m:Quotes/ACME", "125.00"),
        ("m:Quotes/ACME", "126.50"),
    ]
    assert "126.50" in daemon.wsnctl("current", "m:Quotes/ACME").stdout
    assert "pull point" in run(tmp_path / "publisher", f"{daemon.endpoint}/pullpoints/0", 1, status=1).stderr


def test_the_python_client(daemon):
    result = run(sys.executable, SAMPLES / "python/wsn_client.py", env={"WSND_URL": daemon.url})
    assert result.stdout == "m:Quotes/ACME 126\n"


def test_plain_curl(daemon):
    require("curl")
    reply = run(SAMPLES / "curl/round-trip", env={"WSND_URL": daemon.url}).stdout
    (message,) = Document({}, reply.encode()).messages
    assert message.payload.findtext("{*}price") == "125"


def test_the_stock_market_by_topic_by_constraint_and_by_type(daemon):
    environment = {"WSND_URL": daemon.url, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    _, *sections = re.split(r"^By .*", run(SAMPLES / "stock/run", env=environment).stdout, flags=re.M)
    assert [re.findall(r"<m:price>(\d+)", section) for section in sections] == [
        ["79", "210", "126"],
        ["126", "125"],
        ["125", "209"],
    ]
