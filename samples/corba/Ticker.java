import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.omg.CORBA.Any;
import org.omg.CORBA.IntHolder;
import org.omg.CORBA.ORB;
import org.omg.CosNotification.*;
import org.omg.CosNotifyChannelAdmin.*;
import org.omg.CosNotifyComm.StructuredPushConsumerPOA;
import org.omg.CosNotifyFilter.ConstraintExp;
import org.omg.CosNotifyFilter.Filter;

/** A stock ticker: a supplier of structured events, and a consumer whose filter chooses among them. */
class Ticker extends StructuredPushConsumerPOA {
    static final EventType QUOTE = new EventType("Finance", "StockQuote");
    static final String WANTED = "$.market_name == 'NYSE' and $.ticker == 'IBM' and $.price > '125.00'";

    final BlockingQueue<StructuredEvent> quotes = new LinkedBlockingQueue<>();

    public void push_structured_event(StructuredEvent quote) {
        quotes.add(quote);
    }

    public void offer_change(EventType[] added, EventType[] removed) {}

    public void disconnect_structured_push_consumer() {}

    static Property field(ORB orb, String name, String text) {
        Any value = orb.create_any();
        value.insert_string(text);
        return new Property(name, value);
    }

    static StructuredEvent quote(ORB orb, String market, String ticker, String price) {
        Property[] fields = {field(orb, "market_name", market), field(orb, "ticker", ticker), field(orb, "price", price)};
        EventHeader header = new EventHeader(new FixedEventHeader(QUOTE, ticker), new Property[0]);
        return new StructuredEvent(header, fields, orb.create_any());
    }

    static void run(ORB orb, String reference) throws Exception {
        EventChannel channel = EventChannelHelper.narrow(orb.string_to_object(reference));

        Ticker consumer = new Ticker();
        StructuredProxyPushSupplier out = StructuredProxyPushSupplierHelper.narrow(channel.default_consumer_admin()
            .obtain_notification_push_supplier(ClientType.STRUCTURED_EVENT, new IntHolder()));
        Filter filter = channel.default_filter_factory().create_filter("EXTENDED_TCL");
        filter.add_constraints(new ConstraintExp[] {new ConstraintExp(new EventType[] {QUOTE}, WANTED)});
        out.add_filter(filter);
        out.connect_structured_push_consumer(consumer._this(orb));

        StructuredProxyPushConsumer in = StructuredProxyPushConsumerHelper.narrow(channel.default_supplier_admin()
            .obtain_notification_push_consumer(ClientType.STRUCTURED_EVENT, new IntHolder()));
        in.connect_structured_push_supplier(null);
        in.push_structured_event(quote(orb, "NYSE", "IBM", "124.50"));
        in.push_structured_event(quote(orb, "LSE", "IBM", "130.00"));
        in.push_structured_event(quote(orb, "NYSE", "ACME", "140.00"));
        in.push_structured_event(quote(orb, "NYSE", "IBM", "126.25"));

        Property[] fields = consumer.quotes.take().filterable_data;
        System.out.println("quote: " + fields[1].value.extract_string() + " at " + fields[2].value.extract_string());

        // The channel is persistent, so it would keep the proxies, and their events, for our return.
        in.disconnect_structured_push_consumer();
        out.disconnect_structured_push_supplier();
        filter.destroy();
    }
}
