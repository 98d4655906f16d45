"""One pass through all screens: by keyboard, at a phone's width, and in Firefox."""

import re

import pytest

from harness.browser import PHONE, Firefox
from harness.console import BusyBroker
from harness.tools import SOURCE

CONTROLS = """
    return [...document.querySelectorAll("main :is(a, button, input, select, textarea, summary)")]
      .filter((each) => each.checkVisibility())"""
# What a person would have to scroll sideways to see.
TOO_WIDE = """
    return [...document.querySelectorAll("html, main, main .scroller, main .card, aside")]
      .filter((each) => each.scrollWidth > each.clientWidth + 1)
      .map((each) => each.outerHTML.slice(0, 200))"""


@pytest.fixture
def busy(new_daemon, new_consumer, own):
    return BusyBroker(new_daemon, new_consumer, own)


def test_the_menu_leads_to_every_screen_and_all_comes_from_the_daemon(browser, busy):
    url = busy.daemon.url
    browser.open(f"{url}/console?utm=1")
    browser.find("#broker-name", "west")
    views = re.findall(r'name: "([\w-]+)"', (SOURCE / "src/admin/console/main.js").read_text())
    assert set(views) == {re.match(r"[\w-]+", address)[0] for address in busy.screens}
    for title in browser.texts("nav a"):
        browser.click("nav a", title)
        browser.find("h1", title)
        browser.gone(".empty", "Loading")
        assert browser.texts("#problem") == [] and browser.texts("nav [aria-current]") == [title]
    fetched = browser.run("return performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(re.match(f"{url}/(console|api/v1)/", each) for each in fetched)
    assert "default-src 'none'" in busy.daemon.get("/console/").headers["Content-Security-Policy"]
    for file in (SOURCE / "src/admin/console").iterdir():
        assert busy.daemon.get(f"/console/{file.name}").body == file.read_bytes()


def test_tab_reaches_every_control_and_each_has_a_name(browser, busy):
    for address in busy.each_screen(browser):
        names = f"{CONTROLS}.map((it) => it.ariaLabel || it.labels?.[0]?.innerText || it.innerText)"
        wanted = browser.run(names)
        assert all(wanted), address
        browser.run(f"""
            window.reached = new Set();
            window.controls = () => {{ {CONTROLS} }};
            const main = document.querySelector("main");
            main.focus();
            window.note ??= () => reached.add(controls().indexOf(document.activeElement));
            main.addEventListener("focusin", note);""")
        browser.press(*["TAB"] * (len(wanted) + 2))
        assert set(browser.run("return [...reached]")) >= set(range(len(wanted))), address


def test_every_screen_fits_a_phone(browser, busy):
    browser.resize(*PHONE)
    for address in busy.each_screen(browser):
        browser.run("for (const each of document.querySelectorAll('details')) each.open = true")
        assert browser.run(TOO_WIDE) == [], address
        assert browser.is_in_view("h1"), address
    assert browser.texts("nav a") == []
    browser.click("#menu")
    browser.click("nav a", "Dead letters")
    browser.click("td button", "Show")
    assert browser.run("return arguments[0].scrollWidth <= innerWidth", browser.find("dialog"))
    assert browser.texts("nav a") == []


def test_every_screen_works_in_firefox(busy, own, tmp_path):
    browser = own(Firefox(tmp_path))
    for address in busy.each_screen(browser):
        assert browser.run(TOO_WIDE) == [] and browser.errors() == [], address

    browser.click("nav a", "Publish")
    browser.click("button", "Fill in the example")
    browser.click("form button", "Publish")
    browser.find(".notice.good", "Published on m:Quotes/ACME")
    browser.click("nav a", "Dead letters")
    browser.click("td button", "Purge")
    browser.find("dialog")
    browser.press("TAB", "ENTER")
    browser.find("#toast", "Purged 1")
    assert browser.errors() == []
