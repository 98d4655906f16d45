import javax.rmi.PortableRemoteObject;
import org.omg.CORBA.ORB;
import org.omg.CORBA.Request;
import org.omg.CORBA.TCKind;

/** Places two orders on a typed channel. The JDK has no stubs of the service, so it gets its proxy by dynamic calls. */
public class Supplier {
    static ORB orb = ORB.init(new String[0], null);

    static org.omg.CORBA.Object invoke(Request request, boolean returnsObject) throws Exception {
        request.set_return_type(orb.get_primitive_tc(returnsObject ? TCKind.tk_objref : TCKind.tk_void));
        request.invoke();
        if (request.env().exception() != null)
            throw request.env().exception();
        return returnsObject ? request.return_value().extract_Object() : null;
    }

    public static void main(String[] arguments) throws Exception {
        org.omg.CORBA.Object admin = invoke(orb.string_to_object(arguments[0])._request("_get_default_supplier_admin"), true);
        Request obtain = admin._request("obtain_typed_notification_push_consumer");
        obtain.add_in_arg().insert_string("RMI:Orders:0000000000000000");
        obtain.add_out_arg().type(orb.get_primitive_tc(TCKind.tk_long));
        org.omg.CORBA.Object proxy = invoke(obtain, true);
        Request connect = proxy._request("connect_typed_push_supplier");
        connect.add_in_arg().insert_Object(null);
        invoke(connect, false);

        Orders orders = (Orders) PortableRemoteObject.narrow(invoke(proxy._request("get_typed_consumer"), true), Orders.class);
        for (int sequence = 1; sequence <= 2; sequence++) {
            Order order = new Order();
            order.items.put("IBM", 100 * sequence);
            orders.place(order, sequence);
        }
    }
}
