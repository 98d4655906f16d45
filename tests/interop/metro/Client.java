import java.net.URL;

import javax.xml.parsers.DocumentBuilderFactory;

import jakarta.xml.ws.wsaddressing.W3CEndpointReference;
import jakarta.xml.ws.wsaddressing.W3CEndpointReferenceBuilder;
import org.oasis_open.docs.wsn.b_2.*;
import org.w3c.dom.Element;
import wsnd.service._1.Broker;
import wsnd.service._1.NotificationBroker;
import wsnd.service._1.PausableSubscriptionManager;
import wsnd.service._1.PullPoint;
import wsnd.service._1.ResourceUnknownFault;

/** Client WSDL CONSUMER: tells the story of test_toolkits.py on what Metro's wsimport generates. */
public final class Client {
    private static TopicExpressionType topic() {
        var topic = new TopicExpressionType();
        topic.setDialect("http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete");
        topic.setValue("news");
        return topic;
    }

    private static W3CEndpointReference subscribe(NotificationBroker broker, W3CEndpointReference consumer)
            throws Exception {
        var selector = new QueryExpressionType();
        selector.setDialect("http://www.w3.org/TR/1999/REC-xpath-19991116");
        selector.setValue("@n > 1");
        var subscribe = new Subscribe();
        subscribe.setConsumerReference(consumer);
        subscribe.setFilter(new FilterType());
        subscribe.getFilter().getTopicExpression().add(topic());
        subscribe.getFilter().getMessageContent().add(selector);
        return broker.subscribe(subscribe).getSubscriptionReference();
    }

    private static void publish(NotificationBroker broker, int number) throws Exception {
        Element event = DocumentBuilderFactory.newDefaultNSInstance().newDocumentBuilder().newDocument()
            .createElementNS("urn:test", "Event");
        event.setAttribute("n", Integer.toString(number));
        var message = new NotificationMessageHolderType();
        message.setTopic(topic());
        message.setMessage(new MessageType());
        message.getMessage().setAny(event);
        var notify = new Notify();
        notify.getNotificationMessage().add(message);
        broker.notify(notify);
    }

    private static void reportPull(String name, PullPoint point) throws Exception {
        System.out.println(name + ": " + point.getMessages(new GetMessages()).getNotificationMessage().stream()
            .map(each -> ((Element) each.getMessage().getAny()).getAttribute("n")).toList());
    }

    public static void main(String[] arguments) throws Exception {
        var service = new Broker(new URL(arguments[0]));
        var broker = service.getNotificationBroker();
        var reference = service.getCreatePullPoint().createPullPoint(new CreatePullPoint()).getPullPoint();
        var point = service.getPort(reference, PullPoint.class);
        subscribe(broker, new W3CEndpointReferenceBuilder().address(arguments[1]).build());
        var manager = service.getPort(subscribe(broker, reference), PausableSubscriptionManager.class);

        publish(broker, 1);
        publish(broker, 2);
        reportPull("pulled", point);
        manager.pauseSubscription(new PauseSubscription());
        publish(broker, 3);
        reportPull("paused", point);
        manager.resumeSubscription(new ResumeSubscription());
        reportPull("resumed", point);

        var renew = new Renew();
        renew.setTerminationTime("2099-01-01T00:00:00Z");
        System.out.println("renewed: " + manager.renew(renew).getTerminationTime());
        manager.unsubscribe(new Unsubscribe());
        try {
            manager.unsubscribe(new Unsubscribe());
        } catch (ResourceUnknownFault fault) {
            System.out.println("fault: " + fault.getClass().getSimpleName());
        }
    }
}
