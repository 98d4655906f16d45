"""What a narrow type, or another version of libxml2, could get wrong."""

import os
from datetime import UTC, datetime

import pytest

from harness.metrics import metric
from harness.tools import BUILD, run, wait_until

pytestmark = pytest.mark.portability
GIB = 1 << 30


def test_a_flawed_xml_attribute_hides_no_payload_from_a_selector(daemon, new_consumer):
    consumer = new_consumer(validate=False)  # lxml refuses these payloads
    daemon.subscribe(consumer, "t:Orders", selector="p = 1")
    flaws = ['xml:id="1"', 'xml:id="twice"', 'xml:id=""', 'xml:space="none"', 'xml:lang="?"', 'xml:base="%"']
    for number, flaw in enumerate(flaws):
        daemon.publish("t:Orders", f'<E n="{number}" {flaw}><p {flaw}>1</p></E>')
        wait_until(lambda: len(consumer.requests) > number, flaw)  # noqa: B023
        assert flaw.encode() in consumer.requests[number].body
    assert metric(daemon, "wsnd_payloads_unreadable_total") == 0


def test_a_lease_may_end_after_2038(daemon, consumer):
    subscription = daemon.subscribe(consumer, "t:Orders", lease="2040-02-29T12:00:00Z")
    daemon.crash_and_restart()
    (end,) = daemon.get_property("rl:TerminationTime", subscription)
    assert datetime.fromisoformat(end.text) == datetime(2040, 2, 29, 12, tzinfo=UTC)


def test_a_store_may_be_larger_than_4_gib(daemon):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:Orders")
    daemon.publish("t:Orders", 1)
    daemon.stop()
    os.truncate(daemon.data / "wsnd.db", 5 * GIB)  # a hole, which takes no room
    run(BUILD / "wsnd", "--data", daemon.data, "--check-store")
    daemon.start()
    assert [each.number for each in daemon.pull(pull_point)] == [1]


def test_a_limit_on_memory_may_be_beyond_32_bits(new_daemon):
    daemon = new_daemon(settings={"delivery.pull_bytes": "4GiB", "delivery.backlog_memory": "4GiB"})
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:Orders")
    daemon.publish("t:Orders", 1, 2, 3)
    assert [each.number for each in daemon.pull(pull_point)] == [1, 2, 3]
