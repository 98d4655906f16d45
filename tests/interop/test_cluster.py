"""Three nodes on one PostgreSQL are one broker."""

import base64
import hashlib
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import envelopes
from harness.api import Api, id_of
from harness.bayeux import LongPolling, Session, bayeux_refused
from harness.client import Fault, refused
from harness.cluster import PUBLIC_URL, Cluster, path
from harness.envelopes import qos
from harness.tools import BUILD, Port, run, wait_until


def numbers(messages):
    return [message.number for message in messages]


def fails(call, *arguments):
    try:
        call(*arguments)
    except Fault as fault:
        return fault
    return None


@pytest.mark.threads
def test_every_operation_works_on_any_node(database, new_daemon, new_consumer):
    cluster = Cluster(new_daemon, database)
    for a, b, c in itertools.permutations(cluster.nodes):
        consumer = new_consumer()
        address = a.subscribe(consumer, "t:Any", selector="@n > 0")
        assert address.startswith(PUBLIC_URL)
        subscription = path(address)
        b.publish("t:Any", 0, 1)
        c.pause(subscription)
        a.publish("t:Any", 2)
        assert b.current("t:Any").get("n") == "2"
        c.renew(subscription, "PT1H")
        b.resume(subscription)
        c.publish("t:Any", 3)
        assert consumer.wait_for_number(3) == [1, 2, 3]
        a.unsubscribe(subscription)
        assert not b.exists(subscription)

        pull_point = path(a.create_pull_point())
        b.publish("t:Direct", 4, to=pull_point)
        c.subscribe(PUBLIC_URL + pull_point, "t:Fed")
        a.publish("t:Fed", 5, 6)
        assert [numbers(node.pull(pull_point, 1)) for node in (b, c, a)] == [[4], [5], [6]]
        assert b.pull(pull_point) == []
        c.call("<wsnt:DestroyPullPoint/>", pull_point)
        with refused("ResourceUnknownFault"):
            a.pull(pull_point)


def test_properties_and_repeats_are_shared(database, new_daemon, consumer):
    a, b, c = Cluster(new_daemon, database).nodes
    a.subscribe(consumer, "t:Gated", precondition="t:Open = 'true'")
    b.publish("t:Gated", 1)
    c.update_property("<t:Open>true</t:Open>")
    headers = f"<wsa:MessageID>urn:once</wsa:MessageID><qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>"
    for node in b, c, a:
        node.call(envelopes.notify(envelopes.message("t:Gated", 2)), headers=headers)
    b.publish("t:Gated", 3)
    assert consumer.wait_for_number(3) == [2, 3]


def test_a_topic_that_one_node_adds_to_a_fixed_set_takes_messages_on_all(database, new_daemon):
    a, b = Cluster(new_daemon, database, size=2, settings={"topics.fixed": "yes"}).nodes
    for number in range(20):
        Api(a).post("topics", topic=f"{{urn:test}}T{number}")
        b.publish(f"t:T{number}", number)
    with refused("TopicNotSupportedFault", "message 2 of 2"):
        b.call(envelopes.notify(envelopes.message("t:T0", 9), envelopes.message("t:Other", 9)))
    assert a.current("t:T0").get("n") == "0"


def test_a_waiting_pull_follows_its_pull_point_to_another_node(database, new_daemon):
    cluster = Cluster(new_daemon, database)
    pull_point = path(cluster.nodes[0].create_pull_point())
    owner = cluster.owner(pull_point)
    asker, third = cluster.others(owner)

    def pull(acknowledge):
        reply = asker.call(
            f"<wsnt:GetMessages>{qos(Wait='PT50S', Acknowledge=acknowledge)}</wsnt:GetMessages>", pull_point
        )
        return numbers(reply.messages), "".join(reply.all("//qos:Batch/text()"))

    third.publish("t:Direct", 1, to=pull_point)
    assert pull("")[0] == [1]
    again, batch = pull("")
    assert again == [1]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(pull, batch)
        wait_until(
            lambda: database.sql("SELECT count(*) FROM wsnd.queues WHERE cursor > 0 AND row_count = 0") == "1"
        )
        owner.stop()
        third.publish("t:Direct", 2, to=pull_point)
        assert waiting.result()[0] == [2]


