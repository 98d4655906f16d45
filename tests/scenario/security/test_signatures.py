"""Signed requests: which are taken, and as whose."""

import base64
import copy
import re
from contextlib import closing

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from lxml import etree

from harness.api import Api
from harness.client import refused
from harness.daemon import Daemon
from harness.envelopes import NS, envelope, event, message, notify, qos, reference
from harness.metrics import metric
from harness.signing import DER, EXCLUSIVE, ID, NAMES, SigningClient, encode, sign, timestamp
from harness.tools import BUILD, run
from harness.users import write_users

pytestmark = pytest.mark.threads
BASIC = "Body", "Timestamp"
ANONYMOUS = f"{NS['wsa']}/anonymous"
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def dose(number=0, headers="", topic="t:A", **options):
    return envelope(notify(message(topic, event(number, "5mg"))), headers, **options)


@pytest.fixture(scope="module")
def common_broker(holders, tmp_path_factory):
    config = f"[namespaces]\nt = urn:test\n[wss]\ntrust = {holders.authority.public}\n"
    config += f"certificate = {holders.broker.path}\n"
    with closing(Daemon(tmp_path_factory.mktemp("signatures") / "daemon", config=config)) as daemon:
        daemon.original = config
        yield daemon.start()


@pytest.fixture
def broker(common_broker, consumer, request):
    """Afterwards the consumer must have had no event 0, which is what the refused requests carry."""
    daemon = common_broker
    request.node.daemons = [daemon]
    subscription = daemon.subscribe(consumer)
    yield daemon
    if daemon.config.read_text() != daemon.original:
        reconfigure(daemon, "")
    daemon.publish("t:A", 99)
    numbers = consumer.wait_for_number(99)
    daemon.unsubscribe(subscription)
    assert 0 not in numbers


def reconfigure(daemon, text):
    daemon.configure(daemon.original + text)
    assert daemon.reload()


def send(daemon, text, to=None):
    daemon.post(text if isinstance(text, str) else etree.tostring(text), to).checked()


@pytest.mark.portability
def test_a_certificate_may_be_sent_or_named(broker, holders, consumer, tmp_path):
    before = metric(broker, "wsnd_wss_verified_total")
    for way in "serial", "identifier", "thumbprint":
        with refused("SecurityTokenUnavailable", "wss.signers"):
            send(broker, sign(dose(), holders.ann, way=way))
    signers = tmp_path / "signers.pem"
    listed = "".join(each.public.read_text() for each in (holders.ann, holders.bob, holders.foreign))
    signers.write_text("\ufeff" + listed, newline="\r\n")
    reconfigure(broker, f"signers = {signers}\n")
    for number, way in enumerate(["token", "serial", "identifier", "thumbprint"], 1):
        send(broker, sign(dose(number), holders.ann, way=way))
        send(broker, sign(dose(number), holders.bob, way=way))
        with refused("FailedAuthentication"):
            send(broker, sign(dose(), holders.foreign, way=way))
    assert [each.number for each in consumer.wait_for(8)] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert metric(broker, "wsnd_wss_verified_total") == before + 8


@pytest.mark.portability
def test_a_changed_message_is_refused(broker, holders):
    signed = sign(dose(), holders.ann)
    with refused("FailedCheck", "Body has changed"):
        send(broker, signed.replace(">5mg<", ">500mg<"))
    with refused("FailedCheck", "Timestamp has changed"):
        send(broker, re.sub("(Expires>)20", r"\g<1>21", signed))
    tokens = [encode(each.certificate.public_bytes(DER)) for each in (holders.ann, holders.other_ann)]
    with refused("FailedCheck", "not made with the key"):
        send(broker, signed.replace(*tokens))
    with refused("InvalidSecurityToken"):
        send(broker, signed.replace(tokens[0], "AAAA"))
    reconfigure(broker, "unchecked = accept\n")
    with refused("FailedCheck"):
        send(broker, signed.replace(">5mg<", ">500mg<"))


