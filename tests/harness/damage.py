"""Stores to damage, on either engine, and the stories that must hold on both."""

import sqlite3
from contextlib import closing

import pytest

from . import envelopes
from .api import Api, id_of
from .client import refused
from .envelopes import event
from .history import QUICK_RETRIES
from .stored import ONCE
from .tools import BUILD, run, wait_until

TOPIC = "t:Orders"
PAGE_SIZE = 8192


def price(number, padding=0):
    """What the payload of that number has, and no other."""
    return f"price {number:04}.11" + " " * padding


def priced(*numbers, padding=0):
    return (event(number, price(number, padding)) for number in numbers)


def sqlite_sql(file, statement):
    """The result as text, in the form of Postgres.sql()."""
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return "\n".join("|".join(map(str, row)) for row in connection.execute(statement))


def second_database(database):
    """The URL of an empty one on the same server."""
    for statement in "DROP DATABASE IF EXISTS second WITH (FORCE)", "CREATE DATABASE second":
        database.sql(statement)
    return database.url.rpartition("/")[0] + "/second"


class Store:
    """A daemon and its store. Damage it while the daemon is stopped."""

    def __init__(self, daemon, place):
        self.daemon = daemon
        self.place = place

    def check(self, *arguments, status):
        return run(BUILD / "wsnd", *self.place, "--check-store", *arguments, status=status)

    def salvage(self):
        """Returns what it printed. The daemon is then on the new store, which a check finds sound."""
        new = self.new_place()
        assert "the store is damaged" in self.check(status=1).stderr
        printed = self.check("--salvage", new, status=0).stdout
        assert "holds a store already" in self.check("--salvage", new, status=1).stderr
        self.place = [self.place[0], new]
        self.daemon.command += self.place
        assert "No damage was found" in self.check(status=0).stdout
        return printed

    def replay_all(self):
        """Forgets all progress, as if the broker had been killed before it wrote any."""
        for table in "backlog", "runs", "queues":
            self.sql(f"DELETE FROM {table}")
        self.sql(self.NO_FLOOR)

    def start_in_vain(self):
        """Returns the log."""
        return run(*self.daemon.command, status=1).stderr


class SqliteStore(Store):
    NO_FLOOR = "UPDATE head SET floor = 0"

    def __init__(self, new_daemon):
        daemon = new_daemon(settings=QUICK_RETRIES)
        super().__init__(daemon, ["--data", daemon.data])
        self.file = daemon.data / "wsnd.db"

    def sql(self, statement):
        return sqlite_sql(self.file, statement)

    def new_place(self):
        return self.daemon.folder / "salvaged"

    def change(self, _table, old, new):
        data = self.file.read_bytes()
        assert old.encode() in data
        self.file.write_bytes(data.replace(old.encode(), new.encode()))

    def leaves(self, table):
        pages = self.sql(f"SELECT pageno FROM dbstat WHERE name = '{table}' AND pagetype = 'leaf'")
        return [int(page) for page in pages.split()]

    def zero_page(self, table, place=0.5):
        """Zeroes the leaf that lies so far through the table."""
        leaves = self.leaves(table)
        return self.zero(leaves[int(place * (len(leaves) - 1))])

    def zero(self, page):
        """Returns what it held."""
        start = (page - 1) * PAGE_SIZE
        data = self.file.read_bytes()
        self.file.write_bytes(data[:start] + bytes(PAGE_SIZE) + data[start + PAGE_SIZE :])
        return data[start : start + PAGE_SIZE]


class PostgresStore(Store):
    NO_FLOOR = "UPDATE slots SET floor = 0"

    def __init__(self, new_daemon, database):
        place = ["--store", database.url]
        super().__init__(new_daemon(*place, settings=QUICK_RETRIES), place)
        self.database = database

    def sql(self, statement):
        return self.database.sql(f"SET search_path = wsnd; {statement}")

    def new_place(self):
        return second_database(self.database)

    def change(self, table, old, new):
        at = f"position('{old}'::bytea IN data)"
        changed = f"overlay(data PLACING '{new}'::bytea FROM {at})"
        assert self.sql(f"UPDATE {table} SET data = {changed} WHERE {at} > 0 RETURNING 1")


