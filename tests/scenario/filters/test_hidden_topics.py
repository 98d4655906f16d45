"""A filter knows only the topics that its owner may see, and an alias gives no rights."""

import pytest

from harness.client import refused
from harness.envelopes import XPATH
from harness.users import write_users

OLD_TOPICS = "http://docs.oasis-open.org/wsn/2004/06/wsn-WS-Topics-1.2-draft-01.xsd"
ROLES = """
[namespaces]
t = urn:test
[role all]
admin = yes
[role some]
subscribe = t:Open//.|t:Hidden/Child
publish = t:Open//.
"""
HIDDEN = "*[starts-with(local-name(), 'Hid')]"


def start(new_daemon, tmp_path, **options):
    users = write_users(tmp_path, {"root": "all", "ann": "some"})
    daemon = new_daemon(config=f"[auth]\nusers = {users}\n{ROLES}", **options)
    return daemon, daemon.client(login=("root", "root")), daemon.client(login=("ann", "ann"))


@pytest.mark.parametrize(
    "probe",
    [
        {"topic": "t:Open", "precondition": "//*[starts-with(local-name(), 'Ini')]"},
        {"topic": "t:Open", "precondition": "*[local-name() = 'TopicExpression'][contains(., 'Ini')]"},
        {"topic": "t:Open[//*[starts-with(local-name(), 'Ini')]]", "dialect": XPATH},
        {"topic": "t:Hidden/Child[../@*[local-name() = 'topic']]", "dialect": XPATH},
    ],
)
def test_a_filter_cannot_confirm_a_hidden_topic(new_daemon, tmp_path, probe):
    _, root, ann = start(new_daemon, tmp_path)
    for topic in "t:Initech", "t:Hidden":
        root.publish(topic, 0)
    pull_points = {client: client.create_pull_point() for client in (root, ann)}
    for client, pull_point in pull_points.items():
        client.subscribe(pull_point, **probe)
    for topic in "t:Open", "t:Hidden/Child":
        root.publish(topic, 1)
    assert [len(client.pull(pull_point)) for client, pull_point in pull_points.items()] == [1, 0]


def test_a_filter_follows_its_owners_grants_through_a_reload(new_daemon, tmp_path):
    daemon, root, ann = start(new_daemon, tmp_path)
    root.publish("t:Initech", 0)
    pull_point = ann.create_pull_point()
    ann.subscribe(pull_point, "t:Open", precondition="//t:Initech")
    root.publish("t:Open", 1)
    assert ann.pull(pull_point) == []
    write_users(tmp_path, {"root": "all", "ann": "all"})
    daemon.reload()
    root.publish("t:Open", 2)
    assert [each.number for each in ann.pull(pull_point)] == [2]


def test_the_current_message_is_sought_among_readable_topics_only(new_daemon, tmp_path):
    _, root, ann = start(new_daemon, tmp_path)
    root.publish("t:Hidden/Price", 1)
    with refused("MultipleTopicsSpecifiedFault", "selects none"):
        ann.current("//Price", dialect=XPATH)
    root.publish("t:Open/Price", 2)
    assert ann.current("//Price", dialect=XPATH).get("n") == "2"
    with refused("MultipleTopicsSpecifiedFault", "selects several"):
        root.current("//Price", dialect=XPATH)


def write_aliases(tmp_path):
    def alias(name, target):
        return f'<Topic name="{name}"><AliasRef>{target}</AliasRef></Topic>'

    folder = tmp_path / "topics"
    folder.mkdir()
    (folder / "space.xml").write_text(
        f'<TopicSpace xmlns="{OLD_TOPICS}" xmlns:t="urn:test" name="Old" targetNamespace="urn:test">'
        f'<Topic name="Secret"/>{alias("Hideout", "t:Open/Real")}<Topic name="Open"><Topic name="Real"/>'
        f"{alias('Out', 't:Secret')}{alias('In', 't:Open/Real')}</Topic></TopicSpace>"
    )
    return folder


def test_publishing_by_an_alias_needs_the_right_to_the_real_topic(new_daemon, tmp_path):
    _, root, ann = start(new_daemon, tmp_path, topics=write_aliases(tmp_path))
    with refused("Sender", "Secret") as refusal:
        ann.publish("t:Open/Out", 1)
    assert refusal.value.reply.status == 403
    ann.publish("t:Open/In", 2)
    assert root.current("t:Open/Real").get("n") == "2"


def test_a_query_cannot_confirm_a_hidden_alias(new_daemon, tmp_path):
    _, root, ann = start(new_daemon, tmp_path, topics=write_aliases(tmp_path))
    pull_points = {client: client.create_pull_point() for client in (root, ann)}
    for client, pull_point in pull_points.items():
        client.subscribe(pull_point, HIDDEN, dialect=XPATH)
    root.publish("t:Open/Real", 1)
    assert [len(client.pull(pull_point)) for client, pull_point in pull_points.items()] == [1, 0]


def test_a_fixed_topic_set_does_not_confirm_a_hidden_topic_at_subscribe(new_daemon, tmp_path):
    _, root, ann = start(
        new_daemon, tmp_path, topics=write_aliases(tmp_path), settings={"topics.fixed": "yes"}
    )
    probe = "*[starts-with(local-name(), 'Sec')]"
    root.subscribe(root.create_pull_point(), probe, dialect=XPATH)
    with refused("TopicNotSupportedFault", "selects no topic"):
        ann.subscribe(ann.create_pull_point(), probe, dialect=XPATH)
