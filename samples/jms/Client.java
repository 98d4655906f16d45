import jakarta.jms.JMSContext;
import jakarta.jms.JMSConsumer;
import jakarta.jms.Message;
import jakarta.jms.Topic;

import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * A JMS application that knows nothing of wsnd. It publishes one quote, and prints what else comes by.
 *
 * <p>Usage: Client PORT
 */
public final class Client {
    public static void main(String[] arguments) throws Exception {
        JmsConnectionFactory factory = new JmsConnectionFactory("amqp://127.0.0.1:" + arguments[0]);
        try (JMSContext context = factory.createContext(Broker.USER, Broker.PASSWORD)) {
            Topic quotes = context.createTopic("quotes");
            JMSConsumer consumer = context.createConsumer(quotes, "wsn_topic LIKE 'm/Quotes/%'", true);

            context.createProducer().setProperty("wsn_topic", "m/Quotes/JMS").send(quotes,
                "<m:Quote xmlns:m='urn:example:market'><m:symbol>JMS</m:symbol><m:price>42</m:price></m:Quote>");
            System.out.println("The JMS client has published on m/Quotes/JMS, and is listening.");
            for (Message message; (message = consumer.receive()) != null;) {
                System.out.println("The JMS client got " + message.getStringProperty("wsn_topic") + ": "
                    + message.getBody(String.class));
            }
        }
    }
}