def store_backlog(store, consumer, numbers, padding=0, policy=""):
    """Leaves the daemon stopped, and returns the paused subscription that is owed the numbers."""
    subscription = store.daemon.subscribe(consumer, TOPIC, policy=policy)
    store.daemon.pause(subscription)
    store.daemon.publish(TOPIC, *priced(*numbers, padding=padding))
    store.daemon.stop()
    return subscription


def metric(daemon, name):
    return Api(daemon).get("status")["metrics"][name]


def delivery_of(daemon, subscription):
    return Api(daemon).get(f"subscriptions/{id_of(subscription)}")["delivery"]


def assert_tells_of_damage(daemon):
    health = daemon.get("/healthz")
    assert health.status == 200 and b"the store is damaged" in health.body
    assert "--check-store" in Api(daemon).get("status")["damage"]
    assert b"wsnd_store_sound 0" in daemon.get("/metrics").body


class DamageStories:
    """A subclass has the fixture `store`."""

    def test_a_changed_message_is_set_aside_and_the_rest_flows(self, store, consumer):
        daemon = store.daemon
        assert daemon.get("/healthz").body.strip() == b"ok"
        subscription = store_backlog(store, consumer, [1, 2, 3])
        store.change("journal", price(2), price(9))
        daemon.start().resume(subscription)
        assert consumer.wait_for_number(3) == [1, 3]
        assert daemon.log.count("is damaged, and is set aside") == 1
        assert metric(daemon, "wsnd_store_damaged_total") == 1
        delivery = delivery_of(daemon, subscription)
        assert delivery["dropped"]["damaged"] == 1 and "damaged" in delivery["last_error"]
        assert_tells_of_damage(daemon)
        daemon.stop()
        assert store.sql("SELECT count(*) FROM notes WHERE kind = 'set_aside'") == "1"
        assert_tells_of_damage(daemon.start())

    def test_a_changed_part_of_a_backlog_costs_only_its_messages(self, store, consumer):
        subscription = store_backlog(store, consumer, range(300))
        first, second = store.sql("SELECT first FROM runs ORDER BY first LIMIT 2").split()
        store.sql(
            f"UPDATE runs SET data = (SELECT data FROM runs WHERE first = {first}) WHERE first = {second}"
        )
        store.daemon.start().resume(subscription)
        store.daemon.publish(TOPIC, 1000)
        assert consumer.wait_for_number(1000) == [*range(128), *range(256, 300), 1000]
        assert_tells_of_damage(store.daemon)
        wait_until(lambda: metric(store.daemon, "wsnd_backlog_messages") == 0, "the backlog to be empty")
        assert delivery_of(store.daemon, subscription)["dropped"]["damaged"] == 128

    def test_what_a_changed_backlog_has_lost_leaves_room_in_its_queue(self, store, consumer):
        policy = envelopes.qos(MaxEventsPerConsumer=20)
        subscription = store_backlog(store, consumer, range(20), policy=policy)
        store.sql("UPDATE runs SET first = first - 1")
        daemon = store.daemon.start()
        wait_until(lambda: delivery_of(daemon, subscription)["dropped"].get("damaged") == 20, "the count")
        wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 0, "the backlog to be empty")
        daemon.resume(subscription)
        daemon.publish(TOPIC, 1000)
        assert consumer.wait_for_number(1000) == [1000]

    def test_a_changed_current_message_is_refused_until_the_next(self, store):
        store.daemon.publish(TOPIC, *priced(1))
        store.daemon.stop()
        store.change("journal", price(1), price(9))
        with refused("Receiver", "current message is damaged"):
            store.daemon.start().current(TOPIC)
        store.daemon.publish(TOPIC, 2)
        assert store.daemon.current(TOPIC).get("n") == "2"

    def test_a_topic_is_not_given_the_current_message_of_another(self, store):
        for topic in "t:A", "t:B":
            store.daemon.publish(topic, 1)
        wait_until(lambda: store.sql("SELECT count(*) FROM currents") == "2", "both to be in their table")
        store.daemon.stop()
        store.sql("UPDATE currents SET position = (SELECT max(position) FROM currents)")
        with refused("Receiver", "current message is damaged"):
            store.daemon.start().current("t:A")

    def test_a_changed_dead_letter_is_set_aside_and_the_others_are_listed(self, store, consumer):
        daemon = store.daemon
        consumer.respond = lambda request: 400 if {1, 3} & {each.number for each in request.messages} else 202
        daemon.subscribe(consumer, TOPIC)
        daemon.publish(TOPIC, *priced(1, 2, 3, 4))
        wait_until(lambda: len(Api(daemon).get("dead-letters")["dead_letters"]) == 2, "two dead letters")
        daemon.stop()
        store.change("notes", price(1), price(9))
        (letter,) = Api(daemon.start()).get("dead-letters")["dead_letters"]
        assert price(3) in letter["message"]["payload"]
        assert_tells_of_damage(daemon)
        assert letter["subscription"] not in daemon.log

    def test_a_changed_subscription_keeps_the_broker_from_starting(self, store, consumer):
        subscription = store_backlog(store, consumer, [1])
        store.change("catalog", "/consumer", "/consumes")
        log = store.start_in_vain()
        assert "fails its checksum" in log and "--salvage" in log
        assert id_of(subscription)[:8] in log and id_of(subscription) not in log

    def test_a_message_with_changed_targets_goes_to_nobody_else(self, store):
        daemon = store.daemon
        meant, other = daemon.create_pull_point(), daemon.create_pull_point()
        daemon.publish(None, 1, to=meant)
        daemon.publish(None, 2, to=other)
        daemon.kill()
        store.replay_all()
        last = "(SELECT max(position) FROM journal)"
        store.sql(
            f"UPDATE journal SET targets = (SELECT targets FROM journal WHERE position = {last})"
            " WHERE targets IS NOT NULL"
        )
        assert [message.number for message in daemon.start().pull(other)] == [2]
        assert_tells_of_damage(daemon)

    def test_a_salvage_keeps_all_that_is_whole(self, store, new_consumer):
        daemon, kept, lost = store.daemon, new_consumer(), new_consumer()
        identity = Api(daemon).get("status")["identity"]
        once = envelopes.notify(envelopes.message("t:Other", 1))
        daemon.call(once, headers=ONCE)
        daemon.pause(daemon.subscribe(f"{lost.url}/gone", TOPIC))
        subscription = store_backlog(store, kept, range(300))
        assert "600 deliveries in backlogs" in store.check(status=0).stdout
        store.change("journal", price(7), price(9))
        store.change("catalog", "/gone", "/gene")

        printed = store.salvage()
        assert printed.count("Damage:") == 2 and "Lost with their messages: 2 deliveries" in printed
        daemon.start().resume(subscription)
        daemon.publish(TOPIC, 1000)
        assert kept.wait_for_number(1000) == [*range(7), *range(8, 300), 1000]
        assert daemon.current("t:Other").get("n") == "1"
        daemon.call(once, headers=ONCE)
        status = Api(daemon).get("status")
        assert status["metrics"]["wsnd_messages_ignored_total"]["duplicate"] == 1
        assert (status["identity"], status["damage"], status["metrics"]["wsnd_subscriptions"]) == (
            identity,
            None,
            1,
        )
        daemon.stop()
        store.check(status=0)

    @pytest.mark.parametrize(
        "change",
        ["pins SET count = count + 1", "queues SET row_count = row_count + 1", "head SET position = 1"],
    )
    def test_a_salvage_works_out_the_sums_again(self, store, consumer, change):
        subscription = store_backlog(store, consumer, [1, 2])
        store.sql(f"UPDATE {change}")
        store.salvage()
        store.daemon.start().resume(subscription)
        store.daemon.publish(TOPIC, 3)
        assert consumer.wait_for_number(3) == [1, 2, 3]
