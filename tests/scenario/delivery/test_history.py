"""Messages that stay after delivery, and their replay, as docs/history.md describes them."""

import json
import shutil

import pytest

from harness.api import Api, api_refused, id_of
from harness.bayeux import bayeux_refused
from harness.client import refused
from harness.damage import SqliteStore, sqlite_sql
from harness.envelopes import CONCRETE, XPATH, event, expression, message, notify, qos
from harness.federation import link, new_broker
from harness.history import QUICK_RETRIES
from harness.metrics import metric
from harness.replay import (
    EARLIEST,
    Gate,
    check_salvage,
    check_size_limit,
    history_section,
    kept,
    numbers_of,
    publish_range,
)
from harness.tools import BUILD, run, wait_until
from harness.users import write_users

REFUSAL = "UnsupportedPolicyRequestFault"


@pytest.fixture
def keeper(new_daemon):
    return new_daemon(config=history_section(), settings=QUICK_RETRIES)


def publish_apart(daemon, *numbers):
    """Each at a time of its own. Returns all that is kept."""
    for number in numbers:
        daemon.publish("t:Orders", number)
        last = kept(daemon)[-1]["published"]
        wait_until(lambda last=last: kept(daemon, until="0s")[-1:] == kept(daemon, since=last)[-1:])
    return kept(daemon)


@pytest.mark.threads
def test_a_subscription_starts_at_the_earliest_at_a_time_or_after_an_id(keeper, new_consumer):
    messages = publish_apart(keeper, 1, 2, 3)
    starts = {"Earliest": [1, 2, 3, 4], messages[1]["published"]: [2, 3, 4], messages[1]["id"]: [3, 4]}
    consumers = {start: new_consumer() for start in starts}
    for start, consumer in consumers.items():
        keeper.subscribe(consumer, "t:Orders", policy=qos(StartFrom=start))
    keeper.publish("t:Orders", 4)
    assert {start: consumer.wait_for_number(4) for start, consumer in consumers.items()} == starts


def test_a_replay_goes_through_the_filter_and_topics_without_a_history_follow(keeper, consumer):
    for number, topic in enumerate(["t:Orders/A", "t:Orders/B", "t:Other", "t:Orders/A", "t:Orders/A"]):
        keeper.publish(topic, number)
    keeper.subscribe(consumer, "t:Orders/A|t:Other", selector="@n != 3", policy=EARLIEST)
    keeper.publish("t:Other", 5)
    assert consumer.wait_for_number(5) == [0, 4, 5]


def test_the_subscriptions_of_a_pull_point_start_where_it_says(keeper):
    for number in range(4):
        keeper.publish(f"t:Orders/{'AB'[number % 2]}", number)
    reply = keeper.call(f"<wsnt:CreatePullPoint>{EARLIEST}</wsnt:CreatePullPoint>")
    pull_point = reply.text("//wsnt:PullPoint/wsa:Address")
    for topic in "t:Orders/A", "t:Orders/B":
        keeper.subscribe(pull_point, topic)
    keeper.publish("t:Orders/A", 4)
    assert [each.number for each in keeper.pull(pull_point)] == [0, 1, 2, 3, 4]


def test_what_cannot_be_replayed_is_refused_with_the_cause(keeper, consumer):
    keeper.publish("t:Orders", 1)
    with refused(REFUSAL, "none of these topics has a history"):
        keeper.subscribe(consumer, "t:Other", policy=EARLIEST)
    with refused(REFUSAL, "precondition"):
        keeper.subscribe(consumer, "t:Orders", precondition="true()", policy=EARLIEST)
    with refused(REFUSAL, "in the future"):
        keeper.subscribe(consumer, "t:Orders", policy=qos(StartFrom="2999-01-01T00:00:00Z"))
    for start in "0123456789abcdef-7", "2020-01-31", "yesterday":
        with refused(REFUSAL, start, "still kept"):
            keeper.subscribe(consumer, "t:Orders", policy=qos(StartFrom=start))
    assert metric(keeper, "wsnd_subscriptions") == 0
    subscription = keeper.subscribe(consumer, "t:Orders")
    assert "cannot be changed" in keeper.wsnctl("change", subscription, "--since", "1h", status=None).stderr


@pytest.mark.threads
def test_a_crash_in_mid_replay_leaves_no_gap_and_repeats_nothing_that_was_recorded(keeper, new_consumer):
    publish_range(keeper, range(3000))
    gate = Gate(requests=12)
    consumer = new_consumer(respond=gate)
    subscription = keeper.subscribe(consumer, "t:Orders", policy=EARLIEST + qos(MaximumBatchSize=100))
    consumer.wait_for_attempts(13)
    keeper.publish("t:Orders", 3000)
    assert Api(keeper).get(f"subscriptions/{id_of(subscription)}")["replaying"]
    file = keeper.data / "wsnd.db"
    recorded = (
        "SELECT count(*) FROM history, notes WHERE kind = 'replay'"
        " AND position <= substr(CAST(data AS TEXT), instr(CAST(data AS TEXT), ' ')) + 0"
    )
    wait_until(lambda: int(sqlite_sql(file, recorded)) == len(consumer.numbers), "the progress to be written")
    keeper.kill()
    gate.opened.set()
    keeper.start()
    assert consumer.wait_for_number(3000) == list(range(3001))
    wait_until(lambda: not Api(keeper).get(f"subscriptions/{id_of(subscription)}")["replaying"])
    wait_until(lambda: sqlite_sql(file, "SELECT count(*) FROM notes WHERE kind = 'replay'") == "0")


