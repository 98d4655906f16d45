"""What the broker, its links and wsnctl sign."""

import pytest

from harness.api import Api, id_of
from harness.bridges import dead_letters
from harness.client import refused
from harness.drafts import Draft
from harness.envelopes import NS, SOAP12, envelope, event, message, notify
from harness.eventing import Eventing
from harness.federation import Relay, last_error, link, links, operation, subscriptions, wait_for_links
from harness.metrics import metric
from harness.signing import NAMES, SigningClient, security, signed_parts
from harness.tools import wait_until
from harness.users import write_users
from harness.webhooks import section

pytestmark = pytest.mark.threads
ALWAYS = {"Body", "Timestamp", "Action"}


@pytest.mark.portability
def test_replies_and_faults_are_signed_for_callers_that_signed(new_signing_broker, holders):
    daemon = new_signing_broker()
    ann = SigningClient(daemon, holders.ann)
    reply = ann.call("<wsnt:CreatePullPoint/>", action="urn:create")
    assert signed_parts(reply, holders.broker) == ALWAYS | {"RelatesTo"}
    with refused("NoCurrentMessageOnTopicFault") as raised:
        ann.current("t:Nothing")
    assert signed_parts(raised.value.reply, holders.broker) == ALWAYS

    assert b"Signature" not in daemon.call("<wsnt:CreatePullPoint/>").body
    with refused("InvalidSecurity", "replay") as raised:
        daemon.post(ann.sent).checked()
    assert b"SignatureValue" not in raised.value.reply.body


def test_deliveries_of_each_generation_are_signed_and_keep_their_bytes(
    new_signing_broker, holders, new_consumer
):
    current, raw, draft, events, declared, ending, unsigned = (new_consumer() for _ in range(7))
    daemon = new_signing_broker(section("erp", declared, "t:A", sign="yes"))
    token = security("<wsse:UsernameToken><wsse:Username>u</wsse:Username></wsse:UsernameToken>", "")

    def ann():
        return SigningClient(daemon, holders.ann)

    ann().subscribe(current, "t:A", parameters=f"<t:Key>m:x</t:Key>{token}")
    ann().subscribe(raw, "t:A", policy="<wsnt:UseRaw/>")
    Draft(ann()).subscribe(draft.url, "t:A")
    manager = Eventing(ann(), "2011").subscribe(events.url, end_to=ending.url)
    daemon.subscribe(unsigned, "t:A")
    daemon.crash_and_restart()

    content = "<![CDATA[<5mg>]]><!-- as sent --><b  a='m:x' ></b>&#65;" + "x" * 5000
    daemon.publish("t:A", event(1, content), 2)
    for consumer in current, raw, draft, events, declared:
        assert consumer.wait_for_number(2) == [1, 2] and content.encode() in consumer.requests[0].body
        assert all(
            signed_parts(each, holders.broker) >= ALWAYS | {"To", "MessageID"} for each in consumer.requests
        )
    first = current.requests[0]
    assert "Key" in signed_parts(first, holders.broker) and "Info" in signed_parts(
        raw.requests[0], holders.broker
    )
    assert [
        len(each.findall("{*}UsernameToken")) for each in first.xml.iterfind("*/wsse:Security", NAMES)
    ] == [1]
    first.body = first.body.replace(b'"urn:example:market"', b'"urn:evil"')
    with pytest.raises(AssertionError):
        signed_parts(first, holders.broker)
    assert unsigned.wait_for_number(2) and b"Signature" not in unsigned.requests[0].body

    Api(daemon).delete(f"subscriptions/{id_of(manager)}")
    ending.wait_for_attempts(1)
    assert signed_parts(ending.attempts[0], holders.broker) >= ALWAYS


def test_each_attempt_is_signed_anew_and_a_security_fault_loses_nothing(
    new_signing_broker, holders, consumer
):
    daemon = new_signing_broker()
    SigningClient(daemon, holders.ann).subscribe(consumer, "t:A")
    code = "<s:Value>s:Sender</s:Value><s:Subcode><s:Value>wsse:FailedAuthentication</s:Value></s:Subcode>"
    fault = envelope(f"<s:Fault><s:Code>{code}</s:Code></s:Fault>", soap=SOAP12, namespaces=NAMES)
    consumer.fail(400, {"Content-Type": "application/soap+xml"}, fault.encode())
    daemon.publish("t:A", 1)
    consumer.wait_for_attempts(3)
    consumer.come_back()
    assert consumer.wait_for_number(1) == [1]
    values = [each.xml.findtext(".//ds:SignatureValue", namespaces=NAMES) for each in consumer.attempts]
    assert len(set(values)) == len(values)


def test_what_cannot_be_signed_is_not_delivered_unsigned(new_signing_broker, holders, consumer):
    daemon = new_signing_broker()
    SigningClient(daemon, holders.ann).subscribe(consumer, "t:A")
    daemon.publish("t:A", 1, '<e xmlns="relative" n="2"/>', 3)
    assert consumer.wait_for_number(3) == [1, 3]
    (letter,) = wait_until(lambda: Api(daemon).get("dead-letters")["dead_letters"], "a dead letter")
    assert "cannot be signed" in letter["cause"]

    whole = daemon.config.read_text()
    daemon.configure("")
    assert daemon.reload()
    daemon.publish("t:A", 4)
    wait_until(lambda: "wss.certificate" in (last_error(daemon)), "the cause")
    daemon.configure(whole)
    assert daemon.reload() and consumer.wait_for_number(4) == [1, 3, 4]
    assert all(signed_parts(each, holders.broker) for each in consumer.attempts)


