"""Event types: the XML Schemas of the topics folder."""

import json
import shutil

import pytest

from harness.client import refused
from harness.daemon import INLINE_FILTERS
from harness.envelopes import NS, qos
from harness.tools import BUILD, SOURCE, TOPICS, run

TOPIC_DOCUMENT = f"""<TopicNamespace xmlns="{NS["wstop"]}" xmlns:qos="{NS["qos"]}"
    xmlns:t="urn:test" targetNamespace="urn:test">
  <Topic name="Checked" qos:requireValid="true"><Topic name="Below"/></Topic>
  <Topic name="Urgent"><qos:Delivery><qos:Priority>50</qos:Priority></qos:Delivery></Topic>
</TopicNamespace>"""
SWAP = f"""<xs:import namespace="{NS["m"]}" schemaLocation="http://127.0.0.1:1/market.xsd"/>
<xs:element name="Swap" type="t:SwapType" substitutionGroup="m:BlockTrade"/>
<xs:complexType name="SwapType"><xs:complexContent><xs:extension base="m:BlockTradeType">
  <xs:sequence><xs:element name="tenor" type="xs:int"/></xs:sequence>
</xs:extension></xs:complexContent></xs:complexType>"""
SMALL = """<xs:element name="SmallTrade" type="m:SmallTradeType"/>
<xs:complexType name="SmallTradeType">
  <xs:annotation><xs:appinfo><qos:Priority>-3</qos:Priority></xs:appinfo></xs:annotation>
  <xs:complexContent><xs:restriction base="m:TradeType"><xs:sequence>
    <xs:element name="symbol" type="xs:token"/><xs:element name="price" type="xs:decimal"/>
    <xs:element name="quantity" type="xs:positiveInteger"/>
  </xs:sequence></xs:restriction></xs:complexContent>
</xs:complexType>"""
VALID = "<m:symbol>ACME</m:symbol><m:price>125</m:price><m:quantity>5</m:quantity>"


def schema(content, namespace="t"):
    declared = "".join(f' xmlns:{prefix}="{NS[prefix]}"' for prefix in ("m", "t", "qos"))
    return (
        f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"{declared} targetNamespace="{NS[namespace]}"'
        f' elementFormDefault="qualified">\n{content}\n</xs:schema>'
    )


def trade(number, element="m:Trade", attributes="", content=VALID):
    return f'<{element} id="{number}" {attributes}>{content}</{element}>'


def pulled(daemon, point):
    return [int(each.payload.get("id")) for each in daemon.pull(point)]


def subscribed(daemon, *flags):
    point = daemon.create_pull_point()
    daemon.wsnctl("subscribe", point, *flags)
    return point


@pytest.fixture
def topics(tmp_path):
    folder = shutil.copytree(TOPICS, tmp_path / "topics")
    (folder / "test.xml").write_text(TOPIC_DOCUMENT)
    (folder / "small.xsd").write_text(schema(SMALL, "m"))
    return folder


@pytest.fixture
def daemon(new_daemon, topics):
    return new_daemon(topics=topics, settings=INLINE_FILTERS)


def test_a_type_takes_its_subtypes_on_any_topic(daemon):
    expected = {
        ("--type", "m:MarketEvent"): [1, 2, 3, 4, 6],
        ("--type", "m:Trade"): [2, 3, 4],
        ("--type", "m:TradeType"): [2, 3, 4, 5, 7],
        ("--type", "m:BlockTrade"): [3],
        ("--type", "m:BlockTradeType"): [3, 4, 7],
        ("--type", "m:Trade", "m:Trades"): [2, 3],
        ("--type", "m:Trade", "m:Trades", "--where", "$id > 2"): [3],
        ("--type", "m:Trade", "--xpath", "@id != 3"): [2, 4],
    }
    points = {flags: subscribed(daemon, *flags) for flags in expected}
    daemon.publish("m:Trades", trade(1, "m:Quote"), trade(2), trade(3, "m:BlockTrade"))
    daemon.publish("news", trade(4, attributes='xsi:type="m:BlockTradeType"'), trade(5, "m:SmallTrade"))
    daemon.publish(
        None,
        trade(6, "m:Quote", 'xsi:type="m:BlockTradeType"'),
        trade(7, "t:Unknown", 'xsi:type="m:BlockTradeType"'),
        trade(8, "Trade"),
        trade(9, "t:Wrapper", content=trade(10)),
    )
    assert {flags: pulled(daemon, point) for flags, point in points.items()} == expected


