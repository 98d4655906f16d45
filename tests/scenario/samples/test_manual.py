"""The manual: the commands of the README and the tutorial run as printed, and every link leads somewhere."""

import re
import shlex
from urllib.parse import unquote

import pytest

from harness.tools import BUILD, SOURCE, TOPICS, Port, require, run, wait_until

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
COMMAND = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.M)  # and the output that it shows
START = "./bootstrap run"
DEFAULT_ADDRESS = "127.0.0.1:8420"


class Reader:
    """Types a page's commands. Only the ports differ, and `./bootstrap run` builds nothing."""

    def __init__(self, folder, own, background):
        self.folder, self.background = folder, background
        self.addresses = {printed: own(Port()).address for printed in (DEFAULT_ADDRESS, "127.0.0.1:8421")}
        self.environment = {"WSND_URL": f"http://{self.addresses[DEFAULT_ADDRESS]}"}
        self.brokers = {}
        (folder / "build").symlink_to(BUILD.resolve())
        (folder / "variables").touch()

    def with_own_ports(self, text):
        return re.sub("|".join(self.addresses), lambda found: self.addresses[found[0]], text)

    def start_broker(self, command):
        """The same command a second time restarts that broker."""
        if command in self.brokers:
            self.brokers[command].stop()
            self.brokers[command].spawn()
        else:
            flags = command.removeprefix(START)
            flags += "" if "--listen" in flags else f" --listen {DEFAULT_ADDRESS}"
            words = shlex.split(self.with_own_ports(flags))
            self.brokers[command] = self.background(BUILD / "wsnd", "--topics", TOPICS, *words)
        self.brokers[command].wait_for_log("listening on")

    def type(self, command):
        """Returns all that the command prints. Variables last until the next command, as in one shell."""
        script = f"exec 2>&1; set -ae; . ./variables\n{self.with_own_ports(command)}\nexport -p >variables"
        return run("bash", "-c", script, env=self.environment, cwd=self.folder).stdout

    def check(self, command, shown):
        expected = comparable(self.with_own_ports(shown))
        if command.strip().endswith(" list"):  # the page says to repeat it
            wait_until(lambda: comparable(self.type(command)) == expected, lambda: self.type(command))
        else:
            assert comparable(self.type(command)) == expected, command


def comparable(output):
    """Ids are random, and the width of a column depends on the port."""
    return re.sub(" +", " ", re.sub("[0-9a-f]{32}", "ID", output))


@pytest.fixture
def reader(tmp_path, own, background):
    require("curl")
    return Reader(tmp_path, own, background)


def test_the_tutorial_prints_what_it_shows(reader):
    page = (SOURCE / "docs/tutorial.md").read_text()
    typed = 0
    for language, block in FENCED.findall(page):
        if language == "sh":
            assert block.startswith(START)
            reader.start_broker(block.strip())
        for command, shown in COMMAND.findall(block):
            reader.check(command.replace("\n> ", "\n"), shown)
            typed += 1
    assert typed == page.count("\n$ ") > 0
    assert len(reader.brokers) == 2


def test_the_first_screen_of_the_readme(reader, background):
    start, listen, publish = (block for _, block in FENCED.findall((SOURCE / "README.md").read_text())[:3])
    reader.start_broker(start.strip())
    program, *arguments = shlex.split(listen)
    listener = background(reader.folder / program, *arguments, env=reader.environment)
    wait_until(lambda: "active" in reader.type("build/wsnctl list"), "the subscription")
    reader.type(publish)
    wait_until(lambda: listener.output.count("\n") == 2, "both events")
    assert listener.output == "m:Quotes/ACME <price>125</price>\nm:Quotes/ACME <price>126</price>\n"


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as its file and its anchor."""
    for target in re.findall(r"\]\(([^)\s:]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(target).partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_and_anchor_exists():
    patterns = ("*.md", "docs/*.md", "samples/*.md", "samples/*/*.md", "tests/*.md", "tests/bench/*.md")
    broken = [
        f"{page.relative_to(SOURCE)}: {path}#{anchor}"
        for pattern in patterns
        for page in SOURCE.glob(pattern)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_leads_to_every_page():
    index = SOURCE / "docs/README.md"
    assert set(SOURCE.glob("docs/*.md")) - {path for path, _ in links(index)} == {index}
