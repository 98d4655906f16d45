"""The constraint language and structured events, as docs/filters.md describes them."""

from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape

import pytest
from lxml import etree

from harness.client import refused
from harness.daemon import INLINE_FILTERS
from harness.drafts import Draft
from harness.envelopes import ETCL, XPATH, event, expression, message, notify, qos
from harness.eventing import Eventing, event_filter
from harness.metrics import metric
from harness.tools import SOURCE

ORDER = """<t:Order n="1" id="7" price="1" xsi:type="t:Rush">
  <t:symbol>ACME</t:symbol><t:price>1000.0</t:price><t:low>99</t:low><t:padded> 125.50 </t:padded>
  <t:leg><size>4</size></t:leg><first-name>it's</first-name><t:open>true</t:open><t:void xsi:nil="true"/>
  <t:tag>red</t:tag><t:tag>green</t:tag><t:tag>blue</t:tag><t:time>2020-01-01T00:00:00Z</t:time>
  <t:v>1</t:v><t:v>9</t:v>
</t:Order>"""
JSON = """<map xmlns="http://www.w3.org/2005/xpath-functions" n="1">
  <number key="price">5</number><null key="size"/>
  <array key="tags"><string>red</string><string>blue</string></array></map>"""


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(settings=INLINE_FILTERS)


def structured(number, header="", data=""):
    """`header` and `data` are text such as "Priority=5 Timeout=PT1S"."""

    def fields(text):
        pairs = (pair.split("=") for pair in text.split())
        return "".join(f'<Field name="{name}">{escape(value)}</Field>' for name, value in pairs)

    return f"""<StructuredEvent xmlns="urn:wsnd:event:1" n="{number}"><header><fixed_header>
      <event_type><domain_name>Finance</domain_name><type_name>Quote</type_name></event_type>
      <event_name>tick</event_name></fixed_header><variable_header>{fields(header)}</variable_header></header>
      <filterable_data>{fields(data)}</filterable_data></StructuredEvent>"""


def taking(daemon, payload, selectors, language="where"):
    """Those of the selectors whose subscription gets the payload."""
    points = {text: daemon.create_pull_point() for text in selectors}
    for text, point in points.items():
        daemon.subscribe(point, **{language: text})
    daemon.publish("t:A", payload)
    return [text for text, point in points.items() if daemon.pull(point)]


def test_fields_operators_and_literals(daemon):
    true = [
        "",
        "$.symbol == 'ACME' and $symbol == \"ACME\" and $.id == 7",
        "$.price == 1000 and $.price == 1e3 and $.price != '1000'",
        "$.price > '125.00' and $.price > $.low and $.symbol < 'B'",
        "$.leg.size == 4 and $.leg(size) == 4",
        "$.'first-name' == 'it\\'s' and $.'first-name' == \"it's\"",
        "$.tag[0] == 'red' and $.tag[2] == 'blue' and $.tag._length == 3",
        "$.0 == 'ACME' and $._type_id == 'Rush'",
        "'green' in $.tag and 'CM' ~ $.symbol",
        "$.low + 1 == 100 and 2 + $.leg.size * 3 == 14 and -$.low / 2 == -49.5",
        "$.open and $.open == TRUE and not $.open == FALSE",
        "TRUE or FALSE and FALSE",
        "$curtime - $.time > 3600 and $.time < $curtime",
    ]
    false = [
        "$.price == 1",
        "$.low > '125.00'",
        "$.price == '1000'",
        "$.tag[3] == 'blue'",
        "'pink' in $.tag",
        "$.symbol ~ 'CM'",
        "$curtime - $.time < 60",
    ]
    assert taking(daemon, ORDER, true + false) == true
    assert taking(daemon, "<a>5</a>", ["$ == 5", "$ == 6"]) == ["$ == 5"]


def test_conditions_count_as_numbers(daemon):
    true = ["('red' in $.tag) + ('blue' in $.tag) > 1", "($.low > 5) * 3 - FALSE == 3", "-TRUE == -1"]
    false = ["('red' in $.tag) + ('pink' in $.tag) > 1", "($.size > 5) + 1 > 0"]
    assert taking(daemon, ORDER, true + false) == true


def test_the_properties_of_a_structured_event_are_sequences_and_a_backslash_escapes_a_name(daemon):
    true = [
        "$.filterable_data._length == 3 and $.header.variable_header._length == 0",
        "$.filterable_data[1].name == 'b'",
        "$.filterable_data[1].value == 2",
        "$.filterable_data[1] == 2",
        "44 in $.filterable_data",
        "$\\b == 2",
        "$\\curtime == 44 and $.filterable_data.\\curtime == 44",
    ]
    false = ["$.filterable_data[3].name == 'b'", "$.filterable_data[0].value == 2", "$curtime == 44"]
    assert taking(daemon, structured(1, data="a=1 b=2 curtime=44"), true + false) == true


