"""Handlers that sign what they handle: each adds its name to the payload's attribute `seen`."""

from lxml import etree

from .api import Api
from .replay import kept, numbers_of
from .tools import wait_until

NAMESPACES = "[namespaces]\nt = urn:test\n"
XML = {"Content-Type": "application/xml"}


def stylesheet(content, **attributes):
    declared = {"version": "1.0", "xmlns:xsl": "http://www.w3.org/1999/XSL/Transform", "xmlns:t": "urn:test"}
    written = " ".join(f'{name}="{value}"' for name, value in (declared | attributes).items())
    return f"<xsl:stylesheet {written}>\n{content}\n</xsl:stylesheet>\n"


def signing(name, more=""):
    """`more` holds templates, which go before the one that signs."""
    return stylesheet(
        f"""{more}<xsl:template match="/*" priority="-1"><xsl:copy><xsl:copy-of select="@*"/>
        <xsl:attribute name="seen"><xsl:value-of select="normalize-space(concat(@seen, ' {name}'))"/>
        </xsl:attribute><xsl:copy-of select="node()"/></xsl:copy></xsl:template>"""
    )


def sign(request, name="http"):
    """A service's `respond`."""
    payload = etree.fromstring(request.body)
    payload.set("seen", f"{payload.get('seen', '')} {name}".strip())
    return 200, XML, etree.tostring(payload)


def handler(name, topics="t:Orders//.", **keys):
    lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
    return f"[handler {name}]\ntopics = {topics}\n{lines}"


def xslt_handler(daemon, name, text=None, **keys):
    """Writes the stylesheet, by default one that signs, and returns the section."""
    (daemon.folder / f"{name}.xsl").write_text(text or signing(name))
    return handler(name, xslt=f"{name}.xsl", **keys)


def configure(daemon, *sections):
    """Starts or reloads the daemon."""
    daemon.configure(NAMESPACES + "".join(sections))
    assert daemon.reload() if daemon.is_running else daemon.start(), daemon.log


def status(client, name):
    """The handler's subscription, or None."""
    found = Api(client).get("subscriptions", search=f"handler {name}")["subscriptions"]
    return next((each for each in found if each["owner"].endswith(f"handler {name}")), None)


def command(client, name, verb, **arguments):
    return Api(client).post(f"subscriptions/{status(client, name)['id']}/{verb}", **arguments)


def dead_letters(client, count):
    def listed():
        letters = Api(client).get("dead-letters")["dead_letters"]
        return len(letters) >= count and letters

    return wait_until(listed, f"{count} dead letters")


def signatures(messages):
    return [(message.number, message.payload.get("seen")) for message in messages]


def load_sections(daemon, service):
    """For harness.history.Load: both kinds in front of its topics, and a stylesheet beside them."""
    service.respond = sign
    return "".join(
        [
            NAMESPACES,
            xslt_handler(daemon, "xslt", topics="t:Load//."),
            handler("http", "t:Load//.", url=service.url),
            xslt_handler(daemon, "audit", topics="t:Load//.", publish_to="t:Audit"),
            "[history all]\ntopics = t:Load//. | t:Audit\nkeep = 1d\n",
        ]
    )


def check_published_once(client, load):
    """A history has each publication of a result, where a consumer could take one for a redelivery."""
    results = kept(client, "t:Load//.", limit=1000)
    numbers = numbers_of(results)
    assert len(numbers) == len(set(numbers)) >= len(load.acknowledged)
    assert all('seen="xslt http"' in each["payload"] for each in results)
    wait_until(lambda: not status(client, "audit")["delivery"]["backlog"], "the audit to catch up")
    wait_until(lambda: len(kept(client, "t:Audit", limit=1000)) >= len(numbers), "the whole audit")
    assert numbers_of(kept(client, "t:Audit", limit=1000)) == numbers
