import java.io.File;
import java.util.Map;
import java.util.Set;

import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/**
 * Runs ActiveMQ Classic or Artemis, with a journal on disk and one user, "demo", whose password is "demo-password".
 * The port takes AMQP and the broker's own protocol.
 *
 * <p>Usage: Broker classic|artemis FOLDER PORT [ARTEMIS_ACCEPTOR_URL]
 */
public final class Broker {
    static final String USER = "demo";
    static final String PASSWORD = "demo-password";

    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[1]);
        String address = "127.0.0.1:" + arguments[2];
        if (arguments[0].equals("classic")) {
            startClassic(folder, address);
        } else if (arguments[0].equals("artemis")) {
            startArtemis(folder, address, arguments.length > 3 ? arguments[3] : null);
        } else {
            throw new IllegalArgumentException("the broker is classic or artemis, not " + arguments[0]);
        }
        System.out.println("ready");
        Thread.currentThread().join();
    }

    private static void startClassic(File folder, String address) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(folder);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false);
        SimpleAuthenticationPlugin login = new SimpleAuthenticationPlugin();
        login.setUserPasswords(Map.of(USER, PASSWORD));
        login.setUserGroups(Map.of(USER, Set.of()));
        broker.setPlugins(new BrokerPlugin[] {login});
        // Without the transformer, Classic's own clients get each AMQP message as a BytesMessage.
        broker.addConnector("auto://" + address + "?wireFormat.amqp.transformer=jms");
        broker.start();
    }

    private static void startArtemis(File folder, String address, String secondAcceptor) throws Exception {
        ConfigurationImpl configuration = new ConfigurationImpl();
        configuration.setBrokerInstance(folder);
        configuration.setJournalType(JournalType.NIO).setJMXManagementEnabled(false).setMaxDiskUsage(-1);
        configuration.addAcceptorConfiguration("amqp", "tcp://" + address + "?protocols=AMQP,CORE");
        if (secondAcceptor != null) {
            configuration.addAcceptorConfiguration("second", secondAcceptor);
        }
        // What a receiver rejects goes to the queue that Classic uses for that.
        configuration.addAddressSetting("#", new AddressSettings()
            .setDeadLetterAddress(SimpleString.of("ActiveMQ.DLQ")));
        configuration.addQueueConfiguration(
            QueueConfiguration.of("ActiveMQ.DLQ").setRoutingType(RoutingType.ANYCAST));
        // Addresses are made on first use, except these.
        configuration.addAddressSetting("fixed.#", new AddressSettings()
            .setAutoCreateAddresses(false).setAutoCreateQueues(false));
        ActiveMQServers.newActiveMQServer(configuration, null, new OneUser(), true).start();
    }

    private static final class OneUser implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String user, String password) {
            return USER.equals(user) && PASSWORD.equals(password);
        }

        @Override
        public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType check) {
            return validateUser(user, password);
        }
    }
}
