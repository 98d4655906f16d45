"""What the console shows is so, through slips, deletions, outages and restarts."""

import signal

import pytest

from harness import envelopes
from harness.api import id_of
from harness.console import make_dead_letters
from harness.envelopes import event, qos
from harness.tools import Port, wait_until


def start_tail(browser, topics):
    browser.fill("[name=topics]", topics)
    browser.click("form button", "Start")


def test_a_tail_says_when_no_topic_matches(browser, daemon, visit):
    visit("tail")
    for topics, words in [
        ("mm:Quotes//.", 'does not know the prefix "mm"'),
        ("m/Quotes/*", "did you mean m:Quotes/*?"),
        ("m:Qoutes//.", ""),
    ]:
        start_tail(browser, topics)
        wait_until(
            lambda words=words: any(
                words in text and (words or text == "No topic matches yet.")
                for text in browser.texts(".notice")
            ),
            topics,
        )
    daemon.publish("m:Qoutes", 1)
    browser.find("tbody tr", "m:Qoutes")
    browser.gone(".notice")


def test_a_tail_tells_of_its_gaps_and_starts_afresh_with_a_new_filter(browser, daemon, visit, api):
    def hears(topic, number):
        wait_until(lambda: api.get("subscriptions", search=topic)["total"] == 1, "the tail")
        daemon.publish(topic, number)
        browser.find("tbody tr:first-child", f'n="{number}"')

    visit("tail?topics=t:A")
    hears("t:A", 1)
    start_tail(browser, "t:B")
    hears("t:B", 2)
    assert len(browser.texts("tbody tr")) == 1

    api.delete("topics", topic="t:B")
    browser.find(".notice", "when its topic is deleted")
    hears("t:B", 3)
    daemon.kill()
    browser.find("#tail-state", "Trying again")
    daemon.start()
    browser.find(".notice", "The broker restarted")
    hears("t:B", 4)

    browser.driver.refresh()
    browser.find("#tail-state", "Listening; 0")
    assert browser.find("[name=topics]").get_attribute("value") == "t:B"
    wait_until(lambda: api.get("pull-points")["total"] == 1, "the old tail's end", timeout=30)
    browser.click("nav a", "Overview")
    wait_until(lambda: api.get("pull-points")["total"] == 0, "the tail's end", timeout=30)


def test_a_payload_is_shown_as_it_is(browser, visit, api):
    visit("tail?all=yes")
    browser.find("#tail-state", "Listening")
    for payload in '<n>use xmlns="urn:a" here</n>', "<n a=' xmlns=\"b\"'><img src='x' onerror='f()'/></n>":
        api.post("messages", topic="t:A", payload=payload)
        browser.find("tbody tr", payload)
    api.post("messages", topic="t:A", payload='<p:n xmlns:p="urn:a" b="1"/>')
    browser.find("tbody tr", '<p:n b="1"/>')


def test_the_overview_shows_restarts_as_gaps_and_blames_no_balancer(browser, daemon, visit):
    def lines():
        return browser.run("return document.querySelectorAll('path.line.warn').length")

    visit("overview")
    first = browser.find("header p", "started").text
    for restarts in range(3):
        wait_until(lambda restarts=restarts: lines() == restarts + 1, "a line of its own")
        daemon.crash_and_restart()
    wait_until(lambda: lines() == 4, "the last line")
    assert browser.texts("header p") != [first] and browser.texts("#problem") == []
    assert "since the start" in browser.find(".tile", "Delivered").text


def test_a_broker_that_hangs_is_noticed_and_no_old_screen_stays(browser, daemon, visit):
    visit("topics")
    browser.find("tbody tr", "Quotes")
    daemon.signal(signal.SIGSTOP)
    try:
        browser.click("nav a", "Cluster")
        browser.find("h1", "Cluster")
        assert browser.texts("tbody tr") == []
        wait_until(lambda: browser.texts("#health") == ["no answer"], "the notice", timeout=20)
        browser.click("nav a", "Types")
        browser.find("main", "until the broker answers")
        assert browser.texts("h1") == ["Types"] and "does not answer" in browser.texts("#problem")[0]
    finally:
        daemon.signal(signal.SIGCONT)
    browser.find("tbody tr", "m:Trade")
    browser.gone("#problem")


def test_a_letter_that_is_gone_is_told_from_a_subscription_that_is(browser, daemon, consumer, visit, api):
    subscription = make_dead_letters(daemon, consumer, 2)
    visit("dead-letters")
    for change, words in [
        (lambda id: api.post("dead-letters/purge", id=id), "That letter is gone"),
        (lambda _: api.delete(f"subscriptions/{subscription}"), "the subscription has ended"),
    ]:
        letters = api.get("dead-letters", sort="newest")["dead_letters"]
        browser.find(".bar", f"of {len(letters)}")
        browser.run("window.retry = arguments[0]", browser.find("td button", "Retry"))
        change(letters[0]["id"])
        browser.run("retry.click()")
        browser.find("#toast", words)
    browser.gone("td button", "Retry")


@pytest.fixture
def many_topics(daemon):
    messages = (envelopes.message(f"t:Big/N{number}", 1) for number in range(2000))
    daemon.call(envelopes.notify(envelopes.message("t:Big", 1), *messages))


def test_a_large_branch_is_counted_whole(browser, visit, many_topics):
    visit("topics")
    browser.click("[aria-label='Below t:Big']")
    assert "2,001" in browser.find("tbody tr", "2,000 below").text
    browser.fill("[type=search]", "N1999")
    browser.find("td button", "N1999")
    visit("topics?topic=t:Big")
    browser.click("#current button", "Delete")
    browser.find("dialog", "The 2,000 topics below it")


def test_a_current_message_is_what_wsnctl_says(browser, daemon, visit, api):
    daemon.publish("t:Brief", event(1), delivery=qos(Timeout="PT0.001S"))
    visit("topics?topic=t:Brief")
    said = browser.find("#current .muted", "expired").text
    assert said[1:-1] in daemon.wsnctl("current", "t:Brief", status=None).stderr
    api.delete("topics", topic="t:Brief")
    browser.find("#current", "no such topic")


def test_an_explanation_stays_true(browser, daemon, own, visit, api):
    host = f"http://{own(Port()).address}"
    own_prefix = {"topics": "own:A", "namespaces": {"own": "urn:own"}}
    subscription = api.post("subscriptions", consumer=f"{host}/a", **own_prefix)["id"]
    visit(f"subscriptions/{subscription[:8]}")
    browser.find("dd", "own = urn:own")
    browser.fill("[name=topic]", "own:A")
    browser.fill("[name=payload]", "<a/>")
    browser.click("button", "Explain")
    browser.find(".outcome .notice", "would be delivered")
    browser.click("header button", "Pause")
    browser.find(".outcome .notice", "Stopped by pause")

    neighbour = id_of(daemon.subscribe(f"{host}/b", "t:B"))
    daemon.publish("t:B", 1)
    wait_until(lambda: api.get(f"subscriptions/{neighbour}")["state"] == "failing")
    browser.click("header button", "Resume")
    browser.find(".outcome .notice", "unreachable")
