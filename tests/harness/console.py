"""A broker that has something on every screen of the console."""

from . import notification
from .api import Api, id_of
from .camera import PASSWORD, USER, Camera
from .envelopes import FULL, expression, reference
from .handlers import xslt_handler
from .tools import Port, wait_until

CONFIG = """
m = urn:example:market
[corba]
listen = {corba}
[channel Quotes]
topic = m:Quotes
[history quotes]
topics = m:Quotes//.
keep = 7d
[consumer erp]
topics = m:Orders//.
url = {erp}
format = json
"""
PRICES = {"ACME": 126, "GLOBEX": 79, "INITECH": 42}


def quote(symbol, price):
    return f"<Quote><symbol>{symbol}</symbol><price>{price}</price></Quote>"


def make_dead_letters(daemon, consumer, count, topic="t:A"):
    """Their numbers are -1, -2 and so on. Returns their subscription's id; its consumer is well again."""
    consumer.respond = lambda request: 400 if any(m.number < 0 for m in request.messages) else 202
    subscription = id_of(daemon.subscribe(consumer, topic))
    daemon.publish(topic, *(sign * number for number in range(1, count + 1) for sign in (-1, 1)))
    wait_until(lambda: count_letters(daemon, subscription=subscription) == count, "the dead letters")
    consumer.wait_for_number(count)
    consumer.respond = None
    return subscription


def count_letters(daemon, **query):
    return Api(daemon).get("dead-letters", sort="newest", limit=0, **query)["total"]


class BusyBroker:
    """`screens` maps each address after "#/" to its heading, and to words that show once it has loaded."""

    def __init__(self, new_daemon, new_consumer, own):
        corba, silent = own(Port()), own(Port())
        failing, well = new_consumer(validate=False), new_consumer(validate=False)
        failing.fail(503, {"Content-Type": "text/plain"}, b"the order book is closed")
        self.daemon = daemon = new_daemon(settings={"server.name": "west"}, start=False)
        tidy = xslt_handler(daemon, "tidy", topics="m:Trades")
        daemon.configure("[namespaces]" + CONFIG.format(corba=corba.address, erp=failing.url) + tidy)
        api = Api(daemon.start())

        def subscribe(consumer, **filter):
            return api.post("subscriptions", consumer=consumer, topics="m:Quotes//.", **filter)["id"]

        stuck = subscribe(failing.url, where="$.price > 80")
        subscribe(well.url, format="json")
        subscribe(daemon.create_pull_point())
        notification.Puller(notification.locate(corba, "Quotes"))
        publisher = reference("br:PublisherReference", "http://ticker.example/feed")
        topic = expression("br:Topic", "m:Quotes", FULL)
        daemon.call(f"<br:RegisterPublisher>{publisher}{topic}</br:RegisterPublisher>")
        api.post("links", name="east", url=new_daemon().endpoint, topics="m:Orders")
        api.post("bridges", name="home", protocol="mqtt", url=f"mqtt://{silent.address}", send="m:Quotes//.")
        self.camera = own(Camera())
        api.post("cameras", name="yard", url=self.camera.url, user=USER, password=PASSWORD)
        for step in range(4):
            for symbol, price in PRICES.items():
                api.post("messages", topic=f"m:Quotes/{symbol}", payload=quote(symbol, price + step))
        for topic in "m:Orders", "m:Trades":
            api.post("messages", topic=topic, payload='<Order id="7"><symbol>ACME</symbol></Order>')
        wait_until(lambda: api.get(f"subscriptions/{stuck}")["state"] == "failing", "a failure")
        api.post(f"subscriptions/{stuck}/skip")
        self.camera.wait_for_subscriber()
        self.camera.motion(True)
        self.screens = {
            "overview": ("Overview", stuck[:8]),
            "topics?topic=m:Quotes/ACME": ("Topics", "<price>129</price>"),
            "tail?topics=m:Quotes//.": ("Live tail", "Listening"),
            "history": ("History", "12 messages"),
            "publish": ("Publish", "Payload"),
            "types": ("Types and properties", "m:Trade"),
            "subscriptions": ("Subscriptions", "the order book is closed"),
            f"subscriptions/{stuck}": (f"Subscription {stuck[:8]}", "<price>127</price>"),
            "new-subscription": ("New subscription", "Consumer"),
            "pull-points": ("Pull points", "1 subscription"),
            "consumers": ("Declared consumers", "the order book is closed"),
            "handlers": ("Handlers", "xslt:tidy"),
            "dead-letters": ("Dead letters", "skipped by an operator"),
            "publishers": ("Publishers", "ticker.example"),
            "links": ("Links", "east"),
            "new-link": ("Add a link", "URL"),
            "bridges": ("Bridges", "refused"),
            "new-bridge": ("Add a bridge", "MQTT topic filters"),
            "cameras": ("Cameras", "yard"),
            "cameras/yard": ("Camera yard", "Changed"),
            "new-camera": ("Add a camera", "Password"),
            "corba": ("CORBA", "pull consumer"),
            "cluster": ("Cluster", "this one"),
        }

    def each_screen(self, browser):
        """Opens one after the other, and yields its address once it shows what it should."""
        for address, (title, words) in self.screens.items():
            browser.open(f"{self.daemon.url}/console/#/{address}")
            browser.find("h1", title)
            browser.find("main", words)
            browser.gone(".empty", "Loading")
            assert browser.texts("#problem") == [], address
            yield address
