"""auth.audit_messages."""

import json
import re

from harness import amqp, notification, webhooks
from harness.api import Api, id_of
from harness.envelopes import event, qos
from harness.federation import link, new_broker, wait_for_links
from harness.handlers import handler, sign
from harness.mqtt_server import PUBLISH, MqttServer
from harness.tools import Port, wait_until
from harness.users import write_users


def test_who_published_and_who_received_is_recorded_without_the_payload(new_daemon, consumer, tmp_path):
    log = tmp_path / "audit.log"
    users = write_users(tmp_path, {"ann": "all", "bob": "all"})
    far = new_broker(new_daemon)
    sections = [
        link("far", far, "t:Far"),
        "[history all]\ntopics = t:A\nkeep = 1h\n[role all]\nadmin = yes\n",
        f"[auth]\nusers = {users}\naudit_log = {log}\n",
    ]
    daemon = new_broker(new_daemon, *sections)
    ann, bob = (daemon.client(login=(name, name)) for name in ("ann", "bob"))
    wait_for_links(ann)
    ann.publish("t:Before", 0)
    daemon.configure("".join(sections) + "audit_messages = yes\n")
    assert daemon.reload()

    subscription, pull_point = bob.subscribe(consumer), ann.create_pull_point()
    ann.subscribe(pull_point, "t:A")
    ann.publish("t:A", event(1, "diagnosis"))
    assert wait_until(lambda: ann.pull(pull_point), "the message") and bob.current("t:A") is not None
    (kept,) = Api(bob).get("history", topics="t:A")["messages"]
    bob.publish("t:B", 2, delivery=qos(EventReliability="BestEffort"))
    far.publish("t:Far", 3)

    def lines():
        return [each for each in map(json.loads, log.read_text().splitlines()) if "message" in each]

    def of(topic):
        found = (each for each in lines() if each["object"].endswith(topic))
        return sorted((each["action"], each["user"] or "", each.get("via", "")) for each in found)

    wait_until(lambda: len(lines()) >= 9, lines)
    pushed = ("receive", "bob", f"subscription {id_of(subscription)[:8]}...")
    assert of("A") == [
        ("publish", "ann", ""),
        ("receive", "ann", f"pull point {id_of(pull_point)[:8]}..."),
        ("receive", "bob", "current message"),
        ("receive", "bob", "history"),
        pushed,
    ]
    assert of("B") == [("publish", "bob", ""), pushed]
    assert of("Far") == [("publish", "", "link far"), pushed]
    assert {each["message"] for each in lines() if each["object"].endswith("A")} == {kept["id"]}
    assert not of("Before") and "diagnosis" not in log.read_text()


def test_every_protocol_is_recorded(new_daemon, new_consumer, own, tmp_path):
    log, port = tmp_path / "audit.log", own(Port())
    home, office = own(MqttServer()), own(amqp.ScriptedBroker())
    hook, service = new_consumer(validate=False), new_consumer(respond=sign, validate=False)
    daemon = new_daemon(
        config=notification.section(port, Quotes="t:Corba")
        + f"[auth]\naudit_log = {log}\naudit_messages = yes\n"
        + home.section(receive="in", send="t:Mqtt")
        + amqp.section(office.url, send="t:Amqp", into="t:Jms")
        + webhooks.section("erp", hook, "t:Hook", format="json")
        + handler("check", "t:Raw", url=service.url, publish_to="t:Checked")
    )
    home.log_in()
    quotes = notification.locate(port, "Quotes")
    own(notification.PushConsumer(quotes, "structured"))
    notification.Supplier(quotes).push(1)
    webhooks.post_event(daemon, "t/Hook")
    for topic in "t:Mqtt", "t:Amqp", "t:Raw":
        daemon.publish(topic, 1)
    home.acknowledge(home.expect(PUBLISH))
    home.publish(1)
    office.wait_for_credit()
    office.send(amqp.message(amqp.event(1)))

    def recorded():
        lines = (each for each in map(json.loads, log.read_text().splitlines()) if "message" in each)
        return {(re.split("[}/]", each["object"])[-1], each["action"]): each for each in lines}

    sources = {"in": "mqtt home", "Jms": "amqp office", "Checked": "handler check"}
    readers = {"Mqtt": "mqtt home", "Amqp": "amqp office", "Raw": "handler check", "Hook": "consumer erp"}
    expected = {(topic, "publish") for topic in [*sources, *readers, "Corba"]}
    expected |= {(topic, "receive") for topic in [*readers, "Corba"]}
    wait_until(lambda: expected <= set(recorded()), log.read_text)
    found = recorded()
    assert {topic: found[topic, "publish"]["via"] for topic in sources} == sources
    assert {topic: found[topic, "receive"]["user"].removeprefix("config:") for topic in readers} == readers
