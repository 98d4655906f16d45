"""The served WSDL, in the respects that strict generators care about. tests/interop runs those."""

from collections import Counter

import pytest
from lxml import etree

from harness.tools import SOURCE

WSDL_FILES = sorted(each.name for each in (SOURCE / "wsdl").glob("*.wsdl"))
PARTS = ("message", "portType", "binding", "service")


def with_imports(daemon, url, documents):
    if url not in documents:
        assert url.startswith(f"{daemon.url}/")
        documents[url] = daemon.get(url).checked().xml
        for location in documents[url].xpath("//*[local-name() = 'import']/@*[contains(name(), 'ocation')]"):
            with_imports(daemon, location, documents)
    return documents


def names(documents):
    parts = [part for document in documents for part in document.iterchildren(etree.Element)]
    return Counter((etree.QName(part).localname, part.get("name")) for part in parts if part.get("name"))


@pytest.mark.parametrize("name", WSDL_FILES)
def test_no_name_recurs_and_the_single_wsdl_has_everything(daemon, name):
    url = f"{daemon.endpoint}/wsdl/{name}"
    documents = with_imports(daemon, url, {}).values()
    wanted = names(each for each in documents if each.tag.endswith("definitions"))
    assert set(wanted.values()) == {1}

    single = daemon.get(f"{url}?singleWsdl").checked().xml
    assert names([single]) == wanted
    assert not single.xpath("*[local-name() = 'import'] | //@schemaLocation")
    schemas = [each.get("targetNamespace") for each in documents if each.tag.endswith("schema")]
    assert sorted(single.xpath("*/*/@targetNamespace")) == sorted(schemas)
    for reference in single.xpath("//@message | //@binding | */@type"):
        prefix, local = reference.split(":")
        assert single.nsmap[prefix] == single.get("targetNamespace")
        assert any((kind, local) in wanted for kind in PARTS)


@pytest.mark.parametrize("query", ["", "?singleWsdl"])
def test_the_consumer_s_address_is_not_the_broker_s(daemon, query):
    document = daemon.get(f"{daemon.endpoint}/wsdl/consumer.wsdl{query}").xml
    assert set(document.xpath("//*[local-name() = 'address']/@location")) == {
        "http://127.0.0.1:9000/consumer"
    }