def test_what_an_ended_subscription_left_outlives_its_node(database, new_daemon):
    cluster = Cluster(new_daemon, database)
    pull_point = cluster.nodes[0].create_pull_point()
    owner = cluster.owner(pull_point)
    asker, third = cluster.others(owner)
    subscription = path(asker.subscribe(pull_point, "t:Left"))

    def pull(acknowledge):
        reply = asker.call(
            f"<wsnt:GetMessages>{qos(Acknowledge=acknowledge)}</wsnt:GetMessages>", path(pull_point)
        )
        return numbers(reply.messages), "".join(reply.all("//qos:Batch/text()"))

    for first in range(0, 5000, 500):  # more than a queue holds in memory
        third.publish("t:Left", *range(first, first + 500))
    asker.pause(subscription)
    third.publish("t:Left", 5000)
    asker.unsubscribe(subscription)
    assert pull("")[0][0] == 0
    owner.kill()
    cluster.settle([asker, third])
    received = []
    pulled, batch = pull("")
    while pulled:
        received += pulled
        pulled, batch = pull(batch)
    assert received == list(range(5000))
    wait_until(lambda: database.sql("SELECT count(*) FROM wsnd.catalog WHERE kind = 'subscription'") == "0")


def test_a_full_queue_rejects_on_every_node(database, new_daemon):
    cluster = Cluster(new_daemon, database, settings={"qos.allow_reject": "yes"})
    pull_point = cluster.nodes[0].create_pull_point()
    policy = qos(MaxEventsPerConsumer=2, DiscardPolicy="RejectNewEvents")
    cluster.nodes[0].subscribe(pull_point, "t:Strict", policy=policy)
    far = cluster.others(cluster.owner(pull_point))[0]
    accepted = [1, 2]
    far.publish("t:Strict", *accepted)

    def rejected():
        fault = fails(far.publish, "t:Strict", len(accepted) + 1)
        accepted.extend([] if fault else [len(accepted) + 1])
        return fault

    assert "RejectNewEvents" in wait_until(rejected).reason
    assert all("RejectNewEvents" in fails(node.publish, "t:Strict", 0).reason for node in cluster.nodes)
    assert numbers(far.pull(path(pull_point))) == accepted
    wait_until(lambda: not fails(far.publish, "t:Strict", 99), "room again")


def test_a_queue_whose_messages_died_with_its_node_is_not_full(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, settings={"qos.allow_reject": "yes"})
    policy = qos(MaxEventsPerConsumer=1, DiscardPolicy="RejectNewEvents", EventReliability="BestEffort")
    consumer.go_down()
    subscription = cluster.nodes[0].subscribe(consumer, "t:Strict", policy=policy)
    owner = cluster.owner(subscription)
    owner.publish("t:Strict", 1)
    wait_until(lambda: database.sql("SELECT count(*) FROM wsnd.catalog WHERE kind = 'full_queue'") == "1")
    trimmed = "SELECT min(floor) = (SELECT position FROM wsnd.head) FROM wsnd.slots"
    wait_until(lambda: database.sql(trimmed) == "t", "nothing to be left for a replay")
    owner.stop()
    rest = cluster.others(owner)
    cluster.settle(rest)
    (far,) = (node for node in rest if node is not cluster.owner(subscription))
    wait_until(lambda: not fails(far.publish, "t:Strict", 2), "room")


