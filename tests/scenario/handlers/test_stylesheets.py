"""Handlers that are stylesheets: what they can do, and what they cannot."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness.bayeux import LongPolling, Session
from harness.envelopes import event
from harness.handlers import (
    NAMESPACES,
    configure,
    dead_letters,
    handler,
    signatures,
    signing,
    stylesheet,
    xslt_handler,
)
from harness.metrics import metric
from harness.tools import wait_until

EXSLT = {"xmlns:exsl": "http://exslt.org/common", "extension-element-prefixes": "exsl"}
PASS = '<xsl:template match="/*" priority="-1"><xsl:copy-of select="."/></xsl:template>'


def on(number, content):
    return f'<xsl:template match="/*[@n = {number}]">{content}</xsl:template>'


def processes(broker):
    threads = Path(f"/proc/{broker.pid}/task").iterdir()
    return [int(each) for thread in threads for each in (thread / "children").read_text().split()]


@pytest.mark.portability
@pytest.mark.starts_itself
def test_a_stylesheet_changes_drops_and_reroutes(broker, consumer):
    reroute = '<xsl:processing-instruction name="wsn-topic">t/{}</xsl:processing-instruction>'
    templates = [
        '<xsl:param name="wsn-topic"/><xsl:param name="wsn-id"/>',
        on(1, ""),
        on(2, reroute.format("Orders/Big") + '<xsl:copy-of select="."/>'),
        on(3, '<t:Event n="3" seen="{$wsn-topic} {boolean($wsn-id)}"/>'),
    ]
    configure(broker, xslt_handler(broker, "a", signing("a", "".join(templates))))
    broker.subscribe(consumer, "t:Orders//.")
    broker.publish("t:Orders/New", 1, 2, 3, event(4, "Grüße &amp; <!-- kept --><x:y xmlns:x='urn:a&amp;b'/>"))
    got = consumer.wait_for(3)
    assert signatures(got) == [(2, None), (3, "t/Orders/New true"), (4, "a")]
    assert [each.topic for each in got] == ["t:Orders/Big", "t:Orders/New", "t:Orders/New"]
    assert got[2].payload.text == "Grüße & " and got[2].payload[1].tag.startswith("{urn:a&")
    wait_until(lambda: metric(broker, "wsnd_handler_messages_total", outcome="published") == 3)
    assert metric(broker, "wsnd_handler_messages_total", outcome="dropped") == 1


def test_json_is_kept_only_while_the_stylesheet_leaves_it_alone(broker):
    hide = '<xsl:template match="/*[contains(., 4711)]"><t:Hidden/></xsl:template>'
    to_json = stylesheet(
        '<xsl:output method="text" media-type="application/json"/>'
        '<xsl:template match="/*">{"n": <xsl:value-of select="@n"/>}</xsl:template>'
    )
    configure(
        broker,
        xslt_handler(broker, "a", stylesheet(hide + PASS)),
        xslt_handler(broker, "b", to_json, topics="t:Json"),
    )
    browser = Session(LongPolling(broker))
    browser.handshake()
    browser.subscribe("/t/*")
    browser.publish("/t/Orders", {"price": 1.5, "tags": []}, {"secret": "4711"})
    browser.wait_for_count(2)
    broker.publish("t:Json", 3)
    browser.wait_for_count(3)
    first, second, third = browser.data
    browser.close()
    assert first == {"price": 1.5, "tags": []} and third == {"n": 3}
    assert "Hidden" in json.dumps(second) and "4711" not in json.dumps(second)


@pytest.mark.threads
def test_a_message_on_which_it_fails_or_overruns_is_a_dead_letter(broker, consumer, service):
    (broker.folder / "secret.xml").write_text("<secret/>")
    written = broker.folder / "written.xml"
    twice = '<xsl:call-template name="twice"><xsl:with-param name="text" select="{}"/></xsl:call-template>'
    failures = [
        ("max_time of 300 ms", '<a><xsl:value-of select="count(//*[//*[//*[//*[//*[@no]]]]])"/></a>'),
        ("max_memory of 8 MiB", twice.format("'x'")),
        ("a.xsl:2", '<xsl:call-template name="endless"/>'),
        ("no such order", '<xsl:message terminate="yes">no such order</xsl:message>'),
        ("refused", f"<a><xsl:copy-of select=\"document('{broker.folder}/secret.xml')\"/></a>"),
        ("refused", f"<a><xsl:copy-of select=\"document('{service.url}')\"/></a>"),
        ("refused", f'<a><exsl:document href="{written}"><b/></exsl:document></a>'),
        ("more than one element", "<a/><b/>"),
        ("text outside an element", "text"),
        ("bad topic", '<xsl:processing-instruction name="wsn-topic">t/*</xsl:processing-instruction><a/>'),
    ]
    named = (
        f'<xsl:template name="twice"><xsl:param name="text"/>{twice.format("concat($text, $text)")}'
        '</xsl:template><xsl:template name="endless"><xsl:call-template name="endless"/></xsl:template>'
    )
    templates = "".join(on(2 * place + 1, content) for place, (_, content) in enumerate(failures))
    text = stylesheet(named + templates + PASS, **EXSLT)
    configure(broker, xslt_handler(broker, "a", text, max_time="300ms", max_memory="8MiB"))
    broker.subscribe(consumer, "t:Orders")
    last = 2 * len(failures)
    broker.publish("t:Orders", *(event(number, "<i/>" * 200) for number in range(last + 1)))
    assert consumer.wait_for_number(last) == list(range(0, last + 1, 2))
    for letter, (words, _) in zip(dead_letters(broker, len(failures)), failures, strict=True):
        assert words in letter["cause"]
    assert metric(broker, "wsnd_handler_overruns_total") == 2
    assert not written.exists() and not service.open_connections


def test_a_stylesheet_that_runs_on_stalls_nobody_and_does_not_hold_up_a_stop(new_daemon, consumer):
    broker = new_daemon(start=False, settings={"server.shutdown_timeout": "100ms"})
    endless = on(1, '<a><xsl:value-of select="count(//*[//*[//*[//*[//*[@no]]]]])"/></a>')
    slow = xslt_handler(broker, "slow", stylesheet(endless), topics="t:Slow", max_time="10m")
    configure(broker, slow, xslt_handler(broker, "a"))
    broker.subscribe(consumer, "t:Orders | t:Slow")
    broker.publish("t:Slow", event(1, "<i/>" * 200))
    (running,) = wait_until(lambda: processes(broker))
    broker.publish("t:Orders", 2)
    assert consumer.wait_for_number(2) == [2]
    broker.stop()
    assert not Path(f"/proc/{running}").exists()
    configure(broker, xslt_handler(broker, "slow", topics="t:Slow"))
    assert signatures(consumer.wait_for(2))[-1] == (1, "slow")


def test_its_files_are_read_at_a_reload_and_not_when_its_process_is_replaced(broker, consumer):
    folder = broker.folder / "my sheets é"
    folder.mkdir()
    (folder / "main.xsl").write_bytes(stylesheet('<xsl:import href="part.xsl"/>').encode("utf-16"))
    (folder / "part.xsl").write_text(signing("old").replace("\n", "\r\n"), encoding="utf-8-sig")
    configure(broker, handler("a", xslt="my sheets é/main.xsl"))
    broker.subscribe(consumer, "t:Orders")
    broker.publish("t:Orders", 1)
    consumer.wait_for(1)
    (folder / "part.xsl").write_text(signing("new"))
    os.kill(processes(broker)[0], signal.SIGKILL)
    broker.publish("t:Orders", 2)
    consumer.wait_for(2)
    assert broker.reload()
    broker.publish("t:Orders", 3)
    assert signatures(consumer.wait_for(3)) == [(1, "old"), (2, "old"), (3, "new")]
    assert len(processes(broker)) == 1


def test_a_bad_stylesheet_is_refused_with_its_file_and_line(broker, consumer):
    configure(broker, xslt_handler(broker, "a"))
    bad_select = stylesheet('<xsl:template match="/">\n<xsl:value-of select="1 +"/></xsl:template>')
    (broker.folder / "part.xsl").write_text(bad_select)
    for text, words in [
        (bad_select, "a.xsl:3: "),
        (stylesheet("\n\n<xsl:template>"), "a.xsl:5: an end tag does not match"),
        (stylesheet('<xsl:include href="part.xsl"/>'), "part.xsl:3: "),
        (stylesheet('<xsl:import href="none.xsl"/>'), "a.xsl:2: "),
        (stylesheet('<xsl:import href="a.xsl"/>'), "a.xsl:2: "),
        (stylesheet(f'<xsl:import href="{consumer.url}"/>'), "only files can be"),
        (stylesheet("", version="2.0"), "a.xsl:1: only XSLT 1.0"),
        ("<Order/>", "a.xsl:1: "),
    ]:
        (broker.folder / "a.xsl").write_text(text)
        assert not broker.reload()
        refusal = broker.log.splitlines()[-1]
        assert "wsnd.ini:5: xslt in [handler a]: " in refusal and words in refusal
    for section, words in [
        (handler("a"), "it needs xslt"),
        (handler("a", xslt="a.xsl", url=consumer.url), "wsnd.ini:6: url in [handler a]"),
        (handler("a", url=consumer.url, policy="StartFrom=Earliest"), "cannot start in the past"),
        ("sys = urn:wsnd:system:1\n" + handler("a", "sys:TopicDeleted", url=consumer.url), "a system topic"),
    ]:
        broker.configure(NAMESPACES + section)
        assert not broker.reload() and words in broker.log.splitlines()[-1]
    broker.subscribe(consumer, "t:Orders")
    broker.publish("t:Orders", 1)
    assert signatures(consumer.wait_for(1)) == [(1, "a")]
