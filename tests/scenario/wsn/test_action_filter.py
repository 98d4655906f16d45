"""WS-Eventing with the Action dialect of the Devices Profile."""

import json

import pytest

from harness.client import refused
from harness.envelopes import envelope, event
from harness.eventing import Eventing, event_filter

DPWS = "http://docs.oasis-open.org/ws-dd/ns/dpws/2009/01/Action"
DPWS_2006 = "http://schemas.xmlsoap.org/ws/2006/02/devprof/Action"
NOTIFY = "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"
LISTED = "\n  urn:example:device/Report\thttp://Printer.example/Jobs/ "


def post(daemon, number, action):
    assert daemon.publish_bare("ward", envelope(event(number), action=action)).status == 202


@pytest.mark.parametrize(("version", "dialect"), [("2004", DPWS), ("2004", DPWS_2006), ("2011", DPWS)])
def test_it_gets_the_listed_actions_and_those_below_them(daemon, consumer, version, dialect):
    Eventing(daemon, version).subscribe(consumer.url, event_filter(LISTED, dialect))
    daemon.crash_and_restart()
    actions = {
        "urn:example:device/Report": True,
        "urn:example:device/Reports": False,
        "urn:example:device": False,
        "urn:example:Device/Report": False,
        None: False,
        "http://printer.example/jobs/Done": False,
        "http://printer.example.org/Jobs": False,
        "HTTP://printer.example/Jobs": True,
        "http://printer.example/Jobs/Done": True,
    }
    for number, action in enumerate(actions):
        post(daemon, number, action)
    consumer.wait_for_number(len(actions) - 1)
    arrived = [request.xml.findtext("{*}Header/{*}Action") for request in consumer.requests]
    assert arrived == [action for action, wanted in actions.items() if wanted]


def test_an_event_with_no_action_has_that_of_notify(daemon, consumer):
    Eventing(daemon, "2004").subscribe(consumer.url, event_filter(NOTIFY, DPWS))
    post(daemon, 1, "urn:example:other")
    daemon.publish("t:News", 2)
    assert consumer.wait_for_number(2) == [2]


def test_it_shows_and_outlasts_a_change_of_another_part(daemon, consumer):
    subscription = Eventing(daemon, "2004").subscribe(consumer.url, event_filter("urn:a urn:b", DPWS))
    daemon.wsnctl("change", subscription, "--xpath", "@n > 1")
    (shown,) = daemon.client(validate=False).get_property(
        "wsnt:Filter", subscription
    )  # its wildcard is strict
    assert shown.findtext("{urn:wsnd:filter:1}EventActions") == "urn:a urn:b"

    def stopped_by(action):
        command = ["explain", subscription, "ward", '<a n="2"/>', "--action", action, "--json"]
        return json.loads(daemon.wsnctl(*command).stdout)["stopped_by"]

    assert (stopped_by("urn:b"), stopped_by("urn:c")) == (None, "action")
    for number, action in (1, "urn:a"), (2, "urn:c"), (3, "urn:b"):
        post(daemon, number, action)
    assert consumer.wait_for_number(3) == [3]


def test_a_list_with_no_action_is_refused(daemon, consumer):
    with refused("CannotProcessFilter", "needs actions"):
        Eventing(daemon, "2011").subscribe(consumer.url, event_filter(" ", DPWS))