def test_a_replay_is_longer_than_the_queue_may_be(keeper, consumer):
    publish_range(keeper, range(1500))
    keeper.subscribe(consumer, "t:Orders", policy=EARLIEST + qos(MaxEventsPerConsumer=2))
    assert consumer.wait_for_number(1499) == list(range(1500))


def test_replays_for_consumers_that_fail_leave_memory_to_the_others(new_daemon, new_consumer):
    daemon = new_daemon(config=history_section(), settings={"server.threads": 1})
    daemon.publish("t:Orders", *(event(number, "x" * 300_000) for number in range(8)))
    failing, healthy = new_consumer(validate=False), new_consumer(validate=False)
    failing.fail(headers={"Retry-After": "600"})
    for _ in range(40):
        daemon.subscribe(failing, "t:Orders", policy=EARLIEST + qos(MaximumBatchSize=1))
    daemon.subscribe(healthy, "t:Orders", policy=EARLIEST)
    assert healthy.wait_for_number(7) == list(range(8))


def test_a_rewind_sends_again_what_was_delivered_and_not_what_is_waiting(keeper, consumer):
    subscription = keeper.subscribe(consumer, "t:Orders")
    keeper.publish("t:Orders", 1, 2, 3)
    wait_until(lambda: metric(keeper, "wsnd_messages_delivered_total") == 3)
    keeper.pause(subscription)
    keeper.publish("t:Orders", 4, 5)
    keeper.wsnctl("rewind", subscription, "--since", kept(keeper)[0]["id"])
    keeper.resume(subscription)
    keeper.publish("t:Orders", 6)
    assert consumer.wait_for_number(6) == [1, 2, 3, 2, 3, 4, 5, 6]
    with api_refused(400, "has a history"):
        Api(keeper).post(f"subscriptions/{id_of(keeper.subscribe(consumer, 't:Other'))}/rewind", since="1h")


def test_a_message_that_a_topic_query_cannot_judge_becomes_a_dead_letter(keeper, consumer):
    keeper.publish("t:Orders", 1)
    path = expression("wsnt:TopicExpression", "t:Orders", CONCRETE)
    subscription = keeper.subscribe(consumer, "t:Orders[not(*)]", dialect=XPATH, filters=path)
    keeper.call(notify(*(message(f"t:B{number}" + "/x" * 19, 0) for number in range(510))))
    keeper.wsnctl("rewind", subscription, "--since", "Earliest")
    [letter] = wait_until(lambda: Api(keeper).get("dead-letters")["dead_letters"])
    assert "XPath topic expression" in letter["cause"]


def test_the_api_pages_through_a_range(keeper):
    messages = publish_apart(keeper, 1, 2, 3, 4, 5)
    keeper.publish("t:Orders/Sub", 6)
    first = Api(keeper).get("history", topics="t:Orders", limit=2)
    assert numbers_of(first["messages"]) == [1, 2]
    assert numbers_of(kept(keeper, "t:Orders", after=first["next"], limit=1)) == [3, 4, 5]
    assert numbers_of(kept(keeper, after=messages[3]["id"])) == [5, 6]
    assert numbers_of(kept(keeper, since=messages[1]["published"], until=messages[3]["published"])) == [2, 3]
    assert numbers_of(kept(keeper, since="1h", selector="@n mod 2 = 0", limit=2)) == [2, 4, 6]
    assert kept(keeper, until="1h") == []
    for words, query in {
        "has a history": {"topics": "t:Other"},
        "still kept": {"topics": "t:Orders", "after": "nonsense"},
        "until": {"topics": "t:Orders", "until": "noon"},
        "namespaces": {"topics": "t:Orders", "namespaces": "{"},
        "topics": {},
    }.items():
        with api_refused(400, words):
            Api(keeper).get("history", **query)