def test_a_subtype_that_is_loaded_later_matches(daemon, topics):
    point = subscribed(daemon, "--type", "m:Trade")
    daemon.publish("news", trade(1, "t:Swap"))
    (topics / "swap.xsd").write_text(schema(SWAP))
    assert daemon.reload()
    daemon.publish("news", trade(2, "t:Swap"))
    daemon.crash_and_restart()
    daemon.publish("news", trade(3, "t:Swap"))
    assert pulled(daemon, point) == [2, 3]
    subscribed(daemon, "--type", "m:Trade", "--where", "$.tenor > 1")


def test_a_subscription_to_a_type_that_was_removed_gets_nothing_until_it_is_back(daemon, topics):
    point = subscribed(daemon, "--type", "m:SmallTrade", "--where", "$.price > 1")
    (topics / "small.xsd").unlink()
    daemon.crash_and_restart()
    daemon.publish("news", trade(1, "m:SmallTrade"), trade(2))
    (topics / "small.xsd").write_text(schema(SMALL, "m"))
    assert daemon.reload()
    daemon.publish("news", trade(3, "m:SmallTrade"))
    assert pulled(daemon, point) == [3]


def test_a_field_that_the_type_cannot_have_is_refused_with_the_nearest_name(daemon, consumer):
    of_trade = "<flt:EventType>m:Trade</flt:EventType>"
    for selector, words in [
        ({"where": "$.prise > 1"}, 'did you mean "price"?'),
        ({"where": "exist $.bid"}, "bid"),
        ({"where": "$.price.amount > 1"}, "amount"),
        ({"selector": "m:quantiy > 1"}, "quantity"),
        ({"selector": "price > 1"}, "urn:example:market"),
    ]:
        with refused("InvalidMessageContentExpressionFault", words):
            daemon.subscribe(consumer, filters=of_trade, **selector)
    refusal = daemon.wsnctl("listen", "--where", "$.prise > 1", "--type", "m:Trade", status=1)
    assert 'did you mean "price"?' in refusal.stderr

    subscription = daemon.subscribe(consumer, filters=of_trade, where="$.counterparty == 'x' and $id > 1")
    assert "price" in daemon.wsnctl("change", subscription, "--where", "$.prise > 1", status=1).stderr


def test_an_unknown_type_is_refused_with_the_nearest_name(daemon, consumer):
    with refused("InvalidFilterFault", "Trad", "did you mean", "Trade"):
        daemon.subscribe(consumer, filters="<flt:EventType>m:Trad</flt:EventType>")
    with refused("InvalidFilterFault", "nowhere"):
        daemon.subscribe(consumer, filters="<flt:EventType>nowhere:Trade</flt:EventType>")
    assert "did you mean" in daemon.wsnctl("listen", "--type", "Trade", status=1).stderr


def test_qualities_come_from_the_message_then_the_nearest_type_then_the_topic(daemon):
    point = subscribed(daemon, "--order", "priority")
    daemon.publish("t:Urgent", trade(1, "m:SmallTrade"), trade(2, "m:BlockTrade"), trade(3, "m:Quote"))
    daemon.publish("t:Urgent", trade(4, "m:BlockTrade"), delivery=qos(Priority=1))
    events = [json.loads(line) for line in daemon.wsnctl("pull", point, "--json").stdout.splitlines()]
    assert [each["priority"] for each in events] == [50, 10, 1, -3]
    assert all(f'id="{n}"' in each["payload"] for n, each in zip([3, 2, 4, 1], events, strict=True))


def test_a_topic_can_require_valid_payloads(daemon, topics):
    point = subscribed(daemon)
    bad = trade(1, content=VALID.replace("125", "dear"))
    for topic in ("t:Checked", "t:Checked/Below", "t:Checked/New"):
        with refused("Sender", "price", "'dear' is not a valid value"):
            daemon.publish(topic, trade(1), bad)
    with refused("Sender", "Unknown"):
        daemon.publish("t:Checked", trade(1, "t:Unknown"))
    assert (
        "quantity"
        in daemon.wsnctl(
            "publish", "t:Checked", trade(1, content=VALID.partition("<m:quantity>")[0]), status=1
        ).stderr
    )
    daemon.publish("t:Checked", trade(2, attributes='xsi:type="m:BlockTradeType"'))
    daemon.publish("t:Other", bad)
    assert pulled(daemon, point) == [2, 1]

    daemon.wsnctl("publish", "t:Checked", "--field", "a=1", status=1)
    shutil.copy(SOURCE / "wsdl/event.xsd", topics)
    assert daemon.reload()
    daemon.wsnctl("publish", "t:Checked", "--field", "a=1")


