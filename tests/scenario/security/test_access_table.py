"""Every operation of every front end but Bayeux and the cameras' ports, tried as each kind of caller."""

import json
import re

import pytest

from harness import envelopes
from harness.api import Api, id_of
from harness.client import Fault
from harness.drafts import ADDRESSING, names_of
from harness.envelopes import CONCRETE, FULL, XPATH, expression, message, notify, reference
from harness.eventing import Eventing, event_filter
from harness.federation import new_broker
from harness.tools import SOURCE
from harness.users import write_users

# eve has grants on another topic; bob has those of ann, and owns nothing.
USERS = {"eve": "outsider", "bob": "trader", "ann": "trader", "root": "boss"}
ROLES = "[role boss]\nadmin = yes\n" + "".join(
    f"[role {role}]\n"
    + "".join(f"{grant} = {topic}//.\n" for grant in ("publish", "subscribe", "create", "delete"))
    for role, topic in [("trader", "t:Open"), ("outsider", "t:Other")]
)
ANY_USER, GRANTED, OWNER, ADMIN = (list(USERS)[first:] for first in range(4))

TOPIC = expression("wsnt:Topic", "t:Open", CONCRETE)
FILTER = envelopes.filter_element("t:Open/A")
DRAFT_TOPICS = expression("wsnt:TopicExpression", "t:Open", CONCRETE)
LEASE = "<rl:RequestedTerminationTime>2999-01-01T00:00:00Z</rl:RequestedTerminationTime>"


def reads(name):
    return {
        "rp:GetResourceProperty": name,
        "rp:GetMultipleResourceProperties": f"<rp:ResourceProperty>{name}</rp:ResourceProperty>",
        "rp:GetResourcePropertyDocument": "",
        "rp:QueryResourceProperties": expression("rp:QueryExpression", "count(*)", XPATH),
    }


def writes(value, removable):
    return {
        "rp:SetResourceProperties": f"<rp:Update>{value}</rp:Update>",
        "rp:UpdateResourceProperties": f"<rp:Update>{value}</rp:Update>",
        "rp:InsertResourceProperties": f"<rp:Insert>{value}</rp:Insert>",
        "rp:DeleteResourceProperties": f'<rp:Delete ResourceProperty="{removable}"/>',
        "rp:PutResourcePropertyDocument": f"<t:RP>{value}</t:RP>",
    }


def soap_table(consumer, draft):
    """Rows of: what it is sent to, who may, and the content of each operation."""
    subscribe = reference("wsnt:ConsumerReference", consumer.url) + (DRAFT_TOPICS if draft else FILTER)
    common = reads("rl:CurrentTime") | {"rl:SetTerminationTime": LEASE, "rl:Destroy": ""}
    renew = {"wsnt:Renew": "<wsnt:TerminationTime>PT1H</wsnt:TerminationTime>"}
    steering = {"wsnt:PauseSubscription": "", "wsnt:ResumeSubscription": "", "wsnt:Unsubscribe": ""}
    change = writes(DRAFT_TOPICS, "wsnt:Selector") if draft else writes(FILTER, "wsnt:SubscriptionPolicy")
    granted = {
        "wsnt:Notify": message("t:Open", 1),
        "wsnt:Subscribe": subscribe,
        "wsnt:GetCurrentMessage": TOPIC,
        "br:RegisterPublisher": TOPIC.replace("wsnt:", "br:"),
    }
    return [
        (None, GRANTED, granted),
        (None, ANY_USER, reads("wsnt:FixedTopicSet") | {"wsnt:CreatePullPoint": ""}),
        (None, ADMIN, writes("<t:Flag/>", "t:Flag")),
        ("subscriptions", OWNER, common | renew | steering | change),
        ("pull-points", OWNER, common | {"wsnt:GetMessages": "", "wsnt:DestroyPullPoint": ""}),
        ("publishers", OWNER, common | {"br:DestroyRegistration": ""}),
    ]


class Bench:
    def __init__(self, daemon, consumer):
        self.daemon = daemon
        self.consumer = consumer
        self.clients = {None: daemon.client(validate=False)}
        self.clients |= {name: daemon.client(login=(name, name), validate=False) for name in USERS}
        self.ann, self.api = self.clients["ann"], Api(self.clients["root"])
        self.wrong = []

    def make(self, kind):
        """The address of a new resource of ann's."""
        if kind == "subscriptions":
            return self.ann.subscribe(self.consumer)
        if kind == "publishers":
            body = f"<br:RegisterPublisher>{TOPIC.replace('wsnt:', 'br:')}</br:RegisterPublisher>"
            return self.ann.call(body).text("//br:PublisherRegistrationReference")
        return self.ann.create_pull_point() if kind else None

    def record(self, kind, address):
        found = self.api.get(f"{kind}/{id_of(address)}") if kind else self.api.get("properties")
        return found | {"delivery": None}

    def check(self, label, allowed, attempt, kind=None, make=None, passed=range(200, 300)):
        """attempt(client, address) must be refused for all but `allowed`, and then change nothing."""
        make = make or (lambda: self.make(kind))

        def status(name, address):
            try:
                return attempt(self.clients[name], address).status
            except Fault as fault:
                return fault.reply.status

        address = make()
        before = self.record(kind, address)
        got = {name: status(name, address) for name in self.clients if name not in allowed}
        assert self.record(kind, address) == before, label
        got |= {name: status(name, make() if index else address) for index, name in enumerate(allowed)}
        for name, each in got.items():
            if each not in (passed if name in allowed else [403 if name else 401]):
                self.wrong.append((label, name, each))


