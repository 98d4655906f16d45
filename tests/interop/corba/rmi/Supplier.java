import javax.rmi.PortableRemoteObject;
import org.omg.CORBA.ORB;
import org.omg.CORBA.Request;
import org.omg.CORBA.TCKind;

/**
 * Supplier typed|any CHANNEL places two orders by typed calls, or pushes one in an Any. The JDK has no stubs of the
 * service, so it gets its proxy by dynamic calls.
 */
public class Supplier {
    static ORB orb = ORB.init(new String[0], null);

    static org.omg.CORBA.Object invoke(Request request, boolean returnsObject) throws Exception {
        request.set_return_type(orb.get_primitive_tc(returnsObject ? TCKind.tk_objref : TCKind.tk_void));
        request.invoke();
        if (request.env().exception() != null)
            throw request.env().exception();
        return returnsObject ? request.return_value().extract_Object() : null;
    }

    static void connect(org.omg.CORBA.Object proxy, String operation) throws Exception {
        Request connect = proxy._request(operation);
        connect.add_in_arg().insert_Object(null);
        invoke(connect, false);
    }

    static void pushAny(org.omg.CORBA.Object admin) throws Exception {
        org.omg.CORBA.Object proxy = invoke(admin._request("obtain_push_consumer"), true);
        connect(proxy, "connect_push_supplier");
        org.omg.CORBA.Any event = orb.create_any();
        event.insert_Value(new Order());
        Request push = proxy._request("push");
        push.add_in_arg().insert_any(event);
        invoke(push, false);
    }

    static void call(org.omg.CORBA.Object admin) throws Exception {
        Request obtain = admin._request("obtain_typed_notification_push_consumer");
        obtain.add_in_arg().insert_string("RMI:Orders:0000000000000000");
        obtain.add_out_arg().type(orb.get_primitive_tc(TCKind.tk_long));
        org.omg.CORBA.Object proxy = invoke(obtain, true);
        connect(proxy, "connect_typed_push_supplier");

        Orders orders = (Orders) PortableRemoteObject.narrow(invoke(proxy._request("get_typed_consumer"), true), Orders.class);
        for (int sequence = 1; sequence <= 2; sequence++) {
            Order order = new Order();
            order.items.put("IBM", 100 * sequence);
            orders.place(order, sequence);
        }
    }

    public static void main(String[] arguments) throws Exception {
        org.omg.CORBA.Object admin = invoke(orb.string_to_object(arguments[1])._request("_get_default_supplier_admin"), true);
        if (arguments[0].equals("typed"))
            call(admin);
        else
            pushAny(admin);
    }
}
