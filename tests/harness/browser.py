"""Headless Chromium and Firefox, driven through Selenium."""

import math
import os
import time

import pytest

from .toolkits import SLOW, cached
from .tools import require, run, unavailable, wait_until

DESKTOP, PHONE = (1280, 800), (360, 740)
DOUBLE_CLICK_TIME = 0.55  # the console takes two presses in one place within this time for one
GECKODRIVER = "geckodriver=0.37.1"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --lang=en-US"
).split() + ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


# Firefox looks up no name, and so reaches nothing but the test's own addresses.
PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}


def selenium():
    try:
        from selenium import webdriver
    except ImportError:
        unavailable("python3-selenium is not installed")
    return webdriver


def geckodriver():
    """Debian has none, so it comes from conda-forge."""

    def install(folder):
        options = ("--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge")
        run(require("micromamba"), "create", *options, "--prefix", folder / "tool", GECKODRIVER, timeout=SLOW)

    return cached("geckodriver", install, GECKODRIVER.encode()) / "tool/bin/geckodriver"


class Browser:
    """Selectors are CSS. `driver` is Selenium's, for anything else."""

    def __init__(self, driver):
        self.driver = driver
        self._last_press = (None, 0)
        self.resize(*DESKTOP)

    def open(self, url):
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """The text of each visible match, now."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((each) => each.checkVisibility()).map((each) => each.innerText)",
            selector,
        )

    def find(self, selector, text=""):
        """Waits for a visible match that contains `text`."""
        script = (
            "return [...document.querySelectorAll(arguments[0])]"
            ".find((each) => each.checkVisibility() && each.innerText.includes(arguments[1]))"
        )
        return wait_until(
            lambda: self.run(script, selector, text),
            lambda: f"{selector} with {text!r}; the page says {self.texts('body')} {self.errors()}",
        )

    def gone(self, selector, text=""):
        """Waits until no visible match contains `text`."""
        wait_until(
            lambda: not any(text in each for each in self.texts(selector)),
            lambda: f"the end of {selector} with {text!r}: {self.texts(selector)}",
        )

    def click(self, selector, text=""):
        """One deliberate click: it waits, if it would be the second half of a double click."""
        from selenium.common.exceptions import StaleElementReferenceException

        def clicked():
            try:
                found = self.find(selector, text)
                self._pause_at(self._centre(found))
                found.click()
            except StaleElementReferenceException:
                return False
            self._last_press = (self._last_press[0], time.monotonic())
            return True

        wait_until(clicked, f"a click on {selector}")

    def _centre(self, found):
        return self.run(
            "arguments[0].scrollIntoView({block: 'nearest'});"
            "const box = arguments[0].getBoundingClientRect();"
            "return [box.x + box.width / 2, box.y + box.height / 2]",
            found,
        )

    def _pause_at(self, place):
        before, when = self._last_press
        if before == place or (before and "key" not in (before, place) and math.dist(before, place) < 20):
            time.sleep(max(0, when + DOUBLE_CLICK_TIME - time.monotonic()))
        self._last_press = (place, time.monotonic())

    def choose(self, name, text):
        """The option of a <select> that starts with `text`, by typing it."""
        self.find(f"select[name={name}]").send_keys(text)

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text)

    def press(self, *keys):
        """Types where the focus is. A key is text, or a name of Selenium's Keys such as "TAB"."""
        from selenium.webdriver import ActionChains, Keys

        if keys[0] in ("ENTER", "SPACE"):
            self._pause_at("key")
        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()
        self._last_press = ("key" if keys[-1] in ("ENTER", "SPACE") else None, time.monotonic())

    def focused(self):
        """The text of the control that has the focus, or the name of a field."""
        return self.run("const at = document.activeElement; return at.name || at.innerText")

    def tab_to(self, text, most=40):
        for _ in range(most):
            self.press("TAB")
            if self.focused() == text:
                return
        pytest.fail(f"{most} Tabs do not reach {text!r}")

    def is_in_view(self, selector, text=""):
        """Whether its top left corner is in the window, and nothing covers it."""
        return self.run(
            "const {x, y} = arguments[0].getBoundingClientRect();"
            "return arguments[0].contains(document.elementFromPoint(x + 8, y + 8))",
            self.find(selector, text),
        )

    def close(self):
        self.driver.quit()


class Chromium(Browser):
    def __init__(self, folder):
        webdriver = selenium()
        options = webdriver.ChromeOptions()
        options.binary_location = require("chromium")
        for flag in FLAGS + [f"--user-data-dir={folder}"] + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        self.downloads = folder / "downloads"
        options.add_experimental_option("prefs", {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = webdriver.chrome.service.Service(require("chromedriver"))
        super().__init__(webdriver.Chrome(service=service, options=options))

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        """ "light" or "dark", as the operating system's choice."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def double_click(self, selector, text=""):
        """Two clicks in one place, 150 ms apart, whatever is there by the second."""
        x, y = place = self._centre(self.find(selector, text))
        self._pause_at(place)
        for moment in (now := time.time()), now + 0.15:
            time.sleep(max(0, moment - time.time()))
            for kind in "mousePressed", "mouseReleased":
                press = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "timestamp": moment}
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", press)
        self._last_press = (place, time.monotonic())

    def errors(self):
        """Script errors and policy violations since the last call; not replies with a bad HTTP status."""
        entries = self.driver.get_log("browser")
        return [
            each["message"] for each in entries if each["level"] == "SEVERE" and each["source"] != "network"
        ]


class Firefox(Browser):
    def __init__(self, folder):
        webdriver = selenium()
        options = webdriver.FirefoxOptions()
        options.binary_location = require("firefox-esr")
        options.add_argument("-headless")
        for name, value in PREFERENCES.items():
            options.set_preference(name, value)
        service = webdriver.firefox.service.Service(
            str(geckodriver()),
            log_path=str(folder / "geckodriver.log"),
            env=os.environ | {"HOME": str(folder)},
        )
        super().__init__(webdriver.Firefox(service=service, options=options))

    def open(self, url):
        """Its driver has no log of the page, so errors are collected from when the page has loaded."""
        super().open(url)
        self.run(
            "if (window.faults) return;"
            "window.faults = [];"
            "for (const name of ['error', 'unhandledrejection', 'securitypolicyviolation'])"
            "  addEventListener(name, (it) => faults.push(String(it.message ?? it.reason ?? it.blockedURI)))"
        )

    def resize(self, width, height):
        self.driver.set_window_size(width, height)

    def errors(self):
        return self.run("return window.faults?.splice(0) ?? []")
