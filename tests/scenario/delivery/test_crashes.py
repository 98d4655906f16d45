"""Nothing acknowledged is lost, whenever the broker dies. WSND_KILLS and WSND_SEED make other runs."""

import os
import random
import time

import pytest

from harness.faulty import on_faulty_disk
from harness.handlers import check_published_once, load_sections
from harness.history import QUICK_RETRIES, Load
from harness.tools import wait_until

KILLS = int(os.environ.get("WSND_KILLS", 20))
SEED = int(os.environ.get("WSND_SEED", 1))
ROUND = 100  # kills of one store, which bounds what a dead host is owed
LONG_LIFE_EVERY = 20

each_round = pytest.mark.parametrize(
    ("seed", "kills"),
    [(SEED + place, min(ROUND, KILLS - done)) for place, done in enumerate(range(0, KILLS, ROUND))],
)


def kill_at_random(daemon, load, seed, kills):
    """Most kills come under load, some during start-up, and some around the broker's sweep of its journal."""
    chance = random.Random(seed)
    for number in range(kills):
        if number % LONG_LIFE_EVERY == LONG_LIFE_EVERY // 2:
            load.wait_for_progress()
            load.trickle(chance.uniform(1, 3))
        elif chance.random() < 0.85:
            load.wait_for_progress()
        time.sleep(chance.uniform(0, 0.04))  # cursors are written every 20 ms
        with load.disturbance():
            daemon.kill()
            load.wait_for_consumers_to_notice()
        daemon.spawn()
    load.wait_for_progress(20)


def report(load, what):
    acknowledged, deliveries, duplicates = load.check()
    print(
        f"{what}: {acknowledged} messages acknowledged, {deliveries} deliveries, {duplicates} of them repeats"
    )


@each_round
def test_nothing_acknowledged_is_lost_to_kill_9(new_daemon, new_consumer, seed, kills):
    daemon = new_daemon(settings=QUICK_RETRIES)
    with Load(new_consumer, [daemon], seed, outages=True) as load:
        kill_at_random(daemon, load, seed, kills)
    report(load, f"{kills} kills")


@each_round
def test_nothing_acknowledged_is_lost_to_a_power_cut(new_daemon, new_consumer, seed, kills):
    daemon = on_faulty_disk(new_daemon, settings=QUICK_RETRIES)
    with Load(new_consumer, [daemon], seed, outages=True) as load:
        kill_at_random(daemon, load, seed, kills)
    report(load, f"{kills} power cuts")


@each_round
def test_each_result_of_a_handler_is_published_once_through_kill_9(new_daemon, new_consumer, seed, kills):
    daemon = new_daemon(settings=QUICK_RETRIES, start=False)
    daemon.configure(load_sections(daemon, new_consumer(validate=False)))
    with Load(new_consumer, [daemon.start()], seed, most_ahead=10) as load:
        kill_at_random(daemon, load, seed, kills)
    report(load, f"{kills} kills, through handlers")
    check_published_once(daemon, load)


def test_nothing_acknowledged_is_lost_on_a_full_disk(new_daemon, new_consumer):
    daemon = on_faulty_disk(new_daemon, settings=QUICK_RETRIES)
    with Load(new_consumer, [daemon], SEED) as load:
        for killed_while_full in (False, True, False, True):
            load.wait_for_progress(30)
            refusals = load.refusals
            daemon.disk_full.touch()
            wait_until(lambda before=refusals: load.refusals > before + 10, "publishers to be refused")
            if killed_while_full:
                with load.disturbance():
                    daemon.kill()
                    load.wait_for_consumers_to_notice()
            daemon.disk_full.unlink()
            if killed_while_full:
                daemon.start()
        load.wait_for_progress(30)
    report(load, "a full disk")


@pytest.mark.threads
def test_a_clean_restart_under_load_loses_nothing(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES | {"server.threads": 3})
    with Load(new_consumer, [daemon], SEED) as load:
        load.wait_for_progress(400)
        with load.disturbance():
            daemon.stop()
            load.wait_for_consumers_to_notice()
        daemon.start()
        load.wait_for_progress(200)
    report(load, "a restart")
