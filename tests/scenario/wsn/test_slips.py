"""A slip in a request is refused, where passing over it would do something other than what was asked."""

from harness.api import Api
from harness.client import refused
from harness.envelopes import (
    CONCRETE,
    EVENTING,
    SOAP12,
    envelope,
    expression,
    filter_element,
    message,
    notify,
    reference,
    subscribe,
)


def subscription_count(daemon):
    return Api(daemon).get("subscriptions")["total"]


def test_a_filter_in_the_wrong_place_or_namespace_makes_no_subscription(daemon, consumer):
    address = reference("wsnt:ConsumerReference", consumer.url)
    for name in "wstop:TopicExpression", "t:MessageContent":
        with refused("InvalidFilterFault", name):
            daemon.call(f"<wsnt:Subscribe>{address}{expression(name, 't:A', CONCRETE)}</wsnt:Subscribe>")
    nested = address.replace("</wsa:Address>", "</wsa:Address>" + filter_element("t:A"))
    with refused("SubscribeCreationFailedFault", "Filter", "inside ConsumerReference"):
        daemon.call(f"<wsnt:Subscribe>{nested}</wsnt:Subscribe>")
    assert subscription_count(daemon) == 0
    daemon.call(f"<wsnt:Subscribe>{address}<t:Note>an extension</t:Note></wsnt:Subscribe>")


def test_the_same_in_ws_eventing(daemon, consumer):
    sink = reference("wse:NotifyTo", consumer.url)
    never = "<wse:Filter>false()</wse:Filter>"
    names = {"wse": EVENTING["2011"]}
    for content, words in [
        (f"<wse:Delivery>{sink}{never}</wse:Delivery>", "inside Delivery"),
        (f"<wse:Delivery>{sink.replace('</wse:', never + '</wse:')}</wse:Delivery>", "inside NotifyTo"),
        (f"<wse:Delivery>{sink}<wse:Expires>PT1M</wse:Expires></wse:Delivery>", "Expires"),
        (f"<wse:Delivery>{sink}</wse:Delivery><t:TopicExpression>t:A</t:TopicExpression>", "TopicExpression"),
    ]:
        with refused("Sender", words):
            daemon.client(soap=SOAP12).call(f"<wse:Subscribe>{content}</wse:Subscribe>", namespaces=names)
    assert subscription_count(daemon) == 0


def test_a_misspelt_expires_does_not_take_the_lease_away(daemon, consumer):
    subscription = daemon.subscribe(consumer, lease="PT1H")
    renew = "<wse:Renew><wse:Expiry>PT2H</wse:Expiry></wse:Renew>"
    with refused("Sender", "Expiry", "Expires"):
        daemon.client(soap=SOAP12).call(renew, subscription, namespaces={"wse": EVENTING["2011"]})
    assert daemon.get_property("rl:TerminationTime", subscription)[0].text


def test_a_misspelt_topic_does_not_register_for_all(daemon):
    with refused("PublisherRegistrationFailedFault", "Topics"):
        daemon.call("<br:RegisterPublisher><br:Topics>t:A</br:Topics></br:RegisterPublisher>")


def test_a_pull_point_is_not_made_without_the_lease_that_was_asked_for(daemon):
    lease = "<wsnt:InitialTerminationTime>PT1M</wsnt:InitialTerminationTime>"
    with refused("UnableToCreatePullPointFault", "InitialTerminationTime"):
        daemon.call(f"<wsnt:CreatePullPoint>{lease}</wsnt:CreatePullPoint>")
    daemon.call("<wsnt:CreatePullPoint><t:name>orders</t:name></wsnt:CreatePullPoint>")


def test_a_misspelt_maximum_does_not_empty_a_pull_point(daemon):
    pull_point = daemon.create_pull_point()
    daemon.publish("t:A", 1, 2, to=pull_point)
    with refused("UnableToGetMessagesFault", "MaxNumber", "MaximumNumber"):
        daemon.pull(pull_point, extensions="<wsnt:MaxNumber>1</wsnt:MaxNumber>")
    assert len(daemon.pull(pull_point)) == 2


def test_a_delivery_header_of_bare_text_is_refused(daemon):
    with refused("Sender", "Delivery", "text"):
        daemon.call(notify(message("t:A", 1)), headers="<qos:Delivery>Priority=5</qos:Delivery>")


def test_a_subscribe_at_a_topics_address_is_not_published(daemon, consumer):
    watcher = daemon.create_pull_point()
    daemon.subscribe(watcher)
    delivery = f"<wse:Delivery>{reference('wse:NotifyTo', consumer.url)}</wse:Delivery>"
    for body in [
        subscribe(consumer.url),
        "<wsnt:GetCurrentMessage/>",
        *(f'<wse:Subscribe xmlns:wse="{uri}">{delivery}</wse:Subscribe>' for uri in EVENTING.values()),
    ]:
        with refused("Sender", "bare event", "to /wsn"):
            daemon.post(envelope(body), "/wsn/topics/m/Quotes").checked()
    assert daemon.publish_bare("m/Quotes", '<Subscribe n="1"/>').status == 202
    assert [each.number for each in daemon.pull(watcher)] == [1]
