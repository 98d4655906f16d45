"""Whose header it is, and where the answer goes."""

import pytest

from harness import envelopes
from harness.api import Api
from harness.client import refused
from harness.envelopes import NS, SOAP11, SOAP12, qos, reference
from harness.users import write_users

WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
ANONYMOUS = f"{NS['wsa']}/anonymous"
CREATE = "<wsnt:CreatePullPoint/>"
NEXT = {SOAP11: "http://schemas.xmlsoap.org/soap/actor/next", SOAP12: f"{SOAP12}/role/next"}

each_soap = pytest.mark.parametrize("soap", [SOAP11, SOAP12], ids=["1.1", "1.2"])


def aimed(soap, uri):
    return f's:{"actor" if soap == SOAP11 else "role"}="{uri}"'


def security(user, attributes=""):
    token = f"<UsernameToken><Username>{user}</Username><Password>{user}</Password></UsernameToken>"
    return f'<Security xmlns="{WSSE}" {attributes}>{token}</Security>'


def marked(header):
    return header.replace(">", ' s:mustUnderstand="1">', 1)


@each_soap
def test_only_soaps_own_roles_must_be_understood(daemon, soap):
    client = daemon.client(soap=soap)
    for role in ("http://gateway.example/next", "urn:x/ultimateReceiver", f"{SOAP12}/role/none"):
        assert client.call(CREATE, headers=f'<t:Odd s:mustUnderstand="1" {aimed(soap, role)}/>').status == 200
    for role in (NEXT[soap], f" {NEXT[soap]} ", ""):
        with refused("MustUnderstand", "Odd"):
            client.call(CREATE, headers=f'<t:Odd s:mustUnderstand="1" {aimed(soap, role)}/>')


@each_soap
def test_a_gateways_security_header_is_not_a_login(new_daemon, tmp_path, soap):
    users = write_users(tmp_path, {"ann": "boss"})
    client = new_daemon(config=f"[auth]\nusers = {users}\n[role boss]\nadmin = yes\n").client(soap=soap)
    gateway = aimed(soap, "urn:gateway")
    assert client.call(CREATE, headers=security("nobody", gateway) + security("ann")).status == 200
    assert client.call(CREATE, headers=security("ann", aimed(soap, NEXT[soap]))).status == 200
    with refused("Sender", "needs a login"):
        client.call(CREATE, headers=security("ann", gateway))


def test_other_headers_for_somebody_else_are_not_read(daemon):
    gateway = aimed(SOAP11, "urn:gateway")
    headers = (
        f"<qos:Delivery {gateway}>{qos(StopTime='2001-01-01T00:00:00Z')}</qos:Delivery>"
        f"<qos:Delivery>{qos(Priority=1)}</qos:Delivery>"
        f"<fed:Info {gateway}/><fed:Info {gateway}/>"
    )
    daemon.call(envelopes.notify(envelopes.message("t:A", 1)), headers=headers)
    assert daemon.current("t:A").get("n") == "1"
    identifiers = f"<wsa:MessageID>urn:ours</wsa:MessageID><wsa:MessageID {gateway}>urn:no</wsa:MessageID>"
    assert daemon.call(CREATE, headers=identifiers).text("//wsa:RelatesTo") == "urn:ours"


@each_soap
def test_reference_parameters_come_back_with_replies_and_faults(daemon, soap):
    def flows(body, headers):
        reply = daemon.client(soap=soap).post(envelopes.envelope(body, headers, soap))
        return reply.all("s:Header/t:Flow[@wsa:IsReferenceParameter='true']/text()")

    reply_to = reference("wsa:ReplyTo", ANONYMOUS, "<t:Flow>7 &amp; 7<?style x?></t:Flow>")
    fault_to = reference("wsa:FaultTo", ANONYMOUS, "<t:Flow>8</t:Flow>")
    assert flows(CREATE, marked(reply_to) + fault_to) == ["7 & 7"]
    assert flows("<wsnt:Subscribe/>", reply_to) == ["7 & 7"]
    assert flows("<wsnt:Subscribe/>", reply_to + fault_to) == ["8"]
    assert flows(CREATE, reference("wsa:ReplyTo", "http://127.0.0.1:9/", "<t:Flow>9</t:Flow>")) == []
    assert b"<?style" not in daemon.call(CREATE, headers=reply_to).body


@each_soap
@pytest.mark.parametrize("name", ["ReplyTo", "FaultTo"])
def test_an_answer_that_must_go_elsewhere_is_refused(daemon, consumer, soap, name):
    client, elsewhere = daemon.client(soap=soap), marked(reference(f"wsa:{name}", consumer.url))
    with refused(
        "OnlyAnonymousAddressSupported" if soap == SOAP11 else "InvalidAddressingHeader", name
    ) as raised:
        client.call(envelopes.subscribe(consumer.url), headers=elsewhere)
    assert b">wsa:OnlyAnonymousAddressSupported<" in raised.value.reply.body
    assert Api(daemon).get("subscriptions")["total"] == 0
    assert client.call(envelopes.notify(envelopes.message("t:A", 1)), headers=elsewhere).status == 202
    assert consumer.attempts == []
