"""The console's main jobs."""

import re

from harness.api import Api, id_of
from harness.camera import PASSWORD, USER, Camera
from harness.envelopes import event
from harness.tools import wait_until

MARKUP = '<img xmlns="http://www.w3.org/1999/xhtml" src="x" onerror="document.title=1"/>'


def test_the_overview_charts_rates_and_shows_what_is_behind(browser, daemon, consumer, visit):
    subscription = daemon.subscribe(consumer, "t:A")
    daemon.pause(subscription)
    visit("overview")
    browser.find(".tile", "Published")
    daemon.publish("t:A", *range(1234))
    browser.find(".tile", "1,234")
    browser.find("figcaption", "Messages waiting 1,234")
    assert re.search(r"Published [1-9]", browser.find("figcaption", "Published").text)
    assert id_of(subscription)[:8] in browser.find("tbody tr", "1,234").text


def test_the_topic_tree_folds_and_shows_a_payload_as_text(browser, daemon, visit):
    daemon.publish("t:Plant/Line1/Oven", event(1, MARKUP))
    daemon.publish("t:Plant/Line2", 1, 2)
    visit("topics")
    browser.click("td button", "Oven")
    assert MARKUP in browser.find("#current pre").text
    assert not browser.run("return document.querySelector('main img')")
    assert "urn:test" not in browser.find("#current pre").text
    browser.click("#current label", "namespaces")
    browser.find("#current pre", 'xmlns:t="urn:test"')

    browser.click("[aria-label='Below t:Plant']")
    assert browser.find("tbody tr", "2 below").text.split()[-2] == "3"
    browser.click("#current button", "Delete")
    browser.click("dialog button", "Delete")
    browser.find("#toast", "Deleted t:Plant/Line1/Oven")
    assert Api(daemon).get("topics", search="Oven")["total"] == 0


def test_subscriptions_are_paged_searched_and_managed_by_keyboard(browser, daemon, consumer, visit):
    wanted = daemon.subscribe(consumer, "t:Needle", selector="@a = '<b>bold</b>'")
    for number in range(60):
        daemon.subscribe(consumer, f"t:Hay{number}")
    visit("subscriptions")
    browser.find(".bar", "1–50 of 61")
    browser.click(".bar button", "Next")
    browser.find(".bar", "51–61 of 61")
    browser.press("/", "needle")
    browser.find(".bar", "1–1 of 1")
    assert "<b>bold</b>" in browser.find("tbody tr").text

    browser.tab_to("Pause")
    browser.press("ENTER")
    browser.find(".badge", "paused")
    assert Api(daemon).get(f"subscriptions/{id_of(wanted)}")["state"] == "paused"
    assert browser.focused() == "Resume"
    browser.press("SPACE")
    browser.find(".badge", "active")

    browser.press("TAB", "ENTER")
    browser.find("dialog")
    browser.press("ESCAPE")
    wait_until(lambda: browser.focused() == "Remove")
    assert daemon.exists(wanted)
    browser.press("ENTER")
    browser.find("dialog")
    browser.press("TAB", "ENTER")
    browser.find(".empty", "Nothing matches")
    assert not daemon.exists(wanted)


def test_a_subscription_shows_its_error_and_explains(browser, daemon, consumer, visit):
    subscription = id_of(daemon.subscribe(consumer, "t:A", where="$.n > 5"))
    consumer.fail(503)
    daemon.publish("t:A", 6)
    visit(f"subscriptions/{subscription}")
    browser.find("dd", "503")
    browser.fill("[name=topic]", "t:A")
    browser.fill("[name=payload]", '<a n="1"/>')
    browser.click("button", "Explain")
    verdict = browser.find(".outcome .notice", "Stopped by selector")
    assert browser.run("return arguments[0].getBoundingClientRect().bottom < innerHeight", verdict)
    Api(daemon).delete(f"subscriptions/{subscription}")
    browser.find(".notice", "no such subscription")


def test_the_form_publishes_and_says_what_is_wrong(browser, daemon, consumer, visit):
    daemon.subscribe(consumer)
    visit("publish?topic=m:Orders")
    browser.fill("[name=payload]", "<a>AT&T</a>")
    browser.click("form button")
    browser.find(".notice.bad", 'line 1: a bare "&" must be written as &amp;')
    browser.fill("[name=payload]", '<a n="4">é</a>')
    browser.fill("[name=Priority]", "7")
    browser.press("ENTER")
    browser.find(".notice.good", "Published on m:Orders")
    (message,) = consumer.wait_for(1)
    assert (message.topic, message.payload.text) == ("m:Orders", "é")
    assert Api(daemon).get("topics/current", topic="m:Orders")["priority"] == 7


