"""subscriber.py BROKER ACTION...: sdc11073's subscription manager and event sink, with its schema checks on.

It subscribes twice, prints what it sees, and stops once the broker has ended the second subscription.
"""

import logging
import sys
import threading
from urllib.parse import urlparse

from sdc11073 import loghelper
from sdc11073.consumer.request_handler_deferred import EmptyResponse
from sdc11073.consumer.subscription import ConsumerSubscriptionManager
from sdc11073.definitions_sdc import SdcV1Definitions
from sdc11073.dispatch import DispatchKey, MessageConverterMiddleware, RequestDispatcher
from sdc11073.httpserver.httpserverimpl import HttpServerThreadBase
from sdc11073.pysoap.msgfactory import MessageFactory
from sdc11073.pysoap.msgreader import MessageReader
from sdc11073.pysoap.soapclient import SoapClient
from sdc11073.xml_types.addressing_types import EndpointReferenceType
from sdc11073.xml_types.dpws_types import DeviceEventingFilterDialectURI, HostedServiceType
from sdc11073.xml_types.eventing_types import FilterType, SubscriptionEnd

logging.basicConfig(level=logging.WARNING)
broker, *actions = sys.argv[1:]
log = loghelper.get_logger_adapter("subscriber")
model = SdcV1Definitions.data_model
reader, factory = MessageReader(SdcV1Definitions, None, log), MessageFactory(SdcV1Definitions, None, log)
ended = threading.Event()

dispatcher = RequestDispatcher()
sink = HttpServerThreadBase("127.0.0.1", None, [], log)
sink.start()
sink.started_evt.wait()
sink.dispatcher.register_instance("sink", MessageConverterMiddleware(reader, factory, log, dispatcher))
client = SoapClient(urlparse(broker).netloc, 60, log, None, SdcV1Definitions, reader)
manager = ConsumerSubscriptionManager(reader, factory, model, lambda _: client, f"{sink.base_url}sink/")


def report(*words):
    print(*words, flush=True)


def subscribe():
    source, wanted = HostedServiceType(), FilterType()
    source.EndpointReference.append(EndpointReferenceType())
    source.EndpointReference[0].Address = broker
    wanted.text, wanted.Dialect = " ".join(actions), DeviceEventingFilterDialectURI.ACTION
    subscription = manager.mk_subscription(source, wanted)
    subscription.subscribe(expires=600)
    return subscription


def on_report(request):
    report(request.message_data.q_name.localname, request.message_data.mdib_version_group.mdib_version)
    return EmptyResponse()


def on_end(request):
    report("ended:", manager.on_subscription_end(request).end_status.rpartition("/")[2])
    ended.set()
    return EmptyResponse()


for action in actions:
    name = model.ns_helper.MSG.tag(action.rpartition("/")[2])
    dispatcher.register_post_handler(DispatchKey(action, name), on_report)
dispatcher.register_post_handler(DispatchKey(SubscriptionEnd.action, SubscriptionEnd.NODETYPE), on_end)

first = subscribe()
report("granted:", round(first.granted_expires))
report("renewed:", round(first.renew(1200)))
report("still running:", first.get_status() > 600)
first.unsubscribe()
report("unsubscribed:", not first.is_subscribed)
report("listening at", subscribe().subscribe_response.SubscriptionManager.Address)
ended.wait()
