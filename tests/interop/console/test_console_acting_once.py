"""An action happens once, to what the operator meant, and after they were told how much it affects."""

from harness.api import id_of
from harness.console import count_letters, make_dead_letters
from harness.metrics import metric
from harness.tools import wait_until

# The broker gets the next POST, and the page gets no reply.
CUT_NEXT_REPLY = """
    const real = fetch;
    window.fetch = async (url, options) => {
      const reply = await real(url, options);
      if (options.method !== "POST") return reply;
      window.fetch = real;
      throw new TypeError("cut");
    };"""


def posts(browser):
    """The last segment of each request for a change that the page has made since watch()."""
    return browser.run("return changes")


def watch(browser):
    browser.run("""
        const real = fetch;
        window.changes = [];
        window.fetch = (url, options) => {
          if (options.method !== "GET") changes.push(url.pathname.split("/").at(-1));
          return real(url, options);
        };""")


def test_a_double_click_acts_once(browser, daemon, consumer, visit, api):
    subscription = make_dead_letters(daemon, consumer, 3)
    api.post(f"subscriptions/{subscription}/pause")
    visit("dead-letters")
    watch(browser)
    browser.double_click("td button", "Retry")
    browser.find(".bar", "of 2")

    visit("subscriptions")
    browser.double_click("td button", "Resume")
    browser.find("td .badge", "active")

    visit("publish?topic=t:B&payload=<a/>")
    browser.double_click("form button", "Publish")
    browser.find(".notice.good")
    assert posts(browser) == ["retry", "resume", "messages"] and count_letters(daemon) == 2


def test_a_double_click_on_a_dialog_reaches_nothing_behind_it(browser, daemon, consumer, visit):
    make_dead_letters(daemon, consumer, 2)
    visit("dead-letters")
    watch(browser)
    browser.double_click("td button", "Purge")
    browser.find("dialog")
    browser.run("window.clicks = 0; document.addEventListener('click', () => clicks++)")
    browser.double_click("dialog button", "Purge")
    browser.find(".bar", "of 1")
    assert posts(browser) == ["purge"] and browser.run("return clicks") == 1


def test_enter_twice_acts_once(browser, daemon, consumer, visit):
    daemon.subscribe(consumer, "t:A")
    visit("subscriptions")
    browser.find("td button", "Pause")
    watch(browser)
    browser.run("window.clicks = 0; document.addEventListener('click', () => clicks++)")
    browser.tab_to("Pause")
    browser.press("ENTER", "ENTER")
    browser.find("td .badge", "paused")
    assert posts(browser) == ["pause"] and browser.run("return clicks") == 1


def test_trying_again_after_a_cut_reply_acts_once(browser, daemon, consumer, visit, api):
    visit("new-subscription?topics=t:A")
    browser.fill("[name=consumer]", consumer.url)
    browser.run(CUT_NEXT_REPLY)
    browser.click("form button", "Subscribe")
    browser.find(".notice", "may or may not")
    browser.click("form button", "Subscribe")
    browser.find("h1", "Subscription ")
    assert api.get("subscriptions")["total"] == 1

    visit("publish?topic=t:A&payload=<a n='1'/>")
    browser.run(CUT_NEXT_REPLY)
    browser.click("form button", "Publish")
    browser.find(".notice", "published only once")
    browser.click("form button", "Publish")
    browser.find(".notice.good", api.get("topics/current", topic="t:A")["id"])
    assert metric(daemon, "wsnd_messages_published_total") == 1
    browser.click("form button", "Publish")
    assert [message.number for message in consumer.wait_for(2)] == [1, 1]


def test_publishing_on_no_topic_asks_first(browser, daemon, visit):
    visit("publish?payload=<a/>")
    assert browser.find("[name=topic]").get_attribute("placeholder").startswith("e.g. ")
    browser.click("form button", "Publish")
    browser.click("dialog button", "Cancel")
    browser.gone("dialog")
    assert metric(daemon, "wsnd_messages_published_total") == 0
    browser.click("form button", "Publish")
    browser.click("dialog button", "Publish")
    browser.find(".notice.good", "Published on no topic")


def test_a_question_says_how_many(browser, daemon, consumer, visit, api):
    make_dead_letters(daemon, consumer, 3)
    visit("dead-letters")
    browser.click("button", "Retry all")
    browser.find("dialog", "Retry 3 dead letters?")
    assert count_letters(daemon) == 3

    box = daemon.create_pull_point()
    for topic in "t:Box", "t:Box/A":
        daemon.subscribe(box, topic)
        daemon.publish(topic, *range(6))
    wait_until(lambda: api.get(f"pull-points/{id_of(box)}")["delivery"]["waiting"] == 12)
    visit("pull-points")
    browser.find("td[data-label=Waiting]", "12")
    browser.click("td button", "Remove")
    assert "2 subscriptions will end" in browser.find("dialog", "12 waiting messages").text
    visit("subscriptions?search=t:Box/A")
    browser.click("td button", "Remove")
    browser.find("dialog", "6 waiting messages")


def test_skip_takes_only_the_message_that_was_shown(browser, daemon, consumer, visit, api):
    consumer.fail(503)
    subscription = id_of(daemon.subscribe(consumer, "t:A"))
    daemon.publish("t:A", 1, 2, 3)
    visit(f"subscriptions/{subscription}")
    browser.find("#head pre", 'n="1"')
    browser.click("#head button", "Skip")
    browser.find("dialog")
    api.post(f"subscriptions/{subscription}/skip")
    browser.click("dialog button", "Skip")
    browser.find("#toast", "another message is at the head")
    browser.find("#head pre", 'n="2"')
    browser.click("#head button", "Skip")
    browser.click("dialog button", "Skip")
    browser.find("#head pre", 'n="3"')
    browser.click("#letters a", "2 dead letters")
    browser.find("tbody tr:first-child", 'n="2"')
