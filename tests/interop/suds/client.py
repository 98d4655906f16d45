"""client.py WSDL CONSUMER: tells the story of test_toolkits.py with suds."""

import sys

from suds import WebFault
from suds.client import Client
from suds.sax.element import Element

CONCRETE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"

wsdl, consumer = sys.argv[1:]
client = Client(wsdl, cache=None, prettyxml=True)  # without which suds writes a given Element empty


def at(address, port):
    client.set_options(location=address)
    return client.service[port]


def expression(kind, dialect, text):
    made = client.factory.create(f"{{http://docs.oasis-open.org/wsn/b-2}}{kind}ExpressionType")
    made.value, made._Dialect = text, dialect
    return made


def subscribe(address):
    wanted = {
        "TopicExpression": [expression("Topic", CONCRETE, "news")],
        "MessageContent": [expression("Query", XPATH, "@n > 1")],
    }
    return (
        at(None, "NotificationBroker").Subscribe({"Address": address}, wanted).SubscriptionReference.Address
    )


def publish(number):
    event = Element("Event", ns=("t", "urn:test"))
    event.set("n", str(number))
    holder = Element("Message", ns=("b", "http://docs.oasis-open.org/wsn/b-2")).append(event)
    at(None, "NotificationBroker").Notify(
        [{"Topic": expression("Topic", CONCRETE, "news"), "Message": holder}]
    )


def report_pull(name):
    messages = getattr(at(point, "PullPoint").GetMessages(), "NotificationMessage", [])
    print(f"{name}:", [int(each.Message.Event._n) for each in messages])


def manager():
    return at(subscription, "PausableSubscriptionManager")


point = at(None, "CreatePullPoint").CreatePullPoint().PullPoint.Address
subscribe(consumer)
subscription = subscribe(point)
publish(1)
publish(2)
report_pull("pulled")
manager().PauseSubscription()
publish(3)
report_pull("paused")
manager().ResumeSubscription()
report_pull("resumed")
print(f"renewed: {manager().Renew('2099-01-01T00:00:00Z').TerminationTime:%FT%TZ}")
manager().Unsubscribe()
try:
    manager().Unsubscribe()
except WebFault as error:
    print("fault:", *dict(error.fault.detail))
