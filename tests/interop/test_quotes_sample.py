"""samples/quotes, as its README starts it, in Chromium."""

import re

from harness.api import Api
from harness.client import Client
from harness.tools import BUILD, SOURCE, wait_until


def test_the_quotes_page(background, browser, join):
    sample = background(SOURCE / "samples/quotes/run", "--port", 0, env={"WSND_BUILD": str(BUILD.resolve())})
    page = wait_until(lambda: re.search(r"Open (\S+=(\S+))\n", sample.output), lambda: f"it: {sample.log}")
    broker = Client(page[2])
    browser.open(page[1])

    browser.find("#status", "Live")
    wait_until(lambda: len(browser.texts("article")) == 6, "all stocks")
    assert browser.texts("article h3") == ["ACME", "GLOBEX", "HOOLI", "INITECH", "SOYLENT", "WONKA"]
    first = browser.texts(".price")
    wait_until(lambda: browser.texts(".price") != first, "a price to move")

    browser.click("[data-symbol=HOOLI] button")
    assert browser.find("#trades tr", "HOOLI").text.split()[1:3] == ["HOOLI", "100"]

    browser.fill("#constraint", "$.price >\n")
    browser.find("#problem", "column")
    browser.fill("#constraint", "$.price > 5000\n")
    wait_until(lambda: browser.texts("#problem") == [""], "the filter to be taken")
    publisher = join(broker)
    publisher.publish(
        "/m/Quotes/NEWCO", {"symbol": "CHEAP", "price": 1}, {"symbol": "<b>X</b>", "price": 6000}
    )
    browser.find("article h3", "<b>X</b>")
    assert "CHEAP" not in browser.texts("article h3")
    browser.find("article.quiet", "ACME")

    # The page handshakes again by itself, and keeps its filter.
    api = Api(broker)
    [quotes] = api.get("subscriptions", search="5000")["subscriptions"]
    api.delete(f"pull-points/{quotes['pull_point']}")
    wait_until(lambda: api.get("subscriptions", search="5000")["total"] == 1, "a new subscription")
    publisher.publish("/m/Quotes/NEWCO", {"symbol": "AGAIN", "price": 7000})
    browser.find("article h3", "AGAIN")
