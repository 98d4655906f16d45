"""The npm clients cometd and faye, each in a Node.js process that prints what happens to it."""

import json

from .node import node_environment
from .tools import SOURCE, wait_until

SCRIPT = SOURCE / "tests" / "interop" / "bayeux" / "client.cjs"


class NodeClient:
    def __init__(self, background, library, transport, url, channel, ext=None):
        arguments = (library, transport, f"{url}/cometd", channel, json.dumps(ext or {}))
        direct = {name: "" for scheme in ("http_proxy", "https_proxy") for name in (scheme, scheme.upper())}
        self.process = background("node", SCRIPT, *arguments, env=node_environment() | direct)

    def events(self, name):
        lines = map(json.loads, self.process.output.split("\n")[:-1])
        return [line for line in lines if line["event"] == name]

    def wait_for(self, name, count=1):
        wait_until(
            lambda: len(self.events(name)) >= count,
            lambda: f"{count} of {name}: {self.process.output[-2000:]}{self.process.log}",
        )
        return self.events(name)
