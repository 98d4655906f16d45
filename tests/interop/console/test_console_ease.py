"""Finding things, keeping one's place, and what the screens are like on a phone and by keyboard."""

import shlex

from harness import envelopes
from harness.api import id_of
from harness.browser import PHONE
from harness.console import count_letters, make_dead_letters
from harness.tools import wait_until
from harness.users import write_users


def value_of(browser, selector):
    return browser.find(selector).get_attribute("value")


def test_an_empty_broker_leads_to_a_first_event(browser, daemon, visit):
    visit("overview")
    listen, publish = (browser.find("#first-event pre", word).text for word in ("listen", "publish"))
    browser.click("#first-event a", "Listen in Live tail")
    browser.click("button", "Publish the example")
    row = browser.find("tbody tr", "m:Quotes/ACME").text

    # The commands and the fields' examples are the same filter and message.
    topics, where = (value_of(browser, f"[name={name}]") for name in ("topics", "where"))
    assert listen.endswith(f"listen '{topics}' --where '{where}'")
    assert browser.find("[name=where]").get_attribute("placeholder") == f"e.g. {where}"
    browser.click("nav a", "Publish")
    payload = browser.find("[name=payload]").get_attribute("placeholder").removeprefix("e.g. ")
    assert payload in row and payload in publish
    before = daemon.wsnctl("current", "m:Quotes/ACME").stdout
    run_as_typed(daemon, publish.replace("126", "127"))
    assert daemon.wsnctl("current", "m:Quotes/ACME").stdout == before.replace("126", "127")
    visit("overview")
    browser.driver.refresh()
    browser.find(".tile", "Published")
    browser.gone("#first-event")


def run_as_typed(daemon, command):
    daemon.wsnctl(*shlex.split(command)[1:])


def test_a_topic_without_a_prefix_can_be_tailed(browser, visit, api):
    topic = "{http://maker.example/ver10/topics}Door/{urn:other}Open"
    api.post("topics", topic=topic)
    visit("topics?search=Door")
    browser.click("td button", "Open")
    browser.click("#current a", "Tail")
    browser.find("#tail-state", "Listening")
    api.post("messages", topic=topic, payload="<open/>")
    browser.find("tbody tr", "<open/>")


def test_dead_letters_are_searched_ordered_and_retried_by_subscription(browser, daemon, new_consumer, visit):
    first, second = new_consumer(), new_consumer()
    subscription = make_dead_letters(daemon, first, 2, "t:First")
    make_dead_letters(daemon, second, 51, "t:Second")
    visit("dead-letters")
    browser.find(".bar", "1–50 of 53")
    assert 'n="-51"' in browser.texts("tbody tr")[0]
    browser.choose("sort", "Oldest")
    browser.find("tbody tr:first-child", "t:First")
    browser.fill("[type=search]", 'n="-17"')
    browser.find(".bar", "1–1 of 1")
    browser.gone("button", "Retry all")

    visit(f"subscriptions/{subscription}")
    browser.click("#letters button", "Retry them")
    browser.click("dialog button", "Retry")
    first.wait_for_number(-2)
    assert count_letters(daemon) == 51


def test_a_large_payload_is_cut_and_can_be_downloaded(browser, visit, api):
    payload = f"<text>{'كلمة字' * 230_000}</text>"
    message = api.post("messages", topic="t:Large", payload=payload)["id"]
    visit("topics?topic=t:Large")
    browser.find("#current", "only the start is shown")
    assert len(browser.texts("#current pre")[0]) <= 8000
    browser.click("#current button", "Download")
    file = browser.downloads / f"{message}.xml"
    wait_until(lambda: file.exists() and file.read_text() == payload, "the download")


def test_a_pasted_address_is_found(browser, daemon, consumer, visit):
    daemon.subscribe(consumer, "t:Other")
    address = daemon.subscribe(consumer, "t:A")
    visit("subscriptions")
    browser.find(".bar", "of 2")
    browser.fill("[type=search]", f" {address} ")
    browser.find(".bar", "1–1 of 1")
    visit(f"subscriptions/{id_of(address)[:8]}")
    browser.find("dd", address)


