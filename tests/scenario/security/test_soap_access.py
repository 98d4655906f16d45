"""Who may call which SOAP operation, and what a secret address or a federation stamp is worth."""

import pytest

from harness import envelopes
from harness.client import Fault, refused
from harness.envelopes import FULL, expression, filter_element, message, notify, qos
from harness.eventing import Eventing, event_filter
from harness.users import write_users

USERS = {"ann": "trader", "bob": "trader", "eve": "", "peer": "trader,peer", "root": "admin"}
CONFIG = """
[namespaces]
t = urn:test
[auth]
users = {users}
[role trader]
publish = t:Open//.
subscribe = t:Open//.
[role peer]
federate = yes
[role admin]
admin = yes
"""
REGISTER = f"<br:RegisterPublisher>{expression('br:Topic', 't:*', FULL)}</br:RegisterPublisher>"


@pytest.fixture
def clients(new_daemon, tmp_path):
    """A client for each user, and one without credentials under None."""
    users = write_users(tmp_path, USERS)
    daemon = new_daemon(config=CONFIG.format(users=users))
    return {name: daemon.client(login=(name, name)) for name in USERS} | {None: daemon}


def status_of(client, body, to=None, **options):
    try:
        return client.call(body, to, **options).status
    except Fault as fault:
        return fault.reply.status


def test_only_the_owner_or_an_administrator_manages_a_resource(clients):
    ann = clients["ann"]
    makers = {
        "subscription": lambda: ann.subscribe(ann.create_pull_point(), "t:Open"),
        "pull point": ann.create_pull_point,
        "registration": lambda: ann.call(REGISTER).text("//br:PublisherRegistrationReference"),
    }
    lease = "<rl:RequestedLifetimeDuration>PT1H</rl:RequestedLifetimeDuration>"
    change = f"<rp:Update>{filter_element('t:Open/A')}</rp:Update>"
    common = [
        "<rp:GetResourcePropertyDocument/>",
        f"<rl:SetTerminationTime>{lease}</rl:SetTerminationTime>",
        "<rl:Destroy/>",
    ]
    operations = {
        "subscription": [
            "<wsnt:Renew><wsnt:TerminationTime>PT1H</wsnt:TerminationTime></wsnt:Renew>",
            "<wsnt:PauseSubscription/>",
            "<wsnt:ResumeSubscription/>",
            "<wsnt:Unsubscribe/>",
            f"<rp:SetResourceProperties>{change}</rp:SetResourceProperties>",
        ],
        "pull point": ["<wsnt:GetMessages/>", "<wsnt:DestroyPullPoint/>"],
        "registration": ["<br:DestroyRegistration/>"],
    }
    for kind, make in makers.items():
        for body in operations[kind] + common:
            address = make()
            statuses = [status_of(clients[name], body, address) for name in (None, "bob", "ann")]
            assert [*statuses, status_of(clients["root"], body, make())] == [401, 403, 200, 200], body


def test_the_brokers_operations_follow_the_grants(clients):
    pull_point = clients["root"].create_pull_point()
    names = (None, "eve", "ann", "root")
    for topic, trader in [("t:Open", True), ("t:Shut", False)]:
        for body, success in [
            (notify(message(topic, 1)), 202),
            (envelopes.subscribe(pull_point, topic), 200),
            (
                f"<wsnt:GetCurrentMessage>{expression('wsnt:Topic', topic, FULL)}</wsnt:GetCurrentMessage>",
                200,
            ),
            (f"<br:RegisterPublisher>{expression('br:Topic', topic, FULL)}</br:RegisterPublisher>", 200),
        ]:
            expected = [401, 403, success if trader else 403, success]
            assert [status_of(clients[name], body) for name in names] == expected, body

    change = "<rp:SetResourceProperties><rp:Update><t:On/></rp:Update></rp:SetResourceProperties>"
    assert [status_of(clients[name], change) for name in names] == [401, 403, 403, 200]
    (topic_set,) = clients["ann"].get_property("wstop:TopicSet")
    assert [envelopes.local_name(topic) for topic in topic_set] == ["Open"]
    subscription = clients["ann"].subscribe(pull_point, "t:Open")
    with refused("Sender", "Shut"):
        clients["ann"].update_property(filter_element("t:Shut"), subscription)


def test_a_username_token_logs_in_and_a_refusal_challenges(clients):
    def token(password):
        uri = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
        content = f"<UsernameToken><Username>ann</Username><Password>{password}</Password></UsernameToken>"
        return f'<Security xmlns="{uri}" s:mustUnderstand="1">{content}</Security>'

    assert status_of(clients[None], "<wsnt:CreatePullPoint/>", headers=token("ann")) == 200
    with refused("Sender") as raised:
        clients[None].call("<wsnt:CreatePullPoint/>", headers=token("wrong"))
    assert raised.value.reply.headers["WWW-Authenticate"].startswith("Basic")


