import javax.xml.ws.BindingProvider;
import javax.xml.ws.wsaddressing.W3CEndpointReference;

import org.apache.cxf.ws.addressing.EndpointReferenceUtils;
import org.apache.cxf.jaxws.spi.ProviderImpl;
import org.w3._2011._03.ws_evt.DeliveryType;
import org.w3._2011._03.ws_evt.Eventing;
import org.w3._2011._03.ws_evt.GetStatus;

import served.base.CreatePullPoint;
import served.base.FilterType;
import served.base.GetMessages;
import served.base.MessageType;
import served.base.NotificationMessageHolderType;
import served.base.Notify;
import served.base.Renew;
import served.base.Subscribe;
import served.base.TopicExpressionType;
import served.base.Unsubscribe;
import wsnd.service._1.Broker;

/** A JAX-WS client on classes that CxfClients generates from the served WSDL; it is compiled with them. */
public final class GeneratedClient {
    private static final String CONCRETE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete";

    private GeneratedClient() {
    }

    private static <T> T at(T port, W3CEndpointReference reference) {
        String address = EndpointReferenceUtils.getAddress(ProviderImpl.convertToInternal(reference));
        ((BindingProvider) port).getRequestContext().put(BindingProvider.ENDPOINT_ADDRESS_PROPERTY, address);
        return port;
    }

    private static TopicExpressionType topic(String text) {
        TopicExpressionType topic = new TopicExpressionType();
        topic.setDialect(CONCRETE);
        topic.setValue(text);
        return topic;
    }

    private static Subscribe subscribe(W3CEndpointReference consumer, String topic) {
        Subscribe subscribe = new Subscribe();
        subscribe.setConsumerReference(consumer);
        subscribe.setFilter(new FilterType());
        subscribe.getFilter().getTopicExpression().add(topic(topic));
        return subscribe;
    }

    private static Notify notify(String topic, int number) throws Exception {
        NotificationMessageHolderType message = new NotificationMessageHolderType();
        message.setTopic(topic(topic));
        message.setMessage(new MessageType());
        message.getMessage().setAny(CxfClients.event(number, ""));
        Notify notify = new Notify();
        notify.getNotificationMessage().add(message);
        return notify;
    }

    private static void eventing(W3CEndpointReference sink) {
        Eventing service = new Eventing();
        var subscribe = new org.w3._2011._03.ws_evt.Subscribe();
        subscribe.setDelivery(new DeliveryType());
        subscribe.getDelivery().setNotifyTo(sink);
        subscribe.setFilter(new org.w3._2011._03.ws_evt.FilterType());
        subscribe.getFilter().setValue("@n = 8");
        var reference = service.getEventSource12().subscribeOp(subscribe).getSubscriptionManager();
        var manager = at(service.getSubscriptionManager(), reference);
        CxfClients.report("eventing status", manager.getStatusOp(new GetStatus()).getGrantedExpires());
    }

    public static void run() throws Exception {
        Broker service = new Broker();
        var broker = service.getNotificationBroker();
        var point = service.getCreatePullPoint().createPullPoint(new CreatePullPoint()).getPullPoint();
        var subscription = broker.subscribe(subscribe(point, "stock/ACME")).getSubscriptionReference();
        eventing(point);
        broker.notify(notify("stock/ACME", 6));
        service.getNotificationBroker12().notify(notify("stock/ACME", 7));
        broker.notify(notify("stock/GLOBEX", 8));
        broker.notify(notify("stock/GLOBEX", 9));
        var pulled = at(service.getPullPoint12(), point).getMessages(new GetMessages()).getNotificationMessage();
        CxfClients.report("generated pulled",
            pulled.stream().map(each -> CxfClients.numberOf(each.getMessage().getAny())).toList());

        var manager = at(service.getPausableSubscriptionManager(), subscription);
        Renew renew = new Renew();
        renew.setTerminationTime("2099-01-01T00:00:00Z");
        CxfClients.report("generated renewed", manager.renew(renew).getTerminationTime());
        manager.unsubscribe(new Unsubscribe());
        CxfClients.reportFault("generated second unsubscribe", () -> manager.unsubscribe(new Unsubscribe()));
        CxfClients.reportFault("generated bad topic", () -> broker.subscribe(subscribe(point, "a[1]")));
    }
}
