"""Accepted means stored: across kill -9, a clean stop, and a consumer's outage."""

import time

import pytest

from harness.envelopes import filter_element
from harness.tools import wait_until


def first_copies(numbers):
    return list(dict.fromkeys(numbers))


@pytest.mark.smoke
def test_everything_survives_kill_9(daemon, new_consumer):
    away, paused = new_consumer(), new_consumer()
    away.go_down()
    daemon.update_property("<m:MarketOpen>true</m:MarketOpen>")
    changed = daemon.subscribe(away, "t:Other", lease="PT1M")
    daemon.update_property(filter_element("t:A//.", selector="@n != 2", precondition="m:MarketOpen"), changed)
    end = daemon.renew(changed, "PT5H").text("s:Body/*/wsnt:TerminationTime")
    resting = daemon.subscribe(paused, "t:A/B", policy="<wsnt:UseRaw/>", parameters="<t:Key>7</t:Key>")
    daemon.pause(resting)
    ended = daemon.subscribe(away)
    daemon.unsubscribe(ended)
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:A/B")
    daemon.publish("t:A/B", 1, 2, 3)

    daemon.crash_and_restart()

    assert not daemon.exists(ended)
    assert daemon.get_property("rl:TerminationTime", changed)[0].text == end
    assert daemon.get_property("m:MarketOpen")[0].text == "true"
    assert daemon.current("t:A/B").get("n") == "3"
    daemon.publish("t:A/B", 2, 4)
    assert [each.number for each in daemon.pull(pull_point)] == [1, 2, 3, 2, 4]
    away.come_back()
    assert away.wait_for_number(4) == [1, 3, 4]
    assert not paused.attempts
    daemon.resume(resting)
    assert paused.wait_for_number(4) == [1, 2, 3, 2, 4]
    assert paused.requests[0].text("s:Header/t:Key") == "7"


def test_a_clean_stop_repeats_nothing(daemon, consumer):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(consumer)
    daemon.subscribe(pull_point)
    daemon.publish("t:A", 1, 2)
    consumer.wait_for_number(2)
    daemon.pull(pull_point, 1)
    daemon.stop()
    daemon.start()
    daemon.publish("t:A", 3)
    assert consumer.wait_for_number(3) == [1, 2, 3]
    assert [each.number for each in daemon.pull(pull_point)] == [2, 3]


def test_a_lease_that_ran_out_while_the_broker_was_down_is_over(daemon, consumer):
    subscription = daemon.subscribe(consumer, lease="PT0.3S")
    daemon.crash_and_restart()
    wait_until(lambda: not daemon.exists(subscription), "the expiry")


def test_nothing_is_sent_once_the_lease_is_over(daemon, consumer):
    consumer.go_down()
    daemon.subscribe(f"{consumer.url}/expired", "t:A", lease="PT0.5S")
    over = time.time() + 0.5
    daemon.publish("t:A", 1)
    daemon.kill()
    wait_until(lambda: time.time() > over, "the lease to end")
    consumer.come_back()
    daemon.start()
    daemon.subscribe(consumer, "t:A")
    daemon.publish("t:A", 2)
    assert consumer.wait_for_number(2) == [2]


@pytest.mark.parametrize("outage", ["go_down", "fail", "hang"])
def test_a_consumer_gets_everything_in_order_after_an_outage_that_stalls_nobody(
    new_daemon, new_consumer, outage
):
    daemon = new_daemon(settings={"delivery.first_retry": "10ms", "delivery.longest_retry": "50ms"})
    troubled, healthy = new_consumer(), new_consumer()
    daemon.subscribe(troubled)
    daemon.subscribe(healthy)
    daemon.publish("t:A", 0)
    troubled.wait_for_number(0)
    getattr(troubled, outage)()
    for first in range(1, 1001, 100):
        daemon.publish("t:A", *range(first, first + 100))
    assert healthy.wait_for_number(1000) == list(range(1001))
    assert troubled.numbers == [0]
    troubled.come_back()
    assert first_copies(troubled.wait_for_number(1000)) == list(range(1001))
    assert max(len(request.messages) for request in troubled.requests) == 100


@pytest.mark.threads
def test_sigterm_gives_up_on_a_hanging_consumer_and_loses_nothing(new_daemon, consumer):
    daemon = new_daemon(settings={"server.shutdown_timeout": "100ms", "delivery.timeout": "1h"})
    daemon.subscribe(consumer)
    consumer.hang()
    daemon.publish("t:A", 1)
    consumer.wait_for_attempts(1)
    daemon.stop()
    consumer.come_back()
    daemon.start()
    assert consumer.wait_for_number(1) == [1]