def test_while_the_database_is_away_publishers_are_told_to_retry(new_database, new_daemon, consumer):
    database = new_database()
    cluster = Cluster(new_daemon, database, size=2)
    cluster.nodes[0].subscribe(consumer, "t:A")
    database.stop()
    for node in cluster.nodes:
        wait_until(lambda node=node: node.get("/healthz").status == 503)
        assert b"database" in node.get("/healthz").body
        with refused("Receiver", "database"):
            node.publish("t:A", 1)
        with refused("Receiver", "database"):
            node.publish("t:A", 1, delivery=qos(EventReliability="BestEffort"))
    database.start()
    cluster.settle()
    cluster.nodes[1].publish("t:A", 2)
    assert consumer.wait_for_number(2) == [2]


def test_an_sqlite_store_moves_into_postgresql_with_its_backlog(database, new_daemon, consumer):
    single = new_daemon()
    consumer.go_down()
    subscription = single.subscribe(consumer, "t:A")
    single.publish("t:A", 1, 2)
    move = (BUILD / "wsnd", "--data", single.data, "--store", database.url, "--move-store")
    assert "in use by another wsnd" in run(*move, status=1).stderr
    single.stop()
    assert "Copied" in run(*move).stdout
    assert "holds a store already" in run(*move, status=1).stderr

    a, b = Cluster(new_daemon, database, size=2).nodes
    assert b.exists(path(subscription)) and a.current("t:A").get("n") == "2"
    b.publish("t:A", 3)
    consumer.come_back()
    assert consumer.wait_for_number(3) == [1, 2, 3]


