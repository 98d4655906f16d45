"""Metrics, logs, backups, and the commands of wsnctl that use the management API."""

import json
import re
import shutil
import threading

from harness.api import Api, api_refused, id_of
from harness.envelopes import envelope, event, subscribe
from harness.metrics import metric
from harness.tools import SOURCE, Port, wait_until


def rows(result):
    return [re.split(r" {2,}", line.strip()) for line in result.stdout.splitlines()]


def metrics_table(text):
    """The rows that docs/operations.md must have."""
    for name, meaning, kind in re.findall(r"^# HELP (\S+) (.*)\n# TYPE \S+ (\w+)", text, re.M):
        labels = re.findall(rf'^{name}{{(\w+)="(.*?)"', text, re.M)
        values = "" if name == "wsnd_build_info" else ", ".join(value for _, value in labels)
        label = f". `{labels[0][0]}`: {values}" if values else ""
        yield f"| `{name}` | {kind} | {meaning}{label} |"


def test_the_page_of_metrics_is_current(daemon):
    page = (SOURCE / "docs/operations.md").read_text()
    documented = re.findall(r"^\| `(?:wsnd|process)_\w+` .*", page, re.M)
    expected = set(metrics_table(daemon.get("/metrics").body.decode()))
    assert set(documented) == expected, "\n".join(["add to docs/operations.md:", *expected - set(documented)])


def test_metrics_count_and_use_adds_no_series(daemon, consumer):
    def series():
        return re.findall(r"^(\w\S*) ", daemon.get("/metrics").body.decode(), re.M)

    before = series()
    daemon.subscribe(consumer, "t:A")
    daemon.publish("t:A", 1, 2)
    wait_until(lambda: metric(daemon, "wsnd_messages_delivered_total") == 2)
    assert (metric(daemon, "wsnd_subscriptions"), metric(daemon, "wsnd_healthy")) == (1, 1)
    assert series() == before and len(set(before)) == len(before)


def test_json_logs_are_one_object_a_line(new_daemon):
    daemon = new_daemon(settings={"log.format": "json", "log.level": "debug"})
    Api(daemon).post("topics", topic="Ünï")
    daemon.stop()
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert all(line.keys() == {"time", "level", "message"} for line in lines)
    assert any(line["level"] == "debug" and "Ünï" in line["message"] for line in lines)


def test_a_backup_under_load_restores_what_was_acknowledged(daemon, new_daemon, consumer, tmp_path):
    subscription = daemon.subscribe(consumer, "t:A")
    daemon.pause(subscription)
    daemon.publish("t:A", *(event(number, "x" * 500_000) for number in range(10)))  # several pieces
    finished = threading.Event()

    def keep_publishing():
        for number in range(10, 2000):
            if not finished.is_set():
                daemon.publish("t:A", number)

    publisher = threading.Thread(target=keep_publishing)
    publisher.start()
    file = tmp_path / "a backup.db"
    report = json.loads(daemon.wsnctl("backup", file, "--json").stdout)
    finished.set()
    publisher.join()
    assert (report["size"], file.stat().st_mode & 0o777) == (file.stat().st_size, 0o600)
    assert "exists already" in daemon.wsnctl("backup", file, status=1).stderr
    assert "cannot write" in daemon.wsnctl("backup", tmp_path / "missing/b.db", status=1).stderr
    assert not [*daemon.data.glob("*backup*"), *tmp_path.glob("*partial*")]

    restored = new_daemon(start=False)
    restored.data.mkdir()
    shutil.copy(file, restored.data / "wsnd.db")
    leftover = restored.data / ".backup-in-progress-0"
    leftover.touch()
    Api(restored.start()).post(f"subscriptions/{id_of(subscription)}/resume")
    restored.publish("t:A", -1)
    *numbers, _ = consumer.wait_for_number(-1)
    assert numbers == list(range(len(numbers))) and len(numbers) >= 10
    assert not leftover.exists()


def test_a_newer_backup_replaces_the_older(daemon):
    api = Api(daemon)
    older, newer = api.post("backups"), api.post("backups")
    with api_refused(404, "newer"):
        api.get(f"backups/{older['id']}")
    assert daemon.get(f"/api/v1/backups/{newer['id']}").body.startswith(b"SQLite format 3")
    assert daemon.get(f"/api/v1/backups/{newer['id']}?offset={newer['size']}").body == b""