def test_a_missing_field_fails_the_whole_constraint_unless_it_is_guarded(daemon):
    true = ["not exist $.size or $.size > 5", "$.symbol == 'ACME' or $.size > 5", "exist $.leg.size"]
    false = [
        "not ($.size > 5)",
        "$.size > 5 or $.symbol == 'ACME'",
        "not ($.void == 'x')",
        "not ($.symbol + 1 > 5)",
        "not ($.low / 0 < 5)",
    ]
    assert taking(daemon, ORDER, true + false) == true


def test_json_members_are_fields(daemon):
    true = [
        "$.price == 5",
        "$.tags[1] == 'blue'",
        "$.tags._length == 2",
        "'red' in $.tags",
        "not exist $.size",
    ]
    assert taking(daemon, JSON, [*true, "not ($.size == 1)"]) == true


def test_xpath_keeps_its_own_rules(daemon):
    true = ["t:price > 5", "/t:Order/t:price > 5", "//t:price > 5", "t:v > 5 and t:v < 2", "t:padded = 125.5"]
    assert taking(daemon, ORDER, [*true, "price", "t:padded = '125.50'"], "selector") == true
    for text, words in [("x:a", '"x"'), ("$a", "variable"), ("lower(t:a)", "lower"), ("not()", "not")]:
        with refused("InvalidMessageContentExpressionFault", words):
            daemon.subscribe(daemon.create_pull_point(), selector=text)


def test_a_syntax_error_is_refused_with_its_column(daemon):
    point = daemon.create_pull_point()
    for text, column in [
        ("$.price > > 1", 11),
        ("$.symbol = 'ACME'", 10),
        ("$.é == 'é' and", 15),
        ("$.symbol == ACME", 13),
        ("$.a._d == 1", 5),
        ("$._repos_id == 'x'", 3),
        ("default $.a", 1),
    ]:
        with refused("InvalidMessageContentExpressionFault", f"column {column}"):
            daemon.subscribe(point, where=text)
    assert "column 11" in daemon.wsnctl("subscribe", point, "--where", "$.price > > 1", status=1).stderr
    with refused("InvalidProducerPropertiesExpressionFault", "column 4"):
        daemon.subscribe(point, filters=expression("wsnt:ProducerProperties", "$a ! 1", ETCL))
    with refused("SubscribeCreationFailedFault", "column 4"):
        Draft(daemon).subscribe(point, "t:A", expression("wsnt:Selector", "$a ! 1", ETCL))
    with refused("CannotProcessFilter", "column 4"):
        Eventing(daemon, "2011").subscribe(point, event_filter("$a ! 1", ETCL))


def test_what_only_looks_right_is_refused_with_advice(daemon, consumer):
    for selector, words in [
        ({"where": "$.price\u00a0> 1"}, "column 8: this is a no-break space"),
        ({"where": "$.symbol == \u2018ACME\u2019"}, "column 13: this quote is curly"),
        ({"where": "$.price\u2265 1"}, "column 8"),
        ({"where": "$.first-name == 'x'"}, 'column 8: "-" subtracts'),
        ({"selector": "m:price\u00a0> 1"}, "no-break space"),
        ({"selector": "m:symbol = \u201cACME\u201d"}, "curly"),
        ({"where": "(" * 101 + "1" + ")" * 101}, "100 deep"),
        ({"selector": "(" * 101 + "1" + ")" * 101}, "100 deep"),
    ]:
        with refused("InvalidMessageContentExpressionFault", words):
            daemon.subscribe(consumer, **selector)


def test_a_far_reaching_path_in_a_large_payload_is_judged_later(new_daemon, consumer):
    daemon = new_daemon(settings={"limits.inline_filter_size": "1KiB"})
    daemon.subscribe(consumer, selector="not(//t:b)")
    daemon.publish("t:A", event(1, "x" * 2000 + "<t:b/>"), event(2, "x" * 2000))
    assert consumer.wait_for_number(2) == [2]
    assert metric(daemon, "wsnd_selectors_deferred_total") == 2


@pytest.mark.parametrize(("dialect", "text"), [(ETCL, "$.MarketOpen"), (XPATH, "m:MarketOpen = 'true'")])
def test_a_2004_subscription_takes_a_precondition_and_a_constraint(daemon, consumer, dialect, text):
    terms = expression("wsnt:Precondition", text, dialect) + expression("wsnt:Selector", "$n != 3", ETCL)
    Draft(daemon).subscribe(consumer.url, "t:A", terms)
    daemon.publish("t:A", 1)
    daemon.wsnctl("property", "set", "m:MarketOpen", "false")
    daemon.publish("t:A", 2)
    daemon.wsnctl("property", "set", "m:MarketOpen", "true")
    daemon.publish("t:A", 3, 4)
    assert consumer.wait_for_number(4) == [4]


