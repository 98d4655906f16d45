"""A subscription's life: leases, pauses, its end, and the faults of Subscribe."""

from datetime import UTC, datetime, timedelta

from harness.client import refused
from harness.envelopes import NIL, expression, qos, subscribe, with_test_prefixes
from harness.tools import wait_until


def time_of(reply, name):
    element = reply.one(f"s:Body/*/*[local-name()='{name}']")
    return None if element.xpath("@*[local-name()='nil']") else datetime.fromisoformat(element.text)


def lease_of(reply, name="TerminationTime"):
    end = time_of(reply, name)
    return end and round((end - time_of(reply, "CurrentTime")) / timedelta(minutes=1))


def test_a_lease_is_a_duration_a_time_or_nil(daemon, consumer):
    def subscribed(lease):
        return daemon.call(subscribe(consumer.url, lease=lease))

    assert [lease_of(subscribed(lease)) for lease in ("PT1H", "P1DT5M", NIL, None)] == [60, 1445, None, None]
    for lease in "2090-01-01T12:00:00Z", "2090-01-01T14:00:00+02:00", "2090-01-01T12:00:00":
        assert time_of(subscribed(lease), "TerminationTime") == datetime(2090, 1, 1, 12, tzinfo=UTC)
    for lease in "2001-01-01T00:00:00Z", "-PT1M", "soon":
        with refused("UnacceptableInitialTerminationTimeFault"):
            subscribed(lease)


def test_the_operator_sets_a_default_and_a_longest_lease(new_daemon, consumer):
    daemon = new_daemon(settings={"subscriptions.default_lease": "10m", "subscriptions.max_lease": "1h"})
    assert lease_of(daemon.call(subscribe(consumer.url))) == 10
    for lease in "PT2H", NIL:
        with refused("UnacceptableInitialTerminationTimeFault") as raised:
            daemon.subscribe(consumer, lease=lease)
        assert raised.value.reply.all("//wsnt:MaximumTime")


def test_renew_moves_the_end_and_a_refusal_does_not(daemon, consumer):
    subscription = daemon.subscribe(consumer, lease="PT1M")
    assert lease_of(daemon.renew(subscription, NIL)) is None
    renewed = daemon.renew(subscription, "PT2H")
    assert lease_of(renewed) == 120
    with refused("UnacceptableTerminationTimeFault"):
        daemon.renew(subscription, "2001-01-01T00:00:00Z")
    (end,) = daemon.get_property("rl:TerminationTime", subscription)
    assert datetime.fromisoformat(end.text) == time_of(renewed, "TerminationTime")


def test_an_expired_subscription_goes_by_itself_even_when_paused(daemon, consumer):
    expiring, lasting = daemon.subscribe(consumer, "t:A"), daemon.subscribe(consumer, "t:A")
    daemon.pause(expiring)
    daemon.renew(expiring, "PT0.2S")
    wait_until(lambda: not daemon.exists(expiring), "the expiry")
    with refused("ResourceUnknownFault"):
        daemon.renew(expiring, "PT1H")
    daemon.publish("t:A", 1)
    assert [each.subscription for each in consumer.wait_for(1)] == [lasting]


def test_a_paused_subscription_keeps_its_messages(daemon, new_consumer):
    paused, running = new_consumer(), new_consumer()
    subscription = daemon.subscribe(paused, "t:A")
    daemon.subscribe(running, "t:A")
    daemon.pause(subscription)
    daemon.pause(subscription)
    for number in 1, 2:
        daemon.publish("t:A", number)
        running.wait_for_number(number)
    assert not paused.attempts
    daemon.resume(subscription)
    daemon.resume(subscription)
    daemon.publish("t:A", 3)
    assert paused.wait_for_number(3) == [1, 2, 3]


def test_after_unsubscribe_nothing_comes_and_every_operation_faults(daemon, consumer):
    ended, lasting = daemon.subscribe(consumer, "t:A"), daemon.subscribe(consumer, "t:A")
    daemon.unsubscribe(ended)
    for number in 1, 2:
        daemon.publish("t:A", number)
        consumer.wait_for_number(number)
    assert [each.subscription for each in consumer.messages] == [lasting] * 2
    for address in ended, f"{daemon.endpoint}/subscriptions/never-was":
        for operation in daemon.unsubscribe, daemon.pause, daemon.resume:
            with refused("ResourceUnknownFault"):
                operation(address)


