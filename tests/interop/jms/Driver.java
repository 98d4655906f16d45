import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Semaphore;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Qpid's JMS client, or a broker's own, driven by harness/jms.py. Each line of input is a command in JSON, and gets one line in
 * answer. A line with "subscriber" is a message that has arrived. Each subscriber and each publisher has a
 * connection of its own.
 */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final PrintStream OUTPUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private static final int WINDOW = 1000;
    private static final Map<String, Connection> CONNECTIONS = new HashMap<>();
    private static final Map<String, Session> SESSIONS = new HashMap<>();
    private static final Map<String, MessageProducer> PRODUCERS = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            try {
                print(obey(JSON.readTree(line)));
            } catch (JMSException | RuntimeException problem) {
                print(Map.of("error", problem.toString()));
            }
        }
        System.exit(0);
    }

    private static void print(Map<String, ?> line) {
        OUTPUT.println(JSON.valueToTree(line).toString());
    }

    private static Map<String, ?> obey(JsonNode command) throws JMSException, InterruptedException {
        String name = command.get("name").asText();
        switch (command.get("do").asText()) {
            case "publisher" -> PRODUCERS.put(name, connect(name, command).createProducer(destination(name, command)));
            case "subscriber" -> subscribe(name, command);
            case "send" -> {
                return Map.of("id", send(SESSIONS.get(name), PRODUCERS.get(name), command));
            }
            case "flood" -> flood(SESSIONS.get(name), PRODUCERS.get(name), command);
            default -> CONNECTIONS.remove(name).close();
        }
        return Map.of();
    }

    private static Session connect(String name, JsonNode command) throws JMSException {
        String url = command.get("url").asText();
        ConnectionFactory factory = switch (command.get("library").asText()) {
            case "classic" -> new org.apache.activemq.ActiveMQConnectionFactory(url);
            case "artemis" -> new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(url);
            default -> new JmsConnectionFactory(url);
        };
        Connection connection = factory.createConnection(Broker.USER, Broker.PASSWORD);
        connection.setClientID(name);
        connection.start();
        CONNECTIONS.put(name, connection);
        SESSIONS.put(name, connection.createSession(Session.AUTO_ACKNOWLEDGE));
        return SESSIONS.get(name);
    }

    private static Destination destination(String name, JsonNode command) throws JMSException {
        String[] address = command.get("address").asText().split("://");
        Session session = SESSIONS.get(name);
        return address[0].equals("topic") ? session.createTopic(address[1]) : session.createQueue(address[1]);
    }

    /** With "every", only one message in so many is printed. */
    private static void subscribe(String name, JsonNode command) throws JMSException {
        Session session = connect(name, command);
        String selector = command.path("selector").textValue();
        Destination from = destination(name, command);
        MessageConsumer consumer = from instanceof Topic topic
            ? session.createDurableSubscriber(topic, name, selector, false)
            : session.createConsumer(from, selector);
        int every = command.path("every").asInt(1);
        int[] count = {0};
        consumer.setMessageListener(message -> {
            try {
                if (++count[0] % every == 0) {
                    print(describe(name, message));
                }
            } catch (JMSException problem) {
                print(Map.of("subscriber", name, "error", problem.toString()));
            }
        });
    }

    private static Map<String, Object> describe(String name, Message message) throws JMSException {
        Map<String, Object> properties = new HashMap<>();
        Map<String, Object> classes = new HashMap<>();
        for (Object key : Collections.list((Enumeration<?>) message.getPropertyNames())) {
            Object value = message.getObjectProperty((String) key);
            properties.put((String) key, value);
            classes.put((String) key, value == null ? null : value.getClass().getSimpleName());
        }
        Map<String, Object> line = new HashMap<>(Map.of("subscriber", name, "properties", properties,
            "classes", classes, "priority", message.getJMSPriority(), "expiration", message.getJMSExpiration(),
            "persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT));
        line.put("id", message.getJMSMessageID());
        line.put("timestamp", message.getJMSTimestamp());
        line.put("type", message.getJMSType());
        line.put("correlation", message.getJMSCorrelationID());
        line.put("text", message instanceof TextMessage text ? text.getText() : null);
        line.put("bytes", message instanceof BytesMessage ? message.getBody(byte[].class) : null);
        return line;
    }

    private static Message compose(Session session, JsonNode command) throws JMSException {
        if (command.has("text")) {
            return session.createTextMessage(command.get("text").asText());
        }
        if (command.has("bytes")) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(Base64.getDecoder().decode(command.get("bytes").asText()));
            return message;
        }
        if (command.has("map")) {
            MapMessage message = session.createMapMessage();
            for (Map.Entry<String, JsonNode> member : command.get("map").properties()) {
                message.setObject(member.getKey(), plain(member.getValue()));
            }
            return message;
        }
        if (command.has("stream")) {
            StreamMessage message = session.createStreamMessage();
            for (JsonNode item : command.get("stream")) {
                message.writeObject(plain(item));
            }
            return message;
        }
        return session.createMessage();
    }

    private static Object plain(JsonNode value) {
        return JSON.convertValue(value, Object.class);
    }

    private static String send(Session session, MessageProducer producer, JsonNode command) throws JMSException {
        Message message = compose(session, command);
        for (Map.Entry<String, JsonNode> property : command.path("properties").properties()) {
            message.setObjectProperty(property.getKey(), plain(property.getValue()));
        }
        message.setJMSType(command.path("type").textValue());
        message.setJMSCorrelationID(command.path("correlation").textValue());
        int mode = command.path("persistent").asBoolean(true) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        producer.send(message, mode, command.path("priority").asInt(4), command.path("ttl").asLong());
        return message.getJMSMessageID();
    }

    /** Sends "count" persistent messages without waiting for each. "{}" in "text" is the message's number. */
    private static void flood(Session session, MessageProducer producer, JsonNode command)
            throws JMSException, InterruptedException {
        Semaphore window = new Semaphore(WINDOW);
        CompletionListener listener = new CompletionListener() {
            @Override
            public void onCompletion(Message message) {
                window.release();
            }

            @Override
            public void onException(Message message, Exception problem) {
                problem.printStackTrace();
                System.exit(1);
            }
        };
        String text = command.get("text").asText();
        for (int number = 0; number < command.get("count").asInt(); number++) {
            window.acquire();
            producer.send(session.createTextMessage(text.replace("{}", Integer.toString(number))), listener);
        }
        window.acquire(WINDOW);
    }
}