def test_a_move_outlasts_a_slow_disk(new_database, new_daemon, background):
    database = new_database()
    single = new_daemon()
    single.publish("t:A", 1)
    single.stop()
    new_daemon("--store", database.url).stop()
    database.sql(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';"
        "CREATE TRIGGER linger AFTER INSERT ON wsnd.journal EXECUTE FUNCTION linger()"
    )
    flags = ("--data", single.data, "--store", database.url, "--set", "store.lease=1s", "--move-store")
    move = background(BUILD / "wsnd", *flags)
    pid = wait_until(lambda: database.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    move.signal(signal.SIGSTOP)
    busy = "state = 'active' OR state_change > now() - interval '1 s'"
    wait_until(lambda: not database.sql(f"SELECT 1 FROM pg_stat_activity WHERE pid = {pid} AND ({busy})"))
    move.signal(signal.SIGCONT)
    assert move.wait() == 0, move.log


def test_a_store_that_cannot_be_used_is_refused_without_showing_the_password(new_database, new_daemon, own):
    database = new_database()

    def refusal(url):
        result = run(BUILD / "wsnd", "--listen", own(Port()).address, "--store", url, status=1)
        assert "s3cr" not in result.stderr and "3t" not in result.stderr and result.stderr.count("\n") == 1
        return result.stderr

    place = f"127.0.0.1:{database.port}"
    new_daemon("--store", database.url).stop()
    database.sql("UPDATE wsnd.head SET format = 99; CREATE ROLE guarded LOGIN PASSWORD 'right'")
    rules = database.data / "pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    database.sql("SELECT pg_reload_conf()")
    assert "from a newer wsnd" in refusal(f"postgresql://wsnd:s3cr3t@{place}/postgres")
    assert "password authentication failed" in refusal(f"postgresql://guarded:s3cr3t@{place}/postgres")
    assert "does not exist" in refusal(f"postgresql://wsnd:s3cr3t@{place}/missing")
    assert "Connection refused" in refusal(f"postgresql://wsnd:s3cr3t@{own(Port()).address}/postgres")
    for password in "s3cr@3t", "s3cr/3t", "s3cr%zz3t":
        assert "URL is not valid" in refusal(f"postgresql://wsnd:{password}@{place}/postgres")
    assert "URL is not valid" in refusal(f"mysql://wsnd:s3cr3t@{place}/postgres")


def test_any_node_reports_on_all_nodes_and_subscriptions(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database)
    consumer.fail()
    subscriptions = [cluster.nodes[0].subscribe(consumer, "t:A") for _ in range(12)]
    cluster.nodes[1].publish("t:A", 1, 2)
    for node in cluster.nodes:
        api = Api(node)
        for subscription in subscriptions:
            where = f"subscriptions/{id_of(subscription)}"
            shown = wait_until(
                lambda a=api, w=where: (each := a.get(w)["delivery"])["health"] == "retrying" and each
            )
            assert shown["backlog"] == 2
            assert shown["node"].endswith(f":{cluster.owner(subscription).port.number}")
        wait_until(lambda a=api: sum(each["backlog"] for each in a.get("cluster")["nodes"]) == 24)
        nodes = api.get("cluster")["nodes"]
        assert sorted(each["slots"] for each in nodes) == [85, 85, 86]
        assert [each["name"].rpartition(":")[2] for each in nodes if each["self"]] == [str(node.port.number)]
        assert b"wsnd_cluster_nodes 3\n" in node.get("/metrics").body
    table = cluster.nodes[0].wsnctl("cluster").stdout
    assert all(f":{node.port.number}" in table for node in cluster.nodes)


def test_a_bayeux_client_hears_of_every_node(database, new_daemon, own):
    a, b = Cluster(new_daemon, database, size=2).nodes
    listener, speaker = own(Session(LongPolling(a))), own(Session(LongPolling(b)))
    listener.handshake()
    speaker.handshake()
    listener.subscribe("/rooms/red")
    speaker.publish("/rooms/red", "one", "two")
    assert listener.wait_for("two") == ["one", "two"]
    Api(b).delete("topics", topic="rooms")
    assert listener.wait_for_count(3)[2]["ext"] == {"reason": "topic_deleted"}

    listener.transport = speaker.transport
    with bayeux_refused(402) as unknown:
        listener.connect()
    assert unknown.value.reply["advice"]["reconnect"] == "handshake"


def test_a_digest_cannot_be_replayed_on_another_node(database, new_daemon, tmp_path):
    users = tmp_path / "users"
    run(BUILD / "wsnctl", "passwd", users, "ann", "--roles", "boss", "--digest", stdin="secret\n")
    config = f"[auth]\nusers = {users}\n[role boss]\nadmin = yes\n"
    a, b = Cluster(new_daemon, database, size=2, config=config).nodes
    oasis = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def publish(node, nonce):
        digest = base64.b64encode(hashlib.sha1(f"{nonce}{created}secret".encode()).digest()).decode()
        security = (
            f'<Security xmlns="{oasis}-wssecurity-secext-1.0.xsd"><UsernameToken><Username>ann</Username>'
            f'<Password Type="{oasis}-username-token-profile-1.0#PasswordDigest">{digest}</Password>'
            f"<Nonce>{base64.b64encode(nonce.encode()).decode()}</Nonce>"
            f'<Created xmlns="{oasis}-wssecurity-utility-1.0.xsd">{created}</Created>'
            "</UsernameToken></Security>"
        )
        node.call(envelopes.notify(envelopes.message("t:A", 1)), headers=security)

    publish(a, "the first nonce")
    assert fails(publish, b, "the first nonce")
    publish(b, "the second nonce")


def test_a_message_is_skipped_from_any_node(database, new_daemon, consumer):
    cluster = Cluster(new_daemon, database)
    consumer.fail(500)
    subscription = id_of(cluster.nodes[0].subscribe(consumer, "t:Any"))
    cluster.nodes[0].publish("t:Any", 1, 2, 3, 4)
    consumer.wait_for_attempts(1)
    letters = [Api(node).post(f"subscriptions/{subscription}/skip")["dead_letter"] for node in cluster.nodes]
    consumer.come_back()
    assert consumer.wait_for_number(4) == [4]
    assert [each["id"] for each in Api(cluster.nodes[0]).get("dead-letters")["dead_letters"]] == letters
