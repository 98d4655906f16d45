"""A Security header is processed whole or refused, at every address that takes SOAP."""

import pytest

from harness.camera import Camera
from harness.client import refused
from harness.drafts import Draft
from harness.envelopes import SOAP12, envelope, event, message, notify
from harness.eventing import Eventing
from harness.federation import link, new_broker, subscriptions, wait_for_links
from harness.metrics import metric
from harness.proxy import Proxy
from harness.signing import NAMES, SigningClient, security, sign, timestamp
from harness.tools import wait_until

UNCHECKED = {
    "EncryptedKey": '<EncryptedKey xmlns="http://www.w3.org/2001/04/xmlenc#"/>',
    "Assertion": '<Assertion xmlns="urn:oasis:names:tc:SAML:2.0:assertion"/>',
    "Label": '<Label xmlns="urn:example:label">EXERCISE ONLY</Label>',
    "BinarySecurityToken": '<wsse:BinarySecurityToken ValueType="urn:k">AAAA</wsse:BinarySecurityToken>',
}
STALE = timestamp(-3600, -3300)


def publish(client, number, header):
    return client.call(notify(message("t:A", number)), headers=header)


def test_what_cannot_be_checked_is_refused_until_the_operator_accepts_it(daemon, consumer, holders):
    daemon.subscribe(consumer, "t:A")
    for name, child in UNCHECKED.items():
        with refused("UnsupportedSecurityToken", name, "wss.unchecked = accept"):
            publish(daemon, 0, security(child))
    for name in "EncryptedKey", "Assertion":
        with refused("UnsupportedSecurityToken", name):
            publish(daemon, 0, security(UNCHECKED[name], ""))
    with refused("UnsupportedSecurityToken", "Label"):
        publish(daemon, 0, security(timestamp()) + security(UNCHECKED["Label"]))
    unmarked = sign(envelope(notify(message("t:A", 0))), holders.ann).replace('s:mustUnderstand="1"', "")
    with refused("UnsupportedSecurityToken", "wss.trust", "wss.unchecked = accept"):
        daemon.post(unmarked).checked()
    with refused("UnsupportedSecurityToken", "EncryptedKey"):
        encrypted = '<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"/>'
        daemon.call(encrypted, headers=security(UNCHECKED["EncryptedKey"]))
    assert metric(daemon, "wsnd_auth_refusals_total", reason="ws_security") == 9

    publish(daemon, 1, security(UNCHECKED["Label"], ""))
    publish(daemon, 2, security(UNCHECKED["Assertion"] + STALE, 's:mustUnderstand="1" s:actor="urn:gateway"'))
    daemon.configure("[wss]\nunchecked = accept\n")
    assert daemon.reload()
    publish(daemon, 3, security("".join(UNCHECKED.values())))
    with refused("MessageExpired"):
        publish(daemon, 0, security(STALE))
    SigningClient(daemon, holders.foreign).publish("t:A", 4)
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]
    assert metric(daemon, "wsnd_wss_unchecked_total") == 2


def test_a_timestamp_must_be_within_the_clock_window_and_is_answered_with_one(new_daemon, consumer):
    daemon = new_daemon(settings={"auth.clock_window": "10m"})
    reply = daemon.call("<wsnt:CreatePullPoint/>", headers=security(timestamp()))
    assert len(reply.xml.xpath("*/wsse:Security/wsu:Timestamp/*", namespaces=NAMES)) == 2
    assert b"Security" not in daemon.call("<wsnt:CreatePullPoint/>").body

    daemon.subscribe(consumer, "t:A")
    for stamp in STALE, timestamp(-3600, 3600), timestamp(3600, 3900), timestamp(0, -3600):
        with refused("MessageExpired", "auth.clock_window"):
            publish(daemon, 0, security(stamp, ""))
    for stamp in timestamp() * 2, "<wsu:Timestamp><wsu:Created>noon</wsu:Created></wsu:Timestamp>":
        with refused("InvalidSecurity", "Timestamp"):
            publish(daemon, 0, security(stamp))
    publish(daemon, 1, security(timestamp(-400, -390)))
    publish(daemon, 2, security(timestamp(400, 410)))
    assert consumer.wait_for_number(2) == [1, 2]


def as_mtom(text):
    head = '--b\r\nContent-Type: application/xop+xml; type="text/xml"\r\n\r\n'
    return f"{head}{text}\r\n--b--\r\n", {"Content-Type": "multipart/related; boundary=b"}


@pytest.mark.parametrize(
    ("content", "code"),
    [(STALE, "MessageExpired"), (UNCHECKED["Assertion"], "UnsupportedSecurityToken")],
    ids=["stale", "assertion"],
)
def test_every_soap_address_checks_the_header(new_daemon, own, consumer, content, code):
    far = new_broker(new_daemon)
    daemon = new_broker(new_daemon, link("far", far), start=False)
    camera = own(Camera())
    proxy = own(Proxy(daemon, camera, mode="push"))
    daemon.start()
    wait_for_links(daemon)
    wait_until(
        lambda: camera.subscription and camera.subscription.consumer and proxy.status["state"] == "up", "up"
    )
    header, body = security(content), notify(message("t:Orders", 0))
    mtom, label = as_mtom(envelope(body, header))
    calls = [
        lambda: daemon.client(soap=SOAP12).call(body, headers=header),
        lambda: Draft(daemon).call(body, headers=header),
        lambda: Draft(daemon, "ibm").call(body, headers=header),
        lambda: Eventing(daemon, "2004").call("Subscribe", headers=header),
        lambda: Eventing(daemon, "2011").call("Subscribe", headers=header),
        lambda: daemon.post(mtom, headers=label).checked(),
        lambda: daemon.call(event(0), "/wsn/topics/t/Orders", headers=header),
        lambda: daemon.call(body, daemon.create_pull_point(), headers=header),
        lambda: daemon.call(body, subscriptions(far)[0]["consumer"], headers=header),
        lambda: daemon.call("<wsnt:Subscribe/>", f"{proxy.url}/onvif/events", headers=header),
        lambda: daemon.call(body, camera.subscription.consumer, headers=header),
    ]
    daemon.subscribe(consumer, "t:Orders")
    for call in calls:
        with refused(code):
            call()
    daemon.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]


def test_a_signature_covers_what_mtom_carries_beside_the_envelope(new_signing_broker, holders, consumer):
    daemon = new_signing_broker()
    daemon.subscribe(consumer, "t:A")
    include = '<Include xmlns="http://www.w3.org/2004/08/xop/include" href="cid:dose"/>'
    signed = sign(envelope(notify(message("t:A", event(1, "NW1n")))), holders.ann).replace(
        ">NW1n<", f">{include}<"
    )
    root, label = as_mtom(signed)

    def send(dose):
        part = f"--b\r\nContent-ID: <dose>\r\n\r\n{dose}\r\n--b--"
        daemon.post(root.replace("--b--", part), headers=label).checked()

    with refused("FailedCheck", "Body"):
        send("500mg")
    send("5mg")
    assert [each.payload.text for each in consumer.wait_for(1)] == ["NW1n"]
