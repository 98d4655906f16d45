import java.io.StringReader;
import java.net.URI;

import javax.xml.parsers.DocumentBuilderFactory;

import jakarta.xml.ws.wsaddressing.W3CEndpointReference;
import org.oasis_open.docs.wsn.b_2.*;
import org.w3c.dom.Element;
import org.xml.sax.InputSource;
import wsnd.service._1.Broker;
import wsnd.service._1.NotificationBroker;
import wsnd.service._1.PullPoint;

/** Client WSDL: makes a pull point, subscribes it to quotes over 100, publishes two and prints the one that passes. */
public final class Client {
    private static Element xml(String text) throws Exception {
        return DocumentBuilderFactory.newDefaultNSInstance().newDocumentBuilder()
            .parse(new InputSource(new StringReader(text))).getDocumentElement();
    }

    private static TopicExpressionType topics(String dialect, String text) {
        var topics = new TopicExpressionType();
        topics.setDialect("http://docs.oasis-open.org/wsn/t-1/TopicExpression/" + dialect);
        topics.setValue(text);
        return topics;
    }

    private static void subscribe(NotificationBroker broker, W3CEndpointReference consumer) throws Exception {
        var selector = new QueryExpressionType();
        selector.setDialect("http://www.w3.org/TR/1999/REC-xpath-19991116");
        selector.setValue("price > 100");
        var request = new Subscribe();
        request.setConsumerReference(consumer);
        request.setFilter(new FilterType());
        request.getFilter().getTopicExpression().add(topics("Full", "quotes/*"));
        request.getFilter().getMessageContent().add(selector);
        broker.subscribe(request);
    }

    private static void publish(NotificationBroker broker, String symbol, int price) throws Exception {
        var message = new NotificationMessageHolderType();
        message.setTopic(topics("Concrete", "quotes/" + symbol));
        message.setMessage(new MessageType());
        message.getMessage().setAny(xml("<quote><price>" + price + "</price></quote>"));
        var request = new Notify();
        request.getNotificationMessage().add(message);
        broker.notify(request);
    }

    public static void main(String[] arguments) throws Exception {
        var service = new Broker(URI.create(arguments[0]).toURL());
        var broker = service.getNotificationBroker();
        var reference = service.getCreatePullPoint().createPullPoint(new CreatePullPoint()).getPullPoint();
        var point = service.getPort(reference, PullPoint.class);
        try {
            subscribe(broker, reference);
            publish(broker, "GLOBEX", 99);
            publish(broker, "ACME", 126);

            var request = new GetMessages();
            request.getAny().add(xml("<Wait xmlns='urn:wsnd:qos:1'>PT10S</Wait>"));
            for (var message : point.getMessages(request).getNotificationMessage()) {
                var quote = (Element) message.getMessage().getAny();
                System.out.println(message.getTopic().getValue() + " " + quote.getTextContent());
            }
        } finally {
            point.destroyPullPoint(new DestroyPullPoint()); // which ends the subscription too
        }
    }
}