def test_wsnctl_prints_the_history_and_listens_from_it(keeper):
    publish_range(keeper, range(1200), content="<price>7</price>")
    keeper.publish("t:Orders", event(1200, "<price>90</price>"))
    lines = keeper.wsnctl("history", "o:Orders", "--ns", "o=urn:test", "--since", "1h", "--json").stdout
    assert numbers_of(map(json.loads, lines.splitlines())) == list(range(1201))
    [line] = keeper.wsnctl("history", "t:Orders", "--where", "$.price > 80").stdout.splitlines()
    assert f" {kept(keeper)[-1]['id']} t:Orders <" in line
    assert len(keeper.wsnctl("history", "t:Orders", "--count", "3").stdout.splitlines()) == 3
    heard = keeper.wsnctl("listen", "t:Orders", "--since", "1h", "--count", "2", "--json").stdout
    assert numbers_of(map(json.loads, heard.splitlines())) == [0, 1]


def test_a_reader_gets_only_what_it_is_granted(new_daemon, consumer, tmp_path):
    users = write_users(tmp_path, {"root": "all", "ann": "some"})
    roles = f"[auth]\nusers = {users}\n[role all]\nadmin = yes\n[role some]\nsubscribe = t:Orders/Open\n"
    daemon = new_daemon(config=roles + history_section())
    root, ann = (daemon.client(login=(name, name)) for name in ("root", "ann"))
    for number, topic in enumerate(["Open", "Secret", "Open"]):
        root.publish(f"t:Orders/{topic}", number)
    assert numbers_of(kept(root)) == [0, 1, 2]
    assert numbers_of(kept(ann)) == [0, 2]
    with api_refused(403):
        kept(ann, "t:Orders/Secret")
    subscription = ann.subscribe(consumer, "t:Orders//.", policy=EARLIEST)
    assert consumer.wait_for_number(2) == [0, 2]
    with api_refused(403):
        Api(ann).post(f"subscriptions/{id_of(subscription)}/rewind", since="1h")


def test_a_browser_catches_up_with_since(keeper, join):
    publisher = join(keeper)
    publisher.publish("/t/Orders", 1, 2, 3)
    session = join(keeper, "/t/Orders", since=kept(keeper)[0]["id"])
    publisher.publish("/t/Orders", 4)
    assert session.wait_for(4) == [2, 3, 4]
    for channel, since, words in [
        ("/t/Other", "Earliest", "has a history"),
        ("/t/Orders", "Earliest", "unsubscribe"),
        ("/t/Orders/A", 5, "string"),
    ]:
        with bayeux_refused(400, words):
            session.subscribe(channel, since=since)


def test_a_stored_session_keeps_its_replay_across_a_restart(new_daemon, join):
    daemon = new_daemon(config=history_section(), settings={"bayeux.sessions": "stored"})
    join(daemon).publish("/t/Orders", 1, 2, 3)
    session = join(daemon, "/t/Orders", since="Earliest")
    daemon.crash_and_restart()
    join(daemon).publish("/t/Orders", 4)
    assert session.wait_for(4) == [1, 2, 3, 4]


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_link_starts_from_the_far_history(keeper, new_daemon, consumer, mode):
    keeper.publish("t:Orders", 1, 2)
    near = new_broker(new_daemon)
    near.subscribe(consumer, "t:Orders")
    near.configure(link("far", keeper, mode=mode, policy="StartFrom=Earliest"))
    assert near.reload()
    keeper.publish("t:Orders", 3)
    assert consumer.wait_for_number(3) == [1, 2, 3]


def test_a_reload_begins_and_ends_the_keeping(new_daemon):
    daemon = new_daemon(config=history_section(topics="t:Other"))
    for number, topics in enumerate(["t:Orders", "t:Other", "t:Orders"]):
        daemon.publish("t:Orders", number)
        daemon.configure(history_section(topics=topics))
        assert daemon.reload()
    assert numbers_of(kept(daemon)) == [1]


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (history_section(limit=""), "needs a limit"),
        (history_section(topics=""), "needs topics"),
        (history_section(topics="q:Orders"), "topics in [history orders]"),
    ],
)
def test_a_bad_section_is_refused(tmp_path, section, words):
    (tmp_path / "wsnd.ini").write_text(section)
    assert (
        words in run(BUILD / "wsnd", "--config", tmp_path / "wsnd.ini", "--check-config", status=None).stderr
    )


def test_the_oldest_go_at_the_size_limit_and_their_space_is_used_again(daemon):
    file = daemon.data / "wsnd.db"
    check_size_limit(daemon, lambda query: sqlite_sql(file, query))
    assert int(sqlite_sql(file, "PRAGMA freelist_count")) > int(sqlite_sql(file, "PRAGMA page_count")) / 2


def test_a_backup_has_the_history(keeper, new_daemon, tmp_path):
    keeper.publish("t:Orders", 1, 2)
    keeper.wsnctl("backup", tmp_path / "copy.db")
    restored = new_daemon(config=history_section(), start=False)
    restored.data.mkdir()
    shutil.copy(tmp_path / "copy.db", restored.data / "wsnd.db")
    assert kept(restored.start()) == kept(keeper) != []


def test_a_salvage_keeps_what_is_whole_of_the_history(new_daemon, consumer):
    check_salvage(SqliteStore(new_daemon), consumer)
