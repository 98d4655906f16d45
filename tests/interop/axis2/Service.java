import java.net.InetSocketAddress;
import java.net.URI;

import javax.xml.namespace.QName;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import consumer.ConsumerMessageReceiverInOnly;
import consumer.ConsumerSkeleton;
import org.apache.axis2.AxisFault;
import org.apache.axis2.context.ConfigurationContext;
import org.apache.axis2.context.ConfigurationContextFactory;
import org.apache.axis2.description.AxisService;
import org.apache.axis2.description.InOnlyAxisOperation;
import org.apache.axis2.transport.http.HTTPTransportUtils;
import org.oasis_open.docs.wsn.b_2.Notify;

/**
 * Service URL: the consumer that WSDL2Java generates. It prints each event's number and topic.
 *
 * Axis2's own HTTP server cannot be bound to loopback alone, so the JDK's hands the requests to its engine.
 */
public final class Service extends ConsumerSkeleton {
    @Override
    public void notify(Notify notify) {
        for (var each : notify.getNotificationMessage()) {
            String number = each.getMessage().getExtraElement().getAttributeValue(new QName("n"));
            System.out.println(number + " on " + each.getTopic().getString());
        }
    }

    private static void serve(ConfigurationContext context, AxisService service, HttpExchange exchange)
            throws java.io.IOException {
        var message = context.createMessageContext();
        message.setAxisService(service);
        int status = 202;
        try {
            HTTPTransportUtils.processHTTPPostRequest(message, exchange.getRequestBody(), exchange.getResponseBody(),
                exchange.getRequestHeaders().getFirst("Content-Type"),
                exchange.getRequestHeaders().getFirst("SOAPAction"), exchange.getRequestURI().toString());
        } catch (AxisFault | RuntimeException fault) {
            fault.printStackTrace();
            status = 500;
        }
        exchange.sendResponseHeaders(status, -1);
        exchange.close();
    }

    public static void main(String[] arguments) throws Exception {
        var context = ConfigurationContextFactory.createDefaultConfigurationContext();
        var operation = new InOnlyAxisOperation(new QName("Notify"));
        operation.setMessageReceiver(new ConsumerMessageReceiverInOnly());
        var service = new AxisService("Consumer");
        service.addParameter("ServiceClass", Service.class.getName());
        service.setClassLoader(Service.class.getClassLoader());
        service.addOperation(operation);
        context.getAxisConfiguration().addService(service);

        var url = URI.create(arguments[0]);
        var server = HttpServer.create(new InetSocketAddress(url.getHost(), url.getPort()), 0);
        server.createContext("/", exchange -> serve(context, service, exchange));
        server.start();
        System.err.println("started");
    }
}
