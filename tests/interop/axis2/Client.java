import java.util.Arrays;

import javax.xml.namespace.QName;

import org.apache.axiom.om.OMAbstractFactory;
import org.apache.axis2.databinding.types.NonNegativeInteger;
import org.apache.axis2.databinding.types.URI;
import org.oasis_open.docs.wsn.b_2.*;
import org.w3.www._2005._08.addressing.EndpointReferenceType;

/** Client WSDL CONSUMER: tells the story of test_toolkits.py on what Axis2's WSDL2Java generates. */
public final class Client {
    private static TopicExpressionType topic() throws Exception {
        var topic = new TopicExpressionType();
        topic.setDialect(new URI("http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"));
        topic.setString("news");
        return topic;
    }

    private static String subscribe(notificationbroker.BrokerStub broker, String address) throws Exception {
        var selector = new QueryExpressionType();
        selector.setDialect(new URI("http://www.w3.org/TR/1999/REC-xpath-19991116"));
        selector.setString("@n > 1");
        var subscribe = new Subscribe();
        subscribe.setConsumerReference(new EndpointReferenceType());
        subscribe.getConsumerReference().setAddress(new URI(address));
        subscribe.setFilter(new FilterType());
        subscribe.getFilter().addTopicExpression(topic());
        subscribe.getFilter().addMessageContent(selector);
        return broker.subscribe(subscribe).getSubscriptionReference().getAddress().toString();
    }

    private static void publish(notificationbroker.BrokerStub broker, int number) throws Exception {
        var event = OMAbstractFactory.getOMFactory().createOMElement(new QName("urn:test", "Event"));
        event.addAttribute("n", Integer.toString(number), null);
        var message = new NotificationMessageHolderType();
        message.setTopic(topic());
        message.setMessage(new MessageType());
        message.getMessage().setExtraElement(event);
        var notify = new Notify();
        notify.addNotificationMessage(message);
        broker.notify(notify);
    }

    private static void reportPull(String name, pullpoint.BrokerStub point) throws Exception {
        var request = new GetMessages();
        request.setMaximumNumber(new NonNegativeInteger("10"));
        var messages = point.getMessages(request).getNotificationMessage();
        System.out.println(name + ": " + (messages == null ? "[]" : Arrays.stream(messages)
            .map(each -> each.getMessage().getExtraElement().getAttributeValue(new QName("n"))).toList()));
    }

    public static void main(String[] arguments) throws Exception {
        String url = arguments[0].substring(0, arguments[0].indexOf('?'));
        var broker = new notificationbroker.BrokerStub(url);
        String address = new createpullpoint.BrokerStub(url).createPullPoint(new CreatePullPoint())
            .getPullPoint().getAddress().toString();
        var point = new pullpoint.BrokerStub(address);
        subscribe(broker, arguments[1]);
        var manager = new pausablesubscriptionmanager.BrokerStub(subscribe(broker, address));

        publish(broker, 1);
        publish(broker, 2);
        reportPull("pulled", point);
        manager.pauseSubscription(new PauseSubscription());
        publish(broker, 3);
        reportPull("paused", point);
        manager.resumeSubscription(new ResumeSubscription());
        reportPull("resumed", point);

        var renew = new Renew();
        renew.setTerminationTime(new AbsoluteOrRelativeTimeType());
        renew.getTerminationTime().setAbsoluteOrRelativeTimeType("2099-01-01T00:00:00Z");
        System.out.println("renewed: " + manager.renew(renew).getTerminationTime().toInstant());
        manager.unsubscribe(new Unsubscribe());
        try {
            manager.unsubscribe(new Unsubscribe());
        } catch (pausablesubscriptionmanager.ResourceUnknownFault fault) {
            System.out.println("fault: " + fault.getClass().getSimpleName());
        }
        System.exit(0);
    }
}
