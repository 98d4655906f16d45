"""The screens of the history, of the network, and of what sections declare."""

from harness import notification
from harness.api import Api, id_of
from harness.bridges import bridges, section
from harness.camera import PASSWORD, USER, Camera
from harness.handlers import xslt_handler
from harness.mqtt_server import PUBLISH, MqttServer
from harness.tools import Port, wait_until


def fill_in(browser, **values):
    for name, value in values.items():
        browser.fill(f"[name={name}]:enabled", value)


def test_the_history_is_browsed_and_a_subscription_rewound(browser, daemon, consumer, visit):
    visit("history")
    browser.find("main", "No messages are kept")
    daemon.configure(section("history", "all", topics="t:A//.", keep="7d"))
    assert daemon.reload()
    daemon.publish("t:A", *range(60))
    daemon.publish("t:A/B", 60)
    browser.find("main", "is kept for 7 days")
    browser.click("form button", "Search")
    browser.click(".bar button[aria-disabled=false]", "Next")
    browser.find(".bar", "Page 2: 11 messages")
    browser.driver.refresh()
    browser.find(".bar", "Page 2: 11 messages")

    for values, selector, words in [
        ({"where": "$.n > 57"}, ".bar", "Page 1: 3 messages"),
        ({"topics": "t:A/B", "since": "1h"}, ".bar", "Page 1: 1 message"),
        ({"until": "2020-01-01 12:00"}, ".empty", "No kept message matches"),
        ({"topics": "t:Other"}, ".notice.bad", "history"),
    ]:
        fill_in(browser, **values)
        browser.press("ENTER")
        browser.find(selector, words)

    subscription = id_of(daemon.subscribe(consumer, "t:A/B"))
    browser.click("button", "Rewind a subscription")
    browser.fill("dialog [name=subscription]", subscription[:8] + "\n")
    consumer.wait_for(1)
    visit(f"subscriptions/{subscription}")
    browser.click("header button", "Rewind")
    browser.fill("dialog [name=since]", "nonsense\n")
    browser.find("dialog .notice.bad")
    browser.fill("dialog [name=since]", "Earliest\n")
    assert [message.number for message in consumer.wait_for(2)] == [60, 60]


def test_a_subscription_is_made_by_keyboard(browser, daemon, consumer, visit):
    visit("subscriptions")
    browser.find(".empty", "Nobody")
    browser.tab_to("New subscription")
    browser.press("ENTER")
    browser.find("[name=consumer]")
    browser.press("TAB", consumer.url, "TAB", "TAB", "tt:A", "TAB", "$.n > 1", "ENTER")
    browser.find(".notice.bad", '"tt"')
    browser.fill("[name=topics]", "t:A\n")
    browser.find(".tile", "active")
    browser.find(".notice", "No topic matches yet")
    daemon.publish("t:A", 1, 2)
    assert consumer.wait_for_number(2) == [2]


def test_a_link_is_added_and_removed(browser, daemon, new_daemon, consumer, visit):
    east = new_daemon()
    daemon.subscribe(consumer, "m:Orders")
    visit("links")
    browser.click("a", "Add a link")
    fill_in(browser, name="east", url="east.example", topics="m:Orders\n")
    browser.find(".notice.bad", "url")
    fill_in(browser, url=east.endpoint + "\n")
    browser.find("td .badge", "up")
    east.publish("m:Orders", 1)
    consumer.wait_for_number(1)
    browser.click("td button", "Remove")
    browser.click("dialog button", "Remove")
    browser.find(".empty", "no links")


def test_bridges_are_added_and_removed(browser, daemon, own, visit):
    server = own(MqttServer())
    visit("new-bridge")
    fill_in(browser, name="home", url=f"mqtt://{server.port.address}", receive="in", send="t:A\n")
    server.log_in()
    browser.find("td .badge", "up")
    daemon.publish("t:A", 1, 2)
    assert b"wsnd/t/A" in server.expect(PUBLISH)
    browser.find("td[data-label=Backlog]", "2")
    browser.click("td button", "Remove")
    browser.find("dialog", "2 waiting messages")
    browser.click("dialog button", "Remove")
    browser.find("#toast", "Removed")
    server.hang_up()
    browser.find(".empty", "no bridges")

    browser.click("a", "Add a bridge")
    browser.choose("protocol", "JMS")
    fill_in(browser, name="office", url=f"amqp://{own(Port()).address}", address="topic://q", send="t:A\n")
    assert "refused" in browser.find("tbody tr", "down").text
    assert [(each["protocol"], each["address"]) for each in bridges(daemon)] == [("amqp", "topic://q")]


def test_a_camera_is_added_watched_and_removed(browser, own, visit):
    camera = own(Camera())
    visit("cameras")
    browser.click("a", "Add a camera")
    fill_in(browser, name="door", url=camera.url, user=USER, password=PASSWORD + "\n")
    browser.find(".tile", "up")
    assert "false" in browser.find("#camera-state tbody tr", "Motion").text
    camera.motion(True)
    assert "true" in browser.find("#camera-events tbody tr:first-child", "Changed").text
    assert "true" in browser.find("#camera-state tbody tr", "Motion").text

    browser.click("#camera-topics a", "CellMotionDetector/Motion")
    browser.find("#tail-state", "Listening")
    camera.motion(False)
    browser.find("tbody tr", "CellMotionDetector/Motion")
    browser.driver.back()
    browser.click("header button", "Remove")
    browser.click("dialog button", "Remove")
    browser.find(".empty", "no cameras")


def test_handlers_consumers_and_channels_show_state_backlog_and_error(browser, new_daemon, own, consumer):
    corba, silent = own(Port()), f"http://{own(Port()).address}/"
    consumer.fail(503, {"Content-Type": "text/plain"}, b"closed <b>today</b>")
    daemon = new_daemon(start=False)
    daemon.configure(
        notification.section(corba, Quotes="t:Quotes")
        + section("consumer", "erp", topics="t:Quotes", url=consumer.url)
        + section("handler", "check", topics="t:Checked", url=silent)
        + xslt_handler(daemon, "tidy", topics="t:Tidied")
    )
    daemon.start()
    notification.PushConsumer(notification.locate(corba, "Quotes")).close()
    for topic in "t:Quotes", "t:Checked":
        daemon.publish(topic, 1, 2, 3)
    wait_until(lambda: Api(daemon).get("subscriptions", state="failing")["total"] == 3, "three failures")

    for view, name, error in (
        ("consumers", "erp", "<b>today"),
        ("handlers", "check", "refused"),
        ("corba", "Quotes", "refused"),
    ):
        browser.open(f"{daemon.url}/console/#/{view}")
        row = browser.find("tbody tr", name)
        assert "failing" in row.text and error in row.text
        assert browser.run("return arguments[0].querySelector('[data-label=Backlog]').innerText", row) == "3"
        assert "Remove" not in browser.texts("td button")
        assert view != "handlers" or "active" in browser.find("tbody tr", "tidy").text