def test_a_payload_is_not_signed_as_a_call_of_the_brokers(new_signing_broker, holders, new_consumer):
    daemon, raw, events = new_signing_broker(), new_consumer(), new_consumer()
    SigningClient(daemon, holders.ann).subscribe(raw, "t:A", policy="<wsnt:UseRaw/>")
    Eventing(SigningClient(daemon, holders.ann), "2011").subscribe(events.url)
    daemon.publish("t:A", "<wsnt:CreatePullPoint/>", 1)
    for consumer in raw, events:
        assert consumer.wait_for_number(1) == [1] and len(consumer.attempts) == 1
    assert all("broker's own call" in letter["cause"] for letter in dead_letters(daemon, 2))


def test_subscriptions_may_end_and_the_broker_stop_while_deliveries_are_being_signed(
    new_signing_broker, holders, consumer
):
    daemon = new_signing_broker(settings={"server.shutdown_timeout": "0s"})
    ann = SigningClient(daemon, holders.ann)
    addresses = [ann.subscribe(consumer, "t:A") for _ in range(12)]
    daemon.publish("t:A", event(1, "<a/>" * 70_000))
    for address in addresses[6:]:
        daemon.unsubscribe(address)
    daemon.stop()
    daemon.start()
    wait_until(
        lambda: {each.subscription for each in consumer.messages} >= set(addresses[:6]), "the deliveries"
    )


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_link_signs_and_verifies(new_signing_broker, holders, consumer, tmp_path, mode):
    users = write_users(tmp_path, {"broker": "site", "ann": "site"})
    required = "require_signature = yes\n"
    far = new_signing_broker(required, f"[auth]\nusers = {users}\n[role site]\nadmin = yes\n")
    near = new_signing_broker(required, link("far", far, mode=mode, sign="yes"))
    SigningClient(near, holders.ann).subscribe(consumer, "t:Orders//.")
    wait_for_links(near)
    assert subscriptions(far.client(login=("ann", "ann")))[0]["owner"] == "broker"
    SigningClient(far, holders.ann).publish("t:Orders/New", 1)
    far.client(login=("ann", "ann")).publish_bare(
        "t/Orders", '<e n="2">m:A]]<!---->>\r<!---->\n</e>'
    ).checked()
    assert consumer.wait_for_number(2) == [1, 2]
    far.client(login=("ann", "ann")).publish_bare("t/Orders", '<e xmlns="relative" n="3"/>').checked()
    SigningClient(far, holders.ann).publish("t:Orders", 4)
    assert consumer.wait_for_number(4) == [1, 2, 4]
    assert (
        "cannot be signed"
        in dead_letters(near if mode == "pull" else far.client(login=("ann", "ann")), 1)[0]["cause"]
    )
    assert metric(near, "wsnd_auth_refusals_total", reason="ws_security") == 0


def test_a_pull_link_refuses_a_changed_reply_and_gets_it_again(new_signing_broker, consumer, own):
    far = new_signing_broker()
    relay = own(Relay(far))
    relay.tamper = lambda _, answer: (*answer[:2], answer[2].replace(b">5mg<", b">500mg<"))
    near = new_signing_broker()
    near.wsnctl("link", "add", "far", relay.endpoint, "t:Orders", "--mode", "pull", "--far-sign")
    near.subscribe(consumer, "t:Orders")
    wait_for_links(near)
    far.call(notify(message("t:Orders", event(1, "5mg"))))
    wait_until(lambda: "Body has changed" in (links(near)["far"]["last_error"] or ""), "the refusal")
    added = f'<Delivery xmlns="{NS["qos"]}"/></SOAP-ENV:Header>'.encode()
    relay.tamper = lambda _, answer: (*answer[:2], answer[2].replace(b"</SOAP-ENV:Header>", added))
    wait_until(lambda: "header Delivery" in (links(near)["far"]["last_error"] or ""), "the second refusal")
    relay.tamper = None
    assert [each.payload.text for each in consumer.wait_for(1)] == ["5mg"]
    assert "GetMessages" in map(operation, relay.attempts)


def test_wsnctl_signs_and_verifies(new_signing_broker, new_daemon, holders, consumer, tmp_path):
    users = write_users(tmp_path, {"ann": "trader"})
    roles = "[role trader]\npublish = t:A\nsubscribe = t:A\n"
    daemon = new_signing_broker("require_signature = yes\n", f"[auth]\nusers = {users}\n", roles)
    branch = holders.authority.issue("CN=Branch", authority=True)
    ann = branch.issue("CN=ann")
    chain = tmp_path / "chain.pem"
    chain.write_text(ann.public.read_text() + branch.public.read_text())
    flags = ["--ns", "t=urn:test", "--sign", chain, "--sign-key", ann.path]
    trust = ["--trust", holders.authority.public]

    daemon.wsnctl("subscribe", consumer.url, "t:A", *flags, *trust)
    daemon.wsnctl("publish", "t:A", '<e n="1"/>', "--priority", "3", *flags)
    assert consumer.wait_for_number(1) == [1]
    assert 'n="1"' in daemon.wsnctl("current", "t:A", *flags, *trust).stdout
    result = daemon.wsnctl("current", "t:A", *flags, "--trust", holders.foreign.public, status=3)
    assert "CN=broker,O=Example" in result.stderr and not result.stdout
    result = daemon.wsnctl("publish", "t:A", "<e/>", "--ns", "t=urn:test", status=None)
    assert result.returncode and "not signed" in result.stderr

    plain = new_daemon()
    plain.publish("t:A", 1)
    assert "not signed" in plain.wsnctl("current", "t:A", "--ns", "t=urn:test", *trust, status=3).stderr
