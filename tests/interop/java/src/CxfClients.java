import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Stream;

import javax.tools.ToolProvider;
import javax.xml.parsers.DocumentBuilderFactory;

import org.apache.cxf.tools.common.ToolContext;
import org.apache.cxf.tools.wsdlto.WSDLToJava;
import org.apache.cxf.wsn.client.Consumer;
import org.apache.cxf.wsn.client.CreatePullPoint;
import org.apache.cxf.wsn.client.NotificationBroker;
import org.apache.cxf.wsn.client.Publisher;
import org.apache.cxf.wsn.client.PullPoint;
import org.apache.cxf.wsn.client.Registration;
import org.apache.cxf.wsn.client.Subscription;
import org.oasis_open.docs.wsn.b_2.NotificationMessageHolderType;
import org.oasis_open.docs.wsn.b_2.TopicExpressionType;
import org.w3c.dom.Element;

/**
 * CxfClients BROKER PORT FOLDER SOURCE: drives a broker with CXF's own WS-Notification client, and then with
 * SOURCE, which uses what wsdl2java makes of the broker's WSDL. Prints what it sees as "name: value" lines.
 *
 * Both run in one JVM, since starting one is most of the cost. Its endpoints listen on 127.0.0.1:PORT.
 */
public final class CxfClients {
    /** CXF's jars have classes for these namespaces in the default packages, which must not be used. */
    private static final Map<String, String> PACKAGES = Map.of(
        "http://docs.oasis-open.org/wsn/b-2", "served.base",
        "http://docs.oasis-open.org/wsn/bw-2", "served.base.ports",
        "http://docs.oasis-open.org/wsn/br-2", "served.brokered",
        "http://docs.oasis-open.org/wsn/brw-2", "served.brokered.ports",
        "http://docs.oasis-open.org/wsn/t-1", "served.topics",
        "http://docs.oasis-open.org/wsrf/bf-2", "served.faults",
        "http://docs.oasis-open.org/wsrf/r-2", "served.resource",
        "http://docs.oasis-open.org/wsrf/rw-2", "served.resource.ports",
        "http://docs.oasis-open.org/wsrf/rp-2", "served.properties",
        "http://docs.oasis-open.org/wsrf/rpw-2", "served.properties.ports");

    private CxfClients() {
    }

    public static void report(String name, Object value) {
        System.out.println(name + ": " + value);
    }

    public static void reportFault(String name, Callable<?> call) {
        try {
            call.call();
            report(name, "no fault");
        } catch (Exception fault) {
            report(name, fault.getClass().getSimpleName());
        }
    }

    public static Element event(int number, String text) throws Exception {
        Element event = DocumentBuilderFactory.newDefaultNSInstance().newDocumentBuilder().newDocument()
            .createElementNS("urn:test", "Event");
        event.setAttribute("n", Integer.toString(number));
        event.setTextContent(text);
        return event;
    }

    public static String numberOf(Object payload) {
        return ((Element) payload).getAttribute("n");
    }

    private static <T> T next(BlockingQueue<T> queue) throws InterruptedException {
        return queue.poll(60, TimeUnit.SECONDS);
    }

    private static void push(NotificationBroker broker, String address) throws Exception {
        BlockingQueue<NotificationMessageHolderType> heard = new LinkedBlockingQueue<>();
        Consumer consumer = new Consumer(heard::add, address + "/consumer");
        Subscription subscription = broker.subscribe(consumer, "news", "@n > 1", false, "PT1M");
        broker.notify("news", event(1, ""));
        broker.notify("news", event(2, "x".repeat(10_000)));
        NotificationMessageHolderType first = next(heard);
        report("pushed", numberOf(first.getMessage().getAny()) + " on " + first.getTopic().getContent().get(0));

        subscription.pause();
        broker.notify("news", event(3, ""));
        subscription.resume();
        report("kept while paused", numberOf(next(heard).getMessage().getAny()));
        report("current", numberOf(broker.getCurrentMessage("news").get(0)));

        subscription.renew("PT1H");
        subscription.unsubscribe();
        reportFault("second unsubscribe", () -> {
            subscription.unsubscribe();
            return null;
        });
        reportFault("bad xpath", () -> broker.subscribe(consumer, "news", "a["));
    }

    private static void pull(NotificationBroker broker, String url, String address) throws Exception {
        BlockingQueue<String> demand = new LinkedBlockingQueue<>();
        Publisher publisher = new Publisher(new Publisher.Callback() {
            public void subscribe(TopicExpressionType topic) {
                demand.add("on");
            }

            public void unsubscribe(TopicExpressionType topic) {
                demand.add("off");
            }
        }, address + "/publisher");

        PullPoint point = new CreatePullPoint(url + "/CreatePullPoint").create();
        broker.subscribe(point, "orders");
        Registration registration = broker.registerPublisher(publisher, "orders", true);
        report("demand with a subscriber", next(demand));
        broker.notify(publisher, "orders", event(4, ""));
        broker.notify("orders", event(5, ""));
        report("pulled", point.getMessages(10).stream().map(each -> numberOf(each.getMessage().getAny())).toList());
        point.destroy();
        report("demand with none", next(demand));
        registration.destroy();
    }

    private static void generate(String wsdl, Path folder) throws Exception {
        List<String> options = new ArrayList<>(List.of("-quiet", "-d", folder.toString()));
        PACKAGES.forEach((namespace, name) -> options.addAll(List.of("-p", namespace + "=" + name)));
        options.add(wsdl);
        new WSDLToJava(options.toArray(String[]::new)).run(new ToolContext());
    }

    private static void runGenerated(String url, Path folder, String source) throws Exception {
        generate(url + "?wsdl", folder);
        generate(url + "/wsdl/eventing.wsdl", folder);
        List<String> options = new ArrayList<>(List.of("-proc:none", "-nowarn", "-d", folder.toString(), source));
        try (Stream<Path> files = Files.walk(folder)) {
            files.map(Path::toString).filter(name -> name.endsWith(".java")).forEach(options::add);
        }
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options.toArray(String[]::new)) != 0) {
            throw new IllegalStateException("the generated client does not compile");
        }
        URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
        Thread.currentThread().setContextClassLoader(loader);
        loader.loadClass(new File(source).getName().replace(".java", "")).getMethod("run").invoke(null);
    }

    public static void main(String[] arguments) {
        Logger.getLogger("").setLevel(Level.WARNING);
        try {
            NotificationBroker broker = new NotificationBroker(arguments[0] + "/NotificationBroker");
            push(broker, "http://127.0.0.1:" + arguments[1]);
            pull(broker, arguments[0], "http://127.0.0.1:" + arguments[1]);
            runGenerated(arguments[0], Path.of(arguments[2]), arguments[3]);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