def test_dead_letters_are_shown_retried_and_purged(browser, daemon, consumer, visit):
    consumer.respond = lambda request: 400 if any(m.number < 0 for m in request.messages) else 202
    daemon.subscribe(consumer)
    daemon.publish("t:A", -1, 1, -2, 2)
    wait_until(lambda: len(Api(daemon).get("dead-letters")["dead_letters"]) == 2)
    consumer.respond = None
    visit("dead-letters?sort=oldest")
    browser.click("td button", "Show")
    browser.find("dialog pre", 'n="-1"')
    browser.click("dialog button", "Close")
    browser.click("td button", "Retry")
    consumer.wait_for_number(-1)
    browser.find(".bar", "of 1")
    browser.click("button", "Purge all")
    browser.click("dialog button", "Purge")
    browser.find("#toast", "Purged 1 dead letter.")


def click_twice(browser, text):
    """Faster than the broker answers."""
    button = browser.find(".bar button[aria-disabled=false]", text)
    browser.run("arguments[0].click(); arguments[0].click()", button)


def test_a_double_click_stays_within_a_list(browser, daemon, consumer, visit):
    for number in range(51):
        daemon.subscribe(consumer, f"t:Hay{number}")
    visit("subscriptions?offset=50")
    click_twice(browser, "Previous")
    browser.find(".bar", "1–50 of 51")


def test_a_balancer_that_keeps_changing_the_node_is_pointed_out(browser, visit):
    visit("overview")
    browser.find(".tile", "Published")
    browser.run("""
        const read = Response.prototype.json;
        let turn = 0;
        Response.prototype.json = async function () {
          const reply = await read.call(this);
          return reply.started ? { ...reply, started: `2030-01-0${1 + (turn++ % 2)}T00:00:00Z` } : reply;
        };""")
    browser.find("#problem", "sticky routing")


def test_a_camera_shows_its_error_until_it_is_reached(browser, new_daemon, own, tmp_path):
    camera = own(Camera())
    camera.power_off()
    (tmp_path / "secret").write_text(PASSWORD)
    login = f"user = {USER}\npassword_file = {tmp_path}/secret"
    daemon = new_daemon(config=f"[camera yard]\nurl = {camera.url}/onvif/device_service\n{login}\n")
    browser.open(f"{daemon.url}/console/#/cameras")
    assert "refused" in browser.find("tbody tr", "down").text
    assert daemon.wsnctl("camera", "list").stdout.splitlines()[1].split()[:2] == ["yard", "down"]
    camera.reboot()
    browser.find("td .badge", "up")


def test_only_an_administrator_gets_in(browser, new_daemon):
    daemon = new_daemon(config="[auth]\nusers = users\n[role boss]\nadmin = yes\n[role guest]\n", start=False)
    for user, role in (("olga", "boss"), ("gil", "guest")):
        daemon.wsnctl("passwd", daemon.folder / "users", user, "--roles", role, stdin="sécret\n")
    browser.open(f"{daemon.start().url}/console/#/topics")
    for user, password, selector, text in [
        ("olga", "wrong", ".notice", "password"),
        ("gil", "sécret", ".notice", "admin"),
        ("olga", "sécret", "h1", "Topics"),
    ]:
        browser.fill("[name=user]", user)
        browser.fill("[name=password]", password)
        browser.press("ENTER")
        browser.find(selector, text)
    browser.click("button", "Log out")
    browser.find("h1", "Log in")
    assert browser.texts("table") == []


def test_the_theme_follows_the_system_until_one_is_chosen(browser, visit):
    def is_dark():
        return (
            int(browser.run("return getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 128
        )

    visit("overview")
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        assert is_dark() == (scheme == "dark")
    browser.click("#theme", "system")
    browser.driver.refresh()
    browser.find("#theme", "light")
    assert not is_dark()


def test_a_failing_subscription_shows_the_reason_and_can_skip(browser, daemon, visit, consumer):
    consumer.fail(500, {"Content-Type": "text/plain"}, b"no <b>such</b> order")
    daemon.subscribe(consumer, "t:Orders")
    daemon.publish("t:Orders", 1)
    visit("subscriptions")
    browser.find("tbody tr", "saying: no <b>such</b> order")
    browser.click("tbody button", "Skip")
    browser.click("dialog button", "Skip")
    wait_until(lambda: Api(daemon).get("dead-letters")["dead_letters"], "the dead letter")
