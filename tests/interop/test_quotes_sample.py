"""samples/quotes, as its README starts it, in Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from harness.api import Api
from harness.browser import PHONE
from harness.client import Client
from harness.tools import BUILD, SOURCE, wait_until


class FileServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever).start()

    def close(self):
        self.shutdown()
        self.server_close()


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


def test_the_page_says_what_holds_through_outages_and_refusals(browser, new_daemon, own, join):
    files = own(FileServer(SOURCE / "samples/quotes"))
    daemon = new_daemon(settings={"auth.origins": files.url}, start=False)
    browser.resize(*PHONE)
    browser.open(f"{files.url}/?broker={daemon.url}")
    browser.find("#status", "Reconnecting")
    browser.fill("#constraint", "$.price >\n")
    daemon.start()
    browser.find("#status", "Live")
    browser.find("#problem", "All quotes are shown")

    browser.fill("#constraint", "$.price > 5\n")
    browser.gone("#problem", "Refused")
    browser.fill("#constraint", "$.price <\n")
    browser.find("#problem", "The filter is still $.price > 5")
    join(daemon).publish("/m/Quotes/ACME", *({"symbol": name, "price": 6} for name in "ABCDEF"))
    browser.find("article h3", "F")
    browser.click("[data-symbol=A] button")
    told = browser.find("#order", "Ordered 100 A")
    assert browser.run("return arguments[0].getBoundingClientRect().bottom <= innerHeight", told)
    assert "still $.price > 5" in browser.find("#problem").text

    daemon.kill()
    browser.find("#status", "Reconnecting")
    browser.click("[data-symbol=A] button")
    browser.find("#order", "cannot be reached")
    browser.fill("#constraint", "$.price > 7\n")
    daemon.start()
    browser.find("#status", "Live")
    assert "cannot be reached" not in browser.texts("body")[0]
    wait_until(lambda: Api(daemon).get("subscriptions", search="> 7")["total"] == 1, "the filter")
    browser.gone("#problem", "Refused")
