"""A client that somebody else wrote, given nothing but /wsn?wsdl."""

import pytest
import zeep
from lxml import etree

from harness.envelopes import CONCRETE, NS


class BrokerOnly(zeep.Transport):
    def __init__(self, url):
        super().__init__()
        self.url = url
        self.session.trust_env = False

    def load(self, url):
        assert url.startswith(f"{self.url}/"), "the WSDL imports a document from elsewhere"
        return super().load(url)


@pytest.mark.smoke
@pytest.mark.parametrize("suffix", ["", "12"], ids=["soap11", "soap12"])
@pytest.mark.parametrize("query", ["wsdl", "singleWsdl"])
def test_zeep_drives_a_subscription_from_the_served_wsdl(daemon, consumer, query, suffix):
    client = zeep.Client(f"{daemon.endpoint}?{query}", transport=BrokerOnly(daemon.url))
    broker = client.bind("Broker", f"NotificationBroker{suffix}")

    def publish(number):
        payload = etree.Element("{urn:test}Event", n=str(number))
        topic = {"_value_1": "news", "Dialect": CONCRETE}
        broker.Notify(NotificationMessage=[{"Topic": topic, "Message": {"_value_1": payload}}])

    topic = etree.Element(f"{{{NS['wsnt']}}}TopicExpression", Dialect=CONCRETE)
    topic.text = "news"
    subscribed = broker.Subscribe(
        ConsumerReference={"Address": consumer.url},
        Filter={"_value_1": [topic]},
        InitialTerminationTime="PT1M",
    )
    address = subscribed.SubscriptionReference.Address
    binding = client.wsdl.services["Broker"].ports[f"PausableSubscriptionManager{suffix}"].binding
    manager = client.create_service(binding.name.text, address)

    publish(1)
    consumer.wait_for_number(1)
    manager.PauseSubscription()
    publish(2)
    manager.ResumeSubscription()
    assert consumer.wait_for_number(2) == [1, 2]
    assert manager.Renew(TerminationTime="PT1H").TerminationTime > subscribed.TerminationTime
    manager.Unsubscribe()
    with pytest.raises(zeep.exceptions.Fault):
        manager.Unsubscribe()


@pytest.mark.parametrize("suffix", ["", "12"], ids=["soap11", "soap12"])
def test_zeep_drives_ws_eventing_from_the_served_wsdl(daemon, consumer, suffix):
    client = zeep.Client(f"{daemon.endpoint}/wsdl/eventing.wsdl", transport=BrokerOnly(daemon.url))
    subscribed = client.bind("Eventing", f"EventSource{suffix}").SubscribeOp(
        Delivery={"NotifyTo": {"Address": consumer.url}},
        Expires={"_value_1": "PT1M"},
        Filter={"_value_1": "@n > 1"},
    )
    binding = client.wsdl.services["Eventing"].ports[f"SubscriptionManager{suffix}"].binding
    manager = client.create_service(binding.name.text, subscribed.SubscriptionManager.Address)

    daemon.publish("t:News", 1, 2)
    assert consumer.wait_for_number(2) == [2]
    assert (subscribed.GrantedExpires, manager.RenewOp(Expires={"_value_1": "PT0S"})) == ("PT60S", "PT0S")
    manager.UnsubscribeOp()
    with pytest.raises(zeep.exceptions.Fault):
        manager.GetStatusOp()