def test_the_signature_must_cover_the_body_and_a_timestamp(broker, holders, consumer):
    with refused("FailedCheck", "does not cover the Body"):
        send(broker, sign(dose(), holders.ann, parts=["Timestamp", "Notify"]))
    with refused("FailedCheck", "does not cover the Timestamp"):
        send(broker, sign(dose(), holders.ann, parts=["Body"]))
    with refused("InvalidSecurity", "wss.require_timestamp"):
        send(broker, sign(dose(), holders.ann, parts=["Body"], tokens=""))
    with refused("MessageExpired"):
        send(broker, sign(dose(), holders.ann, tokens=timestamp(-3600, -3300)))
    reconfigure(broker, "require_timestamp = no\n")
    send(broker, timeless := sign(dose(1), holders.ann, parts=["Body"], tokens=""))
    with refused("InvalidSecurity", "replay"):
        send(broker, timeless)
    stale = etree.fromstring(sign(dose(), holders.ann, tokens=timestamp(-3600, -3300)))
    stale[0].append(stale.find(".//wsu:Timestamp", NAMES))
    with refused("FailedCheck", "Timestamp is inside Header"):
        send(broker, stale)
    assert consumer.wait_for_number(1) == [1]


@pytest.mark.parametrize("name", ["Body", "Timestamp", "MessageID"])
def test_a_signed_part_cannot_be_moved_aside_for_another(broker, holders, name):
    signed = sign(dose(action="urn:a"), holders.ann, parts=["Body", "Timestamp", "MessageID"])

    def wrapped(keep_id, wrap=True):
        root = etree.fromstring(signed)
        genuine = root.find(f".//{{*}}{name}")
        genuine.addnext(forged := copy.deepcopy(genuine))
        if not keep_id:
            del forged.attrib[ID]
        if wrap:
            etree.SubElement(root[0], "{urn:test}Wrapper").append(genuine)
        return root

    with refused("FailedCheck", "Body" if name == "Body" else "inside Wrapper"):
        send(broker, wrapped(keep_id=False))
    with refused("InvalidSecurity", "two elements have the Id"):
        send(broker, wrapped(keep_id=True))
    with refused({"Body": "Sender", "Timestamp": "InvalidSecurity", "MessageID": "FailedCheck"}[name], name):
        send(broker, wrapped(keep_id=False, wrap=False))


def test_headers_that_decide_what_happens_must_be_signed_and_hold(broker, holders, consumer):
    delivery = f"<qos:Delivery>{qos(Priority=5)}</qos:Delivery>"
    with refused("FailedCheck", "header Delivery"):
        send(broker, sign(dose(0, delivery), holders.ann))
    send(broker, sign(dose(1, delivery), holders.ann, parts=["Body", "Timestamp", "Delivery"]))

    once = f"<qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>"
    with refused("Sender", "does not cover wsa:MessageID"):
        send(broker, sign(dose(0, once, action="urn:a"), holders.ann, parts=[*BASIC, "Delivery"]))
    send(broker, sign(dose(2, once, action="urn:a"), holders.ann, parts=[*BASIC, "Delivery", "MessageID"]))

    two = envelope(notify(*[message("t:A", 0)] * 2), '<fed:Info id="a"/><fed:Info id="b"/>')
    swapped = etree.fromstring(sign(two, holders.ann, parts=[*BASIC, "Info"]))
    swapped[0].append(swapped.find(".//{*}Info"))
    with refused("FailedCheck", "Info headers are not in the order"):
        send(broker, swapped)
    send(broker, sign(two.replace('n="0"', 'n="3"'), holders.ann, parts=[*BASIC, "Info"]))
    assert [each.number for each in consumer.wait_for(4)] == [1, 2, 3, 3]


@pytest.mark.parametrize("name", ["ReplyTo", "FaultTo"])
def test_the_broker_signs_no_header_that_a_stranger_added(broker, holders, name):
    def asking(parameters):
        return envelope("<wsnt:CreatePullPoint/>", reference(f"wsa:{name}", ANONYMOUS, parameters))

    send(broker, sign(asking(""), holders.ann))
    with refused("FailedCheck", f"header {name}"):
        send(broker, sign(asking("<t:Key/>"), holders.ann))
    send(broker, sign(asking("<t:Key/>"), holders.ann, parts=[*BASIC, name]))