def test_a_secret_address_takes_notify_within_its_owners_grants(clients):
    ann, nobody = clients["ann"], clients[None]
    pull_point = ann.create_pull_point()
    nobody.publish("t:Open", 1, to=pull_point)
    assert [each.number for each in ann.pull(pull_point, extensions=qos(Wait="PT20S"))] == [1]

    registration = ann.call(REGISTER).text("//br:ConsumerReference")
    nobody.publish("t:Open", 2, to=registration)
    assert ann.current("t:Open").get("n") == "2"
    assert status_of(nobody, notify(message("t:Shut", 3)), registration) == 403


def test_a_stamp_is_believed_only_from_a_peer(clients):
    ann = clients["ann"]
    pull_point = ann.create_pull_point()
    ann.subscribe(pull_point, "t:Open")

    def stamp_after(user, stamp, number):
        clients[user].call(notify(message("t:Open", number), stamp))
        reply = ann.call(f"<wsnt:GetMessages>{qos(Wait='PT20S')}</wsnt:GetMessages>", pull_point)
        assert [each.number for each in reply.messages] == [number]
        return reply.one("//fed:Info")

    stamp = '<fed:Info id="far-1" path="far/0123456789abcdef" priority="5"/>'
    ignored = stamp_after("bob", stamp, 1)
    assert (ignored.get("id") == "far-1", ignored.get("priority"), "far/" in ignored.get("path")) == (
        False,
        None,
        False,
    )

    # That a message has been here before is believed from anybody.
    clients["bob"].call(notify(message("t:Open", 2), f'<fed:Info id="x" path="{ignored.get("path")}"/>'))
    believed = stamp_after("peer", stamp, 3)
    assert (believed.get("id"), believed.get("priority")) == ("far-1", "5")


def test_a_page_on_another_site_cannot_call_a_broker_without_users(daemon):
    body = envelopes.envelope("<wsnt:CreatePullPoint/>")
    headers = [{"Origin": "http://site.test"}, {"Host": "site.test"}, {"Origin": daemon.url}]
    assert [daemon.post(body, headers=each).status for each in headers] == [403, 403, 200]


def test_a_consumer_must_pass_the_egress_gate_and_not_be_the_broker(new_daemon, consumer):
    daemon = new_daemon(settings={"egress.allow": "127.0.0.2/32"})
    with refused("SubscribeCreationFailedFault", "egress.allow"):
        daemon.subscribe(consumer)
    with refused("SubscribeCreationFailedFault", "this broker's own"):
        daemon.subscribe(daemon.endpoint)


def test_a_subscription_to_the_broker_under_another_name_does_not_loop(daemon):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:A")
    daemon.subscribe(daemon.endpoint.replace("127.0.0.1", "localhost"), "t:A")
    daemon.publish("t:A", 1)
    assert [each.number for each in daemon.pull(pull_point, extensions=qos(Wait="PT20S"))] == [1]
    assert daemon.pull(pull_point, extensions=qos(Wait="PT0.5S")) == []


def test_a_bare_event_needs_the_grant_to_publish(clients):
    cases = {
        (None, "t/Open"): 401,
        ("eve", "t/Open"): 403,
        ("ann", "t/Secret"): 403,
        ("ann", "t/Open/A"): 202,
    }
    for body in ("<a/>", envelopes.envelope("<a/>")):
        assert {(user, path): clients[user].publish_bare(path, body).status for user, path in cases} == cases
    assert "Basic" in clients[None].publish_bare("t/Open", "<a/>").headers["WWW-Authenticate"]


@pytest.mark.parametrize("version", ["2004", "2011"])
def test_ws_eventing_obeys_grants_and_owners(clients, consumer, version):
    sources = {name: Eventing(client, version, login=client.login) for name, client in clients.items()}

    def status(action, *arguments, **options):
        try:
            return action(*arguments, **options).status
        except Fault as fault:
            return fault.reply.status

    assert [status(sources[name].ask, consumer.url) for name in (None, "eve")] == [401, 403]
    assert status(sources["ann"].ask, consumer.url, event_filter("t:Secret", FULL)) == 403
    manager = sources["ann"].subscribe(consumer.url)
    clients["root"].publish("t:Secret", 1)
    clients["root"].publish("t:Open", 2)
    assert consumer.wait_for_number(2) == [2]
    for operation in ("GetStatus", "Renew"):
        statuses = [
            status(sources[name].call, operation, to=manager) for name in (None, "bob", "ann", "root")
        ]
        assert statuses == [401, 403, 200, 200]
    assert [status(sources[name].call, "Unsubscribe", to=manager) for name in (None, "bob", "ann")] == [
        401,
        403,
        200,
    ]
