"""A value of the wrong shape gets a fault that says what to write, and is never read as absent."""

import pytest

from harness import envelopes
from harness.api import Api
from harness.camera import Camera
from harness.client import refused
from harness.drafts import Draft
from harness.envelopes import CONCRETE, EVENTING, FULL, NS, OASIS, XPATH, expression, reference
from harness.eventing import WRAP, Eventing
from harness.proxy import Proxy
from harness.tools import wait_until

DURATION = "a duration such as PT10M"
ADDRESS = "http://127.0.0.1:9/"
CONSUMER = reference("wsnt:ConsumerReference", ADDRESS)


def check_shapes(call, operation, element, value, advice, rest="", to=None):
    """Each wrong way to give `value` is refused with `advice`, and the right way is then taken."""
    name, right = element.partition(":")[2], f"<{element}>{value}</{element}>"
    for attributes, content, words in [
        ("", f"<{element}><Value>{value}</Value></{element}>", [advice]),
        ("", f'<{element} xsi:nil="true"><Value>{value}</Value></{element}>', [advice]),
        ("", f'<{element} value="{value}"/>', [advice]),
        ("", f'<{element} xsi:nil="yes"/>', [advice]),
        ("", f"<{element}/>{right}", ["two of"]),
        (f'{name}="{value}"', "", [advice]),
    ]:
        with refused("Sender", name, *words):
            call(f"<{operation} {attributes}>{rest}{content}</{operation}>", to)
    with refused("Sender", "bare text"):
        call(f"<{operation}>{rest}{value}</{operation}>", to)
    call(f"<{operation}>{rest}{right}</{operation}>", to)


def test_the_values_of_version_1_3(daemon):
    subscription, point = daemon.subscribe(ADDRESS), daemon.create_pull_point()
    for case in [
        ("wsnt:Subscribe", "wsnt:InitialTerminationTime", "PT1H", DURATION, CONSUMER),
        ("wsnt:Renew", "wsnt:TerminationTime", "PT1H", DURATION, "", subscription),
        ("rl:SetTerminationTime", "rl:RequestedLifetimeDuration", "PT1H", DURATION, "", subscription),
        ("rl:SetTerminationTime", "rl:RequestedTerminationTime", "2099-01-01T00:00:00Z", "2030", "", point),
        ("wsnt:GetMessages", "wsnt:MaximumNumber", "1", "a whole number", "", point),
        ("wsnt:GetMessages", "qos:Wait", "PT0S", DURATION, "", point),
        ("wsnt:GetMessages", "qos:Acknowledge", "x", "the Batch", "", point),
        ("br:RegisterPublisher", "br:InitialTerminationTime", "PT1H", DURATION),
        ("br:RegisterPublisher", "br:Demand", "false", "true or false"),
    ]:
        check_shapes(daemon.call, *case)
    assert [Api(daemon).get(each)["total"] for each in ("subscriptions", "publishers")] == [2, 2]


def test_the_values_of_the_2004_drafts(daemon):
    draft, time = Draft(daemon), "2099-01-01T00:00:00Z"
    rest = CONSUMER + expression("wsnt:TopicExpression", "t:A", CONCRETE)
    check_shapes(draft.call, "wsnt:Subscribe", "wsnt:InitialTerminationTime", time, "2030", rest)
    subscription = draft.subscribe(ADDRESS, "t:A")
    check_shapes(
        draft.call, "rl:SetTerminationTime", "rl:RequestedTerminationTime", time, "2030", "", subscription
    )
    with refused("Sender", "UseNotify", "true or false"):
        draft.subscribe(ADDRESS, "t:A", "<wsnt:UseNotify><Value>false</Value></wsnt:UseNotify>")
    with refused("Sender", "column"):
        draft.subscribe(ADDRESS, "t:A", '<wsnt:Selector xsi:nil="true">[</wsnt:Selector>')


@pytest.mark.parametrize("version", EVENTING)
def test_the_values_of_ws_eventing(daemon, version):
    eventing = Eventing(daemon, version)

    def call(body, to):
        return eventing.client.call(body, to, namespaces=eventing.names)

    delivery = f"<wse:Delivery>{reference('wse:NotifyTo', ADDRESS)}</wse:Delivery>"
    check_shapes(call, "wse:Subscribe", "wse:Expires", "PT1H", DURATION, delivery)
    check_shapes(call, "wse:Renew", "wse:Expires", "PT1H", DURATION, "", eventing.subscribe(ADDRESS))
    with refused("Sender", "attribute Name"):
        eventing.subscribe(ADDRESS, f"<wse:Format>{WRAP}</wse:Format>")