def test_wsrf_sets_the_termination_time_and_destroys(daemon, consumer):
    subscription = daemon.subscribe(consumer)

    def set_time(request):
        reply = daemon.call(f"<rl:SetTerminationTime>{request}</rl:SetTerminationTime>", subscription)
        return lease_of(reply, "NewTerminationTime")

    assert set_time("<rl:RequestedLifetimeDuration>PT30M</rl:RequestedLifetimeDuration>") == 30
    assert set_time('<rl:RequestedTerminationTime xsi:nil="true"/>') is None
    daemon.call("<rl:Destroy/>", subscription)
    with refused("ResourceUnknownFault"):
        daemon.call("<rl:Destroy/>", subscription)
    with refused("ResourceNotDestroyedFault"):
        daemon.call("<rl:Destroy/>")


def test_each_bad_subscribe_gets_its_typed_fault_and_makes_nothing(daemon, consumer):
    cases = [
        ("InvalidFilterFault", "Odd", {"topic": "t:A", "filters": "<t:Odd/>"}),
        ("TopicExpressionDialectUnknownFault", "urn:odd", {"topic": "t:A", "dialect": "urn:odd"}),
        ("InvalidTopicExpressionFault", "t:A[1]", {"topic": "t:A[1]"}),
        ("InvalidMessageContentExpressionFault", "", {"selector": "@n >"}),
        ("InvalidMessageContentExpressionFault", "nowhere", {"selector": "nowhere:a = 1"}),
        ("InvalidMessageContentExpressionFault", "odd", {"selector": "odd(1)"}),
        (
            "InvalidMessageContentExpressionFault",
            "urn:odd",
            {"filters": expression("wsnt:MessageContent", "1", "urn:odd")},
        ),
        ("InvalidProducerPropertiesExpressionFault", "", {"precondition": "(("}),
        ("UnrecognizedPolicyRequestFault", "Odd", {"policy": "<t:Odd/>"}),
        (
            "UnsupportedPolicyRequestFault",
            "RejectNewEvents",
            {"policy": "<qos:DiscardPolicy>RejectNewEvents</qos:DiscardPolicy>"},
        ),
    ]
    faults = {}
    for name, word, options in cases:
        with refused(name, word) as raised:
            daemon.subscribe(consumer, **options)
        faults[name] = raised.value.reply
    assert with_test_prefixes(faults["InvalidFilterFault"].one("//wsnt:UnknownFilter")) == "t:Odd"
    assert (
        with_test_prefixes(faults["UnrecognizedPolicyRequestFault"].one("//wsnt:UnrecognizedPolicy"))
        == "t:Odd"
    )
    for address in "", "not a URL", "mailto:someone":
        with refused("SubscribeCreationFailedFault"):
            daemon.subscribe(address)
    lasting = daemon.subscribe(consumer)
    for number in 1, 2:
        daemon.publish("t:A", number)
        consumer.wait_for_number(number)
    assert [each.subscription for each in consumer.messages] == [lasting] * 2


def test_a_fault_names_every_unknown_filter_and_policy(daemon, consumer):
    filters = "<t:Odd/><wsnt:MessageContent>true()</wsnt:MessageContent><qos:Odder/>"
    with refused("InvalidFilterFault") as raised:
        daemon.subscribe(consumer, filters=filters)
    named = raised.value.reply.all("//wsnt:UnknownFilter")
    assert [with_test_prefixes(name) for name in named] == ["t:Odd", "qos:Odder"]

    with refused("UnrecognizedPolicyRequestFault") as raised:
        daemon.subscribe(consumer, policy="<t:Odd/><wsnt:UseRaw/>" + qos(OnResume="All", Odder=1))
    named = raised.value.reply.all("//wsnt:UnrecognizedPolicy")
    assert [with_test_prefixes(name) for name in named] == ["t:Odd", "qos:Odder"]


def test_a_policy_with_two_values_is_refused(daemon, consumer):
    with refused("UnsupportedPolicyRequestFault", "OnResume is given twice"):
        daemon.subscribe(consumer, policy=qos(OnResume="All") + qos(OnResume="None"))


def test_a_fault_quotes_the_one_expression_that_is_wrong(daemon, consumer):
    with refused("InvalidMessageContentExpressionFault", '"$.size >", column 9'):
        daemon.subscribe(consumer, selector="@n > 1", where="$.size >")


def test_an_address_that_was_cut_short_is_not_said_to_have_expired(daemon, consumer):
    with refused("ResourceUnknownFault", "32 hexadecimal digits"):
        daemon.pause(daemon.subscribe(consumer)[:-1])