def test_a_bare_events_topic_and_action_must_be_signed(broker, holders, consumer):
    path = "/wsn/topics/t/A"

    def bare(number, *parts, to=f"https://proxy.example/broker{path}", **options):
        text = envelope(event(number), f"<wsa:To>{to}</wsa:To>", **options)
        return sign(text, holders.ann, parts=[*BASIC, *parts])

    with refused("FailedCheck", "To header"):
        send(broker, bare(0, "To"), "/wsn/topics/t/B")
    for text in bare(0), bare(0, "To", to=ANONYMOUS):
        with refused("Sender", "does not cover the topic"):
            send(broker, text, path)
    with refused("Sender", "does not cover the action"):
        send(broker, bare(0, "To", action="urn:a"), path)
    with refused("Sender", "does not cover the action"):
        broker.post(bare(0, "To"), path, {"SOAPAction": "urn:a"}).checked()
    send(broker, bare(1, "To"), path)
    send(broker, bare(2, "To", "Action", action="urn:a"), path)
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_notify_that_was_signed_for_one_reader_is_not_published(broker, holders, consumer):
    def signed_for(address, text):
        return sign(envelope(text, f"<wsa:To>{address}</wsa:To>"), holders.ann, parts=[*BASIC, "To"])

    pull_point = broker.create_pull_point()
    for address in pull_point, consumer.url:
        with refused("FailedCheck", "To header"):
            send(broker, signed_for(address, notify(message("t:A", 0))))
    send(broker, signed_for(pull_point, notify(message("t:A", 1))), pull_point)
    pulled = broker.post(signed_for(pull_point, "<wsnt:GetMessages/>")).checked()
    assert [each.number for each in pulled.messages] == [1]
    send(broker, signed_for(broker.endpoint, notify(message("t:A", 2))))
    assert consumer.wait_for_number(2) == [2]


def test_a_topics_prefix_cannot_be_rebound(broker, holders, consumer):
    def on(topic, number=0, **options):
        text = envelope(notify(message(topic, f'<e n="{number}"/>')), namespaces={"x": "urn:other"})
        return sign(text, holders.ann, **options)

    with refused("FailedCheck", "Body has changed"):
        send(broker, on("t:A").replace('"urn:test"', '"urn:evil"'))
    with refused("FailedCheck", 'prefix "t"', "urn:evil"):
        send(broker, on("t:A", prefixes=()).replace('"urn:test"', '"urn:evil"'))
    with refused("FailedCheck", 'prefix "t"', "urn:evil"):
        split = on("t:A", prefixes=()).replace(">t:A<", "><![CDATA[t]]>&#58;<![CDATA[A]]><")
        send(broker, split.replace('"urn:test"', '"urn:evil"'))
    with refused("FailedCheck", 'prefix "x"', "[namespaces]"):
        send(broker, on("x:A", prefixes=()))
    with refused("FailedCheck", "default namespace"):
        send(broker, on("news").replace("<wsnt:Topic ", '<wsnt:Topic xmlns="urn:evil" '))
    with refused("FailedCheck", 'prefix "x"'):
        typed = envelope(
            notify(message("t:A", '<e n="0" xsi:type="x:Dose"/>')), namespaces={"x": "urn:other"}
        )
        send(broker, sign(typed, holders.ann))

    send(broker, on("t:A", 1, prefixes=()))
    send(broker, on("x:A", 2, prefixes=["x"]))
    assert [each.topic for each in consumer.wait_for(2)] == ["t:A", "{urn:other}:A"]


def test_a_comment_that_was_put_into_signed_text_is_not_delivered(broker, holders, consumer):
    signed = sign(dose(1, topic="t:AB"), holders.ann)
    send(broker, signed.replace(">5mg<", "><!--50-->5<!---->mg<").replace(">t:AB<", ">t:A<!---->B<"))
    (delivered,) = consumer.wait_for(1)
    assert (delivered.topic, delivered.payload.text, len(delivered.payload)) == ("t:AB", "5mg", 0)


