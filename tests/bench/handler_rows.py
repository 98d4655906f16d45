"""What a handler in front of a topic costs."""

from pathlib import Path

from bench.bystander import await_total
from bench.measure import Bench
from bench.targets import Target, Targets

COPY_ALL = [
    *("--set", "namespaces.b=urn:wsnd:bench"),
    *("--set", "handler.copy.topics=b:*"),
    *("--set", f"handler.copy.xslt={Path(__file__).resolve().with_name('identity.xsl')}"),
]


def stylesheet(bench: Bench) -> Targets:
    """1 subscriber, with a stylesheet that copies each message and without"""
    plain, handled = bench.case("wsnd", {}), bench.case("wsnd", {}, "stylesheet", flags=COPY_ALL)
    for case in bench.cases_and_baselines():
        case.peer.parents.append(case.peer.process)
    bench.alternate()
    if plain and handled:
        sent = sum(each.messages for each in handled.result.samples)
        await_total(handled.peer, 'wsnd_handler_messages_total{outcome="published"}', sent)
        ratio = handled.result.median("rate") / plain.result.median("rate")
        yield Target("messages a second", ratio, "× no handler", at_least=0.4)
