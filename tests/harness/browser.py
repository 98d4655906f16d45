"""Headless Chromium, driven through Selenium and chromedriver."""

import os

from .tools import require, unavailable, wait_until

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --lang=en-US"
).split() + ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


class Browser:
    """Selectors are CSS. `driver` is Selenium's, for anything else."""

    def __init__(self, folder):
        try:
            from selenium import webdriver
            from selenium.webdriver.chrome.service import Service
        except ImportError:
            unavailable("python3-selenium is not installed")
        options = webdriver.ChromeOptions()
        options.binary_location = require("chromium")
        for flag in FLAGS + [f"--user-data-dir={folder}"] + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(require("chromedriver")), options=options)
        self.resize(1280, 800)

    def open(self, url):
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        """ "light" or "dark", as the operating system's choice."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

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

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text)

    def press(self, *keys):
        """Types where the focus is. A key is text, or a name of Selenium's Keys such as "TAB"."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def errors(self):
        """Script errors and policy violations since the last call; not replies with a bad HTTP status."""
        entries = self.driver.get_log("browser")
        return [
            each["message"] for each in entries if each["level"] == "SEVERE" and each["source"] != "network"
        ]

    def close(self):
        self.driver.quit()