@pytest.fixture
def bench(new_daemon, consumer, tmp_path):
    consumer.validate = False
    config = f"[auth]\nusers = {write_users(tmp_path, USERS)}\n{ROLES}"
    return Bench(new_broker(new_daemon, config), consumer)


def test_the_table_has_every_operation_of_the_wsdl(consumer):
    files = [*(SOURCE / "wsdl").glob("*-notification.wsdl"), *(SOURCE / "wsdl").glob("resource-*.wsdl")]
    declared = {name for file in files for name in re.findall(r'operation name="(\w+)"', file.read_text())}
    assert {name.partition(":")[2] for *_, row in soap_table(consumer, False) for name in row} == declared


@pytest.mark.parametrize("generation", ["1.3", "2004"])
def test_ws_notification(bench, consumer, generation):
    names = names_of(generation) | {"wsa": ADDRESSING["2003/03"]} if generation == "2004" else None
    for kind, allowed, operations in soap_table(consumer, bool(names)):
        for name, content in operations.items():
            body = f"<{name}>{content}</{name}>"
            bench.check(
                f"{name} at {kind}",
                allowed,
                lambda client, to, body=body: client.call(body, to, namespaces=names),
                kind,
            )
    assert bench.wrong == []


@pytest.mark.parametrize("version", ["2004", "2011"])
def test_ws_eventing(bench, consumer, version):
    def source(client):
        return Eventing(client, version, login=client.login)

    terms = event_filter("t:Open", FULL)
    bench.check("Subscribe", GRANTED, lambda client, _: source(client).ask(consumer.url, terms))
    for name in "GetStatus", "Renew", "Unsubscribe":
        bench.check(
            name,
            OWNER,
            lambda client, to, name=name: source(client).call(name, to=to),
            "subscriptions",
            lambda: source(bench.ann).subscribe(consumer.url, terms),
        )
    assert bench.wrong == []


def test_publishing_without_a_notify_or_a_topic(bench):
    pull_point = bench.clients["root"].create_pull_point()
    bench.clients["root"].subscribe(pull_point)
    for body in "<a/>", envelopes.envelope("<a/>"):
        bench.check(body[:9], GRANTED, lambda client, _, body=body: client.publish_bare("t/Open", body))
    bench.check("no topic", ADMIN, lambda client, _: client.call(notify(message(None, 1))))
    assert bench.wrong == []
    assert bench.api.get("topics", search="Open")["topics"][0]["published"] == 2 * len(GRANTED)


def test_the_management_api(bench):
    """An administrator's call has no arguments, so passing the door is all that is asked of it."""
    exceptions = {"/metrics": ANY_USER, "/api/v1/namespaces": ANY_USER, "/api/v1/history": ANY_USER}
    topic, headers = "t:Open/New", {"Content-Type": "application/json"}
    for route in bench.api.get("")["routes"]:
        method, path = route["method"], route["path"]
        kind = next(
            (each for each in ("subscriptions", "pull-points", "publishers") if f"/{each}/" in path), None
        )
        changes_topic = path.endswith("/topics") and method != "GET"

        def attempt(client, address, method=method, path=path, changes_topic=changes_topic):
            path = path.replace("{id}", id_of(address or "0" * 32))
            if method == "POST":
                return client.request(
                    method, path, json.dumps({"topic": topic} if changes_topic else {}), headers
                )
            return client.request(method, f"{path}?topic={topic}" if changes_topic else path)

        allowed = GRANTED if changes_topic else exceptions.get(path, ADMIN)
        if method == "GET" and re.search("/(subscriptions|pull-points|publishers)(/{id})?$", path):
            allowed = OWNER if kind else ANY_USER  # a list holds only the caller's own
        bench.check(f"{method} {path}", allowed, attempt, kind, passed=[200, 201, 202, 204, 400, 404, 409])
    assert bench.wrong == []


def test_wildcards_and_system_topics_show_only_what_is_granted(bench, new_consumer):
    root, consumers = bench.clients["root"], [new_consumer(), new_consumer()]
    bench.ann.subscribe(consumers[0])
    bench.ann.subscribe(consumers[1], "t:*//.")
    for number, topic in enumerate([None, "t:Other", "t:Open/A"]):
        root.publish(topic, number)
    assert [each.wait_for_number(2) for each in consumers] == [[2], [2]]
    bench.check(
        "system", ADMIN, lambda client, _: client.call(envelopes.subscribe(consumers[0].url, "sys:*"))
    )
    for name, content in reads("wstop:TopicSet").items():
        content = content.replace("count(*)", "/*")
        seen = bench.ann.call(f"<{name}>{content}</{name}>").body
        assert b"Open" in seen and b"Other" not in seen, name
    assert bench.wrong == []
