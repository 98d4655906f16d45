import java.util.*;
import java.util.concurrent.*;
import org.omg.CORBA.*;
import org.omg.CosNotification.*;
import org.omg.CosNotifyChannelAdmin.*;
import org.omg.CosNotifyComm.*;
import org.omg.PortableServer.POAHelper;

/**
 * JacORB as a client: Peer FROM TO FACTORY... It prints what every kind of consumer gets from every kind of supplier
 * on a channel of each factory, and then passes the events of the channel FROM on to TO, read and written anew.
 */
public class Peer implements PushConsumerOperations, StructuredPushConsumerOperations, SequencePushConsumerOperations,
        PullSupplierOperations, StructuredPullSupplierOperations, SequencePullSupplierOperations {
    static final int KINDS = 8;
    static final ClientType ANY = ClientType.ANY_EVENT;
    static final ClientType STRUCTURED = ClientType.STRUCTURED_EVENT;
    static final ClientType SEQUENCE = ClientType.SEQUENCE_EVENT;
    static final IntHolder id = new IntHolder();
    static ORB orb;

    final BlockingQueue<String> events = new LinkedBlockingQueue<>();

    /** A pull supplier offers these. */
    Peer(String... bodies) {
        events.addAll(List.of(bodies));
    }

    static Any any(String text) {
        Any any = orb.create_any();
        any.insert_string(text);
        return any;
    }

    static StructuredEvent event(String body) {
        FixedEventHeader fixed = new FixedEventHeader(new EventType("Finance", "Quote"), "");
        return new StructuredEvent(new EventHeader(fixed, new Property[0]), new Property[0], any(body));
    }

    static String words(Any any) {
        return any.type().equivalent(StructuredEventHelper.type())
            ? "(" + words(StructuredEventHelper.extract(any)) + ")" : any.extract_string();
    }

    static String words(StructuredEvent event) {
        return event.header.fixed_header.event_type.type_name + ":" + words(event.remainder_of_body);
    }

    public void push(Any any) { events.add(words(any)); }
    public void push_structured_event(StructuredEvent event) { events.add(words(event)); }
    public void push_structured_events(StructuredEvent[] batch) { List.of(batch).forEach(this::push_structured_event); }

    String next(BooleanHolder found) {
        String body = events.poll();
        found.value = body != null;
        return found.value ? body : "";
    }

    public Any try_pull(BooleanHolder found) { return any(next(found)); }
    public StructuredEvent try_pull_structured_event(BooleanHolder found) { return event(next(found)); }
    public StructuredEvent[] try_pull_structured_events(int most, BooleanHolder found) {
        StructuredEvent event = event(next(found));
        return found.value ? new StructuredEvent[] {event} : new StructuredEvent[0];
    }

    public Any pull() { throw new NO_IMPLEMENT(); }
    public StructuredEvent pull_structured_event() { throw new NO_IMPLEMENT(); }
    public StructuredEvent[] pull_structured_events(int most) { throw new NO_IMPLEMENT(); }
    public void offer_change(EventType[] added, EventType[] removed) {}
    public void subscription_change(EventType[] added, EventType[] removed) {}
    public void disconnect_push_consumer() {}
    public void disconnect_structured_push_consumer() {}
    public void disconnect_sequence_push_consumer() {}
    public void disconnect_pull_supplier() {}
    public void disconnect_structured_pull_supplier() {}
    public void disconnect_sequence_pull_supplier() {}

    static StructuredProxyPushConsumer supply(SupplierAdmin admin) throws Exception {
        var proxy = StructuredProxyPushConsumerHelper.narrow(admin.obtain_notification_push_consumer(STRUCTURED, id));
        proxy.connect_structured_push_supplier(null);
        return proxy;
    }

    void consume(ConsumerAdmin admin) throws Exception {
        StructuredProxyPushSupplierHelper.narrow(admin.obtain_notification_push_supplier(STRUCTURED, id))
            .connect_structured_push_consumer(new StructuredPushConsumerPOATie(this)._this(orb));
    }

    static void supplyInEveryWay(SupplierAdmin admin) throws Exception {
        var plain = admin.obtain_push_consumer();
        plain.connect_push_supplier(null);
        plain.push(any("event-push"));
        var any = ProxyPushConsumerHelper.narrow(admin.obtain_notification_push_consumer(ANY, id));
        any.connect_any_push_supplier(null);
        any.push(any("any-push"));
        supply(admin).push_structured_event(event("structured-push"));
        var sequence = SequenceProxyPushConsumerHelper.narrow(admin.obtain_notification_push_consumer(SEQUENCE, id));
        sequence.connect_sequence_push_supplier(null);
        sequence.push_structured_events(new StructuredEvent[] {event("sequence-push")});

        admin.obtain_pull_consumer()
            .connect_pull_supplier(new org.omg.CosEventComm.PullSupplierPOATie(new Peer("event-pull"))._this(orb));
        ProxyPullConsumerHelper.narrow(admin.obtain_notification_pull_consumer(ANY, id))
            .connect_any_pull_supplier(new PullSupplierPOATie(new Peer("any-pull"))._this(orb));
        StructuredProxyPullConsumerHelper.narrow(admin.obtain_notification_pull_consumer(STRUCTURED, id))
            .connect_structured_pull_supplier(new StructuredPullSupplierPOATie(new Peer("structured-pull"))._this(orb));
        SequenceProxyPullConsumerHelper.narrow(admin.obtain_notification_pull_consumer(SEQUENCE, id))
            .connect_sequence_pull_supplier(new SequencePullSupplierPOATie(new Peer("sequence-pull"))._this(orb));
    }

    static String everyProxy(EventChannel channel) throws Exception {
        ConsumerAdmin admin = channel.default_consumer_admin();
        Peer plain = new Peer(), any = new Peer(), structured = new Peer(), sequence = new Peer();
        admin.obtain_push_supplier().connect_push_consumer(new org.omg.CosEventComm.PushConsumerPOATie(plain)._this(orb));
        ProxyPushSupplierHelper.narrow(admin.obtain_notification_push_supplier(ANY, id))
            .connect_any_push_consumer(new PushConsumerPOATie(any)._this(orb));
        structured.consume(admin);
        SequenceProxyPushSupplierHelper.narrow(admin.obtain_notification_push_supplier(SEQUENCE, id))
            .connect_sequence_push_consumer(new SequencePushConsumerPOATie(sequence)._this(orb));

        var plainPull = admin.obtain_pull_supplier();
        var anyPull = ProxyPullSupplierHelper.narrow(admin.obtain_notification_pull_supplier(ANY, id));
        var structuredPull = StructuredProxyPullSupplierHelper.narrow(admin.obtain_notification_pull_supplier(STRUCTURED, id));
        var sequencePull = SequenceProxyPullSupplierHelper.narrow(admin.obtain_notification_pull_supplier(SEQUENCE, id));
        plainPull.connect_pull_consumer(null);
        anyPull.connect_any_pull_consumer(null);
        structuredPull.connect_structured_pull_consumer(null);
        sequencePull.connect_sequence_pull_consumer(null);

        supplyInEveryWay(channel.default_supplier_admin());
        List<Callable<String>> consumers = new ArrayList<>();
        for (Peer peer : List.of(plain, any, structured, sequence))
            consumers.add(() -> String.valueOf(peer.events.poll(20, TimeUnit.SECONDS)));
        consumers.add(() -> words(plainPull.pull()));
        consumers.add(() -> words(anyPull.pull()));
        consumers.add(() -> words(structuredPull.pull_structured_event()));
        consumers.add(() -> words(sequencePull.pull_structured_events(1)[0]));
        String seen = "";
        for (Callable<String> consumer : consumers) {
            List<String> got = new ArrayList<>();
            while (got.size() < KINDS && !got.contains("null"))
                got.add(consumer.call());
            Collections.sort(got);
            seen += String.join(" ", got) + " | ";
        }
        BooleanHolder found = new BooleanHolder();
        structuredPull.try_pull_structured_event(found);
        channel.destroy();
        return seen + (found.value ? "more" : "no more");
    }

    public static void main(String[] references) throws Exception {
        orb = ORB.init(new String[0], null);
        POAHelper.narrow(orb.resolve_initial_references("RootPOA")).the_POAManager().activate();
        for (String reference : List.of(references).subList(2, references.length)) {
            var factory = EventChannelFactoryHelper.narrow(orb.string_to_object(reference));
            System.out.println(everyProxy(factory.create_channel(new Property[0], new Property[0], id)));
        }
        var onward = supply(EventChannelHelper.narrow(orb.string_to_object(references[1])).default_supplier_admin());
        new Peer() {
            @Override
            public void push_structured_event(StructuredEvent event) {
                try {
                    onward.push_structured_event(event);
                } catch (UserException exception) {
                    throw new IllegalStateException(exception);
                }
            }
        }.consume(EventChannelHelper.narrow(orb.string_to_object(references[0])).default_consumer_admin());
        System.err.println("started");
        orb.run();
    }
}
