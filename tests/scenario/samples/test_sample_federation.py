"""samples/federation, with the commands that it prints."""

import os
import shlex

from harness.client import Client
from harness.federation import wait_for_links
from harness.tools import BUILD, SOURCE, Port, run, wait_until


def test_a_quote_crosses_the_three_brokers(own, background):
    ports = [own(Port()) for _ in range(3)]
    path = {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
    sample = background(SOURCE / "samples/federation/run", *(port.number for port in ports), env=path)
    sample.wait_for_log("listening on", 3)
    wait_until(lambda: "link list" in sample.output, "the commands")
    listen, publish, link_list = (shlex.split(line) for line in sample.output.splitlines()[1:])
    east, west, branch = (Client(f"http://{port.address}") for port in ports)
    wait_for_links(east)
    wait_for_links(west)
    wait_for_links(branch, "idle")

    listener = background(*listen, env=path)
    wait_for_links(branch)
    run(*(word.replace("126", "79") for word in publish), env=path)
    run(*publish, env=path)
    wait_until(lambda: "126" in listener.output, "the quote")
    assert wait_for_links(branch)["received"] == 1
    assert {"west", "up"} <= set(run(*link_list, env=path).stdout.split())