def test_a_replay_is_refused_however_it_is_spelt_and_after_a_restart(broker, holders, consumer):
    send(broker, signed := sign(dose(1), holders.ann))
    text = etree.fromstring(signed).findtext(".//ds:SignatureValue", namespaces=NAMES)
    value = base64.b64decode(text)
    mirrored = value[:32] + (P256_ORDER - int.from_bytes(value[32:], "big")).to_bytes(32, "big")
    for spelling in text, f"{text[:8]}\n{text[8:]}", encode(mirrored):
        with refused("InvalidSecurity", "replay"):
            send(broker, signed.replace(text, spelling))
    broker.crash_and_restart()
    with refused("InvalidSecurity", "replay"):
        send(broker, signed)
    assert metric(broker, "wsnd_messages_published_total") == 0


def test_a_reference_leads_nowhere_but_into_the_message(broker, holders, new_consumer):
    server = new_consumer()
    for uri in server.url, f"file://{holders.ann.public}", "", "#xpointer(/)", "#a')|id('b":
        with refused("InvalidSecurity", "not to a part of this message"):
            edit = lambda text, uri=uri: re.sub('URI="[^"]*"', f'URI="{uri}"', text, count=1)  # noqa: E731
            send(broker, sign(dose(), holders.ann, edit=edit))
    for transform in "xslt-19991116", "xpath-19991116":
        with refused("UnsupportedAlgorithm", transform):
            old, new = (
                f'Transform Algorithm="{EXCLUSIVE}',
                f'Transform Algorithm="http://www.w3.org/TR/1999/REC-{transform}',
            )
            send(broker, sign(dose(), holders.ann).replace(old, new))
    with refused("UnsupportedAlgorithm", "hmac"):
        send(broker, sign(dose(), holders.ann).replace("ecdsa-sha256", "hmac-sha256"))
    with refused("InvalidSecurity", "nothing else"):
        send(broker, sign(dose(), holders.ann).replace("</ds:Signature>", "<ds:Object/></ds:Signature>"))
    assert not server.attempts and not server.open_connections


def test_a_signature_that_would_cost_too_much_is_not_computed(broker, holders):
    names = {f"p{number}": "urn:p" for number in range(200)}
    text = envelope(notify(message("t:A", event(0, "<a/>" * 5000))), namespaces=names)
    with refused("InvalidSecurity", "inclusive prefixes"):
        send(broker, sign(text, holders.ann).replace('PrefixList="t m"', f'PrefixList="{" ".join(names)}"'))


@pytest.mark.portability
def test_only_a_sound_certificate_may_sign(broker, holders, consumer, tmp_path):
    authority = holders.authority
    for_keys = x509.KeyUsage(False, False, False, False, True, False, False, False, False)
    flawed = {
        "certificate": holders.foreign,
        "expired": holders.expired,
        "key usage": authority.issue("CN=ann", extensions=[for_keys]),
        "too weak": authority.issue("CN=ann", key=rsa.generate_private_key(65537, 1024)),
        "issuer": holders.bob.issue("CN=ann"),
    }
    for words, holder in flawed.items():
        with refused("FailedAuthentication", "CN=ann", words):
            send(broker, sign(dose(), holder))

    send(broker, sign(dose(1), holders.ann))
    crl = tmp_path / "revoked.crl"
    for form in authority.revocation_list(holders.ann), authority.revocation_list(holders.ann, encoding=DER):
        crl.write_bytes(form)
        reconfigure(broker, f"[tls]\ncrl = {crl}\n")
        with refused("FailedAuthentication", "revoked"):
            send(broker, sign(dose(), holders.ann))
    send(broker, sign(dose(2), holders.bob))

    crl.write_bytes(authority.revocation_list() + authority.revocation_list(holders.ann)[:-80])
    assert not broker.reload() and "tls.crl" in broker.log
    with refused("FailedAuthentication", "revoked"):
        send(broker, sign(dose(), holders.ann))
    crl.write_bytes(authority.revocation_list(lasts=-60))
    assert broker.reload()
    with refused("FailedAuthentication", "CRL has expired"):
        send(broker, sign(dose(), holders.bob))
    assert consumer.wait_for_number(2) == [1, 2]