def test_the_producer_filter_compares_whole_addresses(daemon, consumer):
    daemon.wsnctl("subscribe", consumer.url, "--producer", "urn:west")
    producers = [None, "urn:west:2", "urn:west", "urn:east", " urn:west\n"]
    daemon.call(notify(*(message("t:A", n, producer=each) for n, each in enumerate(producers))))
    assert consumer.wait_for_number(4) == [2, 4]


def test_only_what_the_index_cannot_hold_is_counted(daemon):
    point = daemon.create_pull_point()
    for text in [
        "m:a = 'x'",
        "@id = 7",
        "m:a/text() = 'x'",
        "/m:e/m:a > 5",
        "m:alarm",
        "boolean(//m:Item[@Name='x' and @Value='y'])",
        "m:a = 'x' and contains(m:b, 'y')",
        "m:a = 1 or m:b = 2",
    ]:
        daemon.subscribe(point, selector=text)
    for text in ["$.a == 'x'", "'x' in $.tag", "$.a >= 5 and $.a < 6", "exist $.alarm"]:
        daemon.subscribe(point, where=text)
    assert metric(daemon, "wsnd_selectors_unindexed") == 0
    for text in ["$.a != 1", "not $.a == 1", "$.a + 1 > 2", "$.a == 1 or 'x' ~ $.b"]:
        daemon.subscribe(point, where=text)
    assert metric(daemon, "wsnd_selectors_unindexed") == 4


def test_a_name_is_sought_in_the_headers_and_then_in_the_data(daemon):
    true = [
        "$domain_name == 'Finance' and $type_name == 'Quote' and $event_name == 'tick'",
        "$price == 126 and $.price == 126",
        "$desk == 'north' and $.filterable_data.desk == 'south'",
        "$.header.fixed_header.event_type.type_name == 'Quote'",
        "'b' in $tag",
    ]
    false = ["$event_name == 'data'", "$desk == 'south'", "$price < 80"]
    payload = structured(1, "desk=north", "price=126 desk=south event_name=data tag=a tag=b")
    assert taking(daemon, payload, true + false) == true


def test_wsnctl_builds_a_structured_event_that_its_schema_accepts(daemon):
    flags = [
        "--field",
        "symbol=ACME",
        "--field",
        "note=a=<b>",
        "--domain-name",
        "Finance",
        "--event-name",
        "tick",
    ]
    daemon.wsnctl("publish", "m:Orders", "<body/>", *flags)
    built = daemon.current("m:Orders")
    etree.XMLSchema(file=str(SOURCE / "wsdl/event.xsd")).assertValid(built)
    assert [(each.get("name"), each.text) for each in built[1]] == [("symbol", "ACME"), ("note", "a=<b>")]
    assert (built.findtext(".//{*}domain_name"), built[2][0].tag) == ("Finance", "body")


def test_the_variable_header_applies_to_each_message_of_a_batch(daemon, consumer):
    subscription = daemon.subscribe(consumer, policy=qos(OrderPolicy="PriorityOrder"))
    daemon.pause(subscription)
    soon = (datetime.now(UTC) + timedelta(seconds=0.5)).isoformat()
    headers = [
        "",
        "Priority=9",
        "Priority=1",
        "StopTime=2001-01-01T00:00:00Z",
        "Timeout=PT0.001S",
        "StartTime=2099-01-01T00:00:00Z",
        f"Priority=-1 StartTime={soon}",
    ]
    daemon.publish(
        "t:A", *(structured(n, header) for n, header in enumerate(headers)), delivery=qos(Priority=5)
    )
    witness = daemon.create_pull_point()  # its message comes when the Timeout has passed
    daemon.subscribe(witness, "t:B", where="$n == 7")
    later = (datetime.now(UTC) + timedelta(seconds=0.1)).isoformat()
    daemon.publish("t:B", structured(7, f"Priority=-2 StartTime={max(soon, later)}"))
    assert daemon.pull(witness, extensions=qos(Wait="PT20S"))
    daemon.resume(subscription)
    consumer.wait_for_number(6)
    assert consumer.wait_for_number(7) == [1, 0, 2, 6, 7]


def test_a_bad_quality_refuses_the_whole_batch(daemon, consumer):
    daemon.subscribe(consumer)
    for header in ("Priority=high", "Priority=40000", "Timeout=5", "StartTime=noon"):
        with refused("Sender", header.partition("=")[0]):
            daemon.publish("t:A", event(1), structured(2, header))
    daemon.publish("t:A", 3)
    assert consumer.wait_for_number(3) == [3]
