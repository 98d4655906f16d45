import java.util.concurrent.CountDownLatch;
import org.omg.CORBA.Any;
import org.omg.CORBA.IntHolder;
import org.omg.CORBA.ORB;
import org.omg.CosNotification.EventType;
import org.omg.CosTypedNotifyChannelAdmin.*;
import org.omg.CosTypedNotifyComm.TypedPushConsumerPOA;
import shop.*;

/** A typed channel: the supplier calls OrderProcessor on a proxy, and the consumer's OrderProcessor gets the calls. */
class Orders extends OrderProcessorPOA {
    final CountDownLatch calls = new CountDownLatch(2);

    public void place(Order order) {
        System.out.println("order: " + order.quantity + " " + order.ticker);
        calls.countDown();
    }

    public void cancel(int number) {
        System.out.println("cancelled: " + number);
        calls.countDown();
    }

    /** What is connected to the channel. It tells the channel where the calls go. */
    class Connection extends TypedPushConsumerPOA {
        public org.omg.CORBA.Object get_typed_consumer() {
            return Orders.this._this(_orb());
        }

        public void push(Any event) {
            throw new org.omg.CORBA.NO_IMPLEMENT();
        }

        public void offer_change(EventType[] added, EventType[] removed) {}

        public void disconnect_push_consumer() {}
    }

    static void run(ORB orb, String reference) throws Exception {
        TypedEventChannel channel = TypedEventChannelHelper.narrow(orb.string_to_object(reference));

        Orders consumer = new Orders();
        TypedProxyPushSupplier out = channel.default_consumer_admin()
            .obtain_typed_notification_push_supplier(OrderProcessorHelper.id(), new IntHolder());
        out.connect_typed_push_consumer(consumer.new Connection()._this(orb));

        TypedProxyPushConsumer in = channel.default_supplier_admin()
            .obtain_typed_notification_push_consumer(OrderProcessorHelper.id(), new IntHolder());
        in.connect_typed_push_supplier(null);
        OrderProcessor processor = OrderProcessorHelper.narrow(in.get_typed_consumer());
        processor.place(new Order("IBM", 100));
        processor.cancel(7);

        consumer.calls.await();
        in.disconnect_push_consumer();
        out.disconnect_push_supplier();
    }
}