def test_list_lines_subscriptions_up_and_escapes_their_text(daemon, consumer, own):
    assert "no subscriptions" in daemon.wsnctl("list").stderr
    odd = daemon.subscribe(consumer, "m:Orders", selector="@a = '\u202e\n'")
    dead = f"http://{own(Port()).address}/"
    failing = daemon.subscribe(dead, "m:Trades")
    daemon.publish("m:Trades", 1, 2)
    wait_until(lambda: "failing" in daemon.wsnctl("list").stdout)

    titles, first, second = rows(daemon.wsnctl("list", "--sort", "backlog"))
    assert titles[:3] == ["ID", "STATE", "BACKLOG"]
    assert first[:7] == [id_of(failing), "failing", "2", "0", "-", dead, "m:Trades"] and "refused" in first[7]
    assert second[0] == id_of(odd) and second[6].isascii()
    found = daemon.wsnctl("list", "--search", "m:", "--limit", "1", "--json")
    assert len(json.loads(found.stdout)["subscriptions"]) == 1 and "1 of 2" in found.stderr
    pull_point = id_of(daemon.create_pull_point())
    assert rows(daemon.wsnctl("list", "pull-points"))[1][0] == pull_point
    assert "active, failing" in daemon.wsnctl("list", "--state", "odd", status=1).stderr


def test_a_list_longer_than_a_page_is_whole_and_sorted(daemon, consumer, own):
    connections = [own(daemon.connect()) for _ in range(100)]  # many at once share a commit
    made = []
    for first in range(0, 2100, len(connections)):
        for number, connection in enumerate(connections, first):
            body = envelope(subscribe(consumer.url, f"t:N{number}")).encode()
            connection.request("POST", "/wsn", body, {"Content-Type": "text/xml"})
        for connection in connections:
            made.append(re.search(r"/subscriptions/(\w+)", connection.getresponse().read().decode())[1])
    behind = Api(daemon).post(f"subscriptions/{made[5]}/pause")["id"]
    daemon.publish("t:N5", 1)
    wait_until(lambda: Api(daemon).get(f"subscriptions/{behind}")["delivery"]["backlog"])
    listed = [row[0] for row in rows(daemon.wsnctl("list", "--sort", "backlog", "--limit", "5000"))[1:]]
    assert listed[0] == behind and sorted(listed) == sorted(made)


def test_types_are_indented_under_their_ancestors(daemon):
    types = {
        (each["name"], each["kind"]) for each in json.loads(daemon.wsnctl("types", "--json").stdout)["types"]
    }
    lines = daemon.wsnctl("types").stdout.splitlines()[1:]
    assert len(lines) == len(types)
    depths = {line.split()[0]: len(line) - len(line.lstrip()) for line in lines}
    assert depths["m:Trade"] < depths["m:BlockTrade"]


def test_a_link_is_added_listed_and_removed(new_daemon, consumer, tmp_path):
    east = new_daemon()
    west = new_daemon(config=f"[link fixed]\nurl = {east.endpoint}\ntopics = Other\n")
    secret = tmp_path / "east.secret"
    secret.write_text("hunter2\n")
    login = ("--far-user", "west", "--far-password-file", secret)
    terms = ("m:Orders", "m:Trades", "--where", "$.n > 1", "--order", "priority")
    west.subscribe(consumer)
    west.wsnctl("link", "add", "east", east.endpoint, *terms, *login)
    wait_until(
        lambda: (
            [row[:2] for row in rows(west.wsnctl("link", "list"))[1:]] == [["east", "up"], ["fixed", "up"]]
        )
    )
    (far,) = Api(east).get("subscriptions", search="Orders")["subscriptions"]
    assert far["policy"]["OrderPolicy"] == "PriorityOrder"
    east.publish("m:Trades", 1, 2)
    assert consumer.wait_for_number(2) == [2]
    assert "hunter2" not in west.wsnctl("link", "list", "--json").stdout + west.log

    west.wsnctl("link", "add", "east", east.endpoint, status=1)
    assert "url" in west.wsnctl("link", "add", "bad", "ftp://127.0.0.1/", status=1).stderr
    assert "configuration file" in west.wsnctl("link", "remove", "fixed", status=1).stderr
    west.wsnctl("link", "remove", "east")
    west.wsnctl("link", "remove", "east", status=4)
    wait_until(lambda: Api(east).get("subscriptions")["total"] == 1)


def test_a_lone_broker_is_a_cluster_of_one_with_no_cameras(daemon):
    assert rows(daemon.wsnctl("cluster"))[1][1:3] == ["yes", "256"]
    assert json.loads(daemon.wsnctl("cluster", "--json").stdout)["store"] == "sqlite"
    assert json.loads(daemon.wsnctl("camera", "list", "--json").stdout) == {"cameras": []}


def test_dead_letters_are_not_purged_by_a_slip(daemon):
    assert "--all" in daemon.wsnctl("dead-letters", "purge", status=1).stderr
    daemon.wsnctl("dead-letters", "purge", "", status=4)
    assert daemon.wsnctl("dead-letters", "purge", "--all").stdout == "0 purged\n"