def test_the_attributes_of_xml_itself_need_no_schema(daemon, topics, consumer):
    (topics / "note.xsd").write_text(
        schema(
            f'<xs:import namespace="http://www.w3.org/XML/1998/namespace" schemaLocation="{consumer.url}"/>'
            '<xs:element name="Note"><xs:complexType><xs:attribute name="id"/><xs:attribute ref="xml:lang"/>'
            '<xs:attribute ref="xml:space"/></xs:complexType></xs:element>'
        )
    )
    assert daemon.reload()
    point = subscribed(daemon, "--ns", "t=urn:test", "--type", "t:Note", "--where", "$.lang == 'nb'")
    daemon.publish("t:Checked", '<t:Note id="1" xml:lang="en"/>', '<t:Note id="2" xml:lang="nb"/>')
    with refused("Sender", "not valid"):
        daemon.publish("t:Checked", '<t:Note id="3" xml:lang="no language"/>')
    assert (pulled(daemon, point), consumer.attempts) == ([2], [])


def test_wsnctl_prints_the_hierarchy(daemon):
    lines = daemon.wsnctl("types").stdout.splitlines()
    depth = {line.split()[0]: len(line) - len(line.lstrip()) for line in lines}
    assert depth["m:MarketEvent"] < depth["m:Quote"] == depth["m:Trade"] < depth["m:BlockTrade"]


def test_a_broken_schema_is_named_with_its_line_and_nothing_is_fetched(daemon, topics, consumer):
    point = subscribed(daemon, "--type", "m:Trade")
    for content, words in [
        ('<xs:element name="A" type="t:Missing"/>', "Missing"),
        ('<xs:element name="A" substitutionGroup="t:Missing"/>', "Missing"),
        ('<xs:element name="A"></xs:elemnt>', "end tag"),
        (f'<xs:import namespace="urn:far" schemaLocation="{consumer.url}"/>', "nothing is fetched"),
        (f'<xs:include schemaLocation="{consumer.url}/far.xsd"/>', "nothing is fetched"),
        ('<xs:redefine schemaLocation="market.xsd"/>', "redefine"),
        (
            '<xs:element name="A"><xs:annotation><xs:appinfo><qos:Priority>high</qos:Priority>'
            "</xs:appinfo></xs:annotation></xs:element>",
            "Priority",
        ),
    ]:
        (topics / "broken.xsd").write_text(schema(content))
        error = run(BUILD / "wsnd", "--check-config", "--topics", topics, status=1).stderr
        assert "broken.xsd:2:" in error and words in error
    assert not daemon.reload()
    assert "broken.xsd:2:" in daemon.log
    daemon.publish("news", trade(1, "m:BlockTrade"))
    assert (pulled(daemon, point), consumer.open_connections) == ([1], 0)


def test_message_types_take_the_members_of_a_substitution_group(new_daemon, topics):
    topic = f'<Topic name="Events" xmlns:m="{NS["m"]}" messageTypes="m:MarketEvent"/>'
    (topics / "test.xml").write_text(TOPIC_DOCUMENT.replace("<Topic name", topic + "<Topic name", 1))
    daemon = new_daemon(topics=topics)
    daemon.publish("t:Events", trade(1), trade(2, "m:BlockTrade"))
    assert daemon.current("t:Events").get("id") == "2"
    with refused("Sender", "messageTypes"):
        daemon.publish("t:Events", trade(3, "m:SmallTrade"))


def test_a_schema_location_is_a_uri(new_daemon, topics):
    (topics / "Common Types.xsd").write_text(schema('<xs:element name="Common" type="xs:string"/>'))
    (topics / "whole.xsd").write_text(schema('<xs:include schemaLocation="Common%20Types.xsd"/>'))
    assert "{urn:test}Common" in new_daemon(topics=topics).wsnctl("types", "--json").stdout