def test_the_values_of_a_cameras_port(own, new_daemon):
    proxy = own(Proxy(new_daemon(start=False), own(Camera())))
    proxy.daemon.start()
    proxy.wait_for(state="up")
    call, point = proxy.client.call, proxy.client.create_pull_point().address
    check_shapes(call, "tev:CreatePullPointSubscription", "tev:InitialTerminationTime", "PT1M", DURATION)
    check_shapes(call, "tev:PullMessages", "tev:Timeout", "PT0S", DURATION, "", point)
    timeout = "<tev:Timeout>PT0S</tev:Timeout>"
    with refused("Sender", "MessageLimit", "a whole number"):
        call(
            f"<tev:PullMessages>{timeout}<tev:MessageLimit><n>1</n></tev:MessageLimit></tev:PullMessages>",
            point,
        )


def test_policies_qualities_and_references(daemon):
    with refused("UnsupportedPolicyRequestFault", "MaxAttempts", "as its text"):
        daemon.subscribe(ADDRESS, policy=envelopes.qos(MaxAttempts="<n>1</n>"))
    with refused("UnsupportedPolicyRequestFault", "UseRaw", "true or false"):
        daemon.subscribe(ADDRESS, policy='<wsnt:UseRaw value="false"/>')
    with refused("Sender", "Priority", "as its text"):
        daemon.publish("t:A", 1, delivery=envelopes.qos(Priority="<n>1</n>"))
    with refused("Sender", "ReferenceParameters holds bare text"):
        daemon.subscribe(ADDRESS, parameters="inbox=7")
    with refused("Sender", "two of Address"):
        daemon.call(
            envelopes.subscribe(ADDRESS).replace("<wsa:A", f"<wsa:Address>{ADDRESS}x</wsa:Address><wsa:A")
        )
    with refused("PublisherRegistrationFailedFault", "Demand", "true", "false"):
        daemon.call("<br:RegisterPublisher><br:Demand>no</br:Demand></br:RegisterPublisher>")


def test_a_foreign_namesake_is_not_the_standards(daemon):
    point = daemon.create_pull_point()
    daemon.publish("t:A", 1, 2, 3, 4, to=point)
    foreign = "<t:MaximumNumber>1</t:MaximumNumber>"
    assert len(daemon.pull(point, 2, foreign)) == 2
    assert len(daemon.pull(point, None, foreign)) == 2


@pytest.mark.parametrize("lease", ["PT.5S", "PT1.S"])
def test_seconds_may_begin_or_end_with_their_point(daemon, lease):
    subscription = daemon.subscribe(ADDRESS, lease=lease)
    wait_until(lambda: not daemon.exists(subscription), "the end of the lease")


@pytest.mark.parametrize(
    ("operation", "wrong", "right"),
    [
        ("Subscribe", f"{OASIS}/wsn/brw-2", NS["wsnt"]),
        ("RegisterPublisher", NS["wsnt"], NS["br"]),
        ("GetStatus", "http://schemas.xmlsoap.org/ws/2004/01/eventing", EVENTING["2004"]),
    ],
)
def test_an_operation_in_the_wrong_namespace_is_told_the_right_one(daemon, operation, wrong, right):
    with refused("Sender", f"write it in {right}"):
        daemon.call(f'<{operation} xmlns="{wrong}"/>')


def test_the_current_message_of_an_expression_that_selects_one_topic(daemon):
    daemon.publish("one/only", 1)
    daemon.publish("one/other", 2)
    assert daemon.current("//only", XPATH).get("n") == "1"
    assert daemon.current("one/*[starts-with(name(), 'ot')]", XPATH).get("n") == "2"
    assert daemon.current("*/other", FULL).get("n") == "2"
    with refused("MultipleTopicsSpecifiedFault", "selects several"):
        daemon.current("one/*", XPATH)
    with refused("MultipleTopicsSpecifiedFault", "selects none"):
        daemon.current("//absent", XPATH)
