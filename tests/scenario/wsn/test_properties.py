"""Selectors, preconditions, and the resource properties of the broker and of subscriptions."""

from harness.client import refused
from harness.envelopes import FULL, NS, XPATH, event, expression, filter_element, local_name


def query(daemon, text, dialect=XPATH):
    request = expression("rp:QueryExpression", text, dialect)
    return daemon.call(f"<rp:QueryResourceProperties>{request}</rp:QueryResourceProperties>").content


def set_properties(daemon, parts, of=None):
    daemon.call(f"<rp:SetResourceProperties>{parts}</rp:SetResourceProperties>", of)


def test_a_selector_sees_the_payload_as_its_own_document(daemon):
    selectors = ["t:price > 5", "/t:Event/t:price > 5", "//t:price > 5", "sum(*) > 5 and not(//wsnt:Message)"]
    pull_points = {selector: daemon.create_pull_point() for selector in selectors}
    for selector, pull_point in pull_points.items():
        daemon.subscribe(pull_point, selector=selector)
    daemon.publish("t:A", event(1, "<t:price>5</t:price>"), event(2, "<t:price> 10 </t:price>"), 3)
    for selector, pull_point in pull_points.items():
        assert [each.number for each in daemon.pull(pull_point)] == [2], selector


def test_every_part_of_a_filter_must_hold(daemon, consumer):
    repeated = expression("wsnt:TopicExpression", "t:*/B", FULL) + expression(
        "wsnt:MessageContent", "@n < 9", XPATH
    )
    daemon.subscribe(consumer, "t:A/*", selector="@n > 1", filters=repeated)
    daemon.publish("t:A/C", 2)
    daemon.publish("t:C/B", 3)
    daemon.publish("t:A/B", 1, 9, 4)
    assert consumer.wait_for_number(4) == [4]


def test_a_precondition_is_judged_when_the_message_is_published(daemon, consumer):
    subscription = daemon.subscribe(consumer, precondition="m:MarketOpen = 'true'")
    daemon.pause(subscription)
    daemon.publish("t:A", 0)
    for number, state in enumerate(["true", "false", "true"], 1):
        daemon.update_property(f"<m:MarketOpen>{state}</m:MarketOpen>")
        daemon.publish("t:A", number)
    set_properties(daemon, '<rp:Delete ResourceProperty="m:MarketOpen"/>')
    daemon.resume(subscription)
    assert consumer.wait_for_number(3) == [1, 3]


def test_the_brokers_properties_can_be_read_in_four_ways(daemon):
    set_properties(daemon, "<rp:Insert><m:Desk>a</m:Desk><m:Desk>b</m:Desk></rp:Insert>")
    assert {FULL, XPATH} <= {each.text for each in daemon.get_property("wsnt:TopicExpressionDialect")}
    names = "".join(
        f"<rp:ResourceProperty>{n}</rp:ResourceProperty>" for n in ("m:Desk", "br:RequiresRegistration")
    )
    several = daemon.call(f"<rp:GetMultipleResourceProperties>{names}</rp:GetMultipleResourceProperties>")
    assert [each.text for each in several.content] == ["a", "b", "false"]
    assert daemon.call("<rp:GetResourcePropertyDocument/>").all("s:Body/*/*/m:Desk/text()") == ["a", "b"]
    assert [each.text for each in query(daemon, "m:Desk[2]")] == ["b"]
    assert query(daemon, "count(m:Desk)").xpath("normalize-space()") == "2"


def test_bad_reads_get_their_typed_faults(daemon):
    with refused("InvalidResourcePropertyQNameFault", "Odd"):
        daemon.get_property("wsnt:Odd")
    with refused("UnknownQueryExpressionDialectFault"):
        query(daemon, "1", "urn:odd")
    with refused("InvalidQueryExpressionFault"):
        query(daemon, "((")


def test_a_write_with_one_bad_part_changes_nothing(daemon):
    daemon.update_property("<m:Desk>a</m:Desk>")
    with refused("UnableToModifyResourcePropertyFault", "FixedTopicSet"):
        set_properties(
            daemon,
            "<rp:Update><m:Desk>b</m:Desk></rp:Update>"
            "<rp:Update><wsnt:FixedTopicSet>true</wsnt:FixedTopicSet></rp:Update>",
        )
    assert [each.text for each in daemon.get_property("m:Desk")] == ["a"]


def test_a_subscription_shows_what_it_was_made_with(daemon, consumer):
    subscription = daemon.subscribe(consumer, "t:A", selector="@n > 1", lease="PT1H")
    document = daemon.call("<rp:GetResourcePropertyDocument/>", subscription).one("s:Body/*/*")
    assert {"CreationTime", "CurrentTime", "TerminationTime"} <= {local_name(each) for each in document}
    assert document.findtext("wsnt:ConsumerReference/wsa:Address", namespaces=NS) == consumer.url
    assert document.findtext("wsnt:Filter/wsnt:MessageContent", namespaces=NS) == "@n > 1"
    with refused("UnableToModifyResourcePropertyFault"):
        daemon.update_property("<wsnt:CreationTime>2001-01-01T00:00:00Z</wsnt:CreationTime>", subscription)


def test_a_filter_is_changed_in_place(daemon, consumer):
    subscription = daemon.subscribe(consumer, "t:A")
    daemon.publish("t:A", 1)
    daemon.update_property(filter_element("t:B", selector="@n > 3"), subscription)
    with refused("InvalidModificationFault"):
        daemon.update_property(filter_element("t:A", selector="(("), subscription)
    daemon.publish("t:A", 5)
    daemon.publish("t:B", 3, 4)
    assert consumer.wait_for_number(4) == [1, 4]
