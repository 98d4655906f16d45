import jakarta.jws.WebService;
import jakarta.xml.ws.Endpoint;
import org.oasis_open.docs.wsn.b_2.Notify;
import org.w3c.dom.Element;
import wsnd.consumer._1.NotificationConsumer;

/** Service URL: the consumer that wsimport generates. It prints each event's number and topic. */
@WebService(endpointInterface = "wsnd.consumer._1.NotificationConsumer", targetNamespace = "urn:wsnd:consumer:1")
public final class Service implements NotificationConsumer {
    @Override
    public void notify(Notify notify) {
        for (var each : notify.getNotificationMessage()) {
            var event = (Element) each.getMessage().getAny();
            System.out.println(event.getAttribute("n") + " on " + each.getTopic().getValue());
        }
    }

    public static void main(String[] arguments) {
        Endpoint.publish(arguments[0], new Service());
        System.err.println("started");
    }
}