def test_a_topics_panel_is_at_hand_on_a_phone_and_by_keyboard(browser, daemon, visit):
    daemon.call(envelopes.notify(*(envelopes.message(f"t:N{number:03}", 1) for number in range(150))))
    browser.resize(*PHONE)
    visit("topics")
    browser.run("arguments[0].focus()", browser.find("td button", "t:N100"))
    browser.press("ENTER")
    browser.find("#current pre")
    assert browser.is_in_view("#current h2")
    browser.tab_to("Delete", most=3)
    browser.press("ENTER")
    browser.find("dialog")
    browser.press("TAB", "ENTER")
    browser.gone("td button", "t:N100")
    assert browser.focused().startswith("t:N101")


def test_a_draft_ticks_no_box_for_a_field_of_the_same_name(browser, visit):
    visit("new-bridge")
    browser.fill("[name=password]", "sesame")
    browser.fill("[data-protocol=mqtt] [name=receive]", "sensors/#")
    browser.click("nav a", "Cluster")
    browser.find("h1", "Cluster")
    browser.driver.back()
    assert value_of(browser, "[data-protocol=mqtt] [name=receive]") == "sensors/#"
    assert value_of(browser, "[name=password]") == ""
    assert not browser.run("return document.querySelector('[type=checkbox][name=receive]').checked")


def test_paging_shows_the_top_and_back_finds_all_as_it_was(browser, daemon, consumer, visit):
    for number in range(101):
        daemon.subscribe(consumer, f"t:Hay{number}")
    visit("publish?utm=1")
    browser.fill("[name=payload]", "<draft/>")
    visit("subscriptions?utm=1&offset=x&state=none")
    browser.fill("[type=search]", "Hay")
    browser.click(".bar:last-child button", "Next")
    browser.find(".bar", "51–100 of 101")
    assert browser.is_in_view("tbody tr") and browser.focused() == "Next"

    browser.click("tbody tr:last-child button", "Pause")
    toast = browser.find("#toast", "Paused")
    browser.run("scrollTo(0, document.body.scrollHeight)")
    pager = browser.find(".bar:last-child")
    below = "return arguments[0].getBoundingClientRect().top > arguments[1].getBoundingClientRect().bottom"
    assert browser.run(below, pager, toast)

    browser.click("nav a", "Cluster")
    browser.find("h1", "Cluster")
    browser.driver.back()
    browser.find(".bar", "51–100 of 101")
    assert value_of(browser, "[type=search]") == "Hay"
    browser.driver.back()
    assert value_of(browser, "[name=payload]") == "<draft/>"


def test_a_refused_login_closes_dialogs_and_is_not_sent_again(browser, new_daemon):
    config = "[auth]\nusers = users.db\n[role boss]\nadmin = yes\n"
    daemon = new_daemon(config=config, start=False)
    write_users(daemon.folder, {"olga": "boss"})
    browser.open(f"{daemon.start().url}/console/#/publish?payload=<a/>")
    browser.fill("[name=user]", "olga")
    browser.fill("[name=password]", "olga\n")
    browser.click("form button", "Publish")
    browser.find("dialog")
    write_users(daemon.folder, {"ida": "boss"})
    assert daemon.reload()
    browser.find("h1", "Log in")
    browser.gone("dialog")

    browser.fill("[name=user]", "ida")
    browser.fill("[name=password]", "wrong\n")
    wait_until(lambda: value_of(browser, "[name=password]") == "", "the refusal")
    browser.find(".outcome .notice")
    assert len(browser.texts(".notice")) == 1
    logins = browser.run("""
        const real = fetch, logins = [];
        window.fetch = (url, options) => {
          logins.push(options.headers.get("Authorization"));
          return real(url, options);
        };
        return import("./api.js").then(({ call }) => call("GET", "status")).catch(() => logins);""")
    assert logins == [None]