def test_sha1_needs_its_setting(broker, holders, consumer):
    with refused("UnsupportedAlgorithm", "wss.allow_sha1"):
        send(broker, sign(dose(), holders.bob, digest="sha1"))
    with refused("UnsupportedAlgorithm", "DigestMethod", "wss.allow_sha1"):
        send(
            broker,
            sign(dose(), holders.bob, digest="sha1").replace(
                "2000/09/xmldsig#rsa-sha1", "2001/04/xmldsig-more#rsa-sha256"
            ),
        )
    reconfigure(broker, "allow_sha1 = yes\n")
    send(broker, sign(dose(1), holders.bob, digest="sha1"))
    assert consumer.wait_for_number(1) == [1]


def test_a_signature_can_be_required(broker, holders, consumer):
    reconfigure(broker, "require_signature = yes\n")
    with refused("InvalidSecurity", "wss.require_signature"):
        broker.publish("t:A", 0)
    for_another = sign(dose(), holders.ann).replace('s:mustUnderstand="1"', 's:actor="urn:gateway"')
    with refused("InvalidSecurity", "wss.require_signature"):
        send(broker, for_another)
    SigningClient(broker, holders.ann).publish("t:A", 1)
    assert consumer.wait_for_number(1) == [1]


def test_the_signer_logs_in_and_can_be_tied_to_a_whole_subject(
    new_signing_broker, holders, consumer, tmp_path
):
    users = write_users(tmp_path, {"ann": "trader", "desk": "trader", "root": "boss"})
    roles = "[role trader]\npublish = t:A\nsubscribe = t:A\n[role boss]\nadmin = yes\n"
    daemon = new_signing_broker(f"[auth]\nusers = {users}\n", roles)
    daemon.original = daemon.config.read_text()
    ann, other, bob = (SigningClient(daemon, each) for each in (holders.ann, holders.other_ann, holders.bob))
    ann.subscribe(consumer, "t:A")
    assert (
        Api(daemon.client(login=("root", "root"))).get("subscriptions")["subscriptions"][0]["owner"] == "ann"
    )
    other.publish("t:A", 1)
    with refused("Sender", 'user "ann" has no role'):
        ann.publish("t:B", 0)
    with refused("FailedAuthentication", '"bob", who is not a user'):
        bob.publish("t:A", 0)

    reconfigure(
        daemon, "[user ann]\nsubject = O = Example, CN = ann\n[user desk]\nsubject = CN=bob,O=Example\n"
    )
    with refused("FailedAuthentication", "subject"):
        other.publish("t:A", 0)
    with refused("Sender", 'user "desk" has no role'):
        bob.publish("t:B", 0)
    ann.publish("t:A", 2)
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_wrong_configuration_is_refused_with_its_cause(holders, tmp_path):
    cases = {
        "[wss]\nrequire_signature = yes": "needs wss.trust",
        f"[wss]\ntrust = {__file__}": "does not hold sound certificates",
        f"[wss]\ncertificate = {holders.ann.public}": "private key",
        f"[wss]\ncertificate = {holders.ann.public}\nkey = {holders.bob.path}": "does not belong",
        "[link a]\nurl = http://127.0.0.1:1/wsn\nsign = yes": "wss.certificate",
        "[consumer a]\nurl = http://127.0.0.1:1/\ntopics = a\nsign = yes": "wss.certificate",
        "[consumer a]\nurl = http://127.0.0.1:1/\ntopics = a\nsign = yes\nformat = xml": "format = soap",
        "[user a]\nsubject = site-b": "CN=site-b,O=Example",
        "[user a]\nsubject = CN=a,O=b\n[user b]\nsubject = /O=b/CN=a": "same subject",
    }
    for text, words in cases.items():
        (tmp_path / "wsnd.ini").write_text(text + "\n")
        result = run(BUILD / "wsnd", "--config", tmp_path / "wsnd.ini", "--check-config", status=None)
        assert result.returncode and words in result.stderr and "wsnd.ini:" in result.stderr
